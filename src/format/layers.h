/* What a model's code says of each layer as it enters it (runtime/layers.h). The record is a
 * constant in the object: its size as a uint32_t, and then its fields. */
#ifndef KW_FORMAT_LAYERS_H
#define KW_FORMAT_LAYERS_H

#include "format/wire.h"

enum { KW_MAX_SIZE_FACTORS = 4 };

/* A constant times some sizes of the function's arguments. */
typedef struct kw_size_formula {
    double factor; /* negative if the size follows from anything else */
    uint32_t count;
    struct {
        uint32_t argument, axis;
    } sizes[KW_MAX_SIZE_FACTORS];
} kw_size_formula;

typedef struct kw_size_formulas {
    const kw_size_formula *items;
    size_t count;
} kw_size_formulas;

/* See kw_layer. */
typedef struct kw_layer_record {
    const char *function;
    kw_location location;
    const char *operation, *weight;
    const char *shapes; /* with a `#` for each of `sizes` */
    kw_size_formulas sizes;
    kw_size_formulas flops; /* to be summed */
    uint32_t fused;
    bool shares_code;
} kw_layer_record;

static inline void kw_wire_size_formula(kw_wire *wire, void *item) {
    kw_size_formula *formula = item;
    kw_wire_number(wire, &formula->factor);
    kw_wire_enum(wire, &formula->count, KW_MAX_SIZE_FACTORS + 1);
    for (uint32_t i = 0; i < formula->count; i++)
        kw_wire_number(wire, &formula->sizes[i]);
}

static inline void kw_wire_layer_record(kw_wire *wire, kw_layer_record *record) {
    kw_wire_string(wire, &record->function);
    kw_wire_location(wire, &record->location);
    kw_wire_string(wire, &record->operation);
    kw_wire_string(wire, &record->weight);
    kw_wire_string(wire, &record->shapes);
    kw_wire_list(wire, &record->sizes.items, &record->sizes.count, sizeof(kw_size_formula),
                 kw_wire_size_formula);
    kw_wire_list(wire, &record->flops.items, &record->flops.count, sizeof(kw_size_formula),
                 kw_wire_size_formula);
    kw_wire_number(wire, &record->fused);
    kw_wire_flag(wire, &record->shares_code);
}

#endif
