/* Finds the weights of a module that has just been parsed. */
#include "compiler/weights/weights.h"

#include "bridge/mlir.h"
#include "compiler/weights/records.h"
#include "format/interpretation.h"

static bool is_extern(MlirOperation global) {
    MlirAttribute value = kw_attribute(global, "value");
    return value.ptr &&
           kw_span_is(kw_span_of_ref(mlirDialectGetNamespace(mlirAttributeGetDialect(value))),
                      "ml_program");
}

static MlirAttribute held_by(MlirOperation op) {
    return kw_attribute(op, kw_constant_holder(op));
}

static size_t large_bytes(MlirAttribute value) {
    size_t size = kw_bridge_raw_elements(value).length;
    return size >= KW_SMALLEST_WEIGHT ? size : 0;
}

static void embed_large_constants(kw_unit *unit, const kw_op_list *holders, bool has_externs) {
    size_t total = 0;
    KW_EACH (op, holders)
        total += large_bytes(held_by(*op));
    if (total < KW_FEWEST_WEIGHT_BYTES && !has_externs && !kw_weights_of(unit)->records.count)
        return;
    kw_map done = {0};
    KW_EACH (op, holders) {
        MlirAttribute value = held_by(*op);
        kw_weight_record *record = kw_map_get(&done, value.ptr);
        if (!record && large_bytes(value))
            record = kw_embed_constant(unit, value, kw_op_location(*op));
        if (!record)
            continue;
        kw_map_put(&done, value.ptr, record);
        kw_set_attribute(*op, kw_constant_holder(*op), record->resource);
    }
    kw_map_destroy(&done);
}

/* A weight is an array, so the global becomes a tensor of one element. */
static MlirType wrap_number(kw_unit *unit, MlirOperation global, MlirType number) {
    MlirType type = mlirRankedTensorTypeGet(0, NULL, number, (MlirAttribute){0});
    kw_set_attribute(global, "type", mlirTypeAttrGet(type));
    mlirContextGetOrLoadDialect(unit->context, kw_ref("tensor"));
    KW_EACH_UNDER (op, mlirOperationGetParentOperation(global), "ml_program.") {
        if (!kw_attribute(*op, "global").ptr ||
            kw_string_attribute(*op, "global").data != kw_string_attribute(global, "sym_name").data)
            continue;
        if (kw_op_is(*op, "ml_program.global_store ml_program.global_store_graph")) {
            kw_builder b = kw_build_before(*op);
            mlirOperationSetOperand(
                *op, 0,
                kw_build_typed(&b, "tensor.from_elements", type, KW_VALUES(kw_operand(*op, 0))));
            continue;
        }
        kw_builder b = kw_build_after(*op);
        MlirValue loaded = mlirOperationGetResult(*op, 0);
        mlirValueSetType(loaded, type);
        MlirValue element = kw_build_typed(&b, "tensor.extract", number, KW_VALUES(loaded));
        mlirValueReplaceAllUsesOfWith(loaded, element);
        mlirOperationSetOperand(kw_definer(element), 0, loaded);
    }
    return type;
}

static kw_error *declare_extern(kw_unit *unit, MlirOperation global) {
    MlirType type = mlirTypeAttrGetValue(kw_attribute(global, "type"));
    if (kw_bits_of(type) || mlirTypeIsAComplex(type))
        type = wrap_number(unit, global, type);
    else if (mlirTypeIsATensor(type) && !mlirShapedTypeHasStaticShape(type))
        type = mlirAttributeGetType(kw_attribute(global, "value"));
    const char *name = kw_arena_string(&unit->arena, kw_string_attribute(global, "sym_name"));
    kw_slot slot;
    if (!kw_describe_slot(&unit->arena, type, kw_op_location(global), &slot))
        return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(global),
                                  "ml_program.global @%s is extern, so it must be a number or a "
                                  "dense tensor of static shape, of a type that safetensors has",
                                  name);
    slot.name = name;
    MlirAttribute resource = kw_bridge_declare_resource(type, kw_ref(name));
    kw_set_attribute(global, "value", kw_add_record(unit, resource, slot)->resource);
    return NULL;
}

/* One that is missing is left for the interpreter to meet, if no entry can need it. */
static kw_error *attach_supplied(kw_unit *unit, kw_weight_record *record, bool is_needed) {
    const char *elements;
    kw_error *error = kw_find_supplied(unit, &record->slot, &elements);
    if (error)
        return is_needed ? error : NULL;
    if (record->slot.bits < 8) {
        char *copy = kw_arena_copy(&unit->arena, elements, record->slot.size, 1);
        kw_slot_normalize(&record->slot, copy);
        elements = copy;
    }
    kw_bridge_fill_resource(record->resource, (MlirStringRef){elements, record->slot.size});
    return NULL;
}

/* Whether a function that is among those asked for names the global, or a private one does. */
static bool is_loaded(kw_unit *unit, const char *name) {
    kw_names entries = unit->options->entries;
    KW_EACH_UNDER (op, unit->module, "ml_program.") {
        if (!kw_attribute(*op, "global").ptr ||
            !kw_span_is(kw_string_attribute(*op, "global"), name))
            continue;
        MlirOperation function = kw_enclosing(*op, "func.func ml_program.func ml_program.subgraph");
        bool is_asked_for = !entries.count || !function.ptr ||
                            kw_span_is(kw_string_attribute(function, "sym_visibility"), "private");
        KW_EACH (entry, &entries)
            is_asked_for =
                is_asked_for || kw_span_is(kw_string_attribute(function, "sym_name"), *entry);
        if (is_asked_for)
            return true;
    }
    return false;
}

static bool interprets(const kw_unit *unit) {
    return kw_stops_at(unit, KW_INTERPRET_STAGE) || kw_stops_at(unit, KW_ENTRIES_STAGE);
}

static bool prints_mlir(const kw_unit *unit) {
    return unit->job->emit && kw_is_among(unit->job->emit, "tensors buffers gpu spirv loops");
}

kw_error *kw_extract_weights(kw_unit *unit) {
    if (kw_stops_at(unit, "input"))
        return NULL;
    kw_unit_weights *all = kw_weights_of(unit);
    kw_op_list holders = kw_collect_holders(unit->module), externs = {0};
    KW_EACH_UNDER (global, unit->module, "ml_program.global")
        if (is_extern(*global))
            kw_vec_push(&externs, *global);
    KW_EACH (op, &holders)
        kw_expect_resource(unit, held_by(*op), kw_op_location(*op));
    if (!interprets(unit))
        embed_large_constants(unit, &holders, externs.count);

    bool embeds = false;
    KW_EACH (record, &all->records)
        embeds |= (*record)->elements != NULL;
    kw_text source = {0};
    if (embeds)
        mlirOperationWriteBytecode(unit->module, kw_append_ref, &source);
    all->table.source = kw_text_span(&source);

    KW_EACH (global, &externs)
        KW_TRY(declare_extern(unit, *global));
    all->is_model = all->records.count > 0;
    KW_EACH (each, &all->records) {
        kw_weight_record *record = *each;
        if (interprets(unit))
            KW_TRY(attach_supplied(unit, record, is_loaded(unit, record->slot.name)));
        else if (prints_mlir(unit) && record->elements)
            kw_bridge_fill_resource(record->resource,
                                    (MlirStringRef){record->elements, record->slot.size});
    }
    return NULL;
}
