#include "format/weights/table.h"

#include "base/suggest.h"

#include <inttypes.h>

#define LARGEST_SLOT ((uint64_t)1 << 46) /* so that no sum of sizes wraps */

static void describe_input(kw_wire *wire, void *item) {
    kw_wire_number(wire, (uint32_t *)item);
}

static void describe_slot(kw_wire *wire, void *item) {
    kw_slot *slot = item;
    kw_wire_optional_string(wire, &slot->name);
    kw_wire_string(wire, &slot->type);
    kw_wire_string(wire, &slot->dtypes);
    kw_wire_location(wire, &slot->location);
    kw_wire_shape(wire, &slot->shape.items, &slot->shape.count);
    kw_wire_number(wire, &slot->size);
    kw_wire_number(wire, &slot->bits);
    kw_wire_flag(wire, &slot->read_by_code);
    kw_wire_flag(wire, &slot->is_variable);
    kw_wire_number(wire, &slot->step);
    kw_wire_list(wire, &slot->inputs.items, &slot->inputs.count, sizeof(uint32_t), describe_input);
}

static void describe_table(kw_wire *wire, kw_slot_table *table) {
    kw_wire_list(wire, &table->slots.items, &table->slots.count, sizeof(kw_slot), describe_slot);
    kw_wire_names(wire, &table->unused);
    kw_wire_span(wire, &table->source);
}

void kw_slot_table_encode(const kw_slot_table *table, kw_text *out) {
    kw_slot_table copy = *table;
    describe_table(&(kw_wire){.out = out}, &copy);
}

kw_error *kw_slot_table_decode(kw_span bytes, kw_arena *arena, kw_slot_table *table) {
    kw_wire wire = {.in = bytes, .arena = arena};
    *table = (kw_slot_table){0};
    describe_table(&wire, table);
    uint64_t total = 0;
    KW_EACH (slot, &table->slots) {
        wire.damaged |= slot->size > LARGEST_SLOT || (total += slot->size) > LARGEST_SLOT ||
                        (slot->is_variable && !slot->name);
        KW_EACH (input, &slot->inputs)
            wire.damaged |= *input >= slot - table->slots.items;
    }
    return wire.damaged ? kw_error_create(KW_ERROR_INPUT, "the object's list of weights is damaged")
                        : NULL;
}

kw_stored_tensor kw_slot_tensor(const kw_slot *slot, kw_arena *arena) {
    const char *dtype = kw_arena_string(arena, (kw_span){slot->dtypes, strcspn(slot->dtypes, " ")});
    return (kw_stored_tensor){slot->name, dtype, (int32_t)slot->shape.count, slot->shape.items,
                              .size = slot->size};
}

kw_error *kw_slot_check(const kw_slot *slot, const kw_stored_tensor *tensor, const char *origin) {
    bool same_shape = slot->shape.count == (size_t)tensor->rank;
    for (int32_t i = 0; same_shape && i < tensor->rank; i++)
        same_shape = slot->shape.items[i] == tensor->shape[i];
    bool same_type = kw_is_among(tensor->dtype, slot->dtypes);
    if (same_shape && same_type && slot->size == tensor->size)
        return NULL;
    kw_text shape = {0};
    for (int32_t i = 0; i < KW_MIN(tensor->rank, KW_MAX_RANK); i++)
        kw_text_printf(&shape, "%s%" PRId64, i ? "x" : "", tensor->shape[i]);
    kw_error *error = kw_error_create_at(
        KW_ERROR_INPUT, slot->location, "weight '%s' is %s, but %s holds %s %s: the %s differs",
        slot->name, slot->type, origin, shape.size ? shape.data : "0-d", tensor->dtype,
        same_shape ? "element type" : "shape");
    kw_text_destroy(&shape);
    return error;
}

static bool ends_with(const char *name, const char *end) {
    size_t size = strlen(name), end_size = strlen(end);
    return size > end_size && strcmp(name + size - end_size, end) == 0;
}

/* Tools disagree on whether a name starts with that of the whole model. */
static const char *nearest_name(const char *name, const kw_stored_tensors *offered) {
    kw_suggestion suggestion = {name};
    KW_EACH (tensor, offered) {
        if (ends_with(tensor->name, name) || ends_with(name, tensor->name))
            return tensor->name;
        kw_suggestion_offer(&suggestion, tensor->name);
    }
    return suggestion.nearest;
}

kw_error *kw_slot_missing(const kw_slot *slot, size_t others, const kw_stored_tensors *offered,
                          const char *origin) {
    kw_text text = {0};
    kw_text_printf(&text, "weight '%s', a %s, is missing", slot->name, slot->type);
    if (origin)
        kw_text_printf(&text, " from %s", origin);
    if (others)
        kw_text_printf(&text, ", as %s %zu more", others == 1 ? "is" : "are", others);
    const char *nearest = nearest_name(slot->name, offered);
    if (nearest)
        kw_text_printf(&text, "; the nearest name there is '%s'", nearest);
    if (!origin)
        kw_text_put(&text, ": the source has no data for it; give a .safetensors file with "
                           "--weights, or with the option `weights`");
    kw_error *error = kw_error_create_at(KW_ERROR_INPUT, slot->location, "%s", text.data);
    kw_text_destroy(&text);
    return error;
}

void kw_slot_normalize(const kw_slot *slot, char *elements) {
    for (uint64_t i = 0; slot->bits < 8 && i < slot->size; i++)
        elements[i] =
            (char)(slot->bits == 1 ? elements[i] != 0 : elements[i] & ((1 << slot->bits) - 1));
}
