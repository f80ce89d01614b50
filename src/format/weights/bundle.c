#include "format/weights/bundle.h"

#include "format/wire.h"

enum { ALIGNMENT = 64 };

typedef struct footer {
    kw_key digest;
    uint64_t size;
    uint64_t mark;
} footer;

#define MARK UINT64_C(0x454C444E5542574B) /* "KWBUNDLE" */

static void describe_tensor(kw_wire *wire, void *item) {
    kw_stored_tensor *tensor = item;
    size_t rank = tensor->rank;
    kw_wire_string(wire, &tensor->name);
    kw_wire_string(wire, &tensor->dtype);
    kw_wire_shape(wire, &tensor->shape, &rank);
    tensor->rank = (int32_t)rank;
    kw_wire_number(wire, &tensor->offset);
    kw_wire_number(wire, &tensor->size);
}

static void describe_tensors(kw_wire *wire, kw_stored_tensors *tensors) {
    kw_wire_list(wire, &tensors->items, &tensors->count, sizeof *tensors->items, describe_tensor);
}

/* The list is written twice, since the offsets in it follow from its size. */
uint64_t kw_bundle_lay_out(kw_stored_tensors *tensors, kw_text *bytes) {
    size_t start = bytes->size;
    describe_tensors(&(kw_wire){.out = bytes}, tensors);
    uint64_t end = bytes->size - start;
    KW_EACH (tensor, tensors) {
        tensor->offset = kw_round_up(end, ALIGNMENT);
        end = tensor->offset + tensor->size;
    }
    bytes->size = start;
    describe_tensors(&(kw_wire){.out = bytes}, tensors);
    return end;
}

kw_error *kw_bundle_parse(kw_span bytes, kw_arena *arena, kw_stored_tensors *tensors) {
    kw_wire wire = {.in = bytes, .arena = arena};
    kw_stored_tensors listed = {0};
    describe_tensors(&wire, &listed);
    uint64_t end = 0;
    KW_EACH (tensor, &listed) {
        wire.damaged |= tensor->offset < end || tensor->offset > bytes.size ||
                        tensor->size > bytes.size - tensor->offset;
        end = tensor->offset + tensor->size;
        kw_vec_push(tensors, *tensor);
    }
    return wire.damaged ? kw_error_create(KW_ERROR_INPUT, "the object's weights are damaged")
                        : NULL;
}

void kw_bundle_seal(kw_text *bytes, size_t start) {
    kw_span bundle = {bytes->data + start, bytes->size - start};
    footer end = {kw_key_of_bytes(bundle, (kw_key){0}), bundle.size, MARK};
    kw_text_append(bytes, &end, sizeof end);
}

kw_bundle kw_bundle_detach(kw_span *bytes) {
    footer end = {0};
    if (bytes->size >= sizeof end)
        memcpy(&end, bytes->data + bytes->size - sizeof end, sizeof end);
    if (end.mark != MARK || end.size > bytes->size - sizeof end)
        return (kw_bundle){0};
    bytes->size -= sizeof end + end.size;
    return (kw_bundle){{bytes->data + bytes->size, end.size}, end.digest};
}
