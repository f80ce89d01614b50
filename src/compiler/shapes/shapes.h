/* Front ends work out dynamic sizes anew at every operation, allowing each time for sizes that are
 * negative, inferred or broadcast. This finds that they are all products of a few numbers, and
 * gives the program the form that it has with static sizes, which is what fusion reads.
 *
 *     monomial.h      sizes as products
 *     sizes.h         reads a function's tensors (sizes.c) and integers (integers.c) as those
 *     unify.c         gives equal sizes one value, and calls reshapes.c and broadcasts.c */
#ifndef KW_COMPILER_SHAPES_SHAPES_H
#define KW_COMPILER_SHAPES_SHAPES_H

#include "compiler/unit.h"

/* Before any checks are added, so that all which it writes is checked in turn. */
kw_step kw_unify_sizes;

#endif
