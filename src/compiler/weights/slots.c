/* Works out the table of slots from the globals that the code still uses, and leaves those globals
 * as declarations, which llvm/slots.c then names after their slots. */
#include "compiler/weights/weights.h"

#include "compiler/weights/once.h"
#include "compiler/weights/records.h"

typedef struct maker {
    MlirOperation function;
    MlirAttribute use; /* one of its KW_MAKES */
} maker;

typedef struct assigner {
    kw_unit *unit;
    kw_unit_weights *all;
    kw_map makers; /* by what they make */
    kw_map slots;  /* one more than each constant's number */
    kw_map steps;  /* the same for each function */
} assigner;

static void find_makers(assigner *a) {
    KW_EACH_OP (function, kw_body(a->unit->module)) {
        MlirAttribute uses = kw_attribute(function, KW_MAKES);
        for (intptr_t i = 0; uses.ptr && i < mlirArrayAttrGetNumElements(uses); i++) {
            maker each = {function, mlirArrayAttrGetElement(uses, i)};
            kw_map_put(&a->makers, mlirArrayAttrGetElement(each.use, 0).ptr,
                       kw_arena_copy(&a->unit->arena, &each, 1, sizeof each));
        }
    }
}

static uint32_t add_slot(assigner *a, kw_slot slot, kw_weight_record *fill) {
    if (fill)
        fill->has_slot = true;
    kw_vec_push(&a->all->table.slots, slot);
    kw_vec_push(&a->all->fills, fill);
    return a->all->fills.count - 1;
}

static uint32_t step_of(assigner *a, MlirOperation function) {
    if (!kw_map_get(&a->steps, function.ptr)) {
        kw_vec_push(&a->all->steps,
                    kw_arena_string(&a->unit->arena, kw_string_attribute(function, "sym_name")));
        kw_map_put(&a->steps, function.ptr, (void *)a->all->steps.count);
    }
    return (uintptr_t)kw_map_get(&a->steps, function.ptr) - 1;
}

static kw_error *find_slot(assigner *a, MlirAttribute value, kw_location location,
                           uint32_t *number) {
    const maker *made_by = kw_map_get(&a->makers, value.ptr);
    if (kw_map_get(&a->slots, value.ptr)) {
        *number = (uintptr_t)kw_map_get(&a->slots, value.ptr) - 1;
    } else if (made_by) {
        kw_slot slot;
        kw_describe_slot(&a->unit->arena, mlirAttributeGetType(value), location, &slot);
        slot.inputs.count = mlirArrayAttrGetNumElements(made_by->use) - 1;
        uint32_t *inputs = kw_arena_alloc(&a->unit->arena, slot.inputs.count, sizeof *inputs);
        for (size_t i = 0; i < slot.inputs.count; i++)
            KW_TRY(
                find_slot(a, mlirArrayAttrGetElement(made_by->use, i + 1), location, &inputs[i]));
        slot.inputs.items = inputs;
        slot.step = step_of(a, made_by->function);
        *number = add_slot(a, slot, NULL);
    } else {
        kw_weight_record *record = kw_expect_resource(a->unit, value, location);
        if (!record && !(record = kw_embed_constant(a->unit, value, location)))
            return kw_error_create_at(KW_ERROR_INPUT, location,
                                      "the file lacks the data of a dense_resource that this uses; "
                                      "was it printed with large constants elided?");
        *number = add_slot(a, record->slot, record);
    }
    kw_map_put(&a->slots, value.ptr, (void *)(uintptr_t)(*number + 1));
    return NULL;
}

/* Erases the operation if only views that nothing uses are made of its result. */
static bool erase_if_unused(MlirOperation op) {
    MlirValue result = mlirOperationGetResult(op, 0);
    for (MlirOpOperand use; (use = mlirValueGetFirstUse(result)).ptr;) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (!kw_op_is(user, "memref.cast memref.reinterpret_cast") || !erase_if_unused(user))
            return false;
    }
    mlirOperationDestroy(op);
    return true;
}

/* MLIR keeps one copy of each string, so a name's address serves as its key. */
static kw_map find_used_names(MlirOperation module) {
    kw_map used = {0};
    KW_EACH_UNDER (op, module, "memref.get_global llvm.mlir.addressof") {
        kw_span name = kw_string_attribute(*op, kw_op_is(*op, "llvm.") ? "global_name" : "name");
        if (!erase_if_unused(*op))
            kw_map_add(&used, name.data);
    }
    return used;
}

static kw_error *assign(assigner *a, MlirOperation global, MlirAttribute value) {
    kw_weight_record *record = kw_find_record(a->unit, value);
    uint32_t number;
    if (kw_attribute(global, "constant").ptr || !record) {
        KW_TRY(find_slot(a, value, kw_op_location(global), &number));
    } else {
        number = add_slot(a, record->slot, record);
        a->all->table.slots.items[number].is_variable = true;
    }
    a->all->table.slots.items[number].read_by_code = true;
    kw_span symbol = kw_string_attribute(global, "sym_name");
    kw_vec_push(&a->all->uses, (kw_slot_use){kw_arena_string(&a->unit->arena, symbol), number});

    mlirOperationRemoveAttributeByName(global, kw_ref(kw_constant_holder(global)));
    mlirOperationRemoveAttributeByName(global, kw_ref("sym_visibility"));
    if (kw_op_is(global, "llvm."))
        kw_set_attribute(global, "linkage",
                         kw_parse_attribute(a->unit->context, "#llvm.linkage<external>"));
    return NULL;
}

kw_error *kw_assign_slots(kw_unit *unit) {
    assigner a = {unit, kw_weights_of(unit)};
    find_makers(&a);
    if (!a.makers.count && !a.all->records.count)
        return NULL;
    kw_map used = find_used_names(unit->module);
    KW_EACH_UNDER (global, unit->module, "memref.global llvm.mlir.global") {
        MlirAttribute value = kw_attribute(*global, kw_constant_holder(*global));
        if (!value.ptr || !(kw_map_get(&a.makers, value.ptr) || kw_find_record(unit, value)))
            continue;
        if (kw_map_get(&used, kw_string_attribute(*global, "sym_name").data))
            KW_TRY(assign(&a, *global, value));
        else
            mlirOperationDestroy(*global);
    }
    KW_EACH_OP (function, kw_body(unit->module))
        if (mlirOperationRemoveAttributeByName(function, kw_ref(KW_MAKES)) &&
            !kw_map_get(&a.steps, function.ptr))
            mlirOperationDestroy(function);

    kw_strings unused = {0};
    KW_EACH (record, &a.all->records)
        if (!(*record)->has_slot && !(*record)->elements)
            kw_vec_push(&unused, (*record)->slot.name);
    a.all->table.unused = (kw_names){unused.items, unused.count};
    return NULL;
}
