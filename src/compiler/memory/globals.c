/* The `ml_program` dialect. A global that is never stored to becomes constants, and any other a
 * `memref.global` that each load takes a snapshot of (snapshots.h). */
#include "compiler/ir/map.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/types.h"
#include "compiler/memory/memory.h"

#define LOADS "ml_program.global_load ml_program.global_load_const ml_program.global_load_graph"
#define STORES "ml_program.global_store ml_program.global_store_graph"

static void become_function(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    MlirOperation function = KW_BUILD(&b, "func.func", .regions = 1);
    for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
        MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
        mlirOperationSetAttributeByName(function, mlirIdentifierStr(attribute.name),
                                        attribute.attribute);
    }
    mlirRegionTakeBody(mlirOperationGetRegion(function, 0), mlirOperationGetRegion(op, 0));
    mlirOperationDestroy(op);
}

static void become_return(MlirOperation op) {
    kw_value_list operands = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        kw_vec_push(&operands, kw_operand(op, i));
    kw_builder b = kw_build_before(op);
    KW_BUILD(&b, "func.return", {operands.items, operands.count});
    mlirOperationDestroy(op);
    kw_vec_destroy(&operands);
}

/* A graph's operations may come in any order, and a function's may not. */
static kw_error *require_order(MlirOperation subgraph) {
    KW_EACH_UNDER (op, subgraph, NULL) {
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++) {
            MlirOperation definer = kw_definer(kw_operand(*op, i));
            if (definer.ptr && !mlirOperationIsBeforeInBlock(
                                   definer, kw_ancestor_in(*op, mlirOperationGetBlock(definer))))
                return kw_error_create_at(KW_ERROR_INPUT, kw_op_location(*op),
                                          "%s comes before an operation whose result it uses; sort "
                                          "the ml_program.subgraph first",
                                          kw_op_name(*op));
        }
    }
    return NULL;
}

kw_error *kw_lower_ml_functions(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module,
                   "ml_program.func ml_program.subgraph "
                   "ml_program.return ml_program.output") {
        if (kw_op_is(*op, "ml_program.subgraph"))
            KW_TRY(require_order(*op));
        if (mlirOperationGetNumRegions(*op))
            become_function(*op);
        else
            become_return(*op);
    }
    return NULL;
}

static MlirType type_of(MlirOperation global) {
    return mlirTypeAttrGetValue(kw_attribute(global, "type"));
}

static MlirType buffer_type(MlirOperation global) {
    MlirType type = type_of(global);
    return mlirTypeIsATensor(type) ? kw_memref_like(type, kw_element_of(type), (MlirAttribute){0})
                                   : mlirMemRefTypeContiguousGet(type, 0, NULL, (MlirAttribute){0});
}

static bool is_number(MlirType type) {
    return mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type) || mlirTypeIsAFloat(type);
}

/* Why a global cannot be compiled, or NULL. */
static const char *find_obstacle(MlirOperation global, bool is_constant) {
    MlirType type = type_of(global);
    MlirAttribute value = kw_attribute(global, "value");
    if (value.ptr && !mlirAttributeIsAElements(value) && !mlirAttributeIsAInteger(value) &&
        !mlirAttributeIsAFloat(value))
        return "has an attribute that is no value; write its elements, or #ml_program.extern";
    if (!is_number(type) && (!mlirTypeIsATensor(type) || kw_is_sparse(type)))
        return "must be a number or a dense tensor";
    if (!is_constant && mlirTypeIsATensor(type) && !mlirShapedTypeHasStaticShape(type))
        return "must have a static shape, since it is stored to or has no value";
    MlirType given = value.ptr ? mlirAttributeGetType(value) : type;
    if (mlirTypeIsATensor(given) != mlirTypeIsATensor(type) ||
        !mlirTypeEqual(kw_element_of(given), kw_element_of(type)) ||
        (!mlirTypeEqual(given, type) && mlirShapedTypeHasStaticShape(type)))
        return "has a value of another type than its own";
    return NULL;
}

static void build_buffer(MlirOperation global) {
    kw_builder b = kw_build_before(global);
    MlirAttribute value = kw_attribute(global, "value");
    if (!value.ptr)
        value = mlirUnitAttrGet(b.context);
    else if (is_number(type_of(global)))
        value = mlirDenseElementsAttrSplatGet(
            mlirRankedTensorTypeGet(0, NULL, type_of(global), mlirAttributeGetNull()), value);
    KW_BUILD(&b, "memref.global",
             .attributes = {{"sym_name", kw_attribute(global, "sym_name")},
                            {"sym_visibility", mlirStringAttrGet(b.context, kw_ref("private"))},
                            {"type", mlirTypeAttrGet(buffer_type(global))},
                            {"initial_value", value},
                            {"alignment", kw_integer(&b, 64, 64)}});
}

