/* Loads and stores, of scalars and of vectors. Each is checked against the view that it goes
 * through, one dimension at a time. A lane that is masked off or padded is no access. */
#include "compiler/checks/checker.h"

#include "bridge/mlir.h"
#include "compiler/ir/control.h"
#include "compiler/ir/flow.h"

#include <mlir-c/AffineMap.h>

#define VALUE_COMES_FIRST                                                                          \
    "memref.store memref.atomic_rmw tensor.insert affine.store affine.vector_store vector.store "  \
    "vector.transfer_write"

/* The lanes of a vector access along one dimension of its array. */
typedef struct span {
    MlirValue length; /* null where the vector has no axis along it */
    intptr_t axis;    /* of the mask */
    bool padded;      /* lanes past the end are left out */
} span;

typedef struct footprint {
    MlirValue shaped, mask; /* the mask may be null */
    const MlirValue *starts;
    span *spans;
    intptr_t rank;
} footprint;

const MlirValue *kw_access_indices(kw_checker *c, MlirOperation access, MlirValue *shaped) {
    intptr_t first = kw_op_is(access, VALUE_COMES_FIRST) + 1;
    *shaped = kw_operand(access, first - 1);
    bool affine = kw_op_is(access, "affine.");
    MlirAffineMap map = affine ? kw_map_attribute(access, "map") : (MlirAffineMap){0};
    intptr_t rank = kw_rank_of(*shaped), count = affine ? mlirAffineMapGetNumInputs(map) : rank;
    MlirValue *operands = kw_check_list(c, count), *indices = kw_check_list(c, rank);
    for (intptr_t i = 0; i < count; i++)
        operands[i] = kw_operand(access, first + i);
    for (intptr_t i = 0; affine && i < rank; i++) {
        MlirAffineExpr index = mlirAffineMapGetResult(map, i);
        indices[i] = mlirAffineExprIsADim(index)
                         ? operands[mlirAffineDimExprGetPosition(index)]
                         : KW_BUILD_VALUE(
                               &c->b, "affine.apply", {operands, count},
                               KW_TYPES(mlirIndexTypeGet(c->b.context)),
                               {{"map", mlirAffineMapAttrGet(mlirAffineMapGetSubMap(map, 1, &i))}});
    }
    return affine ? indices : operands;
}

void kw_check_scalar_access(kw_checker *c) {
    MlirValue shaped;
    const MlirValue *indices = kw_access_indices(c, c->op, &shaped);
    for (intptr_t i = 0; i < kw_rank_of(shaped); i++)
        kw_require_index(c, shaped, i, indices[i], KW_NO_VALUE);
}

static MlirValue length_of(kw_checker *c, MlirType vector, intptr_t axis) {
    MlirValue length = kw_check_index(c, mlirShapedTypeGetDimSize(vector, axis));
    if (!mlirVectorTypeIsDimScalable(vector, axis))
        return length;
    return kw_check_multiply(
        c, length,
        kw_build_typed(&c->b, "vector.vscale", mlirValueGetType(length), (kw_values){0}));
}

static MlirType vector_along(MlirType vector, intptr_t axis, MlirType element) {
    return mlirVectorTypeGetScalable(1, (int64_t[]){mlirShapedTypeGetDimSize(vector, axis)},
                                     (bool[]){mlirVectorTypeIsDimScalable(vector, axis)}, element);
}

/* Joins lanes by `kind`, whose identity is 0, along all axes but `kept`, which may be -1. */
static MlirValue reduce(kw_checker *c, const char *kind, MlirValue vector, intptr_t kept) {
    kw_builder *b = &c->b;
    MlirType type = mlirValueGetType(vector), element = kw_element_of(type);
    MlirAttribute how = kw_parse_attribute(b->context, "#vector.kind<%s>", kind);
    intptr_t rank = mlirShapedTypeGetRank(type), count = 0;
    if (rank == 1)
        return kept == 0 ? vector
                         : KW_BUILD_VALUE(b, "vector.reduction", KW_VALUES(vector),
                                          KW_TYPES(element), {{"kind", how}});
    int64_t *axes = kw_arena_alloc(&c->unit->arena, rank, sizeof *axes);
    for (intptr_t i = 0; i < rank; i++)
        if (i != kept)
            axes[count++] = i;
    MlirType result = kept < 0 ? element : vector_along(type, kept, element);
    return KW_BUILD_VALUE(
        b, "vector.multi_reduction", KW_VALUES(vector, kw_build_int(b, result, 0)),
        KW_TYPES(result),
        {{"kind", how}, {"reduction_dims", mlirDenseI64ArrayGet(b->context, count, axes)}});
}

