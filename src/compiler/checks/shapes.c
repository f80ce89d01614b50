/* Operations that give an array of another shape. Later accesses are checked against that shape, so
 * it must not promise more elements than there are. */
#include "compiler/checks/checker.h"

#include "compiler/ir/control.h"

static void require_size(kw_checker *c, MlirValue size) {
    kw_require_that(c, kw_check_compare(c, size, "sge", 0), "has a negative size");
}

static const char *describe(kw_checker *c, intptr_t dimension, const char *whose) {
    return kw_arena_format(&c->unit->arena, "dimension %td of the %s of %s", dimension, whose,
                           kw_op_name(c->op));
}

/* Where the result's type claims a size, the operands must bear it out. */
static void require_result_size(kw_checker *c, intptr_t dimension, MlirValue size) {
    MlirType type = kw_result_type(c->op, 0);
    if (mlirShapedTypeIsStaticDim(type, dimension))
        kw_require_equal(c, describe(c, dimension, "result"), size,
                         kw_check_index(c, mlirShapedTypeGetDimSize(type, dimension)), KW_NO_VALUE);
}

/* An empty slice may start anywhere. */
void kw_check_slice(kw_checker *c) {
    intptr_t next = kw_op_is(c->op, "memref.subview tensor.extract_slice") ? 1 : 2;
    MlirValue whole = kw_operand(c->op, next - 1), empty = KW_NO_VALUE;
    const MlirValue *offsets =
        kw_build_mixed(&c->b, &c->unit->arena, c->op, "static_offsets", &next);
    const MlirValue *sizes = kw_build_mixed(&c->b, &c->unit->arena, c->op, "static_sizes", &next);
    const MlirValue *strides =
        kw_build_mixed(&c->b, &c->unit->arena, c->op, "static_strides", &next);
    for (intptr_t i = 0; i < kw_rank_of(whole); i++) {
        int64_t size = 0;
        require_size(c, sizes[i]);
        if (!kw_constant_int(sizes[i], &size) || size <= 0)
            empty = kw_check_or(c, empty, kw_check_compare(c, sizes[i], "sle", 0));
    }
    for (intptr_t i = 0; i < kw_rank_of(whole); i++) {
        kw_require_index(c, whole, i, offsets[i], empty);
        MlirValue reach = kw_require_product(c, kw_check_offset(c, sizes[i], -1), strides[i]);
        kw_require_index(c, whole, i, kw_check_add(c, offsets[i], reach), empty);
    }
}

void kw_check_dim(kw_checker *c) {
    MlirValue shaped = kw_operand(c->op, 0), which = kw_operand(c->op, 1);
    MlirValue rank =
        mlirShapedTypeHasRank(mlirValueGetType(shaped))
            ? kw_check_index(c, kw_rank_of(shaped))
            : kw_build_typed(&c->b, kw_op_is(c->op, "memref.") ? "memref.rank" : "tensor.rank",
                             mlirValueGetType(which), KW_VALUES(shaped));
    MlirValue valid = kw_build_compare(&c->b, "ult", which, rank);
    if (kw_prove(&c->prover, valid, c->b.block))
        return;
    kw_require_below(c, "a shape", which, rank, KW_NO_VALUE);
    /* MLIR's passes give up on a wrong constant, even in code that never runs. */
    mlirOperationSetOperand(c->op, 1, kw_select(&c->b, valid, which, kw_check_index(c, 0)));
}

void kw_check_new_sizes(kw_checker *c) {
    MlirType type = kw_result_type(c->op, 0);
    intptr_t next = kw_op_is(c->op, "tensor.splat");
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        if (mlirShapedTypeIsDynamicDim(type, i))
            require_size(c, kw_operand(c->op, next++));
}

void kw_check_expansion(kw_checker *c) {
    MlirAttribute groups = kw_attribute(c->op, "reassociation");
    intptr_t next = 1;
    const MlirValue *size =
        kw_build_mixed(&c->b, &c->unit->arena, c->op, "static_output_shape", &next);
    for (intptr_t i = 0; next > 1 && i < mlirArrayAttrGetNumElements(groups); i++) {
        MlirValue product = kw_check_index(c, 1);
        for (intptr_t n = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, i)); n--;
             size++) {
            require_size(c, *size);
            product = kw_require_product(c, product, *size);
        }
        /* sizes.c compares the dynamic ones. */
        if (mlirShapedTypeIsStaticDim(kw_operand_type(c->op, 0), i))
            kw_require_equal(c, describe(c, i, "source"),
                             kw_build_dim(&c->b, kw_operand(c->op, 0), i), product, KW_NO_VALUE);
    }
}

static MlirValue read_size(kw_checker *c, MlirValue shape, MlirValue position) {
    MlirType type = mlirValueGetType(shape), index = mlirValueGetType(position);
    MlirValue size = kw_build_typed(&c->b, kw_is_memref(type) ? "memref.load" : "tensor.extract",
                                    kw_element_of(type), KW_VALUES(shape, position));
    if (!mlirTypeIsAIndex(kw_element_of(type)))
        size = kw_build_typed(&c->b, "arith.index_cast", index, KW_VALUES(size));
    require_size(c, size);
    return size;
}