static MlirValue build_address(kw_builder *b, MlirOperation global) {
    MlirAttribute name = mlirFlatSymbolRefAttrGet(
        b->context, mlirStringAttrGetValue(kw_attribute(global, "sym_name")));
    return KW_BUILD_VALUE(b, "memref.get_global", .results = KW_TYPES(buffer_type(global)),
                          .attributes = {{"name", name}});
}

static MlirValue build_load(kw_builder *b, MlirOperation global, bool is_constant) {
    MlirType type = type_of(global);
    if (!is_constant)
        return kw_build_typed(b, is_number(type) ? "memref.load" : "bufferization.to_tensor", type,
                              KW_VALUES(build_address(b, global)));
    MlirAttribute value = kw_attribute(global, "value");
    MlirValue constant = kw_constant(b, value);
    return mlirTypeEqual(mlirValueGetType(constant), type)
               ? constant
               : kw_build_typed(b, "tensor.cast", type, KW_VALUES(constant));
}

static void build_store(kw_builder *b, MlirOperation global, MlirValue value) {
    kw_values operands = KW_VALUES(value, build_address(b, global));
    if (is_number(type_of(global)))
        KW_BUILD(b, "memref.store", operands);
    else
        KW_BUILD(b, "bufferization.materialize_in_destination", operands,
                 .attributes = {{"writable", mlirUnitAttrGet(b->context)}});
}

/* The order of the operations already respects their tokens, which are left unused. */
static void lower_access(MlirOperation op, MlirOperation global, bool is_constant) {
    kw_builder b = kw_build_before(op);
    kw_value_list results = {0};
    if (kw_op_is(op, STORES))
        build_store(&b, global, kw_operand(op, 0));
    else
        kw_vec_push(&results, build_load(&b, global, is_constant));
    if ((intptr_t)results.count < mlirOperationGetNumResults(op))
        kw_vec_push(&results, kw_build_typed(&b, "ml_program.token",
                                             kw_result_type(op, results.count), (kw_values){0}));
    kw_replace(op, (kw_values){results.items, results.count});
    kw_vec_destroy(&results);
}

static kw_error *erase_tokens(const kw_unit *unit) {
    KW_EACH_UNDER (token, unit->module, "ml_program.token") {
        MlirOpOperand use = mlirValueGetFirstUse(mlirOperationGetResult(*token, 0));
        if (use.ptr)
            return kw_error_create_at(KW_ERROR_INPUT, kw_op_location(mlirOpOperandGetOwner(use)),
                                      "%s cannot take an ml_program.token; only the loads and "
                                      "stores of globals can",
                                      kw_op_name(mlirOpOperandGetOwner(use)));
        mlirOperationDestroy(*token);
    }
    return NULL;
}

/* MLIR keeps one copy of each string, so a name's address serves as its key. */
static const void *key_of(MlirOperation op, const char *attribute) {
    return kw_string_attribute(op, attribute).data;
}

kw_error *kw_lower_globals(kw_unit *unit) {
    kw_op_list accesses = kw_collect(unit->module, LOADS " " STORES);
    kw_map used = {0}, variable = {0}, globals = {0};
    KW_EACH (op, &accesses) {
        if (mlirSymbolRefAttrGetNumNestedReferences(kw_attribute(*op, "global")))
            return kw_error_create_at(KW_ERROR_INPUT, kw_op_location(*op),
                                      "%s names a global of an inner module; move the global out",
                                      kw_op_name(*op));
        kw_map_add(&used, key_of(*op, "global"));
        if (kw_op_is(*op, STORES))
            kw_map_add(&variable, key_of(*op, "global"));
    }
    kw_op_list definitions = kw_collect(unit->module, "ml_program.global");
    KW_EACH (global, &definitions) {
        const void *key = key_of(*global, "sym_name");
        if (!kw_map_get(&used, key))
            continue;
        if (!kw_attribute(*global, "value").ptr)
            kw_map_add(&variable, key);
        const char *obstacle = find_obstacle(*global, !kw_map_get(&variable, key));
        if (obstacle)
            return kw_error_create_at(KW_ERROR_INPUT, kw_op_location(*global),
                                      "ml_program.global @%s %s", (const char *)key, obstacle);
        kw_map_put(&globals, key, global->ptr);
        if (kw_map_get(&variable, key))
            build_buffer(*global);
    }
    KW_EACH (op, &accesses)
        lower_access(*op, (MlirOperation){kw_map_get(&globals, key_of(*op, "global"))},
                     !kw_map_get(&variable, key_of(*op, "global")));
    KW_EACH (global, &definitions)
        mlirOperationDestroy(*global);
    kw_vec_destroy(&definitions);
    kw_vec_destroy(&accesses);
    return erase_tokens(unit);
}
