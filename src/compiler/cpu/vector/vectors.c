#include "compiler/cpu/vector/vectors.h"

static int width_of(MlirValue vector) {
    return mlirShapedTypeGetDimSize(mlirValueGetType(vector), 0);
}

MlirValue kw_splat(kw_builder *b, MlirValue scalar, int width) {
    if (!width)
        return scalar;
    MlirType type = kw_vector_of(mlirValueGetType(scalar), width);
    if (!kw_op_is(kw_definer(scalar), "arith.constant"))
        return kw_build_typed(b, "vector.broadcast", type, KW_VALUES(scalar));
    return kw_constant(
        b, mlirDenseElementsAttrSplatGet(type, kw_attribute(kw_definer(scalar), "value")));
}

MlirValue kw_lane_numbers(kw_builder *b, MlirType integer, int width) {
    MlirAttribute numbers[KW_WIDEST_VECTOR];
    for (int i = 0; i < width; i++)
        numbers[i] = mlirIntegerAttrGet(integer, i);
    return kw_constant(b, mlirDenseElementsAttrGet(kw_vector_of(integer, width), width, numbers));
}

MlirValue kw_ramp(kw_builder *b, MlirValue step, int width) {
    MlirValue numbers = kw_lane_numbers(b, mlirValueGetType(step), width);
    return kw_apply(b, "arith.muli", numbers, kw_splat(b, step, width));
}

MlirValue kw_lane_mask(kw_builder *b, kw_lane_span lanes) {
    MlirType i32 = kw_int_type(b, 32);
    MlirValue count = kw_convert(b, "arith.trunci", i32, kw_value_of(b, lanes.count));
    MlirValue numbers = kw_lane_numbers(b, i32, lanes.width);
    return kw_build_compare(b, "slt", numbers, kw_splat(b, count, lanes.width));
}

MlirValue kw_shuffle(kw_builder *b, MlirValue x, MlirValue y, const int64_t *picks, int count) {
    return KW_BUILD_VALUE(b, "vector.shuffle", KW_VALUES(x, y),
                          KW_TYPES(kw_vector_of(kw_lane_type(x), count)),
                          {{"mask", mlirDenseI64ArrayGet(b->context, count, picks)}});
}

MlirValue kw_slice(kw_builder *b, MlirValue x, int first, int count) {
    if (count == width_of(x))
        return x;
    int64_t picks[KW_WIDEST_VECTOR];
    for (int i = 0; i < count; i++)
        picks[i] = KW_MIN(first + i, width_of(x));
    return kw_shuffle(b, x, kw_zeros(b, mlirValueGetType(x)), picks, count);
}

kw_predicate kw_all_lanes(kw_builder *b, MlirValue mask) {
    return kw_when(
        kw_build_typed(b, "llvm.intr.vector.reduce.and", kw_lane_type(mask), KW_VALUES(mask)));
}

MlirValue kw_fold_lanes(kw_builder *b, const char *name, MlirValue vector, int width) {
    for (int half = width_of(vector) / 2; half >= width; half /= 2) {
        MlirValue low = kw_slice(b, vector, 0, half), high = kw_slice(b, vector, half, half);
        vector = kw_apply(b, name, low, high);
    }
    return vector;
}

MlirValue kw_reduce_lanes(kw_builder *b, const char *name, MlirValue vector) {
    /* LLVM makes `vpdpbusd` of a sum of byte products, and loses lanes if the vector narrows. */
    MlirType type = mlirValueGetType(vector), lane = kw_element_of(type);
    if (strcmp(name, "arith.addi") == 0 && mlirTypeIsAVector(type) && mlirTypeIsAInteger(lane))
        return kw_build_typed(b, "llvm.intr.vector.reduce.add", lane, KW_VALUES(vector));
    return kw_lane(b, kw_fold_lanes(b, name, vector, 1), 0);
}

/* Exchanges the odd blocks of `x` with the even ones of `y`, which vector units do in one step. */
static void swap_blocks(kw_builder *b, MlirValue *x, MlirValue *y, int block) {
    int width = width_of(*x);
    int64_t upper[KW_WIDEST_VECTOR], lower[KW_WIDEST_VECTOR];
    for (int i = 0; i < width; i++) {
        upper[i] = i & block ? width + i - block : i;
        lower[i] = upper[i] + block;
    }
    MlirValue first = *x, second = *y;
    *x = kw_shuffle(b, first, second, upper, width);
    *y = kw_shuffle(b, first, second, lower, width);
}

/* Each round halves the lanes that a vector's terms take, and so lets two share a register. */
void kw_reduce_each(kw_builder *b, const char *name, MlirValue *vectors, int count) {
    if (count == 1) {
        vectors[0] = kw_reduce_lanes(b, name, vectors[0]);
        return;
    }
    int width = width_of(vectors[0]);
    for (int block = width / 2, gap = 1; block > 0; block /= 2, gap *= 2)
        for (int i = 0; i < count; i += 2 * gap) {
            MlirValue other = vectors[i + gap < count ? i + gap : i];
            swap_blocks(b, &vectors[i], &other, block);
            vectors[i] = kw_apply(b, name, vectors[i], other);
        }
    for (int i = count - 1; i >= 0; i--) {
        int lane = 0;
        for (int block = width / 2, gap = 1; block > 0; block /= 2, gap *= 2)
            lane += i & gap ? block : 0;
        vectors[i] = kw_lane(b, vectors[i - i % width], lane);
    }
}

MlirValue kw_multiply_add(kw_builder *b, MlirValue x, MlirValue y, MlirValue sum) {
    if (mlirTypeIsAFloat(kw_lane_type(sum)))
        return kw_build_same(b, "llvm.intr.fmuladd", KW_VALUES(x, y, sum));
    return kw_apply(b, "arith.addi", sum, kw_apply(b, "arith.muli", x, y));
}

MlirOperation kw_build_intrinsic(kw_builder *b, const char *name, kw_values operands,
                                 kw_types results) {
    return KW_BUILD(b, "llvm.call_intrinsic", operands, results,
                    {{"intrin", mlirStringAttrGet(b->context, kw_ref(name))},
                     {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)},
                     KW_SEGMENTS(b, operands.count, 0)});
}

MlirValue kw_interleave(kw_builder *b, const MlirValue *vectors, int count) {
    int width = width_of(vectors[0]);
    int64_t picks[KW_WIDEST_VECTOR];
    for (int i = 0; i < count * width; i++)
        picks[i] = i;
    MlirValue all = vectors[0];
    for (int i = 1; i < count; i++)
        all = kw_shuffle(b, all, kw_slice(b, vectors[i], 0, i * width), picks, (i + 1) * width);
    for (int i = 0; i < count * width; i++)
        picks[i] = i % count * width + i / count;
    return kw_shuffle(b, all, all, picks, count * width);
}

MlirValue kw_deinterleave(kw_builder *b, MlirValue all, int which, int count) {
    int64_t picks[KW_WIDEST_VECTOR];
    for (int i = 0; i < width_of(all) / count; i++)
        picks[i] = i * count + which;
    return kw_shuffle(b, all, all, picks, width_of(all) / count);
}

void kw_transpose(kw_builder *b, MlirValue *rows, int side) {
    for (int block = side / 2; block > 0; block /= 2)
        for (int i = 0; i < side; i++)
            if (!(i & block))
                swap_blocks(b, &rows[i], &rows[i + block], block);
}
