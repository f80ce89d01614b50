#include "compiler/memory/sparse.h"

#include "compiler/checks/loops.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"
#include "compiler/memory/effects.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/Dialect/SparseTensor.h>

#define SUMS "arith.addf arith.addi complex.add arith.ori arith.xori"
#define RESHAPES "tensor.reshape tensor.expand_shape tensor.collapse_shape"
#define DIFFERENCES "arith.subf arith.subi complex.sub"
#define OTHER_REDUCTIONS                                                                           \
    "arith.andi arith.muli arith.mulf arith.minimumf arith.minsi arith.minui arith.maximumf "      \
    "arith.maxsi arith.maxui"

/* The operations whose zeros the sparsifier knows. */
#define MODELLED                                                                                   \
    SUMS " " DIFFERENCES " arith.mulf arith.muli arith.andi arith.divf arith.divsi arith.divui "   \
         "arith.shli arith.shrsi arith.shrui arith.negf arith.truncf arith.extf arith.fptosi "     \
         "arith.fptoui arith.sitofp arith.uitofp arith.extsi arith.extui arith.trunci "            \
         "arith.index_cast arith.bitcast arith.cmpi arith.cmpf arith.select arith.constant "       \
         "math.absf math.absi math.ceil math.floor math.sqrt math.expm1 math.log1p math.sin "      \
         "math.tanh complex.mul complex.div complex.neg complex.abs complex.sqrt complex.expm1 "   \
         "complex.log1p complex.sin complex.tanh complex.re complex.im complex.constant linalg."

/* Whether a tensor can lack entries. */
static bool is_compressed(MlirType type) {
    MlirAttribute encoding =
        kw_is_sparse(type) ? mlirRankedTensorTypeGetEncoding(type) : (MlirAttribute){0};
    for (intptr_t i = 0; encoding.ptr && i < mlirSparseTensorEncodingGetLvlRank(encoding); i++)
        if (mlirSparseTensorEncodingAttrGetLvlFmt(encoding, i) != MLIR_SPARSE_TENSOR_LEVEL_DENSE)
            return true;
    return false;
}

static bool has_blocks(MlirType type) {
    return kw_is_sparse(type) && !mlirAffineMapIsPermutation(kw_level_map(type));
}

static bool has_reordered_levels(MlirType type) {
    return kw_is_sparse(type) && !mlirAffineMapIsIdentity(kw_level_map(type));
}

static bool is_dense_by_encoding(MlirType type) {
    return kw_is_sparse(type) && !is_compressed(type);
}

/* An element is usually read in a loop, so its tensor is converted where it is made. */
static kw_builder build_for_conversion(MlirOperation op) {
    MlirValue tensor = kw_operand(op, 0);
    if (!kw_op_is(op, "tensor.extract"))
        return kw_build_before(op);
    return kw_definer(tensor).ptr
               ? kw_build_after(kw_definer(tensor))
               : kw_build_at_start(mlirBlockArgumentGetOwner(tensor), mlirOperationGetLocation(op));
}

static void densify_those(MlirOperation op, bool (*matches)(MlirType)) {
    kw_builder before = build_for_conversion(op), after = kw_build_after(op);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirType sparse = kw_operand_type(op, i);
        if (matches(sparse))
            mlirOperationSetOperand(
                op, i, kw_build_converted(&before, kw_operand(op, i), kw_dense_type(sparse)));
    }
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        MlirValue result = mlirOperationGetResult(op, i);
        MlirType sparse = mlirValueGetType(result);
        if (!matches(sparse))
            continue;
        mlirValueSetType(result, kw_dense_type(sparse));
        MlirValue converted = kw_build_converted(&after, result, sparse);
        mlirValueReplaceAllUsesExcept(result, converted, 1,
                                      (MlirOperation[]){kw_definer(converted)});
    }
    mlirOperationRemoveAttributeByName(op, kw_ref("sorted"));
}

static void densify(kw_unit *unit, MlirOperation op) {
    kw_remark(unit, kw_op_location(op),
              "this operation runs on dense copies of its sparse tensors, since it cannot skip "
              "their zeros");
    densify_those(op, kw_is_sparse);
}

