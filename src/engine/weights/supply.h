/* One kw_weights, opened: the tensors that it offers by name, and the reading of them. */
#ifndef KW_ENGINE_WEIGHTS_SUPPLY_H
#define KW_ENGINE_WEIGHTS_SUPPLY_H

#include "engine/weights/watched.h"
#include "format/weights/table.h"

#include <kernwright/weights.h>

/* It is in one of a file, an array, or else the supply's `saved`. */
typedef struct kw_offer {
    kw_stored_tensor tensor;
    const char *origin; /* for messages */
    const kw_watched_file *file;
    const kw_array *array;
    const char *rival; /* another file that has a tensor of this name, or NULL */
} kw_offer;

typedef struct kw_supply {
    kw_arena arena;
    kw_weights given; /* copied, but for what is borrowed */
    KW_VEC(kw_watched_file *) files;
    const char **paths;      /* of `given.files`, from any working folder */
    KW_VEC(kw_offer) offers; /* one of each name, sorted */
    kw_bundle saved;
    bool releases_saved; /* it is a mapped file, whose pages need not stay once they are read */
} kw_supply;

static inline bool kw_weights_are_empty(const kw_weights *weights) {
    return !weights->files.count && !weights->array_count && !weights->saved.size;
}

kw_error *kw_supply_open(const kw_weights *weights, kw_supply **supply);

/* The same weights, as they are now. */
kw_error *kw_supply_reopen(const kw_supply *old, kw_supply **supply);

/* Accepts NULL. */
void kw_supply_destroy(kw_supply *supply);

/* NULL if there is none of that name. */
const kw_offer *kw_supply_find(const kw_supply *supply, const char *name);

/* Writes the elements in row-major order. */
kw_error *kw_supply_read(const kw_supply *supply, const kw_offer *offer, char *elements);

/* The first of its files that has changed, or NULL. */
const kw_watched_file *kw_supply_changed(const kw_supply *supply);

/* The error for a slot that it does not fill. The supply may be NULL. */
KW_ERROR_MAKER kw_error *kw_supply_lacks(const kw_supply *supply, const kw_slot *slot,
                                         size_t others);

/* The error for an offer with a rival, or NULL. */
kw_error *kw_offer_check_rival(const kw_offer *offer, kw_location location);

typedef struct kw_pick {
    const kw_supply *supply;
    const kw_offer *offer;
} kw_pick;

typedef KW_VEC(kw_pick) kw_picks;

/* Appends a bundle of the offers, which have different names. */
kw_error *kw_picks_write(const kw_picks *picks, kw_text *bundle);

/* The same for all that the supplies offer, of which the first has precedence. */
kw_error *kw_supplies_write(kw_supply *const *supplies, size_t count, kw_text *bundle);

/* The same for weights that are not open. With none, it appends nothing. */
kw_error *kw_weights_write(const kw_weights *weights, kw_text *bundle);

#endif
