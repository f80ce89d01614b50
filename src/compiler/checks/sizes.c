/* Checks that dynamic sizes agree wherever an operation takes that for granted.
 *
 * MLIR verifies static sizes and trusts dynamic ones: a matmul takes its loops' lengths from one
 * operand and reads the other past its end. The checks go in first, while each operation still
 * stands as the user wrote it. */
#include "compiler/checks/checks.h"
#include "compiler/ir/control.h"
#include "compiler/ir/map.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

typedef struct checker {
    kw_unit *unit;
    kw_builder b;
    MlirOperation op;
    kw_map *origins; /* from a result to the origin of each of its sizes */
} checker;

/* Where a size first appears. MLIR could trace each to there, but step by step, for every use. */
typedef struct origin {
    MlirValue shaped;
    intptr_t dimension;
} origin;

/* One dimension of one operand. */
typedef struct axis {
    intptr_t operand, dimension;
} axis;

static bool is_dynamic(const checker *c, axis at) {
    return mlirShapedTypeIsDynamicDim(kw_operand_type(c->op, at.operand), at.dimension);
}

static origin origin_of(const checker *c, axis at) {
    MlirValue operand = kw_operand(c->op, at.operand);
    const origin *known = kw_map_get(c->origins, operand.ptr);
    return known && is_dynamic(c, at) ? known[at.dimension] : (origin){operand, at.dimension};
}

static void note_origin(checker *c, intptr_t result, intptr_t dimension, axis at) {
    MlirValue value = mlirOperationGetResult(c->op, result);
    origin *all = kw_map_get(c->origins, value.ptr);
    if (!all) {
        intptr_t rank = kw_rank_of(value);
        all = kw_arena_alloc(&c->unit->arena, rank, sizeof *all);
        kw_map_put(c->origins, value.ptr, all);
        while (rank--)
            all[rank] = (origin){value, rank};
    }
    all[dimension] = origin_of(c, at);
}

static MlirValue size_of(checker *c, axis at) {
    origin first = origin_of(c, at);
    return kw_build_dim(&c->b, first.shaped, first.dimension);
}

static const char *describe(checker *c, axis at) {
    return kw_arena_format(&c->unit->arena, "dimension %td of operand %td of %s", at.dimension,
                           at.operand + 1, kw_op_name(c->op));
}

static void require_equal(checker *c, const char *what, MlirValue actual, MlirValue wanted) {
    kw_build_require(c->unit, &c->b, kw_build_compare(&c->b, "eq", actual, wanted),
                     KW_RT_SIZE_MISMATCH, what, KW_VALUES(actual, wanted));
}

static void require_size(checker *c, axis at, MlirValue wanted) {
    require_equal(c, describe(c, at), size_of(c, at), wanted);
}

static void require_alike(checker *c, axis at, axis model) {
    if (is_dynamic(c, at) || is_dynamic(c, model))
        require_size(c, at, size_of(c, model));
}

static MlirAffineMap map_of(MlirAttribute maps, intptr_t operand) {
    return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, operand));
}

/* The ways in which an index changes as one loop advances. */
typedef enum trend { CONSTANT, RISES = 1, FALLS = 2, MIXED = RISES | FALLS } trend;

static trend trend_of(MlirAffineExpr index, intptr_t loop) {
    if (!mlirAffineExprIsFunctionOfDim(index, loop))
        return CONSTANT;
    if (mlirAffineExprIsADim(index))
        return RISES;
    MlirAffineExpr right = mlirAffineBinaryOpExprGetRHS(index);
    trend left = trend_of(mlirAffineBinaryOpExprGetLHS(index), loop);
    if (mlirAffineExprIsAAdd(index))
        return left | trend_of(right, loop);
    if (left == MIXED || mlirAffineExprIsAMod(index) || !mlirAffineExprIsAConstant(right))
        return MIXED;
    return mlirAffineConstantExprGetValue(right) < 0 ? MIXED ^ left : left;
}