/* The sparsifier takes a comparison to be false where it has no entries to compare. */
static bool holds_for_zeros(MlirOperation op) {
    return kw_op_is(op, "arith.cmpi arith.cmpf") &&
           kw_is_listed(kw_span_of(kw_predicate_name(op)),
                        "eq sle sge ule uge oeq oge ole ord ueq true");
}

/* Whether the sparsifier surely leaves the loops as they are. */
static bool keeps_loops(MlirOperation generic) {
    bool in_order = true;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(generic); i++)
        in_order &= mlirAffineMapIsIdentity(kw_indexing_map(generic, i));
    return (in_order || mlirAffineMapGetNumDims(kw_indexing_map(generic, 0)) == 1) &&
           !kw_any_operand(generic, has_reordered_levels);
}

/* Whether skipping the points where the inputs have no entry leaves the output right. */
static bool may_skip_points(MlirOperation op) {
    intptr_t output = mlirOperationGetNumOperands(op) - 1;
    MlirValue old = mlirBlockGetArgument(kw_body(op), output);
    bool visits_once = mlirAffineMapIsPermutation(kw_indexing_map(op, output));
    MlirOpOperand use = mlirValueGetFirstUse(old);
    if (!use.ptr || (visits_once && is_compressed(kw_operand_type(op, output))))
        return visits_once;

    MlirOperation update = kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(op)), 0));
    if (mlirOpOperandGetNextUse(use).ptr || mlirOpOperandGetOwner(use).ptr != update.ptr)
        return false;
    if (kw_op_is(update, DIFFERENCES))
        return mlirOpOperandGetOperandNumber(use) == 0;
    /* MLIR has a reduction of one tensor to a scalar visit the zeros too. */
    return kw_op_is(update, SUMS) ||
           (kw_op_is(update, OTHER_REDUCTIONS) && output == 1 && !visits_once &&
            !kw_any_operand(op, has_blocks) && mlirShapedTypeGetRank(kw_operand_type(op, 1)) == 0 &&
            mlirValueEqual(kw_operand(update, 1 - mlirOpOperandGetOperandNumber(use)),
                           mlirBlockGetArgument(kw_body(op), 0)));
}

/* MLIR then folds the loop over the blocks away, and is left with maps that it cannot invert. */
static bool is_one_block_across(MlirType type) {
    MlirAffineMap levels = kw_level_map(type);
    for (intptr_t i = 0; i < mlirAffineMapGetNumResults(levels); i++) {
        MlirAffineExpr level = mlirAffineMapGetResult(levels, i);
        if (mlirAffineExprIsAFloorDiv(level) &&
            mlirShapedTypeGetDimSize(
                type, mlirAffineDimExprGetPosition(mlirAffineBinaryOpExprGetLHS(level))) ==
                mlirAffineConstantExprGetValue(mlirAffineBinaryOpExprGetRHS(level)))
            return true;
    }
    return false;
}

static bool is_walked_alike(MlirOperation op, intptr_t one, intptr_t other) {
    return mlirAffineMapEqual(kw_indexing_map(op, one), kw_indexing_map(op, other)) &&
           mlirAffineMapEqual(kw_level_map(kw_operand_type(op, one)),
                              kw_level_map(kw_operand_type(op, other)));
}

/* Blocks can be walked only by plain loops, each used once, and only beside blocks like them. They
 * cannot be summed into. */
static bool has_unwalkable_blocks(MlirOperation op) {
    intptr_t output = mlirOperationGetNumOperands(op) - 1;
    if (has_blocks(kw_operand_type(op, output)) &&
        !mlirAffineMapIsPermutation(kw_indexing_map(op, output)))
        return true;
    for (intptr_t i = 0; i <= output; i++) {
        if (!has_blocks(kw_operand_type(op, i)))
            continue;
        if (!mlirAffineMapIsProjectedPermutation(kw_indexing_map(op, i)) ||
            is_one_block_across(kw_operand_type(op, i)))
            return true;
        for (intptr_t j = 0; j <= output; j++)
            if (kw_is_sparse(kw_operand_type(op, j)) && !is_walked_alike(op, i, j))
                return true;
    }
    return false;
}

