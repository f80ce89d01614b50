/* Moves the operations on tensors that depend only on constants into steps (once.h). */
#include "compiler/weights/once.h"

#include "bridge/mlir.h"
#include "compiler/ir/types.h"
#include "compiler/weights/records.h"
#include "compiler/weights/weights.h"
#include "format/interpretation.h"

#define RESHAPES "tensor.expand_shape tensor.collapse_shape tensor.cast"

/* None of these can fail, or touches memory. */
#define PURE                                                                                       \
    "arith. math. complex. linalg. affine.apply tensor.empty tensor.splat tensor.from_elements "   \
    "tensor.extract_slice tensor.insert_slice tensor.concat tensor.pad tensor.generate "           \
    "tensor.bitcast tensor.yield " RESHAPES

enum { SMALL_BYTES = 16 << 10 };

/* What is known of an operation. */
typedef struct fact {
    bool is_constant;
    bool only_moves; /* its elements are those of one constant */
    bool is_visited;
    uint64_t source_bytes; /* the least that its results can be computed from */
} fact;

typedef struct hoister {
    kw_unit *unit;
    kw_arena arena;
    kw_map facts;
    kw_value_list chosen;
} hoister;

static bool is_dynamic_or_memory(MlirType type) {
    return kw_is_memref(type) || kw_is_sparse(type) ||
           (mlirTypeIsATensor(type) && !mlirShapedTypeHasStaticShape(type));
}

/* Its operands, and what its regions take from around it. */
static kw_value_list inputs_of(MlirOperation op) {
    kw_value_list inputs = {0};
    kw_op_list users = kw_collect(op, NULL);
    kw_vec_push(&users, op);
    KW_EACH (user, &users)
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*user); i++)
            if (!kw_is_inside(kw_operand(*user, i), op))
                kw_vec_push(&inputs, kw_operand(*user, i));
    kw_vec_destroy(&users);
    return inputs;
}

static bool is_pure(MlirOperation op) {
    bool pure = kw_op_is(op, PURE) && !kw_op_is(op, KW_DIVISIONS " linalg.index") &&
                mlirOperationGetNumResults(op) > 0 && !kw_any_result(op, is_dynamic_or_memory) &&
                !kw_any_operand(op, is_dynamic_or_memory);
    if (pure)
        KW_EACH_UNDER (inner, op, NULL)
            pure &= kw_op_is(*inner, PURE) && !kw_op_is(*inner, KW_DIVISIONS);
    return pure;
}

/* 0 for what no slot can hold. */
static uint64_t bytes_of(hoister *h, MlirValue value) {
    kw_slot slot;
    return kw_describe_slot(&h->arena, mlirValueGetType(value), (kw_location){0}, &slot) ? slot.size
                                                                                         : 0;
}

static bool copies_first_operand(MlirOperation op) {
    if (!kw_op_is(op, "linalg.generic") || mlirOperationGetNumOperands(op) != 2)
        return kw_op_is(op, "linalg.transpose linalg.broadcast " RESHAPES);
    return kw_operand(mlirBlockGetTerminator(kw_body(op)), 0).ptr ==
           mlirBlockGetArgument(kw_body(op), 0).ptr;
}

static fact *fact_of(hoister *h, MlirValue value);

static void learn(hoister *h, MlirOperation op, fact *own) {
    if (kw_op_is(op, "arith.constant")) {
        MlirAttribute value = kw_attribute(op, "value");
        own->only_moves = kw_is_step_input(value);
        own->source_bytes = own->only_moves ? bytes_of(h, mlirOperationGetResult(op, 0)) : 0;
        own->is_constant =
            own->only_moves || !mlirTypeIsATensor(kw_result_type(op, 0)) ||
            (mlirAttributeIsADenseElements(value) && mlirDenseElementsAttrIsSplat(value));
        return;
    }
    own->is_constant = is_pure(op);
    kw_map counted = {0};
    KW_EACH_OF (input, own->is_constant ? inputs_of(op) : (kw_value_list){0}) {
        const fact *other = fact_of(h, *input);
        own->is_constant &= other->is_constant;
        if (other->source_bytes && kw_map_add(&counted, input->ptr)) {
            uint64_t bytes = bytes_of(h, *input);
            own->source_bytes += KW_MIN(other->source_bytes, bytes);
        }
    }
    kw_map_destroy(&counted);
    own->only_moves =
        own->is_constant && copies_first_operand(op) && fact_of(h, kw_operand(op, 0))->only_moves;
}

