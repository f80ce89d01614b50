/* C and Fortran address a matrix of dynamic size as `a[i * n + j]`, which is not affine. Provided
 * that 0 <= j < n, it is `a[i][j]` in a view with rows of `n`. That proviso is written as a check,
 * and so ends up in the test before the loops. */
#include "compiler/graph/loops/region.h"

#include "compiler/graph/loops/window.h"
#include "compiler/ir/require.h"

enum { MOST_SPLITS = 3 /* of one array */, DEEPEST_SUM = 8 };

#define SUMS "arith.addi arith.subi"
#define WIDENINGS "arith.index_cast arith.extsi"

/* An index as `row * length + column`. Either part may be null, for 0. */
typedef struct split_index {
    MlirValue row, column;
    unsigned bits; /* of the narrowest type in which they were joined */
} split_index;

static bool is_sum_or_widening(MlirOperation op) {
    return kw_op_is(op, SUMS) || (kw_op_is(op, WIDENINGS) && kw_bits_of(kw_operand_type(op, 0)) <=
                                                                 kw_bits_of(kw_result_type(op, 0)));
}

/* The first invariant by which a term of the index multiplies what is not invariant, or null. */
static MlirValue find_length(MlirValue index, int depth) {
    MlirOperation op = kw_definer(index);
    int64_t constant;
    for (intptr_t side = 1; side >= 0 && kw_op_is(op, "arith.muli"); side--) {
        MlirValue factor = kw_operand(op, side);
        if (kw_is_invariant(factor) && !kw_is_invariant(index) &&
            !kw_constant_int(factor, &constant))
            return factor;
    }
    MlirValue length = {0};
    for (intptr_t i = 0; depth < DEEPEST_SUM && is_sum_or_widening(op) && !length.ptr &&
                         i < mlirOperationGetNumOperands(op);
         i++)
        length = find_length(kw_operand(op, i), depth + 1);
    return length;
}

static MlirValue combine(kw_builder *b, MlirOperation sum, MlirValue x, MlirValue y) {
    if (!y.ptr || (!x.ptr && kw_op_is(sum, "arith.addi")))
        return y.ptr ? y : x;
    return kw_apply(b, kw_op_name(sum), x.ptr ? x : kw_zeros(b, mlirValueGetType(y)), y);
}

static split_index split(kw_builder *b, MlirValue index, MlirValue length, int depth) {
    MlirOperation op = kw_definer(index);
    MlirType type = mlirValueGetType(index);
    split_index whole = {.column = index, kw_bits_of(type)};
    for (intptr_t side = 0; side < 2 && kw_op_is(op, "arith.muli"); side++)
        if (kw_operand(op, side).ptr == length.ptr)
            return (split_index){kw_operand(op, !side), .bits = whole.bits};
    if (depth == DEEPEST_SUM || !is_sum_or_widening(op))
        return whole;
    split_index x = split(b, kw_operand(op, 0), length, depth + 1);
    if (kw_op_is(op, WIDENINGS)) {
        /* The parts of a narrow sum may add up only once they have wrapped. */
        if (!x.row.ptr || depth > 0)
            return whole;
        x.row = kw_convert(b, kw_op_name(op), type, x.row);
        x.column = x.column.ptr ? kw_convert(b, kw_op_name(op), type, x.column) : x.column;
        return x;
    }
    /* A whole index plus `n` is the element below. */
    bool next_row = x.row.ptr && x.column.ptr && kw_operand(op, 1).ptr == length.ptr;
    split_index y = next_row ? (split_index){kw_build_int(b, type, 1), .bits = whole.bits}
                             : split(b, kw_operand(op, 1), length, depth + 1);
    if (!x.row.ptr && !y.row.ptr)
        return whole;
    return (split_index){combine(b, op, x.row, y.row), combine(b, op, x.column, y.column),
                         whole.bits};
}

static void require_below(kw_builder *b, MlirValue index, MlirValue size) {
    MlirValue holds = kw_build_compare(b, "ult", index, size);
    kw_build_call(b, KW_REQUIRE, KW_VALUES(holds, kw_build_index(b, 0), index, size),
                  (kw_types){0});
}

static MlirValue as_index(kw_builder *b, MlirValue value) {
    return value.ptr ? kw_convert(b, "arith.index_cast", mlirIndexTypeGet(b->context), value)
                     : kw_build_index(b, 0);
}

