/* Branches, loops and variables. TOSA lets the types on the two sides of an edge differ in what
 * they know of the sizes, and `scf` does not, so every edge gets a cast. */
#include "compiler/import/tosa/tosa.h"

static MlirValue condition(kw_importer *im) {
    kw_tensor tensor = kw_tensor_operand(im, 0);
    KW_EACH (size, &tensor.sizes)
        kw_require_same_size(im, "a dimension of the condition", *size, kw_size(im, 1));
    return kw_tensor_item(im, tensor);
}

static MlirType argument_type(MlirBlock block, intptr_t index) {
    return mlirValueGetType(mlirBlockGetArgument(block, index));
}

/* Builds the operation that takes over the two regions, and the results, of the one in hand. */
static MlirOperation take_over(kw_importer *im, const char *name, kw_values operands,
                               const MlirType *types) {
    size_t count = mlirOperationGetNumResults(im->op);
    MlirOperation op = KW_BUILD(&im->b, name, operands, {types, count}, .regions = 2);
    for (intptr_t i = 0; i < 2; i++)
        mlirRegionTakeBody(mlirOperationGetRegion(op, i), mlirOperationGetRegion(im->op, i));
    for (size_t i = 0; i < count; i++)
        mlirValueReplaceAllUsesOfWith(
            mlirOperationGetResult(im->op, i),
            kw_tensor_cast(im, mlirOperationGetResult(op, i), kw_result_type(im->op, i)));
    return op;
}

static void lower_if(kw_importer *im) {
    size_t count = mlirOperationGetNumResults(im->op);
    MlirType *types = kw_arena_alloc(&im->unit->arena, count, sizeof *types);
    for (size_t i = 0; i < count; i++)
        types[i] = kw_result_type(im->op, i);
    for (intptr_t region = 0; region < 2; region++) {
        MlirBlock block = kw_first_block(im->op, region);
        for (intptr_t i = mlirBlockGetNumArguments(block); i--;) {
            mlirValueReplaceAllUsesOfWith(
                mlirBlockGetArgument(block, i),
                kw_tensor_cast(im, kw_operand(im->op, 1 + i), argument_type(block, i)));
            mlirBlockEraseArgument(block, i);
        }
    }
    take_over(im, "scf.if", KW_VALUES(condition(im)), types);
}

static void lower_while(kw_importer *im) {
    size_t count = mlirOperationGetNumResults(im->op);
    MlirType *types = kw_arena_alloc(&im->unit->arena, count, sizeof *types);
    MlirValue *first = kw_import_values(im, count, (kw_values){0});
    for (size_t i = 0; i < count; i++) {
        first[i] =
            kw_tensor_cast(im, kw_operand(im->op, i), argument_type(kw_first_block(im->op, 0), i));
        types[i] = argument_type(kw_first_block(im->op, 1), i);
    }
    take_over(im, "scf.while", (kw_values){first, count}, types);
}

static void lower_yield(kw_importer *im) {
    MlirOperation holder = mlirOperationGetParentOperation(im->op);
    if (!kw_op_is(holder, "scf.if scf.while")) {
        kw_import_refuse(im, "ends a region of neither tosa.cond_if nor tosa.while_loop");
        return;
    }
    bool in_loop = kw_op_is(holder, "scf.while");
    bool tests = in_loop && mlirBlockEqual(im->b.block, kw_first_block(holder, 0));
    size_t count = mlirOperationGetNumResults(holder);
    MlirValue *values = kw_import_values(im, tests + count, (kw_values){0});
    if (tests && !kw_rank_is_known(kw_operand(im->op, 0)))
        kw_import_refuse(im, "needs the rank of its condition; put a tensor.cast before it");
    else if (tests)
        values[0] = condition(im);
    if (im->error)
        return;
    for (size_t i = 0; i < count; i++)
        values[tests + i] = kw_tensor_cast(
            im, tests ? mlirBlockGetArgument(im->b.block, i) : kw_operand(im->op, i),
            in_loop && !tests ? kw_operand_type(holder, i) : kw_result_type(holder, i));
    KW_BUILD(&im->b, tests ? "scf.condition" : "scf.yield", {values, tests + count});
}

static MlirType variable_type(kw_importer *im, MlirOperation variable) {
    MlirAttribute shape = kw_attribute(variable, "var_shape");
    size_t rank = mlirElementsAttrGetNumElements(shape);
    int64_t *sizes = kw_arena_alloc(&im->unit->arena, rank, sizeof *sizes);
    for (size_t i = 0; i < rank; i++) {
        sizes[i] = mlirDenseElementsAttrGetInt64Value(shape, i);
        if (sizes[i] < 0)
            kw_import_refuse(im, "needs a variable of static shape");
    }
    return mlirRankedTensorTypeGet(im->error ? 0 : rank, sizes,
                                   mlirTypeAttrGetValue(kw_attribute(variable, "type")),
                                   mlirAttributeGetNull());
}

/* One with no initial value starts as zeros. */
static void lower_variable(kw_importer *im) {
    MlirContext context = im->b.context;
    MlirType type = variable_type(im, im->op), element = kw_element_of(type);
    MlirAttribute first = kw_attribute(im->op, "initial_value");
    if (!first.ptr)
        first = mlirDenseElementsAttrSplatGet(
            type, mlirTypeIsAFloat(element) ? mlirFloatAttrDoubleGet(context, element, 0)
                                            : mlirIntegerAttrGet(element, 0));
    kw_builder top = kw_build_at_start(kw_body(im->unit->module), im->b.location);
    KW_BUILD(&top, "ml_program.global",
             .attributes = {{"sym_name", kw_attribute(im->op, "sym_name")},
                            {"sym_visibility", mlirStringAttrGet(context, kw_ref("private"))},
                            {"type", mlirTypeAttrGet(type)},
                            {"is_mutable", mlirUnitAttrGet(context)},
                            {"value", first}});
}

static void lower_access(kw_importer *im) {
    kw_span name = kw_string_attribute(im->op, "name");
    MlirType type = {0};
    KW_EACH_UNDER (variable, im->unit->module, "tosa.variable")
        if (mlirAttributeEqual(kw_attribute(*variable, "sym_name"), kw_attribute(im->op, "name")))
            type = variable_type(im, *variable);
    if (!type.ptr) {
        kw_import_refuse(im, "names @%.*s, which is no tosa.variable", KW_SPAN_ARGS(name));
        return;
    }
    MlirAttribute global =
        mlirFlatSymbolRefAttrGet(im->b.context, (MlirStringRef){name.data, name.size});
    if (kw_op_is(im->op, "tosa.variable_write")) {
        KW_BUILD(&im->b, "ml_program.global_store",
                 KW_VALUES(kw_tensor_cast(im, kw_operand(im->op, 0), type)),
                 .attributes = {{"global", global}});
        return;
    }
    MlirValue value = KW_BUILD_VALUE(&im->b, "ml_program.global_load", .results = KW_TYPES(type),
                                     .attributes = {{"global", global}});
    kw_tensor_replace(im, 0, kw_tensor_of(im, value));
}

const kw_tosa_rule kw_tosa_control_rules[] = {
    {"tosa.cond_if", KW_TOSA_ANY, .lower = lower_if},
    {"tosa.while_loop", KW_TOSA_ANY, .lower = lower_while},
    {"tosa.yield", KW_TOSA_ANY, .lower = lower_yield},
    {"tosa.variable", KW_TOSA_ANY, .lower = lower_variable},
    {"tosa.variable_read tosa.variable_write", KW_TOSA_ANY, .lower = lower_access},
    {0},
};