static fact *fact_of(hoister *h, MlirValue value) {
    MlirOperation op = kw_definer(value);
    fact *known = kw_map_get(&h->facts, op.ptr ? op.ptr : value.ptr);
    if (known)
        return known;
    known = kw_arena_alloc(&h->arena, 1, sizeof *known);
    kw_map_put(&h->facts, op.ptr ? op.ptr : value.ptr, known);
    if (op.ptr)
        learn(h, op, known);
    return known;
}

static void hoister_destroy(hoister *h) {
    kw_arena_destroy(&h->arena);
    kw_map_destroy(&h->facts);
    kw_vec_destroy(&h->chosen);
}

bool kw_depends_only_on_constants(MlirValue tensor) {
    hoister h = {0};
    bool is_constant = fact_of(&h, tensor)->is_constant && bytes_of(&h, tensor) &&
                       !kw_is_in_step(kw_definer(tensor));
    hoister_destroy(&h);
    return is_constant;
}

static MlirValue copy_into(kw_once *once, kw_map *copies, MlirValue value) {
    MlirOperation op = kw_definer(value), copy = {kw_map_get(copies, op.ptr)};
    if (!copy.ptr && kw_op_is(op, "arith.constant") &&
        kw_is_step_input(kw_attribute(op, "value"))) {
        MlirValue buffer = kw_once_argument(once, kw_attribute(op, "value"));
        copy = KW_BUILD(&once->b, "bufferization.to_tensor", KW_VALUES(buffer),
                        KW_TYPES(mlirValueGetType(value)));
    } else if (!copy.ptr) {
        copy = mlirOperationClone(op);
        kw_map inputs = {0};
        KW_EACH_OF (input, inputs_of(op))
            kw_map_put(&inputs, input->ptr, (void *)copy_into(once, copies, *input).ptr);
        kw_build_insert(&once->b, copy);
        kw_op_list users = kw_collect(copy, NULL);
        kw_vec_push(&users, copy);
        KW_EACH (user, &users)
            for (intptr_t i = 0; i < mlirOperationGetNumOperands(*user); i++)
                if (kw_map_get(&inputs, kw_operand(*user, i).ptr))
                    mlirOperationSetOperand(
                        *user, i, (MlirValue){kw_map_get(&inputs, kw_operand(*user, i).ptr)});
        kw_vec_destroy(&users);
        kw_map_destroy(&inputs);
    }
    kw_map_put(copies, op.ptr, copy.ptr);
    return mlirOperationGetResult(copy, mlirOpResultGetResultNumber(value));
}

static MlirValue compute_once(MlirSymbolTable symbols, MlirValue tensor) {
    MlirType type = mlirValueGetType(tensor);
    kw_builder site = kw_build_after(kw_definer(tensor));
    kw_once once = kw_once_begin(symbols, &site,
                                 kw_memref_like(type, kw_element_of(type), (MlirAttribute){0}));
    kw_map copies = {0};
    MlirValue result = copy_into(&once, &copies, tensor);
    kw_map_destroy(&copies);
    KW_BUILD(&once.b, "bufferization.materialize_in_destination", KW_VALUES(result, once.result),
             .attributes = {{"writable", mlirUnitAttrGet(site.context)},
                            {"restrict", mlirUnitAttrGet(site.context)}});
    MlirValue constant = kw_constant(&site, kw_once_finish(&once));
    mlirValueReplaceAllUsesOfWith(tensor, constant);
    return constant;
}

