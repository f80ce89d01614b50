#include "cli/listing.h"

#include "base/file.h"
#include "base/vec.h"
#include "cli/stdout.h"
#include "format/excerpt.h"

#include <stdio.h>
#include <sys/stat.h>

/* Of a file that is longer than this, only the hot lines and their neighbours are shown. */
enum { WHOLE_FILE_LINES = 120, NEIGHBOURS = 2, WIDEST_LINE = 160 };

static bool is_in(const kw_hotspot *hotspot, const kw_origin *file) {
    return strcmp(hotspot->origin.location.file, file->location.file) == 0;
}

/* Locations may name another file than the kernel's, such as the Python that made it. */
static kw_span read_source(kw_source kernel, const kw_origin *file, kw_text *content) {
    struct stat status;
    kw_span text = kernel.bytes;
    if (strcmp(file->location.file, kernel.name) != 0) {
        if (stat(file->path, &status) == 0 && S_ISREG(status.st_mode))
            kw_error_destroy(kw_file_read(file->path, 1 << 30, content));
        text = kw_text_span(content);
    }
    return memchr(text.data, '\0', text.size) ? kw_span_of("") : kw_span_without_bom(text);
}

static int by_line(const void *left, const void *right) {
    uint32_t a = ((const kw_hotspot *)left)->origin.location.line;
    uint32_t b = ((const kw_hotspot *)right)->origin.location.line;
    return (a > b) - (a < b);
}

static void print_line(const kw_hotspot *hotspot, uint32_t number, kw_span text) {
    kw_arena arena = {0};
    if (hotspot)
        printf("%6.1f%%", 100 * hotspot->share);
    kw_print_safely(stdout, "%*u  %s\n", hotspot ? 6 : 13, number,
                    kw_excerpt(text, WIDEST_LINE, &arena));
    kw_arena_destroy(&arena);
}

/* `hotspots` are one file's, in order of line. */
static void annotate(kw_span source, const kw_hotspot *hotspots, size_t count) {
    size_t length = 0;
    for (kw_span rest = source, line;
         length <= WHOLE_FILE_LINES && kw_span_next(&rest, '\n', &line);)
        length++;
    const kw_hotspot *next = hotspots, *end = hotspots + count;
    uint64_t number = 1, last_hot = 0, last_shown = 0;
    for (kw_span line; kw_span_next(&source, '\n', &line); number++) {
        bool hot = next < end && next->origin.location.line == number;
        if (length > WHOLE_FILE_LINES && !(last_hot && number <= last_hot + NEIGHBOURS) &&
            !(next < end && number + NEIGHBOURS >= next->origin.location.line))
            continue;
        if (number > last_shown + 1)
            printf("%13s\n", "...");
        print_line(hot ? next++ : NULL, number, line);
        last_shown = number;
        last_hot = hot ? number : last_hot;
    }
    for (; next < end; next++)
        print_line(next, next->origin.location.line, (kw_span){0});
}

void kw_print_listing(const kw_hotspots *lines, kw_source kernel, kw_arena *arena) {
    kw_hotspot *hotspots = kw_arena_alloc(arena, lines->count, sizeof *hotspots);
    KW_EACH (first, lines) {
        size_t count = 0;
        bool shown = false;
        KW_EACH (line, lines) {
            if (is_in(line, &first->origin) && (shown = line < first))
                break;
            if (is_in(line, &first->origin))
                hotspots[count++] = *line;
        }
        if (shown)
            continue;
        qsort(hotspots, count, sizeof *hotspots, by_line);
        kw_text content = {0};
        kw_print_safely(stdout, "\n%s\n", first->origin.location.file);
        annotate(read_source(kernel, &first->origin, &content), hotspots, count);
        kw_text_destroy(&content);
    }
}
