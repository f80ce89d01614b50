/* Launches, and the loops and shared memory inside them, for the schedules. */
#ifndef KW_COMPILER_GPU_GRID_H
#define KW_COMPILER_GPU_GRID_H

#include "compiler/gpu/terms.h"
#include "compiler/plan/gpu.h"

/* Mesa's software device leaves every loop of a kernel, in silence, once they have repeated 65,535
 * times between them. This leaves room for its own loops. */
enum { KW_SAFE_REPEATS = 60000 };

/* A `gpu.launch` whose workgroups, and their threads, are each numbered along one line. */
typedef struct kw_grid {
    MlirValue group, thread;
    kw_builder outside;
    kw_scope guard;
} kw_grid;

/* Moves the builder into a new launch. `module` is one of those in gpu.h. */
kw_grid kw_open_grid(kw_builder *b, const char *module, kw_index groups, int threads);
void kw_close_grid(kw_builder *b, const kw_grid *grid);

/* A loop from 0, for kw_close. */
kw_scope kw_open_index_loop(kw_builder *b, kw_index end, int64_t step, kw_carried carried);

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

MlirValue kw_build_shared(kw_builder *b, MlirType element, int64_t count);
MlirValue kw_load_flat(kw_builder *b, MlirValue array, MlirValue index);
void kw_store_flat(kw_builder *b, MlirValue value, MlirValue array, MlirValue index);

#endif
