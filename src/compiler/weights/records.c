#include "compiler/weights/records.h"

#include "bridge/mlir.h"

#include <inttypes.h>

kw_unit_weights *kw_weights_of(kw_unit *unit) {
    if (!unit->weights)
        unit->weights = kw_arena_alloc(&unit->arena, 1, sizeof *unit->weights);
    return unit->weights;
}

static const char *integer_dtypes(kw_arena *arena, MlirType type) {
    unsigned bits = KW_MAX(kw_bits_of(type), 8);
    if (kw_bits_of(type) == 1)
        return "BOOL";
    if (bits > 64 || (bits & (bits - 1)) || !kw_bits_of(type))
        return NULL;
    if (mlirTypeIsAIndex(type) || mlirIntegerTypeIsSignless(type))
        return kw_arena_format(arena, "I%u U%u", bits, bits);
    return kw_arena_format(arena, "%c%u", mlirIntegerTypeIsSigned(type) ? 'I' : 'U', bits);
}

/* NumPy has no floats of a byte, so their bits will do. */
static const char *dtypes_of(kw_arena *arena, MlirType type) {
    static const struct {
        bool (*is)(MlirType);
        const char *dtypes, *of_complex;
    } floats[] = {
        {mlirTypeIsAF32, "F32", "C64"},
        {mlirTypeIsAF64, "F64", "C128"},
        {mlirTypeIsAF16, "F16"},
        {mlirTypeIsABF16, "BF16"},
        {mlirTypeIsAFloat8E4M3FN, "F8_E4M3 U8"},
        {mlirTypeIsAFloat8E5M2, "F8_E5M2 U8"},
        {mlirTypeIsAFloat8E8M0FNU, "F8_E8M0 U8"},
        {mlirTypeIsAFloat8E4M3FNUZ, "F8_E4M3FNUZ U8"},
        {mlirTypeIsAFloat8E5M2FNUZ, "F8_E5M2FNUZ U8"},
        {kw_is_tiny_float, "U8"},
    };
    if (mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type))
        return integer_dtypes(arena, type);
    bool is_complex = mlirTypeIsAComplex(type);
    for (size_t i = 0; i < KW_COUNT(floats); i++)
        if (floats[i].is(is_complex ? mlirComplexTypeGetElementType(type) : type))
            return is_complex ? floats[i].of_complex : floats[i].dtypes;
    return NULL;
}

bool kw_describe_slot(kw_arena *arena, MlirType type, kw_location location, kw_slot *slot) {
    if (!mlirTypeIsARankedTensor(type) || !mlirShapedTypeHasStaticShape(type) ||
        mlirRankedTensorTypeGetEncoding(type).ptr)
        return false;
    MlirType element = kw_element_of(type);
    *slot = (kw_slot){.dtypes = dtypes_of(arena, element), .location = location};
    if (!slot->dtypes)
        return false;
    slot->bits = mlirTypeIsAComplex(element)
                     ? 2 * kw_bits_of(mlirComplexTypeGetElementType(element))
                     : kw_bits_of(element);
    slot->size = (slot->bits + 7) / 8;
    slot->shape.count = mlirShapedTypeGetRank(type);
    int64_t *shape = kw_arena_alloc(arena, slot->shape.count, sizeof *shape);
    slot->shape.items = shape;
    for (size_t i = 0; i < slot->shape.count; i++)
        if (__builtin_mul_overflow(slot->size, shape[i] = mlirShapedTypeGetDimSize(type, i),
                                   &slot->size))
            return false;
    kw_text text = {0};
    mlirTypePrint(type, kw_append_ref, &text);
    slot->type = kw_arena_string(arena, kw_text_span(&text));
    kw_text_destroy(&text);
    return true;
}

const char *kw_constant_holder(MlirOperation op) {
    if (kw_op_is(op, "memref.global tosa.variable"))
        return "initial_value";
    return kw_op_is(op, "tosa.const") ? "values" : "value";
}

/* A slot is ordinary memory, which a kernel for a GPU cannot name. */
static bool has_own_place(MlirOperation op) {
    return (kw_attribute(op, "alignment").ptr &&
            kw_int_attribute(op, "alignment") > KW_SLOT_ALIGNMENT) ||
           (kw_attribute(op, "addr_space").ptr && kw_int_attribute(op, "addr_space")) ||
           (kw_op_is(op, "memref.global") &&
            mlirMemRefTypeGetMemorySpace(mlirTypeAttrGetValue(kw_attribute(op, "type"))).ptr) ||
           kw_attribute(op, "thread_local_").ptr || kw_attribute(op, "section").ptr ||
           kw_enclosing(op, "gpu.module transform.named_sequence").ptr;
}

/* Arrays of vectors may have gaps between their rows. */
static bool holds_vectors(MlirOperation op) {
    MlirAttribute type = kw_attribute(op, "global_type");
    kw_text text = {0};
    if (type.ptr)
        mlirAttributePrint(type, kw_append_ref, &text);
    bool found = kw_span_find(kw_text_span(&text), "vector<");
    kw_text_destroy(&text);
    return found;
}

