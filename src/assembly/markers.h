/* What the LLVM-MCA comments of a source say: which instructions form regions, and which
 * instruments apply to each.
 *
 * The parser looks ahead, so it may report a comment before the instruction on the line above. Thus
 * everything here goes by position in the source, and not by the order of the calls. */
#ifndef KW_ASSEMBLY_MARKERS_H
#define KW_ASSEMBLY_MARKERS_H

#include "base/vec.h"

#include <kernwright/error.h>

/* A byte offset, or -1 for an instruction whose parser gave it no place. */
typedef int64_t kw_position;

typedef struct kw_region {
    kw_span name;
    bool marked; /* by a BEGIN or an END */
    kw_position begin, end;
    size_t first, past_last; /* its instructions are among those of these numbers */
} kw_region;

typedef struct kw_instrument_change {
    kw_position from;
    uint32_t instrument;
} kw_instrument_change;

/* An instrument holds until the next of its kind. */
typedef struct kw_instrument_track {
    kw_span kind;
    KW_VEC(kw_instrument_change) changes; /* by position */
} kw_instrument_track;

enum { KW_MAX_INSTRUMENT_KINDS = 8, KW_MAX_OPEN_REGIONS = 1024 };

typedef struct kw_markers {
    KW_VEC(kw_region) regions;
    KW_VEC(size_t) open;   /* the regions that have begun but not ended */
    KW_VEC(size_t) ending; /* those that have ended, but may yet get instructions from above */
    kw_instrument_track tracks[KW_MAX_INSTRUMENT_KINDS];
    size_t track_count;
    size_t instruction_count;
} kw_markers;

/* Leaves one region that takes every instruction, until a marker says otherwise. */
void kw_markers_reset(kw_markers *markers);
void kw_markers_destroy(kw_markers *markers);

/* The spans must outlive the markers. Errors have no location. */
kw_error *kw_markers_begin(kw_markers *markers, kw_span name, kw_position position);
kw_error *kw_markers_end(kw_markers *markers, kw_span name, kw_position position);
void kw_markers_add_instrument(kw_markers *markers, kw_span kind, kw_position position,
                               uint32_t instrument);
void kw_markers_add_instruction(kw_markers *markers, kw_position position);

static inline bool kw_region_holds(const kw_region *region, kw_position position) {
    return region->begin <= position && position <= region->end;
}

/* The instrument of that track which holds at `position`, or NULL. */
const uint32_t *kw_track_find(const kw_instrument_track *track, kw_position position);

#endif
