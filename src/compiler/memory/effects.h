/* What an operation on tensors does to their buffers, once it works in place. */
#ifndef KW_COMPILER_MEMORY_EFFECTS_H
#define KW_COMPILER_MEMORY_EFFECTS_H

#include "compiler/ir/build.h"

#define KW_SLICE_INSERTIONS "tensor.insert_slice tensor.parallel_insert_slice"
#define KW_TENSOR_LOOPS "scf.for scf.forall scf.while"

static inline bool kw_is_tensor(MlirValue value) {
    return mlirTypeIsATensor(mlirValueGetType(value));
}

/* The result that `op` writes over this operand, or null if it writes none. */
MlirValue kw_result_over(MlirOperation op, intptr_t operand);

/* The reverse: the operand that `result` is written over, or that starts it in a counted loop. -1
 * if there is none. */
intptr_t kw_destination_of(MlirValue result);

/* Whether `op`'s result is its first operand's elements, in the same order and the same buffer. */
bool kw_is_reshape(MlirOperation op);

/* Whether `op` needs this operand's elements, and not just its shape or its buffer. */
bool kw_reads_elements(MlirOperation op, intptr_t operand);
bool kw_has_reader(MlirValue tensor);

/* Whether `op` reads each element of `input` just before it writes the same one of `output`. */
bool kw_is_elementwise(MlirOperation op, intptr_t input, intptr_t output);

/* Whether `insertion` puts back the very slice that `extraction` took, into the same tensor. */
bool kw_restores_slice(MlirOperation insertion, MlirOperation extraction);

/* Whether `op` takes a slice with a stride that may be 0, and so has many elements in one place. */
bool kw_may_repeat_elements(MlirOperation op);

/* Whether `op` makes a tensor and gives it no elements. */
bool kw_is_allocation(MlirOperation op);

/* Of a sparse tensor's type: the same without its encoding, and the map from dimensions to levels.
 */
MlirType kw_dense_type(MlirType sparse);
MlirAffineMap kw_level_map(MlirType sparse);

MlirValue kw_build_converted(kw_builder *b, MlirValue tensor, MlirType type);

/* The same tensor in a buffer of its own. Null if its rank is unknown. */
MlirValue kw_build_tensor_copy(kw_builder *b, MlirValue tensor);

#endif