kw_op_list kw_collect_holders(MlirOperation module) {
    kw_op_list holders = {0};
    KW_EACH_UNDER (op, module,
                   "arith.constant memref.global ml_program.global tosa.const tosa.variable "
                   "llvm.mlir.global") {
        MlirAttribute value = kw_attribute(*op, kw_constant_holder(*op));
        if (value.ptr && mlirAttributeIsAElements(value) && !has_own_place(*op) &&
            !holds_vectors(*op))
            kw_vec_push(&holders, *op);
    }
    return holders;
}

kw_weight_record *kw_find_record(kw_unit *unit, MlirAttribute value) {
    return value.ptr && mlirAttributeIsADenseResourceElements(value)
               ? kw_map_get(&kw_weights_of(unit)->by_resource, value.ptr)
               : NULL;
}

kw_weight_record *kw_add_record(kw_unit *unit, MlirAttribute resource, kw_slot slot) {
    kw_weight_record *record =
        kw_arena_copy(&unit->arena, &(kw_weight_record){resource, slot}, 1, sizeof *record);
    kw_vec_push(&kw_weights_of(unit)->records, record);
    kw_map_put(&unit->weights->by_resource, resource.ptr, record);
    return record;
}

kw_weight_record *kw_expect_resource(kw_unit *unit, MlirAttribute value, kw_location location) {
    kw_weight_record *known = kw_find_record(unit, value);
    if (known || !mlirAttributeIsADenseResourceElements(value) ||
        kw_bridge_raw_elements(value).length)
        return known;
    /* MLIR prints one name for all the resources that it leaves out. */
    kw_span name = kw_span_of_ref(kw_bridge_resource_name(value));
    kw_slot slot;
    if (kw_span_starts_with(name, "__elided__") ||
        !kw_describe_slot(&unit->arena, mlirAttributeGetType(value), location, &slot) || !slot.size)
        return NULL;
    slot.name = kw_arena_string(&unit->arena, name);
    kw_weights_of(unit)->is_model = true;
    return kw_add_record(unit, value, slot);
}

kw_weight_record *kw_embed_elements(kw_unit *unit, MlirType type, kw_slot slot, char *elements) {
    kw_slot_normalize(&slot, elements);
    kw_key key = kw_key_of_bytes((kw_span){elements, slot.size},
                                 kw_key_of_bytes(kw_span_of(slot.type), (kw_key){0}));
    slot.name = kw_arena_format(&unit->arena, "kw.%016" PRIx64 "%016" PRIx64, key.high, key.low);
    KW_EACH (known, &kw_weights_of(unit)->records) {
        if (strcmp((*known)->slot.name, slot.name) == 0) {
            if (!(*known)->elements)
                (*known)->elements = elements;
            return *known;
        }
    }
    kw_weight_record *record =
        kw_add_record(unit, kw_bridge_declare_resource(type, kw_ref(slot.name)), slot);
    record->elements = elements;
    return record;
}

void kw_unpack_bits(char *bytes, size_t count) {
    while (count--)
        bytes[count] = (char)(bytes[count / 8] >> count % 8 & 1);
}

kw_weight_record *kw_embed_constant(kw_unit *unit, MlirAttribute value, kw_location location) {
    MlirStringRef raw = kw_bridge_raw_elements(value);
    MlirType type = mlirAttributeGetType(value);
    kw_slot slot;
    if (!raw.length || !kw_describe_slot(&unit->arena, type, location, &slot))
        return NULL;
    bool in_bits = slot.bits == 1 && mlirAttributeIsADenseElements(value);
    if (raw.length != (in_bits ? (slot.size + 7) / 8 : slot.size))
        return NULL;
    if (slot.bits >= 8)
        return kw_embed_elements(unit, type, slot, (char *)raw.data); /* which nothing writes */
    char *elements = memcpy(kw_arena_alloc(&unit->arena, slot.size, 1), raw.data, raw.length);
    if (in_bits)
        kw_unpack_bits(elements, slot.size);
    return kw_embed_elements(unit, type, slot, elements);
}

kw_error *kw_find_supplied(kw_unit *unit, const kw_slot *slot, const char **elements) {
    static const char origin[] = "what was supplied";
    kw_span bundle = unit->job->weights;
    kw_stored_tensors *supplied = &kw_weights_of(unit)->supplied;
    if (bundle.size && !supplied->count)
        KW_TRY(kw_bundle_parse(bundle, &unit->arena, supplied));
    KW_EACH (tensor, supplied) {
        *elements = bundle.data + tensor->offset;
        if (strcmp(tensor->name, slot->name) == 0)
            return kw_slot_check(slot, tensor, origin);
    }
    return kw_slot_missing(slot, 0, supplied, bundle.size ? origin : NULL);
}
