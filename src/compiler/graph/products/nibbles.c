/* MLIR gives each i4 a byte. A constant of them is packed two to a byte, once, and unpacked by an
 * operation that a product can absorb. */
#include "compiler/graph/generic.h"
#include "compiler/graph/products/expression.h"
#include "compiler/graph/products/products.h"
#include "compiler/weights/once.h"

enum { LONGEST_HALF = 16 }; /* of a run, whose first half goes in the low bits of its bytes */

static MlirValue empty_tensor(kw_builder *b, unsigned bits, intptr_t rank, const int64_t *sizes) {
    MlirType type = mlirRankedTensorTypeGet(rank, sizes, kw_int_type(b, bits), (MlirAttribute){0});
    return kw_build_typed(b, "tensor.empty", type, (kw_values){0});
}

static MlirAffineMap parse_map(kw_builder *b, const char *loops, const char *subscripts) {
    return mlirAffineMapAttrGetValue(
        kw_parse_attribute(b->context, "affine_map<(%s) -> (%s)>", loops, subscripts));
}

/* Between one axis and `rank`. */
static MlirAttribute one_group(kw_builder *b, intptr_t rank) {
    MlirAttribute axes[KW_MAX_DIMS];
    for (intptr_t axis = 0; axis < rank; axis++)
        axes[axis] = kw_integer(b, 64, axis);
    MlirAttribute group = mlirArrayAttrGet(b->context, rank, axes);
    return mlirArrayAttrGet(b->context, 1, &group);
}

static MlirValue reshape(kw_builder *b, MlirValue tensor, MlirType type) {
    int64_t sizes[KW_MAX_DIMS], count = 1;
    intptr_t rank = mlirShapedTypeGetRank(type);
    for (intptr_t axis = 0; axis < rank; axis++)
        count *= sizes[axis] = mlirShapedTypeGetDimSize(type, axis);
    MlirType flat = mlirRankedTensorTypeGet(1, &count, kw_element_of(type), (MlirAttribute){0});
    tensor = KW_BUILD_VALUE(b, "tensor.collapse_shape", KW_VALUES(tensor), {&flat, 1},
                            {{"reassociation", one_group(b, kw_rank_of(tensor))}});
    return KW_BUILD_VALUE(b, "tensor.expand_shape", KW_VALUES(tensor), {&type, 1},
                          {{"reassociation", one_group(b, rank)},
                           {"static_output_shape", mlirDenseI64ArrayGet(b->context, rank, sizes)}});
}

static MlirValue pack(kw_builder *b, MlirValue runs, MlirValue bytes) {
    MlirAffineMap maps[] = {parse_map(b, "r, i", "r, 0, i"), parse_map(b, "r, i", "r, 1, i"),
                            parse_map(b, "r, i", "r, i")};
    MlirOperation op = kw_build_generic(b, KW_VALUES(runs, runs, bytes), maps, 1);
    kw_builder in = kw_build_in_generic(op);
    MlirValue halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] =
            kw_convert(&in, "arith.extui", kw_int_type(b, 8), mlirBlockGetArgument(in.block, i));
    MlirValue high = kw_with_number(&in, "arith.shli", halves[1], 4);
    KW_BUILD(&in, "linalg.yield", KW_VALUES(kw_apply(&in, "arith.ori", halves[0], high)));
    return mlirOperationGetResult(op, 0);
}

static MlirValue unpack(kw_builder *b, MlirValue bytes, MlirValue runs) {
    MlirAffineMap maps[] = {parse_map(b, "r, h, i", "r, i"), parse_map(b, "r, h, i", "r, h, i")};
    MlirOperation op = kw_build_generic(b, KW_VALUES(bytes, runs), maps, 1);
    kw_builder in = kw_build_in_generic(op);
    MlirValue half =
        KW_BUILD_VALUE(&in, "linalg.index", .results = KW_TYPES(mlirIndexTypeGet(b->context)),
                       .attributes = {{"dim", kw_integer(b, 64, 1)}});
    half = kw_convert(&in, "arith.index_cast", kw_int_type(b, 8), half);
    MlirValue lowered = kw_apply(&in, "arith.shrui", mlirBlockGetArgument(in.block, 0),
                                 kw_with_number(&in, "arith.muli", half, 4));
    KW_BUILD(&in, "linalg.yield",
             KW_VALUES(kw_convert(&in, "arith.trunci", kw_int_type(b, 4), lowered)));
    return mlirOperationGetResult(op, 0);
}

void kw_pack_nibbles(kw_unit *unit, MlirValue tensor) {
    MlirType type = mlirValueGetType(tensor);
    MlirOperation constant = kw_definer(tensor);
    if (!kw_op_is(constant, "arith.constant") || !mlirTypeIsARankedTensor(type) ||
        kw_element_bits(type) != 4 || !mlirTypeIsAInteger(kw_element_of(type)) ||
        kw_rank_of(tensor) < 2 || !kw_is_step_input(kw_attribute(constant, "value")))
        return;
    int64_t last = mlirShapedTypeGetDimSize(type, kw_rank_of(tensor) - 1);
    if (last % 2)
        return;
    int64_t half = kw_common_divisor(last / 2, LONGEST_HALF);
    int64_t count = mlirElementsAttrGetNumElements(kw_attribute(constant, "value")) / (2 * half);
    kw_builder b = kw_build_after(constant);
    MlirValue runs = empty_tensor(&b, 4, 3, (int64_t[]){count, 2, half});
    MlirValue own = kw_constant(&b, kw_attribute(constant, "value"));
    MlirValue packed = pack(&b, reshape(&b, own, mlirValueGetType(runs)),
                            empty_tensor(&b, 8, 2, (int64_t[]){count, half}));
    MlirValue unpacked = unpack(&b, kw_compute_once(unit, packed), runs);
    mlirValueReplaceAllUsesOfWith(tensor, reshape(&b, unpacked, type));
}
