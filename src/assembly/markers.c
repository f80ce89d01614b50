#include "assembly/markers.h"

#include "base/text.h"

static bool same_text(kw_span a, kw_span b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static void add_region(kw_markers *markers, kw_span name, bool marked, kw_position begin) {
    size_t next = markers->instruction_count;
    kw_vec_push(&markers->open, markers->regions.count);
    kw_vec_push(&markers->regions, (kw_region){name, marked, begin, INT64_MAX, next, next});
}

void kw_markers_reset(kw_markers *markers) {
    markers->regions.count = markers->open.count = markers->ending.count = 0;
    markers->instruction_count = 0;
    while (markers->track_count)
        markers->tracks[--markers->track_count].changes.count = 0;
    add_region(markers, (kw_span){0}, false, INT64_MIN);
}

void kw_markers_destroy(kw_markers *markers) {
    kw_vec_destroy(&markers->regions);
    kw_vec_destroy(&markers->open);
    kw_vec_destroy(&markers->ending);
    for (size_t i = 0; i < KW_MAX_INSTRUMENT_KINDS; i++)
        kw_vec_destroy(&markers->tracks[i].changes);
}

static size_t *find_open(kw_markers *markers, kw_span name) {
    KW_EACH (index, &markers->open)
        if (same_text(markers->regions.items[*index].name, name))
            return index;
    return NULL;
}

kw_error *kw_markers_begin(kw_markers *markers, kw_span name, kw_position position) {
    if (!markers->regions.items[0].marked)
        markers->regions.count = markers->open.count = 0;
    if (markers->open.count == KW_MAX_OPEN_REGIONS)
        return kw_error_create(KW_ERROR_LIMIT, "more than %d regions are open at once",
                               KW_MAX_OPEN_REGIONS);
    if (!find_open(markers, name)) {
        add_region(markers, name, true, position);
        return NULL;
    }
    if (name.size == 0)
        return kw_error_create(KW_ERROR_INPUT, "a region with no name is open already");
    return kw_error_create(KW_ERROR_INPUT, "a region named '%.*s' is open already",
                           KW_SPAN_ARGS(name));
}

kw_error *kw_markers_end(kw_markers *markers, kw_span name, kw_position position) {
    size_t *index = find_open(markers, name);
    name = kw_span_trim(name); /* blanks at the end of a line count only where they match */
    KW_EACH (open, &markers->open)
        if (!index && same_text(kw_span_trim(markers->regions.items[*open].name), name))
            index = open;
    if (name.size == 0 && markers->open.count == 1)
        index = markers->open.items;
    if (!index && name.size == 0)
        return kw_error_create(KW_ERROR_INPUT, "LLVM-MCA-END %s",
                               markers->open.count ? "must name one of the open regions"
                                                   : "finds no region open");
    if (!index)
        return kw_error_create(KW_ERROR_INPUT, "no region named '%.*s' is open",
                               KW_SPAN_ARGS(name));

    kw_region *region = &markers->regions.items[*index];
    region->marked = true;
    region->end = position;
    kw_vec_push(&markers->ending, *index);
    *index = markers->open.items[--markers->open.count];
    return NULL;
}

void kw_markers_add_instruction(kw_markers *markers, kw_position position) {
    markers->instruction_count++;
    KW_EACH (index, &markers->open)
        markers->regions.items[*index].past_last = markers->instruction_count;

    size_t kept = 0;
    KW_EACH (index, &markers->ending) {
        kw_region *region = &markers->regions.items[*index];
        if (kw_region_holds(region, position)) {
            region->past_last = markers->instruction_count;
            markers->ending.items[kept++] = *index;
        }
    }
    markers->ending.count = kept;
}

void kw_markers_add_instrument(kw_markers *markers, kw_span kind, kw_position position,
                               uint32_t instrument) {
    size_t i = 0;
    while (i < markers->track_count && !same_text(markers->tracks[i].kind, kind))
        i++;
    if (i == KW_MAX_INSTRUMENT_KINDS)
        return; /* no back end has more than three */
    markers->track_count = KW_MAX(markers->track_count, i + 1);

    /* The instrument that is reported last wins, even over one from further down the source. */
    kw_instrument_track *track = &markers->tracks[i];
    track->kind = kind;
    while (track->changes.count && track->changes.items[track->changes.count - 1].from >= position)
        track->changes.count--;
    kw_vec_push(&track->changes, (kw_instrument_change){position, instrument});
}

const uint32_t *kw_track_find(const kw_instrument_track *track, kw_position position) {
    size_t low = 0, high = track->changes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (track->changes.items[middle].from <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &track->changes.items[low - 1].instrument : NULL;
}
