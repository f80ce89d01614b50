#include "engine/weights/supply.h"

#include "array/element.h"
#include "base/error.h"
#include "base/json.h"
#include "format/elf.h"

static kw_error *open_file(kw_supply *supply, const char *name, const char *path,
                           kw_watched_file **file) {
    *file = kw_arena_alloc(&supply->arena, 1, sizeof **file);
    kw_vec_push(&supply->files, *file);
    return kw_watched_open(name, path, &supply->arena, *file);
}

/* Uses the tensors up. */
static void add_offers(kw_supply *supply, kw_stored_tensors *tensors, kw_offer offer) {
    KW_EACH (tensor, tensors) {
        offer.tensor = *tensor;
        kw_vec_push(&supply->offers, offer);
    }
    kw_vec_destroy(tensors);
}

/* The caller frees the bytes, also after an error. */
static kw_error *read_head(const kw_watched_file *file, size_t size, char **head) {
    if (!(*head = malloc(size + 1)))
        return kw_error_create_at(KW_ERROR_LIMIT, (kw_location){file->name},
                                  "out of memory for its %zu MiB of JSON", size >> 20);
    return kw_watched_read(file, 0, *head, size);
}

static kw_error *add_tensors(kw_supply *supply, const kw_watched_file *file) {
    char start[KW_SAFETENSORS_START];
    size_t size = KW_MIN(file->size, sizeof start);
    KW_TRY(kw_watched_read(file, 0, start, size));
    KW_TRY(kw_safetensors_measure((kw_span){start, size}, file->size, file->name, &size));
    size = KW_MAX(size, KW_MIN(file->size, sizeof start));
    char *head;
    kw_error *error = read_head(file, size, &head);
    kw_stored_tensors tensors = {0};
    if (!error)
        error = kw_safetensors_parse((kw_span){head, size}, file->size, file->name, &supply->arena,
                                     &tensors);
    add_offers(supply, &tensors, (kw_offer){.origin = file->name, .file = file});
    free(head);
    return error;
}

static const char *beside(kw_supply *supply, const char *path, const char *name) {
    return kw_arena_format(&supply->arena, "%.*s%s", (int)(basename(path) - path), path, name);
}

static bool has_file(const kw_supply *supply, const char *path) {
    KW_EACH (file, &supply->files)
        if (strcmp((*file)->path, path) == 0)
            return true;
    return false;
}

static kw_error *add_shards(kw_supply *supply, const kw_watched_file *index, json_t *shards) {
    const char *weight;
    json_t *entry;
    if (!json_is_object(shards))
        return kw_error_create_at(KW_ERROR_INPUT, (kw_location){index->name},
                                  "this is no index of shards: it has no weight_map");
    json_object_foreach(shards, weight, entry) {
        const char *name = json_string_value(entry);
        if (!name || strchr(name, '/'))
            return kw_error_create_at(KW_ERROR_INPUT, (kw_location){index->name},
                                      "the shard of '%s' must be a file beside this index", weight);
        const char *path = beside(supply, index->path, name);
        if (has_file(supply, path))
            continue;
        kw_watched_file *shard;
        KW_TRY(open_file(supply, beside(supply, index->name, name), path, &shard));
        KW_TRY(add_tensors(supply, shard));
    }
    return NULL;
}

static kw_error *add_index(kw_supply *supply, const kw_watched_file *index) {
    if (index->size > KW_LARGEST_HEADER)
        return kw_error_create_at(KW_ERROR_LIMIT, (kw_location){index->name},
                                  "an index of shards may take at most %d bytes",
                                  KW_LARGEST_HEADER);
    char *bytes;
    kw_error *error = read_head(index, index->size, &bytes);
    kw_span text = error ? (kw_span){0} : kw_span_without_bom((kw_span){bytes, index->size});
    if (!error)
        error = kw_safetensors_check_json(text, index->name);
    json_error_t fault;
    json_t *json = error ? NULL : json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &fault);
    free(bytes);
    if (!error && !json)
        error = kw_error_create_at(
            KW_ERROR_INPUT,
            (kw_location){index->name, KW_MAX(fault.line, 0), KW_MAX(fault.column, 0)},
            "this index of shards is not JSON: %s", fault.text);
    if (!error)
        error = add_shards(supply, index, json_object_get(json, "weight_map"));
    json_decref(json);
    return error;
}

static kw_error *add_files(kw_supply *supply, kw_names names, const char *const *paths) {
    const char **own = kw_arena_alloc(&supply->arena, names.count, sizeof *own);
    supply->paths = kw_arena_alloc(&supply->arena, names.count, sizeof *own);
    supply->given.files = (kw_names){own, names.count};
    for (size_t i = 0; i < names.count; i++) {
        kw_watched_file *file;
        KW_TRY(open_file(supply, names.items[i], paths ? paths[i] : NULL, &file));
        own[i] = file->name;
        supply->paths[i] = file->path;
        const char *extension = strrchr(file->name, '.');
        KW_TRY(extension && strcmp(extension, ".json") == 0 ? add_index(supply, file)
                                                            : add_tensors(supply, file));
    }
    return NULL;
}