/* The sparsifier crashes on a choice that is the same at every point, or that is computed among
 * several inputs. */
static bool is_unsafe_select(MlirOperation generic, MlirOperation op) {
    if (!kw_op_is(op, "arith.select"))
        return false;
    MlirValue condition = kw_operand(op, 0);
    if (kw_definer(condition).ptr)
        return mlirOperationGetBlock(kw_definer(condition)).ptr != kw_body(generic).ptr ||
               mlirOperationGetNumOperands(generic) > 2;
    return kw_owner(condition).ptr != generic.ptr ||
           !kw_is_tensor(kw_operand(generic, mlirBlockArgumentGetArgNumber(condition)));
}

/* It also crashes on a sparse input that the result does not need. */
static bool has_unused_input(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op) - 1; i++)
        if (kw_is_sparse(kw_operand_type(op, i)) &&
            !mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(op), i)).ptr)
            return true;
    return false;
}

/* The kinds of tensor that a value in a body is computed from, as bits. */
enum { FROM_WHOLE = 1, FROM_BROADCAST = 2, FROM_SPARSE = 4, FROM_OUTPUT = 8 };

static uintptr_t sources_of(const kw_map *sources, MlirValue value) {
    return (uintptr_t)kw_map_get(sources, value.ptr);
}

static uintptr_t kind_of_operand(MlirOperation generic, intptr_t operand) {
    MlirType type = kw_operand_type(generic, operand);
    if (operand == mlirOperationGetNumOperands(generic) - 1)
        return FROM_OUTPUT;
    if (!mlirTypeIsARankedTensor(type))
        return 0;
    return (mlirAffineMapIsPermutation(kw_indexing_map(generic, operand)) ? FROM_WHOLE
                                                                          : FROM_BROADCAST) |
           (is_compressed(type) ? FROM_SPARSE : 0);
}

/* And on a sum, or the like, of a sparse term and one that is only broadcast or constant, or of
 * blocks and anything dense. */
static bool has_uneven_union(MlirOperation generic) {
    kw_map sources = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(generic); i++)
        kw_map_put(&sources, mlirBlockGetArgument(kw_body(generic), i).ptr,
                   (void *)kind_of_operand(generic, i));
    bool found = false;
    KW_EACH_OP (op, kw_body(generic)) {
        uintptr_t all = !kw_op_is(op, "linalg.index") ? 0
                        : keeps_loops(generic)        ? FROM_WHOLE
                                                      : FROM_BROADCAST;
        bool uneven = false;
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
            uintptr_t term = sources_of(&sources, kw_operand(op, i));
            uneven |= (term & (FROM_WHOLE | FROM_BROADCAST)) == FROM_BROADCAST ||
                      (!term && kw_op_is(op, SUMS " " DIFFERENCES)) ||
                      (kw_any_operand(generic, has_blocks) && !(term & FROM_SPARSE));
            all |= term;
        }
        found |= uneven && (all & (FROM_SPARSE | FROM_OUTPUT)) == FROM_SPARSE &&
                 kw_op_is(op, SUMS " " DIFFERENCES " arith.cmpi arith.cmpf");
        if (!all && !kw_op_is(op, "arith.constant"))
            all = FROM_BROADCAST;
        if (mlirOperationGetNumResults(op))
            kw_map_put(&sources, mlirOperationGetResult(op, 0).ptr, (void *)all);
    }
    kw_map_destroy(&sources);
    return found;
}

static bool suits_sparsifier(MlirOperation op, MlirType output) {
    if (!kw_op_is(op, "linalg.generic") || mlirOperationGetNumResults(op) != 1)
        return false;
    KW_EACH_OP (inner, kw_body(op))
        if (holds_for_zeros(inner) || is_unsafe_select(op, inner) ||
            ((kw_is_sparse(output) || kw_any_operand(op, has_blocks)) &&
             !kw_op_is(inner, MODELLED)))
            return false;
    return may_skip_points(op) && !has_unwalkable_blocks(op) && !has_unused_input(op) &&
           !has_uneven_union(op);
}

