/* Tensor operations that only move elements, and that MLIR defines but cannot lower. Each becomes a
 * `linalg.generic` over one tensor, whose body works out its partner's indices. */
#include "compiler/ir/ops.h"
#include "compiler/lower/steps.h"

typedef struct rewrite {
    kw_unit *unit;
    kw_builder b;
    MlirOperation op;
} rewrite;

/* Room for a tensor and its indices, as `tensor.extract` takes them. */
static MlirValue *new_access(rewrite *r, MlirValue tensor) {
    MlirValue *access = kw_arena_alloc(&r->unit->arena, kw_rank_of(tensor) + 1, sizeof *access);
    access[0] = tensor;
    return access;
}

static MlirValue extract(rewrite *r, const MlirValue *access) {
    return kw_build_typed(&r->b, "tensor.extract", kw_lane_type(access[0]),
                          (kw_values){access, kw_rank_of(access[0]) + 1});
}

/* Replaces the operation by a tensor like `destination`, and moves into the body that gives each
 * element. Returns that element's indices. */
static const MlirValue *generate(rewrite *r, MlirValue destination) {
    kw_builder *b = &r->b;
    intptr_t rank = kw_rank_of(destination);
    MlirAttribute map = mlirAffineMapAttrGet(mlirAffineMapMultiDimIdentityGet(b->context, rank));
    MlirAttribute *iterators = kw_arena_alloc(&r->unit->arena, rank, sizeof *iterators);
    for (intptr_t i = 0; i < rank; i++)
        iterators[i] = kw_parse_attribute(b->context, "#linalg.iterator_type<parallel>");
    MlirOperation generic = KW_BUILD(
        b, "linalg.generic", KW_VALUES(destination), KW_TYPES(mlirValueGetType(destination)),
        {{"indexing_maps", mlirArrayAttrGet(b->context, 1, &map)},
         {"iterator_types", mlirArrayAttrGet(b->context, rank, iterators)},
         KW_SEGMENTS(b, 0, 1)},
        .regions = 1);
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(r->op, 0),
                                  mlirOperationGetResult(generic, 0));

    *b =
        kw_build_at_end(kw_add_block(generic, 0, KW_TYPES(kw_lane_type(destination))), b->location);
    MlirValue *indices = kw_arena_alloc(&r->unit->arena, rank, sizeof *indices);
    for (intptr_t i = 0; i < rank; i++)
        indices[i] =
            KW_BUILD_VALUE(b, "linalg.index", .results = KW_TYPES(mlirIndexTypeGet(b->context)),
                           .attributes = {{"dim", kw_integer(b, 64, i)}});
    return indices;
}

static void yield(rewrite *r, MlirValue element) {
    KW_BUILD(&r->b, "linalg.yield", KW_VALUES(element));
}

/* How a plain tensor's dimensions lie in its packed form. */
typedef struct packing {
    MlirValue plain, packed;
    MlirAttribute tiled, order;
} packing;

static packing packing_of(MlirOperation op, intptr_t plain) {
    return (packing){kw_operand(op, plain), kw_operand(op, !plain),
                     kw_attribute(op, "inner_dims_pos"), kw_attribute(op, "outer_dims_perm")};
}

static intptr_t plain_dimension(const packing *p, intptr_t outer) {
    bool permuted = p->order.ptr && mlirDenseArrayGetNumElements(p->order);
    return permuted ? mlirDenseI64ArrayGetElement(p->order, outer) : outer;
}