static MlirValue none_of(kw_checker *c, MlirValue mask) {
    MlirValue any = reduce(c, "or", mask, -1);
    return kw_apply(&c->b, "arith.xori", any, kw_build_int(&c->b, mlirValueGetType(any), 1));
}

static MlirValue splat(kw_checker *c, MlirValue scalar, MlirValue like) {
    return kw_build_typed(&c->b, "vector.broadcast", mlirValueGetType(like), KW_VALUES(scalar));
}

/* Requires `start + offsets` to be below `size` in the lanes of `mask`. */
static void require_lanes(kw_checker *c, const char *what, MlirValue start, MlirValue offsets,
                          MlirValue size, MlirValue mask) {
    kw_builder *b = &c->b;
    MlirValue indices = kw_apply(b, "arith.addi", splat(c, start, offsets), offsets);
    MlirValue bad =
        kw_check_and(c, mask, kw_build_compare(b, "uge", indices, splat(c, size, offsets)));
    indices = kw_select(b, bad, indices, kw_build_int(b, mlirValueGetType(indices), 0));
    kw_build_require(c->unit, b, none_of(c, bad), KW_RT_OUT_OF_BOUNDS, what,
                     KW_VALUES(reduce(c, "maxui", indices, -1), size));
}

/* A mask that is a box in the vector's corner only shortens the spans. False for any other. */
static bool shorten_to_mask(kw_checker *c, footprint *f) {
    MlirOperation maker = kw_definer(f->mask);
    if (!kw_op_is(maker, "vector.create_mask vector.constant_mask"))
        return false;
    for (span *s = f->spans; s < f->spans + f->rank; s++) {
        if (!s->length.ptr)
            continue;
        MlirValue set;
        if (kw_op_is(maker, "vector.create_mask")) {
            set = kw_operand(maker, s->axis);
        } else {
            int64_t n = mlirDenseI64ArrayGetElement(kw_attribute(maker, "mask_dim_sizes"), s->axis);
            bool all = n == mlirShapedTypeGetDimSize(mlirValueGetType(f->mask), s->axis);
            set = all ? s->length : kw_check_index(c, n);
        }
        s->length = kw_apply(&c->b, "arith.minsi", set, s->length);
    }
    return true;
}

static MlirValue last_of(kw_checker *c, const footprint *f, intptr_t i) {
    return kw_check_add(c, f->starts[i], kw_check_offset(c, f->spans[i].length, -1));
}

/* `idle` is true where no lane is accessed. */
static void require_start(kw_checker *c, const footprint *f, intptr_t i, MlirValue idle) {
    if (f->spans[i].padded)
        idle = kw_check_or(c, kw_check_compare(c, f->starts[i], "sge", 0), idle);
    kw_require_index(c, f->shaped, i, f->starts[i], idle);
}

static void check_box(kw_checker *c, const footprint *f) {
    MlirValue idle = KW_NO_VALUE;
    for (intptr_t i = 0; i < f->rank; i++)
        if (f->spans[i].length.ptr && f->mask.ptr)
            idle = kw_check_or(c, idle, kw_check_compare(c, f->spans[i].length, "sle", 0));
    for (intptr_t i = 0; i < f->rank; i++) {
        require_start(c, f, i, idle);
        if (f->spans[i].length.ptr && !f->spans[i].padded)
            kw_require_index(c, f->shaped, i, last_of(c, f, i), idle);
    }
}

static MlirValue is_all_inside(kw_checker *c, const footprint *f) {
    MlirValue inside = KW_NO_VALUE;
    for (intptr_t i = 0; i < f->rank; i++) {
        MlirValue size = kw_build_dim(&c->b, f->shaped, i);
        inside =
            kw_check_and(c, inside,
                         f->spans[i].padded ? kw_check_compare(c, f->starts[i], "sge", 0)
                                            : kw_build_compare(&c->b, "ult", f->starts[i], size));
        if (f->spans[i].length.ptr && !f->spans[i].padded)
            inside =
                kw_check_and(c, inside, kw_build_compare(&c->b, "ult", last_of(c, f, i), size));
    }
    return inside;
}