void kw_check_reshape(kw_checker *c) {
    MlirValue shape = kw_operand(c->op, 1), count = kw_check_index(c, 1);
    MlirType type = kw_result_type(c->op, 0);
    if (!mlirShapedTypeHasRank(type)) {
        kw_scope loop =
            kw_open_for(&c->b, kw_build_dim(&c->b, shape, 0), count, (kw_carried){&count, 1});
        count = kw_require_product(c, count, read_size(c, shape, loop.index.value));
        kw_close(&c->b, &loop);
    }
    for (intptr_t i = 0; mlirShapedTypeHasRank(type) && i < mlirShapedTypeGetRank(type); i++) {
        MlirValue size = read_size(c, shape, kw_check_index(c, i));
        require_result_size(c, i, size);
        count = kw_require_product(c, count, size);
    }
    kw_require_equal(c, "the number of elements in the new shape", count,
                     kw_check_count(c, kw_operand(c->op, 0)), KW_NO_VALUE);
}

/* Neither is negative, so their sum is unless it overflows. */
static MlirValue require_sum(kw_checker *c, MlirValue x, MlirValue y) {
    MlirValue sum = kw_check_add(c, x, y);
    kw_require_that(c, kw_check_compare(c, sum, "sge", 0), "has sizes whose sum overflows");
    return sum;
}

void kw_check_pad(kw_checker *c) {
    MlirValue source = kw_operand(c->op, 0);
    intptr_t next = 1;
    const MlirValue *low = kw_build_mixed(&c->b, &c->unit->arena, c->op, "static_low", &next);
    const MlirValue *high = kw_build_mixed(&c->b, &c->unit->arena, c->op, "static_high", &next);
    for (intptr_t i = 0; i < kw_rank_of(source); i++) {
        kw_require_that(c,
                        kw_check_and(c, kw_check_compare(c, low[i], "sge", 0),
                                     kw_check_compare(c, high[i], "sge", 0)),
                        "has a negative padding; cut elements off with tensor.extract_slice");
        MlirValue padding = require_sum(c, low[i], high[i]);
        require_result_size(c, i, require_sum(c, kw_build_dim(&c->b, source, i), padding));
    }
}

/* sizes.c compares the operands with each other. */
void kw_check_concat(kw_checker *c) {
    intptr_t joined = kw_int_attribute(c->op, "dim");
    for (intptr_t i = 0; i < kw_rank_of(kw_operand(c->op, 0)); i++) {
        MlirValue size = kw_build_dim(&c->b, kw_operand(c->op, 0), i);
        for (intptr_t j = 1; i == joined && j < mlirOperationGetNumOperands(c->op); j++)
            size = require_sum(c, size, kw_build_dim(&c->b, kw_operand(c->op, j), i));
        require_result_size(c, i, size);
    }
}

/* A pack needs exactly the tiles that cover its source; an unpack may leave some unread. */
void kw_check_pack(kw_checker *c) {
    kw_builder *b = &c->b;
    bool packs = kw_op_is(c->op, "linalg.pack");
    bool pads = packs && kw_segment_size(c->op, 2);
    MlirValue plain = kw_operand(c->op, !packs), packed = kw_operand(c->op, packs);
    const char *whose = packs ? "destination" : "source";
    intptr_t rank = kw_rank_of(plain), next = 2 + pads;
    const MlirValue *tiles = kw_build_mixed(b, &c->unit->arena, c->op, "static_inner_tiles", &next);
    MlirAttribute tiled = kw_attribute(c->op, "inner_dims_pos"),
                  order = kw_attribute(c->op, "outer_dims_perm");
    MlirValue *tile_along = kw_check_list(c, rank);
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(tiled); i++) {
        kw_require_that(c, kw_check_compare(c, tiles[i], "sgt", 0), "has a tile of no elements");
        kw_require_equal(c, describe(c, rank + i, whose), kw_build_dim(b, packed, rank + i),
                         tiles[i], KW_NO_VALUE);
        tile_along[mlirDenseI64ArrayGetElement(tiled, i)] = tiles[i];
    }
    for (intptr_t outer = 0; outer < rank; outer++) {
        bool permuted = order.ptr && mlirDenseArrayGetNumElements(order);
        intptr_t i = permuted ? mlirDenseI64ArrayGetElement(order, outer) : outer;
        MlirValue size = kw_build_dim(b, plain, i), tile = tile_along[i],
                  count = kw_build_dim(b, packed, outer), unless = KW_NO_VALUE;
        if (tile.ptr && packs && !pads)
            kw_require_that(c, kw_check_compare(c, kw_apply(b, "arith.remui", size, tile), "eq", 0),
                            "needs a padding value, since a tile does not divide its dimension");
        if (tile.ptr)
            size = kw_apply(b, "arith.ceildivui", size, tile);
        if (tile.ptr && !packs)
            unless = kw_build_compare(b, "sgt", count, size);
        kw_require_equal(c, describe(c, outer, whose), count, size, unless);
    }
}
