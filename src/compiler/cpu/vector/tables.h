/* Loads whose addresses are no linear function of the loops: gathers, and reads past an edge. */
#ifndef KW_COMPILER_CPU_VECTOR_TABLES_H
#define KW_COMPILER_CPU_VECTOR_TABLES_H

#include "compiler/cpu/vector/places.h"

typedef struct kw_lookup {
    kw_builder *b;
    const kw_machine *machine;
    const kw_node *node;
    const kw_place *place;
    const kw_index *at; /* the first lane's point */
    kw_lane_span lanes;
} kw_lookup;

/* Each index is a scalar if it is the same in all lanes. */
MlirValue kw_gather(const kw_lookup *lookup, const MlirValue *indexes);

/* `filler` is a scalar. */
MlirValue kw_load_padded(const kw_lookup *lookup, MlirValue filler);

#endif
