/* Building on ranked tensors whose sizes are known as values. Every result has the most static type
 * that its operands allow, whatever the source declared, so shapes are inferred along the way. */
#ifndef KW_COMPILER_IMPORT_TENSORS_H
#define KW_COMPILER_IMPORT_TENSORS_H

#include "compiler/import/importer.h"

typedef struct kw_tensor {
    MlirValue value;
    MlirType element;
    kw_values sizes; /* constants exactly where the type is static */
} kw_tensor;

/* Whether `value` has a rank, or is a cast of a tensor that has. kw_tensor_of needs that. */
bool kw_rank_is_known(MlirValue value);
kw_tensor kw_tensor_of(kw_importer *im, MlirValue value);
kw_tensor kw_tensor_operand(kw_importer *im, intptr_t index);

/* Gives the uses of a result of the operation in hand to `tensor`. */
void kw_tensor_replace(kw_importer *im, intptr_t result, kw_tensor tensor);

MlirType kw_tensor_type(kw_importer *im, MlirType element, kw_values sizes);
MlirValue kw_tensor_cast(kw_importer *im, MlirValue value, MlirType type);

/* The dense elements of a constant, or null. */
MlirAttribute kw_tensor_constant(kw_tensor tensor);
kw_tensor kw_tensor_from_constant(kw_importer *im, MlirAttribute elements);

/* One element, as a signless scalar. kw_tensor_item is for a tensor that has no other. */
MlirValue kw_tensor_extract(kw_importer *im, kw_tensor tensor, kw_values indices);
MlirValue kw_tensor_item(kw_importer *im, kw_tensor tensor);

kw_tensor kw_tensor_empty(kw_importer *im, MlirType element, kw_values sizes);
kw_tensor kw_tensor_fill(kw_importer *im, MlirValue scalar, kw_values sizes);

/* The caller sees to it that the numbers of elements agree. */
kw_tensor kw_tensor_reshape(kw_importer *im, kw_tensor tensor, kw_values sizes);

/* `padding` has the amounts before and after each dimension in turn. */
kw_tensor kw_tensor_pad(kw_importer *im, kw_tensor tensor, const MlirValue *padding,
                        MlirValue scalar);

/* No `strides` means ones. */
typedef struct kw_tensor_box {
    kw_values offsets, sizes, strides;
} kw_tensor_box;

kw_tensor kw_tensor_slice(kw_importer *im, kw_tensor tensor, kw_tensor_box box);
kw_tensor kw_tensor_insert(kw_importer *im, kw_tensor part, kw_tensor whole, kw_tensor_box box);

#endif
