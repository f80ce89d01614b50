/* Structs as bytes. One function describes a struct for both directions: it names each field to a
 * wire, which writes the field when encoding and fills it when decoding.
 *
 * Numbers are little-endian. Decoded strings point into the input. Reading past the end or a value
 * out of range sets `damaged` and yields zeros from then on, so callers check once, at the end. */
#ifndef KW_FORMAT_WIRE_H
#define KW_FORMAT_WIRE_H

#include "base/arena.h"
#include "base/text.h"

#include <kernwright/error.h>
#include <kernwright/options.h>

typedef struct kw_wire {
    kw_text *out;    /* set when encoding */
    kw_span in;      /* what is left to decode */
    kw_arena *arena; /* holds decoded lists */
    bool damaged;
} kw_wire;

void kw_wire_bytes(kw_wire *wire, void *field, size_t size);
#define kw_wire_number(wire, field) kw_wire_bytes((wire), (field), sizeof *(field))

void kw_wire_flag(kw_wire *wire, bool *field);

/* `field` is an enum whose values are below `limit`. */
void kw_wire_enum(kw_wire *wire, void *field, unsigned limit);

void kw_wire_span(kw_wire *wire, kw_span *field);
void kw_wire_string(kw_wire *wire, const char **field);
void kw_wire_optional_string(kw_wire *wire, const char **field);
void kw_wire_names(kw_wire *wire, kw_names *field);
void kw_wire_shape(kw_wire *wire, const int64_t **sizes, size_t *rank);
void kw_wire_location(kw_wire *wire, kw_location *field);

/* `items` is the address of a pointer to `*count` items of `size` bytes. */
void kw_wire_list(kw_wire *wire, void *items, size_t *count, size_t size,
                  void (*describe)(kw_wire *wire, void *item));

#endif