/* Requires the index to be in range where it is `extreme`: least for FALLS, greatest for RISES. A
 * loop along which it goes both ways is tried at every round. */
static void require_extreme(checker *c, axis at, MlirAffineExpr index, const axis *loops,
                            size_t count, trend extreme) {
    kw_builder *b = &c->b;
    MlirValue zero = kw_build_index(b, 0), one = kw_build_index(b, 1), shortest = one;
    MlirValue *point = kw_arena_alloc(&c->unit->arena, count, sizeof *point), size = size_of(c, at);
    kw_scope *scopes = kw_arena_alloc(&c->unit->arena, count, sizeof *scopes);
    for (size_t i = 0; i < count; i++) {
        MlirValue length = size_of(c, loops[i]);
        shortest = kw_apply(b, "arith.minsi", shortest, length);
        trend way = trend_of(index, (intptr_t)i);
        if (way == MIXED)
            scopes[i] = kw_open_for(b, length, one, KW_NOTHING);
        point[i] = way == MIXED     ? scopes[i].index.value
                   : way == extreme ? kw_apply(b, "arith.subi", length, one)
                                    : zero;
    }
    MlirAffineMap map = mlirAffineMapGet(b->context, count, 0, 1, &index);
    MlirValue reach = KW_BUILD_VALUE(b, "affine.apply", .operands = {point, count},
                                     .results = KW_TYPES(mlirValueGetType(one)),
                                     .attributes = {{"map", mlirAffineMapAttrGet(map)}});
    MlirValue inside = kw_build_compare(b, "ult", reach, size);
    MlirValue empty = kw_build_compare(b, "eq", shortest, zero);
    kw_build_require(c->unit, b, kw_apply(b, "arith.ori", inside, empty), KW_RT_OUT_OF_BOUNDS,
                     describe(c, at), KW_VALUES(reach, size));
    kw_close_all(b, scopes, (int)count);
}

/* An index such as a convolution's `row + tap` must stay in range, unless some loop has no rounds.
 * For static sizes, MLIR has tried it at the first point and the last. */
static void require_reach(checker *c, axis at, MlirAffineExpr index, const axis *loops,
                          size_t count) {
    bool dynamic = is_dynamic(c, at);
    trend ways = CONSTANT;
    for (size_t i = 0; i < count; i++) {
        dynamic |= is_dynamic(c, loops[i]);
        ways |= trend_of(index, (intptr_t)i);
    }
    if (!dynamic && ways != MIXED)
        return;
    require_extreme(c, at, index, loops, count, RISES);
    require_extreme(c, at, index, loops, count, FALLS);
}

/* A loop's length is the size of the first axis that it indexes on its own. */
static void check_structured(checker *c) {
    MlirAttribute maps = mlirLinalgGetIndexingMapsAttribute(c->op);
    intptr_t operands = maps.ptr ? mlirArrayAttrGetNumElements(maps) : 0;
    if (operands == 0)
        return;
    intptr_t inputs = operands - mlirOperationGetNumResults(c->op);
    size_t count = mlirAffineMapGetNumDims(map_of(maps, 0));
    axis *loops = kw_arena_alloc(&c->unit->arena, count, sizeof *loops);
    for (axis at = {operands - 1}; at.operand >= 0; at.operand--) {
        MlirAffineMap map = map_of(maps, at.operand);
        for (at.dimension = mlirAffineMapGetNumResults(map); at.dimension--;)
            if (mlirAffineExprIsADim(mlirAffineMapGetResult(map, at.dimension)))
                loops[mlirAffineDimExprGetPosition(mlirAffineMapGetResult(map, at.dimension))] = at;
    }

    for (axis at = {0}; at.operand < operands; at.operand++) {
        MlirAffineMap map = map_of(maps, at.operand);
        for (at.dimension = 0; at.dimension < mlirAffineMapGetNumResults(map); at.dimension++) {
            MlirAffineExpr index = mlirAffineMapGetResult(map, at.dimension);
            if (!mlirAffineExprIsADim(index)) {
                require_reach(c, at, index, loops, count);
                continue;
            }
            axis model = loops[mlirAffineDimExprGetPosition(index)];
            if (model.operand != at.operand || model.dimension != at.dimension)
                require_alike(c, at, model);
            if (at.operand >= inputs)
                note_origin(c, at.operand - inputs, at.dimension, model);
        }
    }
}

