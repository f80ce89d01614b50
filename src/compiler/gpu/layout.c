#include "compiler/gpu/layout.h"

#include <mlir-c/AffineMap.h>

bool kw_extents_of(MlirType type, kw_extents *extents) {
    if (!mlirTypeIsAMemRef(type) || mlirShapedTypeGetRank(type) > KW_MAX_RANK)
        return false;
    extents->rank = mlirShapedTypeGetRank(type);
    for (int i = 0; i < extents->rank; i++)
        extents->items[i] = mlirShapedTypeGetDimSize(type, i);
    extents->count = 2 * extents->rank + 1;
    int64_t *strides = extents->items + extents->rank;
    return mlirLogicalResultIsSuccess(
        mlirMemRefTypeGetStridesAndOffset(type, strides, strides + extents->rank));
}

int64_t kw_parts_of(MlirType type, MlirType *part) {
    if (mlirTypeIsAComplex(type)) {
        *part = mlirComplexTypeGetElementType(type);
        return 2;
    }
    *part = kw_element_of(type);
    bool is_short = mlirTypeIsAVector(type) && mlirShapedTypeGetRank(type) == 1 &&
                    mlirShapedTypeGetDimSize(type, 0) <= KW_MAX_LANES;
    return is_short ? mlirShapedTypeGetDimSize(type, 0) : 0;
}

unsigned kw_stored_size(MlirType element) {
    if (mlirTypeIsAComplex(element))
        return 2 * kw_stored_size(mlirComplexTypeGetElementType(element));
    if (mlirTypeIsAVector(element)) {
        MlirType lane = kw_element_of(element);
        int64_t lanes =
            mlirShapedTypeGetRank(element) == 1 ? mlirShapedTypeGetDimSize(element, 0) : 0;
        bool plain = kw_bits_of(lane) > 1 && !mlirTypeIsAIndex(lane);
        return plain && (lanes == 2 || lanes == 4) ? lanes * kw_stored_size(lane) : 0;
    }
    unsigned bits = kw_bits_of(element);
    if (mlirTypeIsAFloat(element) && bits < 16)
        return 0;
    return bits == 1 ? 1 : bits == 8 || bits == 16 || bits == 32 || bits == 64 ? bits / 8 : 0;
}

bool kw_is_partial_transfer(MlirOperation op) {
    return kw_op_is(op, "vector.transfer_read vector.transfer_write") &&
           (kw_segment_size(op, 3) ||
            !mlirAffineMapIsMinorIdentity(kw_map_attribute(op, "permutation_map")) ||
            !mlirArrayAttrGetNumElements(kw_attribute(op, "in_bounds")) ||
            !mlirBoolAttrGetValue(mlirArrayAttrGetElement(kw_attribute(op, "in_bounds"), 0)));
}
