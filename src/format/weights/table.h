/* What an object says of its weights, in its KW_TABLE_SECTION.
 *
 * Each array that is kept out of the code has a slot, and the code imports slot N as the symbol
 * KW_SLOT_PREFIX N. A slot is either filled by name, or else made from earlier slots by a step:
 * the exported `void KW_STEP_PREFIX N(void **arrays)`, which takes its result and then its inputs.
 *
 * The weights that the source itself held follow the ELF file, as a bundle (bundle.h). */
#ifndef KW_FORMAT_WEIGHTS_TABLE_H
#define KW_FORMAT_WEIGHTS_TABLE_H

#include "format/weights/bundle.h"
#include "format/wire.h"

#define KW_TABLE_SECTION ".kernwright.slots"
#define KW_SLOT_PREFIX "kw.weight."
#define KW_STEP_PREFIX "kw.step."

/* A slot starts at a multiple of this, and so many bytes after its end may be read. */
enum { KW_SLOT_ALIGNMENT = 64 };

typedef struct kw_slot {
    const char *name;   /* NULL if a step makes it */
    const char *type;   /* as the source spells it */
    const char *dtypes; /* those that may fill it, with spaces between */
    kw_location location;
    struct {
        const int64_t *items;
        size_t count;
    } shape;
    uint64_t size;
    uint32_t bits; /* of an element */
    bool read_by_code;
    bool is_variable; /* the code writes it, so each module has its own */
    uint32_t step;
    struct {
        const uint32_t *items;
        size_t count;
    } inputs;
} kw_slot;

typedef struct kw_slot_table {
    KW_VEC(kw_slot) slots;
    kw_names unused; /* weights that the source declares, and that no entry needs */
    kw_span source;  /* MLIR that names the bundle's weights in place of holding them, or none */
} kw_slot_table;

void kw_slot_table_encode(const kw_slot_table *table, kw_text *out);

/* The table points into `bytes` and `arena`. */
kw_error *kw_slot_table_decode(kw_span bytes, kw_arena *arena, kw_slot_table *table);

/* The slot as a file would hold it. */
kw_stored_tensor kw_slot_tensor(const kw_slot *slot, kw_arena *arena);

/* Refuses a tensor of another type or shape than the slot's. `origin` is what holds it. */
kw_error *kw_slot_check(const kw_slot *slot, const kw_stored_tensor *tensor, const char *origin);

/* The error for a slot that none of the `offered` tensors fills. `others` more are missing. */
KW_ERROR_MAKER kw_error *kw_slot_missing(const kw_slot *slot, size_t others,
                                         const kw_stored_tensors *offered, const char *origin);

/* Elements of less than a byte take one each, whose spare bits this clears. */
void kw_slot_normalize(const kw_slot *slot, char *elements);

#endif
