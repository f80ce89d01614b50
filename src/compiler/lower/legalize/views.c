/* Views of buffers whose sizes or strides MLIR works out wrongly. Each is built here from the
 * strides of its source. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

/* A reinterpretation of `base` that has `type`, from all of its offset, sizes and strides. */
static MlirValue reinterpret(kw_builder *b, MlirType type, MlirValue base,
                             const MlirValue *numbers) {
    intptr_t rank = mlirShapedTypeGetRank(type);
    int64_t *known = kw_arena_alloc(kw_scratch(), 1 + 2 * rank, sizeof *known);
    mlirMemRefTypeGetStridesAndOffset(type, known + 1 + rank, known);
    for (intptr_t i = 0; i < rank; i++)
        known[1 + i] = mlirShapedTypeGetDimSize(type, i);
    MlirValue *operands = kw_arena_alloc(kw_scratch(), 2 + 2 * rank, sizeof *operands);
    size_t count = 0;
    int32_t segments[4] = {1};
    operands[count++] = base;
    for (intptr_t i = 0; i < 1 + 2 * rank; i++)
        if (mlirShapedTypeIsDynamicSize(known[i])) {
            operands[count++] = numbers[i];
            segments[1 + (i > 0) + (i > rank)]++;
        }
    return KW_BUILD_VALUE(
        b, "memref.reinterpret_cast", .operands = {operands, count}, .results = {&type, 1},
        .attributes = {
            {"operandSegmentSizes", mlirDenseI32ArrayGet(b->context, 4, segments)},
            {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, known)},
            {"static_sizes", mlirDenseI64ArrayGet(b->context, rank, known + 1)},
            {"static_strides", mlirDenseI64ArrayGet(b->context, rank, known + 1 + rank)}});
}

/* A view on its way to `reinterpret`. */
typedef struct view {
    MlirValue base;
    const MlirValue *source_sizes, *source_strides;
    MlirValue *offset, *sizes, *strides; /* one array; the offset starts as the source's */
} view;

static view start_view(kw_builder *b, MlirOperation op) {
    MlirType type = kw_operand_type(op, 0);
    intptr_t from = mlirShapedTypeGetRank(type), to = mlirShapedTypeGetRank(kw_result_type(op, 0));
    size_t count = 2 + 2 * from;
    MlirType *types = kw_arena_alloc(kw_scratch(), count, sizeof *types);
    types[0] = mlirMemRefTypeContiguousGet(kw_element_of(type), 0, NULL,
                                           mlirMemRefTypeGetMemorySpace(type));
    for (size_t i = 1; i < count; i++)
        types[i] = mlirIndexTypeGet(b->context);
    MlirOperation metadata = KW_BUILD(b, "memref.extract_strided_metadata",
                                      KW_VALUES(kw_operand(op, 0)), {types, count});
    MlirValue *source = kw_arena_alloc(kw_scratch(), count, sizeof *source);
    for (size_t i = 0; i < count; i++)
        source[i] = mlirOperationGetResult(metadata, i);
    MlirValue *numbers = kw_arena_alloc(kw_scratch(), 1 + 2 * to, sizeof *numbers);
    numbers[0] = source[1];
    return (view){source[0], source + 2, source + 2 + from, numbers, numbers + 1, numbers + 1 + to};
}

static void finish_view(kw_builder *b, MlirOperation op, const view *v) {
    kw_replace(op, KW_VALUES(reinterpret(b, kw_result_type(op, 0), v->base, v->offset)));
}

static intptr_t group_size(MlirOperation reshape, intptr_t group) {
    return mlirArrayAttrGetNumElements(
        mlirArrayAttrGetElement(kw_attribute(reshape, "reassociation"), group));
}

static intptr_t count_of(MlirAttribute list, int64_t value) {
    intptr_t count = 0;
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(list); i++)
        count += mlirDenseI64ArrayGetElement(list, i) == value;
    return count;
}

/* MLIR finds the sizes by division: it crashes on two dynamic ones in a group, or on a zero. */
void kw_legalize_expansion(kw_builder *b, MlirOperation op) {
    intptr_t dynamic = mlirOperationGetNumOperands(op) - 1;
    if (dynamic == 0 || (dynamic == 1 && !count_of(kw_attribute(op, "static_output_shape"), 0)))
        return;
    view v = start_view(b, op);
    MlirValue *sizes = kw_build_mixed(b, kw_scratch(), op, "static_output_shape", &(intptr_t){1});
    intptr_t axis = mlirShapedTypeGetRank(kw_result_type(op, 0)) - 1;
    for (intptr_t group = mlirShapedTypeGetRank(kw_operand_type(op, 0)); group--;) {
        MlirValue stride = v.source_strides[group];
        for (intptr_t n = group_size(op, group); n--; axis--) {
            v.sizes[axis] = sizes[axis];
            v.strides[axis] = stride;
            stride = kw_apply(b, "arith.muli", stride, sizes[axis]);
        }
    }
    finish_view(b, op, &v);
}

/* A group has the stride of its last dimension whose size is not 1. MLIR looks at static sizes
 * alone. */
