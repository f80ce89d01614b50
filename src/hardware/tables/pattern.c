/* fnmatch's extended patterns can say the same, but take longer over a table than a batch of blocks
 * takes to predict. */
#include "hardware/tables/pattern.h"

#include <string.h>

static bool matches(const char *pattern, const char *name) {
    for (;; pattern++) {
        switch (*pattern) {
        case '\0':
        case ' ':
            return !*name;
        case '*':
            while (!matches(pattern + 1, name))
                if (!*name++)
                    return false;
            return true;
        case '#':
            while (*name >= '0' && *name <= '9')
                name++;
            break;
        case '{':
            for (; *pattern != '}'; pattern += 1 + strcspn(pattern + 1, ",}"))
                if (matches(pattern + 1, name))
                    return true;
            return false;
        case ',':
        case '}':
            pattern = strchr(pattern, '}');
            break;
        case '[': {
            const char *end = strchr(pattern, ']');
            if (!memchr(pattern + 1, *name++, end - pattern - 1))
                return false;
            pattern = end;
            break;
        }
        default:
            if (!*name || (*name != *pattern && *pattern != '?'))
                return false;
            name++;
        }
    }
}

bool kw_pattern_matches(const char *pattern, const char *name) {
    for (; pattern; pattern = strchr(pattern, ' '))
        if (matches(pattern += *pattern == ' ', name))
            return true;
    return false;
}

bool kw_pattern_is_sound(const char *pattern) {
    char closer = '\0';
    for (; *pattern; pattern++) {
        if (*pattern == closer)
            closer = '\0';
        else if (!closer && strchr("{[", *pattern))
            closer = *pattern == '{' ? '}' : ']';
        else if (strchr(closer ? "{}[] " : "}],", *pattern) || (closer == ']' && *pattern == ','))
            return false;
    }
    return !closer;
}
