/* Rounds of a loop that run side by side, as on a GPU: each value that differs between them is a
 * few vectors, and where they take different ways a mask tells which lanes are on this one. */
#ifndef KW_COMPILER_CPU_LOOPS_LOCKSTEP_H
#define KW_COMPILER_CPU_LOOPS_LOCKSTEP_H

#include "compiler/cpu/loops/emit.h"
#include "compiler/cpu/vector/places.h"

/* A varying value. One that is linear in the lanes is kept as each vector's first lane. */
typedef struct kw_wide_value {
    MlirValue parts[KW_MAX_LOCKSTEP_VECTORS];
    bool linear;
    kw_index step; /* from lane to lane; an i64 */
} kw_wide_value;

/* Where one vector of a load or store is: at `pointer` and then the place's stride apart, or else
 * at `offsets` from there. */
typedef struct kw_lane_address {
    kw_addressing plan;
    kw_place place;
    MlirValue pointer, offsets;
} kw_lane_address;

/* As many rounds of an inner loop as there are lanes, written out one after another. */
typedef struct kw_square {
    int round;
    struct kw_open_stream {
        MlirValue columns[3 * KW_STREAM_LANES]; /* from KW_STREAM_LANES before its first store */
        bool loaded;
        int direction; /* 0 until it has been stored to, at `corner` */
        kw_lane_address corner;
    } streams[KW_MAX_STREAMS];
} kw_square;

/* For each row of a statement's shifted loads: whole vectors from its first load on, and then the
 * last vector of its last load. Null until it is loaded. */
typedef struct kw_shifted_rows {
    MlirValue vectors[KW_MAX_SHIFTED_ROWS][KW_MAX_LOCKSTEP_VECTORS + 1];
} kw_shifted_rows;

typedef struct kw_lockstep {
    const kw_region_emitter *e;
    kw_builder *b;
    const kw_map *varying;
    kw_map *uniform, *wide; /* what the block's values have become */
    int vectors;
    kw_lane_span lanes;

    /* Null while all lanes in use are active. Otherwise, at least one lane is. */
    MlirValue masks[KW_MAX_LOCKSTEP_VECTORS];
    kw_square *square; /* NULL outside one */
} kw_lockstep;

static inline bool kw_varies(const kw_lockstep *l, MlirValue value) {
    return kw_map_get(l->varying, value.ptr);
}

MlirValue kw_uniform_value(const kw_lockstep *l, MlirValue value);
MlirValue kw_vector_value(const kw_lockstep *l, MlirValue value, int part);
void kw_define_wide(const kw_lockstep *l, MlirValue value, kw_wide_value wide);
MlirValue kw_active_lanes(const kw_lockstep *l, int part);

void kw_locate_lanes(const kw_lockstep *l, MlirOperation op, int part, kw_lane_address *a);

/* streams.c. The second is false for an access that must go to memory by itself. */
bool kw_has_streams(MlirBlock body);
bool kw_widen_streamed(const kw_lockstep *l, MlirOperation op);
void kw_flush_square(const kw_lockstep *l);

/* shifts.c. False for a load that must go to memory by itself. */
bool kw_widen_shifted(const kw_lockstep *l, MlirOperation op, kw_shifted_rows *rows);

/* All but its terminator. */
void kw_widen_block(const kw_lockstep *l, MlirBlock block);

/* divergence.c: an `scf.for`, `scf.if` or `scf.while`. */
void kw_widen_control(const kw_lockstep *l, MlirOperation op);

#endif