/* The mask is looked at only where some lane is outside. */
static void check_lanes(kw_checker *c, const footprint *f) {
    kw_builder *b = &c->b;
    MlirValue inside = is_all_inside(c, f);
    if (kw_prove(&c->prover, inside, b->block))
        return;
    kw_scope edge = kw_open_if(b, (kw_predicate){.value = inside});
    kw_otherwise(b, &edge);
    MlirValue idle = none_of(c, f->mask);
    for (intptr_t i = 0; i < f->rank; i++) {
        const span *s = &f->spans[i];
        if (!s->length.ptr) {
            require_start(c, f, i, idle);
            continue;
        }
        MlirType type =
            vector_along(mlirValueGetType(f->mask), s->axis, mlirIndexTypeGet(b->context));
        MlirValue steps = kw_build_typed(b, "vector.step", type, (kw_values){0}),
                  mask = reduce(c, "or", f->mask, s->axis);
        if (s->padded) {
            MlirValue at = kw_apply(b, "arith.addi", splat(c, f->starts[i], steps), steps);
            mask = kw_check_and(c, mask, kw_build_compare(b, "slt", at, kw_build_int(b, type, 0)));
        }
        require_lanes(c, kw_arena_format(&c->unit->arena, "dimension %td", i), f->starts[i], steps,
                      kw_build_dim(b, f->shaped, i), mask);
    }
    kw_close(b, &edge);
}

static void check_footprint(kw_checker *c, footprint *f) {
    if (!f->mask.ptr || shorten_to_mask(c, f))
        check_box(c, f);
    else if (f->rank && kw_rank_of(f->mask))
        check_lanes(c, f);
}

static footprint start_footprint(kw_checker *c) {
    footprint f = {0};
    f.starts = kw_access_indices(c, c->op, &f.shaped);
    f.rank = kw_rank_of(f.shaped);
    f.spans = kw_arena_alloc(&c->unit->arena, f.rank, sizeof *f.spans);
    return f;
}

static MlirValue enclosing_mask(MlirOperation op) {
    MlirOperation parent = mlirOperationGetParentOperation(op);
    return kw_op_is(parent, "vector.mask") ? kw_operand(parent, 0) : KW_NO_VALUE;
}

/* An expanding load or a compressing store touches as many elements as its mask has lanes set. */
static void check_packed(kw_checker *c, footprint *f) {
    MlirType counts = kw_type_like(mlirValueGetType(f->mask), kw_int_type(&c->b, 32));
    MlirValue count =
        reduce(c, "add", kw_build_typed(&c->b, "arith.extui", counts, KW_VALUES(f->mask)), -1);
    span *last = &f->spans[f->rank - 1];
    count =
        kw_build_typed(&c->b, "arith.index_cast", mlirValueGetType(last->length), KW_VALUES(count));
    last->length = kw_apply(&c->b, "arith.minsi", count, last->length);
    check_box(c, f);
}

void kw_check_vector_access(kw_checker *c) {
    footprint f = start_footprint(c);
    if (!kw_op_is(c->op, "affine. vector.load vector.store"))
        f.mask = kw_operand(c->op, 1 + f.rank);
    MlirType vector = f.mask.ptr                           ? mlirValueGetType(f.mask)
                      : kw_op_is(c->op, VALUE_COMES_FIRST) ? kw_operand_type(c->op, 0)
                                                           : kw_result_type(c->op, 0);
    intptr_t axes = mlirTypeIsAVector(kw_element_of(mlirValueGetType(f.shaped)))
                        ? 0
                        : mlirShapedTypeGetRank(vector);
    for (intptr_t axis = 0; axis < axes; axis++) {
        intptr_t dimension = f.rank - axes + axis;
        MlirValue length = length_of(c, vector, axis);
        if (dimension >= 0)
            f.spans[dimension] = (span){length, axis};
        else
            kw_require_that(c, kw_check_compare(c, length, "eq", 1),
                            "has a vector of more dimensions than its array");
    }
    if (kw_op_is(c->op, "vector.expandload vector.compressstore") && axes == 1 && f.rank)
        check_packed(c, &f);
    else
        check_footprint(c, &f);
}

