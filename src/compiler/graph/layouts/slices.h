/* Computing just a part of a tensor, from parts of what it is made of. */
#ifndef KW_COMPILER_GRAPH_LAYOUTS_SLICES_H
#define KW_COMPILER_GRAPH_LAYOUTS_SLICES_H

#include "compiler/graph/nest.h"

/* Along the axes that it does not cut, it has everything. Its values are indexes. */
typedef struct kw_tensor_part {
    kw_dims cut;
    struct kw_strided_range {
        kw_index offset, size, stride;
    } ranges[KW_MAX_DIMS];
} kw_tensor_part;

/* The operations that may be repeated on parts. Each kind includes those before it. */
typedef enum kw_op_class {
    KW_NO_WORK,
    KW_MOVES, /* fills, broadcasts, and transpositions that keep the last axis */
    KW_TRANSPOSITIONS,
    KW_ELEMENTWISE,
    KW_ANY_WORK,
} kw_op_class;

/* Whether the tensor comes from linalg of the block, whose work is no more than `most`, and which
 * can run on just these axes' parts. */
bool kw_can_compute_part(MlirBlock block, MlirValue tensor, kw_dims cut, kw_op_class most);

/* A slice, or what repeats the tensor's operation on parts of its operands. Further back than that,
 * only a move is repeated if anything else uses its result. */
MlirValue kw_build_part(kw_builder *b, MlirValue tensor, const kw_tensor_part *part,
                        kw_op_class most);

/* The one operation that uses a tensor for more than its sizes, or null. */
MlirOperation kw_sole_user(MlirValue tensor);

/* Erases the linalg operation that gives a tensor if that has no such user, and so on backwards. */
void kw_erase_if_unused(MlirValue tensor);

#endif