/* Such a body says itself what happens to absent entries, which a dense copy does not have. */
static bool has_semiring(MlirOperation op) {
    return kw_contains(op, "sparse_tensor.");
}

/* An empty sparse tensor is zero, where an empty dense one is undefined. */
bool kw_converts_unsuitable_producer(MlirOperation convert) {
    MlirOperation producer = kw_definer(kw_operand(convert, 0));
    MlirType output = kw_result_type(convert, 0);
    return kw_op_is(producer, "linalg.generic") &&
           (!is_compressed(output) ||
            !mlirTypeEqual(kw_element_of(output), kw_element_of(kw_operand_type(convert, 0))) ||
            (!has_semiring(producer) && !suits_sparsifier(producer, output)));
}

static MlirValue build_zero(kw_builder *b, MlirType type) {
    if (!mlirTypeIsAComplex(type))
        return mlirTypeIsAFloat(type) ? kw_build_float(b, type, 0) : kw_build_int(b, type, 0);
    MlirValue part = kw_build_float(b, mlirComplexTypeGetElementType(type), 0);
    return kw_build_typed(b, "complex.create", type, KW_VALUES(part, part));
}

/* The sparsifier gives `select` its meaning only as it inserts an entry; anywhere else its value is
 * its condition. There it becomes a `unary` that gives zero for the entries that it drops. */
static void replace_select(MlirOperation select) {
    MlirOperation generic = mlirOperationGetParentOperation(select);
    MlirOpOperand use = mlirValueGetFirstUse(mlirOperationGetResult(select, 0));
    if (!kw_op_is(generic, "linalg.generic") || !use.ptr ||
        (kw_op_is(mlirOpOperandGetOwner(use), "linalg.yield") &&
         is_compressed(kw_operand_type(generic, mlirOperationGetNumOperands(generic) - 1))))
        return;
    kw_builder b = kw_build_before(select);
    MlirType type = kw_result_type(select, 0);
    MlirOperation unary = KW_BUILD(&b, "sparse_tensor.unary", KW_VALUES(kw_operand(select, 0)),
                                   KW_TYPES(type), .regions = 2);
    mlirRegionTakeBody(mlirOperationGetRegion(unary, 0), mlirOperationGetRegion(select, 0));
    MlirOperation yield = mlirBlockGetTerminator(kw_body(unary));
    b = kw_build_before(yield);
    MlirValue zero = build_zero(&b, type);
    mlirOperationSetOperand(
        yield, 0,
        kw_build_same(
            &b, "arith.select",
            KW_VALUES(kw_operand(yield, 0), mlirBlockGetArgument(kw_body(unary), 0), zero)));
    kw_replace(select, KW_VALUES(mlirOperationGetResult(unary, 0)));
}

static void prepare_linalg(kw_unit *unit, MlirOperation op) {
    /* A tensor whose levels are all dense has no zeros to skip, and the sparsifier would skip some.
     */
    if (!has_semiring(op) && kw_any_operand(op, is_dense_by_encoding))
        densify_those(op, is_dense_by_encoding);
    intptr_t last = mlirOperationGetNumOperands(op) - 1;
    MlirValue output = kw_operand(op, last);
    kw_builder b = kw_build_before(op);
    if (!kw_any_operand(op, kw_is_sparse)) {
        /* MLIR fuses a product into the operation that samples it, and takes this form for granted.
         */
        if (kw_op_is(kw_definer(output), "arith.constant") && kw_result_over(op, last).ptr)
            mlirOperationSetOperand(op, last, kw_build_tensor_copy(&b, output));
    } else if (!has_semiring(op) && !suits_sparsifier(op, mlirValueGetType(output))) {
        densify(unit, op);
    }
}

