/* Functions as values. No analysis can tell what an indirect call does with a buffer, and MLIR
 * cannot give its tensors buffers at all. So where every such value is made and used within the
 * module, it becomes a number, and each indirect call a choice among direct ones. */
#include "compiler/import/import.h"
#include "compiler/ir/ops.h"

#define HANDS_ON_FUNCTIONS                                                                         \
    "func.constant func.call func.call_indirect func.return arith.select scf. cf. affine."

typedef KW_VEC(MlirType) type_list;

static bool is_array(MlirType type) {
    return mlirTypeIsATensor(type) || kw_is_memref(type);
}

/* The inputs, and then the results. */
static type_list types_of(MlirType signature) {
    type_list types = {0};
    for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(signature); i++)
        kw_vec_push(&types, mlirFunctionTypeGetInput(signature, i));
    for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(signature); i++)
        kw_vec_push(&types, mlirFunctionTypeGetResult(signature, i));
    return types;
}

static MlirType signature_of(MlirOperation function) {
    return mlirTypeAttrGetValue(kw_attribute(function, "function_type"));
}

static bool passes(MlirType signature, bool (*matches)(MlirType)) {
    type_list types = types_of(signature);
    bool found = false;
    KW_EACH (type, &types)
        found |= matches(*type);
    kw_vec_destroy(&types);
    return found;
}

/* Whether a function's value may come from outside the module, or go there, through `op`. */
static bool exposes_function(const kw_unit *unit, MlirOperation op) {
    if (kw_op_is(op, "func.func async.func"))
        return passes(signature_of(op), mlirTypeIsAFunction) &&
               (kw_op_is(op, "async.") || !kw_body(op).ptr ||
                kw_is_exported(unit, kw_string_attribute(op, "sym_name")));
    bool touches = false;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        touches |= mlirTypeIsAFunction(kw_operand_type(op, i));
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        touches |= mlirTypeIsAFunction(kw_result_type(op, i));
    return touches && !kw_op_is(op, HANDS_ON_FUNCTIONS);
}

/* A function's number is the position of the first constant that names it. */
static size_t number_of(const kw_op_list *constants, MlirOperation constant) {
    size_t number = 0;
    while (!mlirAttributeEqual(kw_attribute(constants->items[number], "value"),
                               kw_attribute(constant, "value")))
        number++;
    return number;
}

static MlirOperation dispatch(MlirOperation call, const kw_op_list *constants) {
    kw_value_list arguments = {0}, results = {0};
    type_list types = {0};
    KW_VEC(int64_t) numbers = {0};
    kw_vec_reserve(&numbers, 1); /* has_candidate found at least one */
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(call); i++)
        kw_vec_push(&arguments, kw_operand(call, i));
    for (intptr_t i = 0; i < mlirOperationGetNumResults(call); i++)
        kw_vec_push(&types, kw_result_type(call, i));
    for (size_t i = 0; i < constants->count; i++)
        if (mlirTypeEqual(kw_result_type(constants->items[i], 0), kw_operand_type(call, 0)) &&
            number_of(constants, constants->items[i]) == i)
            kw_vec_push(&numbers, i);

    kw_builder b = kw_build_before(call);
    MlirAttribute cases = mlirDenseI64ArrayGet(b.context, numbers.count - 1, numbers.items);
    MlirOperation choice =
        KW_BUILD(&b, "scf.index_switch", KW_VALUES(kw_operand(call, 0)), {types.items, types.count},
                 {{"cases", cases}}, .regions = numbers.count);
    for (size_t i = 0; i < numbers.count; i++) {
        /* The first region is the default, and takes the last number. */
        b = kw_build_at_end(kw_add_block(choice, (i + 1) % numbers.count, (kw_types){0}),
                            b.location);
        MlirOperation direct = KW_BUILD(
            &b, "func.call", {arguments.items, arguments.count}, {types.items, types.count},
            {{"callee", kw_attribute(constants->items[numbers.items[i]], "value")}});
        results.count = 0;
        for (size_t j = 0; j < types.count; j++)
            kw_vec_push(&results, mlirOperationGetResult(direct, j));
        KW_BUILD(&b, "scf.yield", {results.items, results.count});
    }
    kw_vec_destroy(&arguments);
    kw_vec_destroy(&results);
    kw_vec_destroy(&types);
    kw_vec_destroy(&numbers);
    return choice;
}

static bool has_candidate(MlirOperation call, const kw_op_list *constants) {
    KW_EACH (constant, constants)
        if (mlirTypeEqual(kw_result_type(*constant, 0), kw_operand_type(call, 0)))
            return true;
    return false;
}

static void retype(MlirOperation op, MlirType number) {
    KW_EACH_OF (value, kw_defined_values(op))
        if (mlirTypeIsAFunction(mlirValueGetType(*value)))
            mlirValueSetType(*value, number);
    if (!kw_op_is(op, "func.func") || !passes(signature_of(op), mlirTypeIsAFunction))
        return;
    type_list types = types_of(signature_of(op));
    KW_EACH (type, &types)
        *type = mlirTypeIsAFunction(*type) ? number : *type;
    size_t inputs = mlirFunctionTypeGetNumInputs(signature_of(op));
    MlirType signature = mlirFunctionTypeGet(mlirTypeGetContext(number), inputs, types.items,
                                             types.count - inputs, types.items + inputs);
    kw_set_attribute(op, "function_type", mlirTypeAttrGet(signature));
    kw_vec_destroy(&types);
}

static bool should_number(const kw_unit *unit, const kw_op_list *constants) {
    kw_op_list ops = kw_collect(unit->module, NULL);
    bool helps = false, closed = true;
    KW_EACH (op, &ops) {
        helps |= kw_op_is(*op, "func.constant") && passes(kw_result_type(*op, 0), is_array);
        closed &= !exposes_function(unit, *op) &&
                  (!kw_op_is(*op, "func.call_indirect") || has_candidate(*op, constants));
    }
    kw_vec_destroy(&ops);
    return helps && closed;
}

static void number_functions(kw_unit *unit, const kw_op_list *constants) {
    kw_op_list ops = kw_collect(unit->module, "func.call_indirect");
    KW_EACH (call, &ops) {
        MlirOperation choice = dispatch(*call, constants);
        for (intptr_t i = 0; i < mlirOperationGetNumResults(choice); i++)
            mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(*call, i),
                                          mlirOperationGetResult(choice, i));
        mlirOperationDestroy(*call);
    }
    kw_vec_destroy(&ops);
    for (size_t i = constants->count; i--;) {
        kw_builder b = kw_build_before(constants->items[i]);
        kw_replace(constants->items[i],
                   KW_VALUES(kw_build_index(&b, number_of(constants, constants->items[i]))));
    }
    ops = kw_collect(unit->module, NULL);
    KW_EACH (op, &ops)
        retype(*op, mlirIndexTypeGet(unit->context));
    kw_vec_destroy(&ops);
}

kw_error *kw_resolve_indirect_calls(kw_unit *unit) {
    kw_op_list constants = kw_collect(unit->module, "func.constant");
    if (should_number(unit, &constants))
        number_functions(unit, &constants);
    kw_vec_destroy(&constants);
    return NULL;
}
