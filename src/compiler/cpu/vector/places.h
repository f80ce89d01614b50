/* Moving vectors to and from arrays of any stride, without touching what lies outside them. */
#ifndef KW_COMPILER_CPU_VECTOR_PLACES_H
#define KW_COMPILER_CPU_VECTOR_PLACES_H

#include "compiler/cpu/vector/vectors.h"

#include "compiler/plan/domain.h"

/* An array as generated code addresses it: by the indexes of a nest's loops. */
typedef struct kw_place {
    MlirValue origin; /* a pointer to where the element at all zeros is, or would be */
    MlirType element;
    kw_index strides[KW_MAX_DIMS]; /* in elements */
    const kw_addressing *plan;
    const kw_machine *machine;
    const kw_layout *layout; /* of the view itself, by its axes */
} kw_place;

MlirValue kw_pointer_to(kw_builder *b, kw_index address);

MlirValue kw_advance(kw_builder *b, MlirValue pointer, MlirType element, kw_index count);
static inline MlirValue kw_stride(kw_builder *b, MlirValue pointer, MlirType element,
                                  kw_index count, kw_index stride) {
    return kw_advance(b, pointer, element, kw_multiply(b, count, stride));
}

MlirValue kw_address(kw_builder *b, const kw_place *place, const kw_index *at);

/* Plain moves of a whole scalar or vector, aligned only as its elements are. */
MlirValue kw_peek(kw_builder *b, MlirValue pointer, MlirType type, int alignment);
void kw_poke(kw_builder *b, MlirValue pointer, MlirValue value, int alignment);

/* Asks the second cache for the line at `pointer`, which need not be in any array. */
void kw_prefetch(kw_builder *b, MlirValue pointer);

/* `pointer` is to the first lane's element of `place`. Lanes not in use load harmless values, and
 * an integer too wide for the place is truncated. */
MlirValue kw_load(kw_builder *b, const kw_place *place, MlirValue pointer, kw_lane_span lanes);
void kw_store(kw_builder *b, const kw_place *place, MlirValue pointer, kw_lane_span lanes,
              MlirValue value);

/* Loads the lanes that are set in `mask`, from `pointer` plus each one's own offset, an i64; with
 * null `offsets`, from there on. The other lanes get `otherwise`. */
MlirValue kw_load_masked(kw_builder *b, const kw_place *place, MlirValue pointer, MlirValue offsets,
                         MlirValue mask, MlirValue otherwise);

/* The same for a store. */
void kw_store_masked(kw_builder *b, const kw_place *place, MlirValue pointer, MlirValue offsets,
                     MlirValue mask, MlirValue value);

/* tables.c: a load whose address is no linear function of the loops. */
typedef struct kw_lookup {
    kw_builder *b;
    const kw_node *node;
    const kw_place *place;
    const kw_index *at; /* the first lane's point */
    kw_lane_span lanes;
} kw_lookup;

/* Each index is a scalar if it is the same in all lanes. */
MlirValue kw_gather(const kw_lookup *lookup, const MlirValue *indexes);

/* Whether the point is inside its array along these axes, none of which the lanes run along. */
kw_predicate kw_is_inside_padding(const kw_lookup *lookup, kw_dims axes);

/* `filler` is a scalar. The point is known to be inside along all but `axes`. */
MlirValue kw_load_padded(const kw_lookup *lookup, kw_dims axes, MlirValue filler);

#endif