/* MLIR has padding only as part of the linalg operation that reads it, and only with zeros. */
static bool is_fusable_pad(MlirOperation pad) {
    MlirOperation filler = kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(pad)), 0));
    MlirAttribute value = filler.ptr ? kw_attribute(filler, "value") : (MlirAttribute){0};
    if (!value.ptr || !(mlirAttributeIsAFloat(value)
                            ? mlirFloatAttrGetValueDouble(value) == 0
                            : mlirAttributeIsAInteger(value) && !mlirIntegerAttrGetValueInt(value)))
        return false;
    KW_EACH_USE (use, mlirOperationGetResult(pad, 0)) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (!kw_op_is(user, "linalg.generic") || !suits_sparsifier(user, kw_result_type(user, 0)))
            return false;
    }
    return true;
}

/* The C API cannot ask an encoding for its slices. */
static bool is_slice(MlirType type) {
    kw_text text = {0};
    mlirTypePrint(type, kw_append_ref, &text);
    bool found = strstr(kw_text_string(&text), "<slice(");
    kw_text_destroy(&text);
    return found;
}

/* Of the operations of the tensor dialect, MLIR has few for sparse tensors. Its insertions only
 * append to a tensor that is being built. */
static bool is_supported_access(MlirOperation op) {
    MlirType source = kw_operand_type(op, 0), result = kw_result_type(op, 0);
    if (kw_op_is(op, "tensor.insert"))
        return !kw_op_is(kw_definer(kw_operand(op, 1)),
                         "sparse_tensor.convert sparse_tensor.assemble linalg.");
    if (!kw_is_sparse(source) || !kw_is_sparse(result))
        return false;
    if (kw_op_is(op, RESHAPES))
        return !has_reordered_levels(source) && !has_reordered_levels(result);
    return kw_op_is(op, "tensor.pad") ? is_fusable_pad(op)
                                      : kw_op_is(op, "tensor.extract_slice") && is_slice(result);
}

static void prepare_access(kw_unit *unit, MlirOperation op) {
    if ((kw_any_operand(op, kw_is_sparse) || kw_is_sparse(kw_result_type(op, 0))) &&
        !is_supported_access(op))
        densify(unit, op);
}

/* The numbers from 0, one for each round of a loop. */
static MlirValue build_iota(kw_builder *b, MlirOperation generic, intptr_t loop) {
    MlirValue shaped;
    intptr_t dimension;
    if (!kw_find_loop_extent(generic, loop, &shaped, &dimension))
        return (MlirValue){0};
    int64_t length = mlirShapedTypeGetDimSize(mlirValueGetType(shaped), dimension);
    MlirType index = mlirIndexTypeGet(b->context);
    MlirValue size = kw_build_dim(b, shaped, dimension);
    MlirOperation iota = KW_BUILD(
        b, "tensor.generate", {&size, mlirShapedTypeIsDynamicSize(length)},
        KW_TYPES(mlirRankedTensorTypeGet(1, &length, index, mlirAttributeGetNull())), .regions = 1);
    kw_builder body = kw_build_at_end(kw_add_block(iota, 0, KW_TYPES(index)), b->location);
    KW_BUILD(&body, "tensor.yield", KW_VALUES(mlirBlockGetArgument(body.block, 0)));
    return mlirOperationGetResult(iota, 0);
}

/* Gives the argument of the body that takes its elements. */
static MlirValue append_input(kw_unit *unit, MlirOperation generic, MlirValue input,
                              MlirAffineMap map) {
    int32_t outputs = mlirOperationGetNumResults(generic),
            inputs = mlirOperationGetNumOperands(generic) - outputs, count = inputs + 1 + outputs;
    MlirValue *operands = kw_arena_alloc(&unit->arena, count, sizeof *operands);
    MlirAttribute *maps = kw_arena_alloc(&unit->arena, count, sizeof *maps);
    for (int32_t i = 0; i < count; i++) {
        operands[i] = i == inputs ? input : kw_operand(generic, i - (i > inputs));
        maps[i] =
            mlirAffineMapAttrGet(i == inputs ? map : kw_indexing_map(generic, i - (i > inputs)));
    }
    mlirOperationSetOperands(generic, count, operands);
    mlirOperationSetAttributeByName(generic, kw_ref("indexing_maps"),
                                    mlirArrayAttrGet(unit->context, count, maps));
    mlirOperationSetAttributeByName(
        generic, kw_ref("operandSegmentSizes"),
        mlirDenseI32ArrayGet(unit->context, 2, (int32_t[]){inputs + 1, outputs}));
    return mlirBlockInsertArgument(kw_body(generic), inputs, kw_element_of(mlirValueGetType(input)),
                                   mlirOperationGetLocation(generic));
}

