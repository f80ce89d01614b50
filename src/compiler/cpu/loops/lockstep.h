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

typedef struct kw_lockstep {
    const kw_region_emitter *e;
    kw_builder *b;
    const kw_map *varying;
    kw_map *uniform, *wide; /* what the block's values have become */
    int vectors;
    kw_lane_span lanes;

    /* Null while all lanes in use are active. Otherwise, at least one lane is. */
    MlirValue masks[KW_MAX_LOCKSTEP_VECTORS];
} kw_lockstep;

static inline bool kw_varies(const kw_lockstep *l, MlirValue value) {
    return kw_map_get(l->varying, value.ptr);
}

MlirValue kw_uniform_value(const kw_lockstep *l, MlirValue value);
MlirValue kw_vector_value(const kw_lockstep *l, MlirValue value, int part);
void kw_define_wide(const kw_lockstep *l, MlirValue value, kw_wide_value wide);
MlirValue kw_active_lanes(const kw_lockstep *l, int part);

/* All but its terminator. */
void kw_widen_block(const kw_lockstep *l, MlirBlock block);

/* divergence.c: an `scf.for`, `scf.if` or `scf.while`. */
void kw_widen_control(const kw_lockstep *l, MlirOperation op);

#endif