/* Past the plain tensor's end, the access moves back inside it and the padding is chosen. */
static void lower_pack(rewrite *r) {
    kw_builder *b = &r->b;
    packing p = packing_of(r->op, 0);
    intptr_t rank = kw_rank_of(p.plain);
    const MlirValue *at = generate(r, p.packed);
    MlirValue *access = new_access(r, p.plain), *index = access + 1;
    for (intptr_t i = 0; i < rank; i++)
        index[plain_dimension(&p, i)] = at[i];

    MlirValue inside = kw_build_int(b, kw_int_type(b, 1), 1);
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(p.tiled); i++) {
        int64_t d = mlirDenseI64ArrayGetElement(p.tiled, i);
        MlirValue start = kw_apply(b, "arith.muli", index[d], kw_build_dim(b, p.packed, rank + i));
        MlirValue position = kw_apply(b, "arith.addi", start, at[rank + i]);
        MlirValue fits = kw_build_compare(b, "ult", position, kw_build_dim(b, p.plain, d));
        inside = kw_apply(b, "arith.andi", inside, fits);
        index[d] = kw_select(b, fits, position, kw_build_index(b, 0));
    }
    MlirValue element = extract(r, access);
    if (kw_segment_size(r->op, 2))
        element = kw_select(b, inside, element, kw_operand(r->op, 2));
    yield(r, element);
}

static void lower_unpack(rewrite *r) {
    kw_builder *b = &r->b;
    packing p = packing_of(r->op, 1);
    intptr_t rank = kw_rank_of(p.plain);
    MlirValue *outer = kw_arena_copy(&r->unit->arena, generate(r, p.plain), rank, sizeof *outer);
    MlirValue *access = new_access(r, p.packed), *index = access + 1;
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(p.tiled); i++) {
        int64_t d = mlirDenseI64ArrayGetElement(p.tiled, i);
        MlirValue tile = kw_build_dim(b, p.packed, rank + i);
        index[rank + i] = kw_apply(b, "arith.remui", outer[d], tile);
        outer[d] = kw_apply(b, "arith.divui", outer[d], tile);
    }
    for (intptr_t i = 0; i < rank; i++)
        index[i] = outer[plain_dimension(&p, i)];
    yield(r, extract(r, access));
}

/* A gather's result and a scatter's source are slices of a `whole` tensor: first the dimensions of
 * the `coordinates`, then those of the whole, where the `picked` ones have size 1 or are dropped.
 */
typedef struct slicing {
    MlirValue whole, coordinates;
    MlirAttribute picked;
    MlirType slices;
} slicing;

static intptr_t position_in(MlirAttribute list, int64_t value) {
    intptr_t i = mlirDenseArrayGetNumElements(list) - 1;
    while (i >= 0 && mlirDenseI64ArrayGetElement(list, i) != value)
        i--;
    return i;
}

static bool keeps_picked(const slicing *s) {
    return mlirShapedTypeGetRank(s->slices) ==
           kw_rank_of(s->coordinates) - 1 + kw_rank_of(s->whole);
}

/* The element of the whole that stands at `at` among the slices. */
static MlirValue *locate(rewrite *r, const slicing *s, const MlirValue *at) {
    MlirType index = mlirIndexTypeGet(r->b.context);
    intptr_t batch = kw_rank_of(s->coordinates) - 1;
    MlirValue *lookup = new_access(r, s->coordinates), *access = new_access(r, s->whole);
    memcpy(lookup + 1, at, batch * sizeof *at);
    at += batch;
    for (intptr_t d = 0; d < kw_rank_of(s->whole); d++) {
        intptr_t position = position_in(s->picked, d);
        if (position < 0) {
            access[1 + d] = *at++;
            continue;
        }
        at += keeps_picked(s);
        lookup[1 + batch] = kw_build_index(&r->b, position);
        access[1 + d] = extract(r, lookup);
        if (!mlirTypeIsAIndex(kw_lane_type(s->coordinates)))
            access[1 + d] =
                kw_build_typed(&r->b, "arith.index_cast", index, KW_VALUES(access[1 + d]));
    }
    return access;
}

