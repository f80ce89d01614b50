/* Moving vectors to and from arrays of any stride, without touching what lies outside them. */
#ifndef KW_COMPILER_CPU_VECTOR_PLACES_H
#define KW_COMPILER_CPU_VECTOR_PLACES_H

#include "compiler/cpu/vector/vectors.h"
#include "compiler/graph/nest.h"
#include "compiler/plan/machine.h"

/* An array as generated code addresses it: by the indexes of a nest's loops. */
typedef struct kw_place {
    MlirValue origin; /* a pointer to where the element at all zeros is, or would be */
    MlirType element;
    kw_index strides[KW_MAX_DIMS]; /* in elements */
    int64_t likely[KW_MAX_DIMS];   /* the same, with guesses for those that are not known */
    const kw_layout *layout;       /* of the view itself, by its axes */
    bool streams; /* it may be too large for the second cache, and is not read through a window */
    bool padded;  /* a contiguous vector may be stored whole, whatever its lanes in use */
} kw_place;

MlirValue kw_advance(kw_builder *b, MlirValue pointer, MlirType element, kw_index count);
MlirValue kw_address(kw_builder *b, const kw_place *place, const kw_index *at);

/* Plain moves of a whole scalar or vector, aligned only as its elements are. */
MlirValue kw_peek(kw_builder *b, MlirValue pointer, MlirType type, int alignment);
void kw_poke(kw_builder *b, MlirValue pointer, MlirValue value, int alignment);

/* Asks the second cache for the line at `pointer`, which need not be in any array. */
void kw_prefetch(kw_builder *b, MlirValue pointer);

/* `pointer` is to the first lane's element of `place`. Lanes not in use load harmless values, and
 * an integer too wide for the place is truncated. */
MlirValue kw_load(kw_builder *b, const kw_machine *machine, const kw_place *place,
                  MlirValue pointer, kw_lane_span lanes);
void kw_store(kw_builder *b, const kw_machine *machine, const kw_place *place, MlirValue pointer,
              kw_lane_span lanes, MlirValue value);

/* Loads the lanes that are set in `mask`, from `pointer` plus each one's own offset, an i64; with
 * null `offsets`, from there on. The other lanes get `otherwise`. */
MlirValue kw_load_masked(kw_builder *b, const kw_place *place, MlirValue pointer, MlirValue offsets,
                         MlirValue mask, MlirValue otherwise);

#endif