void kw_legalize_collapse(kw_builder *b, MlirOperation op) {
    MlirType source = kw_operand_type(op, 0);
    if (kw_has_plain_layout(source) || mlirShapedTypeHasStaticShape(source))
        return;
    view v = start_view(b, op);
    MlirValue one = kw_build_index(b, 1);
    for (intptr_t group = 0, axis = 0; group < mlirShapedTypeGetRank(kw_result_type(op, 0));
         group++) {
        v.sizes[group] = v.source_sizes[axis];
        v.strides[group] = v.source_strides[axis++];
        for (intptr_t n = group_size(op, group); --n; axis++) {
            MlirValue is_unit = kw_build_compare(b, "eq", v.source_sizes[axis], one);
            v.strides[group] = kw_select(b, is_unit, v.strides[group], v.source_strides[axis]);
            v.sizes[group] = kw_apply(b, "arith.muli", v.sizes[group], v.source_sizes[axis]);
        }
    }
    finish_view(b, op, &v);
}

/* Where only some dimensions of size 1 go, MLIR guesses which from the strides of the source. That
 * holds if they are static, and are those of the view too. */
bool kw_drops_ambiguous_dimension(MlirOperation subview) {
    MlirType source = kw_operand_type(subview, 0);
    MlirAttribute sizes = kw_attribute(subview, "static_sizes");
    intptr_t rank = mlirShapedTypeGetRank(source), units = count_of(sizes, 1);
    intptr_t dropped = rank - mlirShapedTypeGetRank(kw_result_type(subview, 0));
    /* A size that is about to be folded counts too. */
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(subview); i++) {
        int64_t value;
        units += kw_constant_int(kw_operand(subview, i), &value) && value == 1;
    }
    return dropped > 0 && units > dropped &&
           !(kw_has_plain_layout(source) && mlirShapedTypeHasStaticShape(source) &&
             count_of(kw_attribute(subview, "static_strides"), 1) == rank);
}

void kw_legalize_subview(kw_builder *b, MlirOperation op) {
    if (!kw_drops_ambiguous_dimension(op))
        return;
    view v = start_view(b, op);
    intptr_t next = 1, kept = 0;
    MlirValue *offsets = kw_build_mixed(b, kw_scratch(), op, "static_offsets", &next);
    MlirValue *sizes = kw_build_mixed(b, kw_scratch(), op, "static_sizes", &next);
    MlirValue *steps = kw_build_mixed(b, kw_scratch(), op, "static_strides", &next);
    MlirAttribute static_sizes = kw_attribute(op, "static_sizes");
    MlirType type = kw_result_type(op, 0);
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(static_sizes); i++) {
        MlirValue skipped = kw_apply(b, "arith.muli", offsets[i], v.source_strides[i]);
        *v.offset = kw_apply(b, "arith.addi", *v.offset, skipped);
        if (kept == mlirShapedTypeGetRank(type) ||
            mlirDenseI64ArrayGetElement(static_sizes, i) != mlirShapedTypeGetDimSize(type, kept))
            continue;
        v.sizes[kept] = sizes[i];
        v.strides[kept++] = kw_apply(b, "arith.muli", steps[i], v.source_strides[i]);
    }
    finish_view(b, op, &v);
}

/* MLIR allocates plain layouts alone. Any other becomes a view of a buffer that reaches as far. */
void kw_legalize_strided_allocation(kw_builder *b, MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    intptr_t rank = mlirShapedTypeGetRank(type), next = 0;
    int64_t *layout = kw_arena_alloc(kw_scratch(), 1 + rank, sizeof *layout);
    if (kw_has_plain_layout(type))
        return;
    mlirMemRefTypeGetStridesAndOffset(type, layout + 1, layout);
    for (intptr_t i = 0; i <= rank; i++)
        if (layout[i] < 0) /* or dynamic */
            return;
    MlirValue *numbers = kw_arena_alloc(kw_scratch(), 1 + 2 * rank, sizeof *numbers);
    MlirValue one = kw_build_index(b, 1), reach = kw_build_index(b, layout[0] + 1);
    for (intptr_t i = 0; i < rank; i++) {
        numbers[1 + i] = mlirShapedTypeIsDynamicDim(type, i)
                             ? kw_operand(op, next++)
                             : kw_build_index(b, mlirShapedTypeGetDimSize(type, i));
        MlirValue last = kw_apply(b, "arith.maxsi", numbers[1 + i], one);
        last = kw_apply(b, "arith.subi", last, one);
        reach = kw_apply(b, "arith.addi", reach,
                         kw_apply(b, "arith.muli", last, kw_build_index(b, layout[1 + i])));
    }
    MlirType flat = mlirMemRefTypeContiguousGet(kw_element_of(type), 1,
                                                &(int64_t){mlirShapedTypeGetDynamicSize()},
                                                mlirMemRefTypeGetMemorySpace(type));
    MlirAttribute alignment = kw_attribute(op, "alignment");
    MlirValue buffer =
        KW_BUILD_VALUE(b, kw_op_name(op), KW_VALUES(reach), KW_TYPES(flat),
                       {KW_SEGMENTS(b, 1, 0), {alignment.ptr ? "alignment" : NULL, alignment}});
    kw_replace(op, KW_VALUES(reinterpret(b, type, buffer, numbers)));
}