static void lower_gather(rewrite *r) {
    slicing s = {kw_operand(r->op, 0), kw_operand(r->op, 1), kw_attribute(r->op, "gather_dims"),
                 kw_result_type(r->op, 0)};
    kw_value_list sizes = {0};
    intptr_t next = 0;
    for (intptr_t d = 0; d < kw_rank_of(s.coordinates) - 1; d++)
        if (mlirShapedTypeIsDynamicDim(s.slices, next++))
            kw_vec_push(&sizes, kw_build_dim(&r->b, s.coordinates, d));
    for (intptr_t d = 0; d < kw_rank_of(s.whole); d++)
        if ((keeps_picked(&s) || position_in(s.picked, d) < 0) &&
            mlirShapedTypeIsDynamicDim(s.slices, next++))
            kw_vec_push(&sizes, kw_build_dim(&r->b, s.whole, d));
    MlirValue empty =
        kw_build_typed(&r->b, "tensor.empty", s.slices, (kw_values){sizes.items, sizes.count});
    kw_vec_destroy(&sizes);
    yield(r, extract(r, locate(r, &s, generate(r, empty))));
}

/* Loops over the source from `dimension` inwards, inserting each element into `s.whole`. */
static MlirValue scatter_from(rewrite *r, slicing s, MlirValue *element, intptr_t dimension) {
    kw_builder *b = &r->b;
    MlirType type = mlirValueGetType(s.whole);
    if (dimension == kw_rank_of(element[0])) {
        intptr_t count = kw_rank_of(s.whole) + 2;
        MlirValue *operands = kw_arena_alloc(&r->unit->arena, count, sizeof *operands);
        operands[0] = extract(r, element);
        memcpy(operands + 1, locate(r, &s, element + 1), (count - 1) * sizeof *operands);
        return kw_build_typed(b, "tensor.insert", type, (kw_values){operands, count});
    }
    MlirValue start = kw_build_index(b, 0), step = kw_build_index(b, 1);
    MlirOperation loop = KW_BUILD(
        b, "scf.for", KW_VALUES(start, kw_build_dim(b, element[0], dimension), step, s.whole),
        KW_TYPES(type), .regions = 1);
    MlirBlock body = kw_add_block(loop, 0, KW_TYPES(mlirValueGetType(start), type));
    element[1 + dimension] = mlirBlockGetArgument(body, 0);
    s.whole = mlirBlockGetArgument(body, 1);
    rewrite inner = {r->unit, kw_build_at_end(body, b->location), r->op};
    KW_BUILD(&inner.b, "scf.yield", KW_VALUES(scatter_from(&inner, s, element, dimension + 1)));
    return mlirOperationGetResult(loop, 0);
}

static void lower_scatter(rewrite *r) {
    slicing s = {kw_operand(r->op, 1), kw_operand(r->op, 2), kw_attribute(r->op, "scatter_dims"),
                 kw_operand_type(r->op, 0)};
    MlirValue result = scatter_from(r, s, new_access(r, kw_operand(r->op, 0)), 0);
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(r->op, 0), result);
}

/* MLIR decomposes the others. It has no zero of a complex type to pad with. */
static bool lacks_decomposition(MlirOperation op) {
    return position_in(kw_attribute(op, "static_inner_tiles"), KW_DYNAMIC) >= 0 ||
           mlirTypeIsAComplex(kw_lane_type(kw_operand(op, 0)));
}

kw_error *kw_lower_indexing(kw_unit *unit) {
    mlirContextGetOrLoadDialect(unit->context, kw_ref("linalg"));
    KW_EACH_UNDER (op, unit->module, "tensor.gather tensor.scatter linalg.pack linalg.unpack") {
        rewrite r = {unit, kw_build_before(*op), *op};
        if (kw_op_is(*op, "tensor."))
            (kw_op_is(*op, "tensor.gather") ? lower_gather : lower_scatter)(&r);
        else if (lacks_decomposition(*op))
            (kw_op_is(*op, "linalg.pack") ? lower_pack : lower_unpack)(&r);
        else
            continue;
        mlirOperationDestroy(*op);
    }
    return NULL;
}