MlirValue kw_compute_once(kw_unit *unit, MlirValue tensor) {
    if (kw_op_is(kw_definer(tensor), "arith.constant"))
        return tensor;
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    MlirValue constant = compute_once(symbols, tensor);
    mlirSymbolTableDestroy(symbols);
    return constant;
}

/* Chooses the latest values on the way to `value` that are worth keeping. None is larger than what
 * it comes from, and narrow integers stay as they are on the way to one that is. A mere move is
 * left for a user that reads the constant where it lies, or packs it. */
static void choose(hoister *h, MlirValue value, MlirOperation user, bool is_expanded) {
    value = kw_look_through(value, RESHAPES);
    MlirOperation op = kw_definer(value);
    fact *own = fact_of(h, value);
    if (!own->is_constant || !own->source_bytes || own->is_visited ||
        kw_op_is(op, "arith.constant"))
        return;
    uint64_t bytes = bytes_of(h, value);
    if (own->only_moves && kw_op_is(user, "linalg.") &&
        (is_expanded || bytes <= SMALL_BYTES || kw_bridge_reduces(user)))
        return;
    own->is_visited = mlirOperationGetNumResults(op) == 1;
    if (bytes && bytes <= own->source_bytes &&
        !(is_expanded && mlirTypeIsAInteger(kw_lane_type(value)))) {
        kw_vec_push(&h->chosen, value);
        return;
    }
    KW_EACH_OF (input, inputs_of(op))
        choose(h, *input, op, true);
}

static bool is_unused(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (mlirValueGetFirstUse(mlirOperationGetResult(op, i)).ptr)
            return false;
    return true;
}

/* What is outside any operation that could itself move. */
static kw_op_list outer_operations(MlirOperation function) {
    kw_op_list ops = {0};
    KW_EACH_UNDER (op, function, NULL)
        if (op->ptr != function.ptr && !kw_enclosing(*op, PURE).ptr)
            kw_vec_push(&ops, *op);
    return ops;
}

static void hoist_from(kw_unit *unit, MlirSymbolTable symbols, MlirOperation function) {
    hoister h = {unit};
    kw_op_list ops = outer_operations(function), constant = {0};
    KW_EACH (op, &ops) {
        if (mlirOperationGetNumResults(*op) &&
            fact_of(&h, mlirOperationGetResult(*op, 0))->is_constant)
            kw_vec_push(&constant, *op);
        else if (!kw_op_is(*op, "tensor.dim"))
            KW_EACH_OF (input, inputs_of(*op))
                choose(&h, *input, *op, false);
    }
    KW_EACH (value, &h.chosen)
        if (mlirValueGetFirstUse(*value).ptr)
            compute_once(symbols, *value);
    while (h.chosen.count && constant.count) {
        MlirOperation op = constant.items[--constant.count];
        if (!is_unused(op))
            continue;
        if (kw_op_is(op, "linalg.") && kw_stops_at(unit, "plan"))
            kw_remark(unit, kw_op_location(op), "%s is done once, at load", kw_op_name(op));
        mlirOperationDestroy(op);
    }
    kw_vec_destroy(&ops);
    kw_vec_destroy(&constant);
    hoister_destroy(&h);
}

/* All that a function with no arguments does may be work on constants, which its caller expects it
 * to do. The interpreter runs no steps. */
kw_error *kw_hoist_constant_work(kw_unit *unit) {
    if (!kw_weights_of(unit)->is_model || kw_stops_at(unit, KW_INTERPRET_STAGE))
        return NULL;
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    KW_EACH_UNDER (function, unit->module, "func.func")
        if (mlirOperationGetParentOperation(*function).ptr == unit->module.ptr &&
            kw_body(*function).ptr && mlirBlockGetNumArguments(kw_body(*function)) &&
            !kw_attribute(*function, KW_MAKES).ptr)
            hoist_from(unit, symbols, *function);
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
