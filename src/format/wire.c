#include "format/wire.h"

static const char *take(kw_wire *wire, uint64_t size) {
    if (wire->damaged || size > wire->in.size) {
        wire->damaged = true;
        return NULL;
    }
    const char *taken = wire->in.data;
    wire->in = (kw_span){taken + size, wire->in.size - size};
    return taken;
}

void kw_wire_bytes(kw_wire *wire, void *field, size_t size) {
    if (wire->out) {
        kw_text_append(wire->out, field, size);
        return;
    }
    const char *bytes = take(wire, size);
    if (bytes)
        memcpy(field, bytes, size);
    else
        memset(field, 0, size);
}

/* Carries a number below `limit`. */
static uint32_t bounded(kw_wire *wire, uint32_t value, uint64_t limit) {
    kw_wire_number(wire, &value);
    wire->damaged |= value >= limit;
    return wire->damaged ? 0 : value;
}

void kw_wire_flag(kw_wire *wire, bool *field) {
    bool value = bounded(wire, *field, 2);
    if (!wire->out)
        *field = value;
}

void kw_wire_enum(kw_wire *wire, void *field, unsigned limit) {
    unsigned value = bounded(wire, *(unsigned *)field, limit);
    if (!wire->out)
        *(unsigned *)field = value;
}

void kw_wire_span(kw_wire *wire, kw_span *field) {
    uint64_t size = field->size;
    kw_wire_number(wire, &size);
    if (wire->out) {
        kw_text_append(wire->out, field->data, size);
        return;
    }
    const char *data = take(wire, size);
    *field = (kw_span){data, data ? size : 0};
}

/* A string travels with its NUL, and NULL as no bytes at all. */
void kw_wire_optional_string(kw_wire *wire, const char **field) {
    kw_span bytes = {*field, *field ? strlen(*field) + 1 : 0};
    kw_wire_span(wire, &bytes);
    if (wire->out)
        return;
    wire->damaged |= bytes.size && bytes.data[bytes.size - 1] != '\0';
    *field = bytes.size && !wire->damaged ? bytes.data : NULL;
}

void kw_wire_string(kw_wire *wire, const char **field) {
    kw_wire_optional_string(wire, field);
    if (!wire->out && !*field) {
        wire->damaged = true;
        *field = "";
    }
}

void kw_wire_list(kw_wire *wire, void *items, size_t *count, size_t size,
                  void (*describe)(kw_wire *wire, void *item)) {
    /* An item takes at least four bytes, which bounds what a damaged count can allocate. */
    size_t length = bounded(wire, *count, wire->out ? UINT32_MAX : wire->in.size / 4 + 1);
    char *first;
    if (wire->out) {
        memcpy(&first, items, sizeof first);
    } else {
        first = kw_arena_alloc(wire->arena, length, size);
        memcpy(items, &first, sizeof first);
        *count = length;
    }
    for (size_t i = 0; i < length; i++)
        describe(wire, first + i * size);
}

static void describe_name(kw_wire *wire, void *item) {
    kw_wire_string(wire, item);
}

void kw_wire_names(kw_wire *wire, kw_names *field) {
    kw_wire_list(wire, &field->items, &field->count, sizeof *field->items, describe_name);
}

static void describe_size(kw_wire *wire, void *item) {
    kw_wire_number(wire, (int64_t *)item);
}

void kw_wire_shape(kw_wire *wire, const int64_t **sizes, size_t *rank) {
    kw_wire_list(wire, sizes, rank, sizeof **sizes, describe_size);
}

void kw_wire_location(kw_wire *wire, kw_location *field) {
    kw_wire_optional_string(wire, &field->file);
    kw_wire_number(wire, &field->line);
    kw_wire_number(wire, &field->column);
}
