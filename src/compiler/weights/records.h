/* What a unit knows of its weights. */
#ifndef KW_COMPILER_WEIGHTS_RECORDS_H
#define KW_COMPILER_WEIGHTS_RECORDS_H

#include "compiler/ir/map.h"
#include "compiler/ir/ops.h"
#include "compiler/unit.h"
#include "format/weights/table.h"

/* Constants become weights from this size on, in a source that has so many bytes of them. */
enum { KW_SMALLEST_WEIGHT = 1 << 10, KW_FEWEST_WEIGHT_BYTES = 256 << 10 };

typedef struct kw_weight_record {
    MlirAttribute resource;
    kw_slot slot;
    char *elements; /* NULL if they are to be supplied */
    bool has_slot;
} kw_weight_record;

/* A global that is only declared, and the slot that it stands for. */
typedef struct kw_slot_use {
    const char *symbol;
    uint32_t slot;
} kw_slot_use;

typedef struct kw_unit_weights {
    KW_VEC(kw_weight_record *) records;
    kw_map by_resource;
    bool is_model; /* the source has weights, so what is small may be one too */
    kw_stored_tensors supplied;

    kw_slot_table table;
    KW_VEC(kw_slot_use) uses;
    kw_strings steps;                 /* the names of their functions */
    KW_VEC(kw_weight_record *) fills; /* for each slot, or NULL if a step makes it */
} kw_unit_weights;

kw_unit_weights *kw_weights_of(kw_unit *unit);

/* False unless the type is a dense tensor of static shape whose elements a file can hold. */
bool kw_describe_slot(kw_arena *arena, MlirType type, kw_location location, kw_slot *slot);

/* The attribute by which an operation holds a constant that could be a weight, or NULL. */
const char *kw_constant_holder(MlirOperation op);
kw_op_list kw_collect_holders(MlirOperation module);

/* NULL for any attribute but a weight. */
kw_weight_record *kw_find_record(kw_unit *unit, MlirAttribute value);

/* A weight that is supplied by the slot's name. */
kw_weight_record *kw_add_record(kw_unit *unit, MlirAttribute resource, kw_slot slot);

/* The weight that a `dense_resource` with no data names; NULL for any other attribute. */
kw_weight_record *kw_expect_resource(kw_unit *unit, MlirAttribute value, kw_location location);

/* The elements must last. Equal constants are one weight, named by a hash of them. */
kw_weight_record *kw_embed_elements(kw_unit *unit, MlirType type, kw_slot slot, char *elements);

/* The same for those of a `dense` or a `dense_resource`. NULL if it has none, or is a splat. */
kw_weight_record *kw_embed_constant(kw_unit *unit, MlirAttribute value, kw_location location);

/* Spreads `count` bits, the lowest first, over as many bytes. */
void kw_unpack_bits(char *bytes, size_t count);

/* The elements that the job supplies for a slot. */
kw_error *kw_find_supplied(kw_unit *unit, const kw_slot *slot, const char **elements);

#endif