/* The sparsifier reorders and splits loops, and leaves each `linalg.index` as it was. So where it
 * may, the index is read from one more input. */
static void replace_indexes(kw_unit *unit, MlirOperation generic) {
    intptr_t loops = mlirAffineMapGetNumDims(kw_indexing_map(generic, 0));
    kw_op_list indexes = kw_collect(generic, "linalg.index");
    KW_EACH (index, &indexes) {
        intptr_t loop = mlirIntegerAttrGetValueInt(kw_attribute(*index, "dim"));
        MlirValue iota = build_iota((kw_builder[]){kw_build_before(generic)}, generic, loop);
        MlirAffineExpr along = mlirAffineDimExprGet(unit->context, loop);
        MlirAffineMap map = mlirAffineMapGet(unit->context, loops, 0, 1, &along);
        if (iota.ptr)
            kw_replace(*index, KW_VALUES(append_input(unit, generic, iota, map)));
    }
    kw_vec_destroy(&indexes);
}

/* Whether `op` only multiplies its output's entries, or the like, and so adds none. */
static bool scales_output(MlirOperation op) {
    intptr_t output = mlirOperationGetNumOperands(op) - 1;
    for (intptr_t i = 0; i < output; i++)
        if (kw_is_tensor(kw_operand(op, i)))
            return false;
    return !kw_contains(op,
                        SUMS " " DIFFERENCES " arith.cmpi arith.cmpf arith.select linalg.index");
}

/* The sparsifier builds a compressed output from nothing, and takes a copy to be empty too. */
static void prepare_output(kw_unit *unit, MlirOperation op) {
    intptr_t last = mlirOperationGetNumOperands(op) - 1;
    MlirValue output = kw_operand(op, last);
    if (!is_compressed(mlirValueGetType(output)) || kw_is_allocation(kw_definer(output)))
        return;
    kw_builder b = kw_build_before(op);
    if (!mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(op), last)).ptr &&
        mlirAffineMapIsPermutation(kw_indexing_map(op, last)))
        mlirOperationSetOperand(op, last, kw_build_empty(&b, mlirValueGetType(output), output));
    else if (!has_semiring(op) && !scales_output(op))
        densify(unit, op);
}

kw_error *kw_prepare_sparse_tensors(kw_unit *unit) {
    /* The sparsifier's passes use these without declaring that they do. */
    static const char *const dialects[] = {"affine", "complex", "linalg", "llvm", "math", "vector"};
    for (size_t i = 0; i < KW_COUNT(dialects); i++)
        mlirContextGetOrLoadDialect(unit->context, kw_ref(dialects[i]));
    KW_TRY(kw_run_passes(unit, unit->module,
                         "func.func(linalg-generalize-named-ops, linalg-fuse-elementwise-ops)"));
    /* The source's own are told apart from the sparsifier's by coming first. */
    if (kw_contains(unit->module, "memref.realloc"))
        KW_TRY(kw_run_passes(unit, unit->module, "expand-realloc"));
    kw_op_list ops =
        kw_collect(unit->module,
                   "linalg. sparse_tensor.select tensor.extract tensor.insert "
                   "tensor.extract_slice tensor.insert_slice tensor.pad tensor.concat " RESHAPES);
    KW_EACH (op, &ops) {
        if (kw_op_is(*op, "sparse_tensor.select"))
            replace_select(*op);
        else if (kw_op_is(*op, "tensor."))
            prepare_access(unit, *op);
        else if (mlirOperationGetNumRegions(*op))
            prepare_linalg(unit, *op);
    }
    kw_vec_destroy(&ops);
    KW_TRY(kw_run_passes(unit, unit->module,
                         "func.func(empty-tensor-to-alloc-tensor), pre-sparsification-rewrite"));
    ops = kw_collect(unit->module, "linalg.generic");
    KW_EACH (op, &ops) {
        prepare_output(unit, *op);
        if (kw_any_operand(*op, kw_is_sparse) && !keeps_loops(*op))
            replace_indexes(unit, *op);
    }
    kw_vec_destroy(&ops);
    return kw_run_passes(unit, unit->module, "func.func(empty-tensor-to-alloc-tensor)");
}