/* A transfer's mask has its axes in the array's order, and none for what is broadcast. */
void kw_check_transfer(kw_checker *c) {
    footprint f = start_footprint(c);
    MlirType vector = kw_op_is(c->op, "vector.transfer_read") ? kw_result_type(c->op, 0)
                                                              : kw_operand_type(c->op, 0);
    MlirAffineMap map = kw_map_attribute(c->op, "permutation_map");
    MlirAttribute claims = kw_attribute(c->op, "in_bounds");
    for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++) {
        MlirAffineExpr along = mlirAffineMapGetResult(map, axis);
        if (mlirAffineExprIsADim(along))
            f.spans[mlirAffineDimExprGetPosition(along)] =
                (span){length_of(c, vector, axis),
                       .padded = !mlirBoolAttrGetValue(mlirArrayAttrGetElement(claims, axis))};
    }
    intptr_t axes = 0;
    for (intptr_t i = 0; i < f.rank; i++)
        f.spans[i].axis = f.spans[i].length.ptr ? axes++ : 0;
    bool own_mask = kw_segment_size(c->op, 3);
    if (axes)
        f.mask = own_mask ? kw_operand(c->op, mlirOperationGetNumOperands(c->op) - 1)
                          : enclosing_mask(c->op);
    check_footprint(c, &f);
}

/* The offsets count along the last dimension. MLIR's vectorizer has them run on into the following
 * rows of a dense array, so that is allowed. */
void kw_check_gather(kw_checker *c) {
    kw_builder *b = &c->b;
    footprint f = start_footprint(c);
    MlirType type = mlirValueGetType(f.shaped);
    MlirValue offsets = kw_operand(c->op, 1 + f.rank),
              mask = kw_check_and(c, kw_operand(c->op, 2 + f.rank), enclosing_mask(c->op));
    MlirType indices = kw_type_like(mlirValueGetType(offsets), mlirIndexTypeGet(b->context));
    if (!mlirTypeEqual(indices, mlirValueGetType(offsets)))
        offsets = kw_build_typed(b, "arith.index_cast", indices, KW_VALUES(offsets));

    bool dense = !kw_is_memref(type) || kw_has_plain_layout(type);
    MlirValue start = kw_check_index(c, 0), size = kw_check_index(c, 1), idle = none_of(c, mask);
    for (intptr_t i = 0; i < f.rank; i++) {
        MlirValue extent = kw_build_dim(b, f.shaped, i);
        if (i + 1 < f.rank)
            require_start(c, &f, i, idle);
        start =
            dense ? kw_check_add(c, kw_check_multiply(c, start, extent), f.starts[i]) : f.starts[i];
        size = dense ? kw_check_multiply(c, size, extent) : extent;
    }
    require_lanes(c,
                  dense && f.rank != 1
                      ? "the flattened array"
                      : kw_arena_format(&c->unit->arena, "dimension %td", f.rank - 1),
                  start, offsets, size, mask);
}

static bool surely_writes(MlirOperation op, MlirValue buffer) {
    MlirType type = mlirValueGetType(buffer);
    if (kw_op_is(op, "linalg. memref.copy")) {
        for (intptr_t i = 0; mlirShapedTypeHasRank(type) && i < mlirShapedTypeGetRank(type); i++)
            if (mlirShapedTypeGetDimSize(type, i) <= 0)
                return false;
    } else if (!kw_op_is(op, "memref.store memref.atomic_rmw affine.store vector.store")) {
        return false;
    }
    return kw_bridge_may_write(op, buffer);
}

static void forbid_writes(kw_checker *c, MlirValue buffer) {
    KW_EACH_USE (use, buffer) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (kw_is_view(user) && mlirOpOperandGetOperandNumber(use) == 0) {
            forbid_writes(c, mlirOperationGetResult(user, 0));
        } else if (surely_writes(user, buffer)) {
            kw_builder b = kw_build_before_statement(user);
            kw_build_require(c->unit, &b, kw_build_int(&b, kw_int_type(&b, 1), 0), KW_RT_OTHER,
                             "this writes to a constant global", (kw_values){0});
        }
    }
}

/* A constant lies in memory that cannot be written. */
void kw_check_constant_global(kw_checker *c) {
    kw_span name = kw_string_attribute(c->op, "name");
    MlirOperation global = mlirSymbolTableLookup(c->symbols, (MlirStringRef){name.data, name.size});
    if (global.ptr && kw_attribute(global, "constant").ptr)
        forbid_writes(c, mlirOperationGetResult(c->op, 0));
}