static kw_error *add_arrays(kw_supply *supply, const kw_weight *weights, size_t count) {
    kw_weight *own = kw_arena_alloc(&supply->arena, count, sizeof *own);
    supply->given.arrays = own;
    for (size_t i = 0; i < count; i++) {
        const kw_array *array = &own[i].array;
        if (!weights[i].name)
            return kw_error_create(KW_ERROR_ARGUMENT, "weight %zu has no name", i + 1);
        own[i] = (kw_weight){kw_arena_string(&supply->arena, kw_span_of(weights[i].name)),
                             weights[i].array};
        size_t size;
        if ((unsigned)array->element >= KW_ELEMENT_COUNT || (unsigned)array->rank > KW_MAX_RANK ||
            !kw_shape_bytes(array->element, array->rank, array->shape, &size) ||
            (size && !array->data))
            return kw_error_create(KW_ERROR_ARGUMENT, "weight '%s' is not a valid array",
                                   own[i].name);
        kw_stored_tensor tensor = {own[i].name, kw_dtype_of(array->element), array->rank,
                                   array->shape, .size = size};
        kw_vec_push(&supply->offers, (kw_offer){tensor, "the array given for it", .array = array});
    }
    return NULL;
}

static kw_error *add_saved(kw_supply *supply, kw_span bytes) {
    kw_span section;
    if (kw_elf_section(bytes, KW_BUNDLE_SECTION, &section))
        bytes = section;
    supply->saved = kw_bundle_detach(&bytes);
    kw_stored_tensors tensors = {0};
    kw_error *error = NULL;
    if (supply->saved.bytes.size) {
        error = kw_bundle_parse(supply->saved.bytes, &supply->arena, &tensors);
    } else if (bytes.size && !kw_span_starts_with(bytes, ELFMAG)) {
        supply->saved = (kw_bundle){bytes, kw_key_of_bytes(bytes, (kw_key){0})};
        error = kw_safetensors_parse(bytes, bytes.size, "<bytes>", &supply->arena, &tensors);
    }
    add_offers(supply, &tensors, (kw_offer){.origin = "what was saved"});
    return error;
}

static int precedence(const kw_offer *offer) {
    return offer->array ? 0 : offer->file ? 1 : 2;
}

static int compare_offers(const void *left, const void *right) {
    const kw_offer *a = left, *b = right;
    int order = strcmp(a->tensor.name, b->tensor.name);
    return order ? order : precedence(a) - precedence(b);
}

/* Leaves one offer of each name. A file that is named twice is no rival to itself. */
static void sort_offers(kw_supply *supply) {
    if (!supply->offers.count)
        return;
    qsort(supply->offers.items, supply->offers.count, sizeof(kw_offer), compare_offers);
    kw_offer *kept = supply->offers.items;
    KW_EACH (next, &supply->offers) {
        if (strcmp(kept->tensor.name, next->tensor.name) != 0)
            *++kept = *next;
        else if (kept->file && next->file && !kw_key_equal(kept->file->status, next->file->status))
            kept->rival = next->origin;
    }
    supply->offers.count = kept + 1 - supply->offers.items;
}

static kw_error *create(const kw_weights *weights, const char *const *paths, kw_supply **result) {
    kw_supply *supply = kw_alloc(1, sizeof *supply);
    supply->given = *weights;
    kw_error *error = add_files(supply, weights->files, paths);
    if (!error)
        error = add_arrays(supply, weights->arrays, weights->array_count);
    if (!error)
        error = add_saved(supply, weights->saved);
    if (error) {
        kw_supply_destroy(supply);
        return error;
    }
    sort_offers(supply);
    *result = supply;
    return NULL;
}

kw_error *kw_supply_open(const kw_weights *weights, kw_supply **supply) {
    return create(weights, NULL, supply);
}

kw_error *kw_supply_reopen(const kw_supply *old, kw_supply **supply) {
    return create(&old->given, old->paths, supply);
}

void kw_supply_destroy(kw_supply *supply) {
    if (!supply)
        return;
    KW_EACH (file, &supply->files)
        kw_watched_close(*file);
    kw_vec_destroy(&supply->files);
    kw_vec_destroy(&supply->offers);
    kw_arena_destroy(&supply->arena);
    free(supply);
}

static int compare_name(const void *name, const void *offer) {
    return strcmp(name, ((const kw_offer *)offer)->tensor.name);
}