/* Every tensor that it takes or makes has one shape. */
static void check_elementwise(checker *c) {
    intptr_t first = -1;
    for (axis at = {0}; at.operand < mlirOperationGetNumOperands(c->op); at.operand++) {
        MlirType type = kw_operand_type(c->op, at.operand);
        if (!mlirTypeIsARankedTensor(type))
            continue;
        first = first < 0 ? at.operand : first;
        for (at.dimension = 0; at.dimension < mlirShapedTypeGetRank(type); at.dimension++) {
            if (at.operand != first)
                require_alike(c, at, (axis){first, at.dimension});
            else if (mlirTypeIsARankedTensor(kw_result_type(c->op, 0)))
                note_origin(c, 0, at.dimension, at);
        }
    }
}

static void shorten_dim(checker *c) {
    int64_t dimension;
    MlirType type = kw_operand_type(c->op, 0);
    if (kw_map_get(c->origins, kw_operand(c->op, 0).ptr) &&
        kw_constant_int(kw_operand(c->op, 1), &dimension) && dimension >= 0 &&
        dimension < mlirShapedTypeGetRank(type))
        kw_replace(c->op, KW_VALUES(size_of(c, (axis){0, dimension})));
}

static MlirValue rank_of(checker *c, intptr_t operand) {
    MlirValue shaped = kw_operand(c->op, operand);
    return kw_build_typed(&c->b,
                          kw_is_memref(mlirValueGetType(shaped)) ? "memref.rank" : "tensor.rank",
                          mlirIndexTypeGet(c->b.context), KW_VALUES(shaped));
}

static void check_unranked_copy(checker *c) {
    kw_builder *b = &c->b;
    MlirValue rank = rank_of(c, 0), sizes[2];
    require_equal(c, "the rank of the copy's destination", rank_of(c, 1), rank);
    kw_scope loop = kw_open_for(b, rank, kw_build_index(b, 1), KW_NOTHING);
    for (intptr_t i = 0; i < 2; i++)
        sizes[i] =
            kw_apply(b, kw_is_memref(kw_operand_type(c->op, i)) ? "memref.dim" : "tensor.dim",
                     kw_operand(c->op, i), loop.index.value);
    require_equal(c, "a size of the copy's destination", sizes[1], sizes[0]);
    kw_close(b, &loop);
}

/* All operands have the first one's shape, but for the dimension along which `concat` joins. */
static void check_same_shapes(checker *c) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(c->op); i++) {
        if (!mlirShapedTypeHasRank(kw_operand_type(c->op, i))) {
            check_unranked_copy(c);
            return;
        }
    }
    MlirAttribute joined = kw_attribute(c->op, "dim");
    intptr_t rank = mlirShapedTypeGetRank(kw_operand_type(c->op, 0));
    for (axis at = {1}; at.operand < mlirOperationGetNumOperands(c->op); at.operand++)
        for (at.dimension = 0; at.dimension < rank; at.dimension++)
            if (!joined.ptr || at.dimension != mlirIntegerAttrGetValueInt(joined))
                require_alike(c, at, (axis){0, at.dimension});
}