static MlirValue count_rows(kw_builder *top, MlirValue size, MlirValue length) {
    MlirValue divisor = kw_with_number(top, "arith.maxsi", as_index(top, length), 1);
    return kw_apply(top, "arith.divsi", size, divisor);
}

/* Splits an index at `op`, with checks that put it below `size`. Invariants are built at `top`. */
static split_index split_checked(kw_builder *top, MlirOperation op, MlirValue index,
                                 MlirValue length, MlirValue size) {
    kw_builder b = kw_build_before(op);
    split_index parts = split(&b, index, length, 0);
    parts.row = as_index(&b, parts.row);
    parts.column = as_index(&b, parts.column);
    if (parts.bits < 64)
        size = kw_with_number(top, "arith.minsi", size, INT64_C(1) << (parts.bits - 1));
    require_below(&b, parts.column, as_index(top, length));
    require_below(&b, parts.row, count_rows(top, size, length));
    return parts;
}

static MlirValue view_in_rows(kw_builder *top, MlirValue memref, MlirValue size, MlirValue length) {
    MlirOperation metadata = kw_build_metadata(top, memref);
    int rank = (int)kw_rank_of(memref);
    int64_t strides[KW_MAX_DIMS], offset;
    mlirMemRefTypeGetStridesAndOffset(mlirValueGetType(memref), strides, &offset);
    kw_strided_window w = {rank + 1, kw_index_from(top, mlirOperationGetResult(metadata, 1))};
    for (int i = 0; i < rank; i++) {
        w.sizes[i + 1] =
            kw_index_from(top, i ? kw_build_dim(top, memref, i) : as_index(top, length));
        w.strides[i + 1] = mlirShapedTypeIsDynamicStrideOrOffset(strides[i])
                               ? kw_index_from(top, mlirOperationGetResult(metadata, 2 + rank + i))
                               : kw_known(strides[i]);
    }
    w.sizes[0] = kw_index_from(top, count_rows(top, size, length));
    w.strides[0] = kw_multiply(top, w.sizes[1], w.strides[1]);
    return kw_build_window(top, memref, &w);
}

static void split_array(kw_builder *top, MlirValue memref, int splits) {
    if (!mlirTypeIsAMemRef(mlirValueGetType(memref)) || kw_rank_of(memref) == 0 ||
        kw_rank_of(memref) == KW_MAX_DIMS || splits == MOST_SPLITS)
        return;
    kw_op_list accesses = {0};
    MlirValue length = {0};
    KW_EACH_USE (use, memref) {
        MlirOperation op = mlirOpOperandGetOwner(use);
        if (!kw_op_is(op, "memref.load memref.store") || !kw_enclosing(op, "scf.").ptr)
            continue;
        kw_vec_push(&accesses, op);
        if (!length.ptr)
            length = find_length(kw_operand(op, mlirOpOperandGetOperandNumber(use) + 1), 0);
    }
    if (length.ptr) {
        MlirValue size = kw_build_dim(top, memref, 0),
                  view = view_in_rows(top, memref, size, length);
        KW_EACH (op, &accesses) {
            MlirValue operands[2 + KW_MAX_DIMS];
            intptr_t count = mlirOperationGetNumOperands(*op),
                     first = kw_op_is(*op, "memref.store");
            split_index parts = split_checked(top, *op, kw_operand(*op, first + 1), length, size);
            for (intptr_t i = 0; i < count; i++)
                operands[i + (i > first)] = kw_operand(*op, i);
            operands[first] = view;
            operands[first + 1] = parts.row;
            operands[first + 2] = parts.column;
            mlirOperationSetOperands(*op, count + 1, operands);
        }
        split_array(top, view, splits + 1);
    }
    kw_vec_destroy(&accesses);
}

bool kw_delinearize(MlirOperation first_loop) {
    kw_builder top = kw_build_before(first_loop);
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(top.block); i++)
        split_array(&top, mlirBlockGetArgument(top.block, i), 0);
    MlirOperation function = mlirBlockGetParentOperation(top.block);
    bool changed = kw_contains(function, "memref.reinterpret_cast");
    for (int round = 0; changed && round < MOST_SPLITS; round++)
        KW_EACH_UNDER (check, function, "func.call") {
            MlirValue index = kw_operand(*check, KW_REQUIRE_A), length = find_length(index, 0),
                      size = kw_operand(*check, KW_REQUIRE_B);
            if (!length.ptr || !kw_is_index_check(*check) || !kw_is_invariant(size))
                continue;
            split_checked(&top, *check, index, length, size);
            mlirOperationDestroy(*check);
        }
    return changed;
}