const kw_offer *kw_supply_find(const kw_supply *supply, const char *name) {
    return supply->offers.count ? bsearch(name, supply->offers.items, supply->offers.count,
                                          sizeof(kw_offer), compare_name)
                                : NULL;
}

kw_error *kw_supply_read(const kw_supply *supply, const kw_offer *offer, char *elements) {
    const kw_stored_tensor *tensor = &offer->tensor;
    if (offer->file)
        return kw_watched_read(offer->file, tensor->offset, elements, tensor->size);
    if (offer->array) {
        kw_array dense =
            kw_array_view(offer->array->element, tensor->rank, tensor->shape, elements);
        kw_array_copy(offer->array, &dense);
        return NULL;
    }
    enum { STEP = 8 << 20 };
    for (size_t done = 0; done < tensor->size; done += STEP) {
        kw_span piece = {supply->saved.bytes.data + tensor->offset + done,
                         KW_MIN(tensor->size - done, STEP)};
        memcpy(elements + done, piece.data, piece.size);
        if (supply->releases_saved)
            kw_release_pages(supply->saved.bytes);
    }
    return NULL;
}

const kw_watched_file *kw_supply_changed(const kw_supply *supply) {
    KW_EACH (file, &supply->files)
        if (kw_watched_changed(*file))
            return *file;
    return NULL;
}

kw_error *kw_supply_lacks(const kw_supply *supply, const kw_slot *slot, size_t others) {
    kw_stored_tensors offered = {0};
    kw_text origin = {0};
    if (supply) {
        KW_EACH (offer, &supply->offers)
            kw_vec_push(&offered, offer->tensor);
        KW_EACH (name, &supply->given.files)
            kw_text_printf(&origin, "%s%s", origin.size ? " and " : "", *name);
        if (!origin.size || supply->given.array_count || supply->given.saved.size)
            kw_text_printf(&origin, "%sthe weights given in memory", origin.size ? " and " : "");
    }
    kw_error *error = kw_slot_missing(slot, others, &offered, origin.data);
    kw_text_destroy(&origin);
    kw_vec_destroy(&offered);
    return error;
}

kw_error *kw_offer_check_rival(const kw_offer *offer, kw_location location) {
    return offer->rival ? kw_error_create_at(KW_ERROR_INPUT, location,
                                             "weight '%s' is in both %s and %s; give only one",
                                             offer->tensor.name, offer->origin, offer->rival)
                        : NULL;
}

kw_error *kw_picks_write(const kw_picks *picks, kw_text *bundle) {
    kw_stored_tensors tensors = {0};
    for (size_t i = 0; i < picks->count; i++)
        kw_vec_push(&tensors, picks->items[i].offer->tensor);
    size_t start = bundle->size, end = start + kw_bundle_lay_out(&tensors, bundle);
    char *grown = realloc(bundle->data, end + KW_SLOT_ALIGNMENT); /* with room for a footer */
    kw_error *error =
        grown ? NULL
              : kw_error_create(KW_ERROR_LIMIT, "out of memory for %zu MiB of weights", end >> 20);
    if (grown)
        *bundle = (kw_text){grown, bundle->size, end + KW_SLOT_ALIGNMENT};
    for (size_t i = 0; !error && i < picks->count; i++) {
        const kw_pick *pick = &picks->items[i];
        kw_text_repeat(bundle, 0, start + tensors.items[i].offset - bundle->size);
        if (!(error = kw_offer_check_rival(pick->offer, (kw_location){0})))
            error = kw_supply_read(pick->supply, pick->offer, bundle->data + bundle->size);
        bundle->size += tensors.items[i].size;
    }
    kw_vec_destroy(&tensors);
    return error;
}

kw_error *kw_supplies_write(kw_supply *const *supplies, size_t count, kw_text *bundle) {
    kw_picks picks = {0};
    for (size_t i = 0; i < count; i++) {
        KW_EACH (offer, &supplies[i]->offers) {
            bool is_hidden = false;
            for (size_t j = 0; j < i; j++)
                is_hidden |= kw_supply_find(supplies[j], offer->tensor.name) != NULL;
            if (!is_hidden)
                kw_vec_push(&picks, (kw_pick){supplies[i], offer});
        }
    }
    kw_error *error = kw_picks_write(&picks, bundle);
    kw_vec_destroy(&picks);
    return error;
}

kw_error *kw_weights_write(const kw_weights *weights, kw_text *bundle) {
    if (kw_weights_are_empty(weights))
        return NULL;
    kw_supply *supply;
    KW_TRY(kw_supply_open(weights, &supply));
    kw_error *error = kw_supplies_write(&supply, 1, bundle);
    const kw_watched_file *changed = error ? NULL : kw_supply_changed(supply);
    if (changed)
        error = kw_watched_torn(changed);
    kw_supply_destroy(supply);
    return error;
}
