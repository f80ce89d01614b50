/* What a module holds, so that the steps for what it lacks cost nothing. */
#ifndef KW_COMPILER_IR_CENSUS_H
#define KW_COMPILER_IR_CENSUS_H

#include "compiler/ir/inspect.h"

typedef enum kw_trait {
    KW_HAS_TENSORS = 1,
    KW_HAS_SPARSE_TENSORS = 2,
    KW_HAS_TINY_FLOATS = 4,    /* narrower than 16 bits, which LLVM has no types for */
    KW_HAS_MAPPED_LAYOUTS = 8, /* memrefs laid out by an affine map, and not by strides */
    KW_HAS_HUGE_VECTORS = 16,
} kw_trait;

enum { KW_MOST_LANES = 1 << 18 };

bool kw_is_huge_vector(MlirType type);

/* It holds until the module changes. */
typedef struct kw_census {
    kw_op_list samples; /* one operation of each name */
    unsigned traits;
} kw_census;

void kw_census_take(MlirOperation module, kw_census *census);

/* `names` is as for kw_op_is. */
bool kw_census_has(const kw_census *census, const char *names);

#endif
