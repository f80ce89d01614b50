/* Writes the weights that go with an object. */
#include "compiler/weights/weights.h"

#include "compiler/weights/records.h"

static kw_stored_tensor *find_tensor(const kw_stored_tensors *tensors, const char *name) {
    KW_EACH (tensor, tensors)
        if (strcmp(tensor->name, name) == 0)
            return tensor;
    return NULL;
}

kw_error *kw_write_bundle(kw_unit *unit, bool whole, kw_text *output, uint64_t *offsets) {
    kw_unit_weights *all = kw_weights_of(unit);
    kw_stored_tensors tensors = {0};
    KW_VEC(kw_weight_record *) records = {0};
    KW_EACH (fill, &all->fills) {
        if (!*fill || (!(*fill)->elements && !whole) || find_tensor(&tensors, (*fill)->slot.name))
            continue;
        kw_vec_push(&tensors, kw_slot_tensor(&(*fill)->slot, &unit->arena));
        kw_vec_push(&records, *fill);
    }
    if (!tensors.count)
        return NULL;

    size_t start = output->size, size = kw_bundle_lay_out(&tensors, output);
    kw_text_reserve(output, start + size - output->size + KW_SLOT_ALIGNMENT);
    for (size_t i = 0; i < tensors.count; i++) {
        kw_weight_record *record = records.items[i];
        const char *elements = record->elements;
        if (!elements)
            KW_TRY(kw_find_supplied(unit, &record->slot, &elements));
        kw_text_repeat(output, 0, start + tensors.items[i].offset - output->size);
        kw_text_append(output, elements, record->slot.size);
        kw_slot_normalize(&record->slot, output->data + output->size - record->slot.size);
        kw_release_pages((kw_span){elements, record->slot.size});
    }
    kw_bundle_seal(output, start);
    for (size_t i = 0; offsets && i < all->fills.count; i++)
        if (all->fills.items[i])
            offsets[i] = find_tensor(&tensors, all->fills.items[i]->slot.name)->offset;
    return NULL;
}
