/* Operations on tensors, rebuilt over operands whose axes are in another order. */
#ifndef KW_COMPILER_GRAPH_LAYOUTS_PERMUTE_H
#define KW_COMPILER_GRAPH_LAYOUTS_PERMUTE_H

#include "compiler/graph/view.h"

/* Which of the source's axes is at each position, outermost first. */
typedef struct kw_axis_order {
    int rank, axes[KW_MAX_DIMS];
} kw_axis_order;

/* What stands for one of the source's tensors. */
typedef struct kw_permuted {
    MlirValue value;
    kw_axis_order order;
} kw_permuted;

kw_axis_order kw_source_order(MlirValue tensor);
bool kw_is_source_order(const kw_axis_order *order);
int kw_position_of(const kw_axis_order *order, int axis);

/* An unwritten tensor like the source's, and a copy in another order. */
kw_permuted kw_permute_empty(kw_builder *b, MlirValue like, kw_axis_order order);
kw_permuted kw_permute_copy(kw_builder *b, kw_permuted from, kw_axis_order order);

/* A `linalg.generic` that does what `op` does, given something for each of its operands. */
MlirOperation kw_permute_linalg(kw_builder *b, MlirOperation op, const kw_permuted *operands);

/* A pad, concatenation, slice or insertion. `tensors`, its first operands, are in one order. */
MlirValue kw_permute_box(kw_builder *b, MlirOperation op, kw_values tensors,
                         const kw_axis_order *order);

/* An expansion or a collapse. One that joins axes which are no longer in order copies them first.
 */
kw_permuted kw_permute_reshape(kw_builder *b, MlirOperation op, kw_permuted source);

#endif
