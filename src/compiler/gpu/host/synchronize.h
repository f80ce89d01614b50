/* Host synchronization: makes host code tell the runtime what it does with its arrays. */
#ifndef KW_COMPILER_GPU_HOST_SYNCHRONIZE_H
#define KW_COMPILER_GPU_HOST_SYNCHRONIZE_H

#include "compiler/gpu/layout.h"
#include "compiler/unit.h"

/* A memref as it is when the code runs. All are `index` values. */
typedef struct kw_footprint {
    MlirValue data, size; /* the bytes that its elements lie in */
    MlirValue count;      /* of its elements */
    MlirValue first;      /* the address of the element whose indexes are all zero */
    MlirValue extents[2 * KW_MAX_RANK + 1]; /* as in kw_extents */
} kw_footprint;

/* The memref must have kw_extents, and elements with a kw_stored_size. */
kw_footprint kw_build_footprint(kw_builder *b, MlirValue memref);

/* The module's launches are still `gpu.launch_func`s, and nothing in it calls an entry. */
kw_error *kw_synchronize_host(kw_unit *unit);

#endif
