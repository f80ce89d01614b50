/* How arrays and scalars lie in memory. The host's code and the kernels must agree on it. */
#ifndef KW_COMPILER_GPU_LAYOUT_H
#define KW_COMPILER_GPU_LAYOUT_H

#include "compiler/ir/ops.h"

#include <kernwright/type.h>

enum { KW_MAX_LANES = 4 }; /* of a vector in SPIR-V */

/* A memref type's sizes, its strides and its offset, each a number or KW_DYNAMIC. Those that are
 * dynamic are passed to a kernel, in this order. */
typedef struct kw_extents {
    int rank, count;
    int64_t items[2 * KW_MAX_RANK + 1];
} kw_extents;

/* False unless the type is a ranked memref with strides. */
bool kw_extents_of(MlirType type, kw_extents *extents);

/* A complex number, or a vector that a kernel can hold, is passed as its scalar parts. This gives
 * their count and their type; 0 for any other type. */
int64_t kw_parts_of(MlirType type, MlirType *part);

/* The bytes that an element takes in an array; 0 for one that no kernel can use. */
unsigned kw_stored_size(MlirType element);

/* Whether `op` transfers a flat vector to or from anything but one run of the last axis. */
bool kw_is_partial_transfer(MlirOperation op);

#endif
