#include "compiler/unit.h"

void kw_remark(kw_unit *unit, kw_location location, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    kw_vec_push(&unit->remarks, (kw_note){text.data, location});
}

void kw_warn(kw_unit *unit, kw_location location, const char *text) {
    kw_vec_push(&unit->remarks, (kw_note){text, location, .warning = true});
}

static int compare_name(const void *name, const void *entry) {
    const kw_span *wanted = name;
    const char *other = ((const kw_signature *)entry)->name;
    int order = strncmp(wanted->data, other, wanted->size);
    return order ? order : -(other[wanted->size] != '\0');
}

kw_signature *kw_find_entry(const kw_unit *unit, kw_span name) {
    kw_span_skip(&name, KW_RENAMED_PREFIX);
    if (unit->entries.count == 0)
        return NULL;
    return bsearch(&name, unit->entries.items, unit->entries.count, sizeof(kw_signature),
                   compare_name);
}

bool kw_is_exported(const kw_unit *unit, kw_span name) {
    return kw_find_entry(unit, name) ||
           (kw_span_skip(&name, "_mlir_ciface_") && kw_find_entry(unit, name));
}

bool kw_stops_at(const kw_unit *unit, const char *stage) {
    return unit->job->emit && strcmp(unit->job->emit, stage) == 0;
}