static void check_cast(checker *c) {
    MlirType from = kw_operand_type(c->op, 0), to = kw_result_type(c->op, 0);
    if (!mlirShapedTypeHasRank(to))
        return;
    intptr_t rank = mlirShapedTypeGetRank(to);
    bool ranked = mlirShapedTypeHasRank(from);
    if (!ranked)
        require_equal(c, "the rank of the array that is cast", rank_of(c, 0),
                      kw_build_index(&c->b, rank));
    for (axis at = {0}; at.dimension < rank; at.dimension++)
        if (mlirShapedTypeIsStaticDim(to, at.dimension) && (!ranked || is_dynamic(c, at)))
            require_size(c, at, kw_build_index(&c->b, mlirShapedTypeGetDimSize(to, at.dimension)));
}

/* The dynamic sizes of the slice are those of the inserted tensor, in order. */
static void check_insertion(checker *c) {
    intptr_t next = 2 + kw_segment_size(c->op, 2);
    for (axis at = {0}; at.dimension < mlirShapedTypeGetRank(kw_operand_type(c->op, 0));
         at.dimension++)
        if (is_dynamic(c, at))
            require_size(c, at, kw_operand(c->op, next++));
}

/* Each dimension splits into a group whose sizes multiply to its own. */
static void check_expansion(checker *c) {
    MlirAttribute groups = kw_attribute(c->op, "reassociation");
    MlirAttribute sizes = kw_attribute(c->op, "static_output_shape");
    intptr_t next_size = 0, next_operand = 1;
    for (axis at = {0}; at.dimension < mlirArrayAttrGetNumElements(groups); at.dimension++) {
        MlirValue product = kw_build_index(&c->b, 1);
        intptr_t members =
            mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, at.dimension));
        while (members--) {
            int64_t size = mlirDenseI64ArrayGetElement(sizes, next_size++);
            MlirValue factor = size == KW_DYNAMIC ? kw_operand(c->op, next_operand++)
                                                  : kw_build_index(&c->b, size);
            product = kw_apply(&c->b, "arith.muli", product, factor);
        }
        if (is_dynamic(c, at))
            require_size(c, at, product);
    }
}

static const struct {
    const char *names;
    void (*check)(checker *c);
} checks[] = {
    {"linalg.", check_structured},
    {"memref.copy tensor.concat bufferization.materialize_in_destination", check_same_shapes},
    {"arith. math. complex.", check_elementwise},
    {"tensor.dim", shorten_dim},
    {"tensor.cast memref.cast", check_cast},
    {"tensor.insert_slice tensor.parallel_insert_slice", check_insertion},
    {"tensor.expand_shape memref.expand_shape", check_expansion},
};

static bool has_dynamic_operand(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirType type = kw_operand_type(op, i);
        if (mlirTypeIsAShaped(type) && !mlirShapedTypeHasStaticShape(type))
            return true;
    }
    return false;
}

/* Traces each size to its origin, which keeps no tensor alive and shows many checks to be idle. */
kw_error *kw_simplify_checks(kw_unit *unit) {
    if (unit->sites.count == 0)
        return NULL;
    KW_TRY(kw_run_passes(unit, unit->module, "resolve-shaped-type-result-dims, cse"));
    KW_EACH_UNDER (call, unit->module, "func.call") {
        int64_t holds = 0;
        if (kw_is_requirement(*call) && kw_constant_int(kw_operand(*call, 0), &holds) && holds)
            mlirOperationDestroy(*call);
    }
    return NULL;
}

kw_error *kw_check_sizes(kw_unit *unit) {
    kw_map origins = {0};
    KW_EACH_UNDER (op, unit->module, NULL) {
        bool applies = (has_dynamic_operand(*op) || kw_op_is(*op, "linalg.generic")) &&
                       (unit->on_vulkan || !kw_runs_on_device(*op));
        size_t i = applies ? 0 : KW_COUNT(checks);
        while (i < KW_COUNT(checks) && !kw_op_is(*op, checks[i].names))
            i++;
        if (i < KW_COUNT(checks))
            checks[i].check(&(checker){unit, kw_build_before_statement(*op), *op, &origins});
    }
    kw_map_destroy(&origins);
    return NULL;
}
