/* Launches, and the loops and shared memory inside them, for the schedules. */
#ifndef KW_COMPILER_GPU_GRID_H
#define KW_COMPILER_GPU_GRID_H

#include "compiler/gpu/terms.h"
#include "compiler/plan/gpu.h"

/* Marks for legalize/. The first is on a `vector.load` or `vector.store` of an aligned quad. */
#define KW_WHOLE_QUAD "kw.whole_quad"
/* On a `spirv.Undef` that stands for what only a `spirv.module` can declare: a kw_specialization by
 * its number, or a variable in workgroup memory by its name. */
#define KW_DECLARED "kw.declared"
/* On an operation that needs so many of the loops around it to be unrolled. */
#define KW_UNROLLS "kw.unrolls"

/* A `gpu.launch` whose workgroups, and their threads, are each numbered along one line. */
typedef struct kw_grid {
    MlirValue group, thread;
    kw_builder outside;
    kw_scope guard;
} kw_grid;

/* Moves the builder into a new launch. `module` is one of those in gpu.h. */
kw_grid kw_open_grid(kw_builder *b, const char *module, kw_index groups, int threads);
void kw_close_grid(kw_builder *b, const kw_grid *grid);

/* As an index. The driver knows it, and folds what depends on it. */
MlirValue kw_build_specialization(kw_builder *b, kw_specialization which);

/* What an operation such as "gpu.lane_id" gives. */
static inline MlirValue kw_build_builtin(kw_builder *b, const char *name) {
    return kw_build_typed(b, name, mlirIndexTypeGet(b->context), (kw_values){0});
}

/* A loop from 0, for kw_close. */
kw_scope kw_open_index_loop(kw_builder *b, kw_index end, kw_index step, kw_carried carried);

/* A branch whose two arms each give `values` new values, of the types that they have. */
kw_scope kw_open_update(kw_builder *b, MlirValue condition, kw_carried values);

/* A loop that runs once, and then for as long as `again` holds. It carries one value. */
kw_scope kw_open_repeat(kw_builder *b, MlirValue *value);
void kw_close_repeat(kw_builder *b, const kw_scope *loop, MlirValue again);

/* An index that may lie past the end of its range. Threads past the end work on the last index, so
 * that they need no branches and reach every barrier, but they store nothing. */
typedef struct kw_bounded {
    MlirValue index; /* within the range */
    kw_predicate inside;
} kw_bounded;

/* `index` is below `extent` rounded up to a multiple of `step`. */
kw_bounded kw_clamp_index(kw_builder *b, MlirValue index, kw_index extent, int64_t step);

/* The vector of KW_QUAD scalars. */
MlirValue kw_build_quad(kw_builder *b, const MlirValue *lanes);

/* In host code: an array for launches to pass values in. */
MlirValue kw_allocate_flat(kw_builder *b, MlirType element, MlirValue count);

MlirValue kw_build_shared(kw_builder *b, MlirType element, int64_t count);
MlirValue kw_load_flat(kw_builder *b, MlirValue array, MlirValue index);
void kw_store_flat(kw_builder *b, MlirValue value, MlirValue array, MlirValue index);

#endif