static kw_error *densify_leftovers(kw_unit *unit) {
    kw_op_list ops = kw_collect(unit->module, "linalg.generic");
    KW_EACH (op, &ops) {
        if (has_semiring(*op))
            return kw_error_create_at(
                KW_ERROR_INPUT, kw_op_location(*op),
                "this linalg.generic has no order of loops, or no form, that the sparsifier can "
                "use; convert its operands to another encoding, or split it");
        if (kw_any_operand(*op, kw_is_sparse))
            densify(unit, *op);
    }
    kw_vec_destroy(&ops);
    return NULL;
}

static void require_fit(kw_unit *unit, MlirOperation cast) {
    MlirType narrow = kw_result_type(cast, 0);
    if (!mlirTypeIsAInteger(narrow) || mlirIntegerTypeGetWidth(narrow) > 32)
        return;
    kw_builder b = kw_build_before(cast);
    MlirValue limit = kw_build_index(&b, INT64_C(1) << mlirIntegerTypeGetWidth(narrow));
    kw_build_require(unit, &b, kw_build_compare(&b, "ult", kw_operand(cast, 0), limit), KW_RT_OTHER,
                     "a sparse tensor has outgrown the posWidth or crdWidth of its encoding",
                     (kw_values){0});
}

/* The casts that this pass adds cut each position and coordinate to the width that stores it. */
static kw_error *lower_to_buffers(kw_unit *unit) {
    static const char mark[] = "kw.given";
    kw_op_list casts = kw_collect(unit->module, "arith.index_cast");
    KW_EACH (cast, &casts)
        mlirOperationSetAttributeByName(*cast, kw_ref(mark), mlirUnitAttrGet(unit->context));
    kw_vec_destroy(&casts);
    KW_TRY(kw_run_passes(
        unit, unit->module,
        "sparse-tensor-codegen{create-sparse-deallocs=false enable-buffer-initialization}"));
    casts = kw_collect(unit->module, "arith.index_cast");
    KW_EACH (cast, &casts)
        if (!mlirOperationRemoveAttributeByName(*cast, kw_ref(mark)))
            require_fit(unit, *cast);
    kw_vec_destroy(&casts);
    return NULL;
}

/* Nothing here frees a buffer, or moves code out of a loop: a tensor is no longer a value, once it
 * is known to be written in place. */
kw_error *kw_lower_sparse_tensors(kw_unit *unit) {
    bool with_iterators = kw_contains(unit->module, "sparse_tensor.extract_iteration_space");
    KW_TRY(kw_run_passes(unit, unit->module,
                         with_iterators
                             ? "sparse-reinterpret-map,"
                               "sparsification{sparse-emit-strategy=sparse-iterator},"
                               "func.func(sparse-space-collapse, lower-sparse-iteration-to-scf)"
                             : "sparse-reinterpret-map, sparsification"));
    KW_TRY(densify_leftovers(unit));
    KW_TRY(kw_run_passes(
        unit, unit->module,
        "func.func(stage-sparse-ops), lower-sparse-ops-to-foreach{enable-runtime-library=false},"
        "sparse-reinterpret-map{scope=except-generic}, func.func(lower-sparse-foreach-to-scf)"));
    KW_TRY(lower_to_buffers(unit));
    return kw_run_passes(
        unit, unit->module,
        "sparse-buffer-rewrite{enable-buffer-initialization}, expand-realloc{emit-deallocs=false}");
}
