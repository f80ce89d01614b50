/* What the source says of each linalg operation. Whatever becomes of an operation keeps its
 * location, or that of one in its body, so the unit's `layers` maps from those. */
#ifndef KW_COMPILER_LAYERS_SOURCE_H
#define KW_COMPILER_LAYERS_SOURCE_H

#include "base/vec.h"
#include "format/layers.h"

enum { KW_FEWEST_LAYERS = 3 };

typedef KW_VEC(struct kw_source_operation *) kw_source_operations;

typedef struct kw_source_operation {
    kw_layer_record record;         /* as a layer by itself */
    double points, flops;           /* with dynamic sizes guessed */
    kw_source_operations producers; /* of its operands */
} kw_source_operation;

#endif
