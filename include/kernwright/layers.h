/* Where a model's time goes, by layer. A profile and an explanation each hold these.
 *
 * A model is a module whose linalg operations become three or more pieces of generated code. A
 * layer is one operation with those that were fused into it, or a loop of the source. */
#ifndef KERNWRIGHT_LAYERS_H
#define KERNWRIGHT_LAYERS_H

#include <kernwright/error.h>

typedef struct kw_layer {
    kw_location location;  /* of its heaviest operation, which the next three describe */
    const char *operation; /* "matmul"; for a `linalg.generic`, those of its body: "subf, exp" */
    const char *weight;    /* the name of the largest weight that it reads, or "" */
    const char *shapes;    /* in the source: "128x384, 384x1536 -> 128x1536"; `?` if not known */
    uint32_t fused;        /* the number of other operations in it that compute */
    bool shares_code;      /* it runs the code of an earlier, equal layer */

    /* Of one call of the model. */
    double runs;
    double seconds; /* by the clock, on average */
    double share;   /* of the call's time, from 0 to 1 */
    double flops;   /* as the source is written; 0 if there are none, or a size is not known */
    double share_of_peak; /* a method that saves operations, or narrower numbers, may exceed 1 */
} kw_layer;

/* In the order in which they first ran. There are none unless the function is a model. */
typedef struct kw_layers {
    const kw_layer *items;
    size_t count;
    double peak_flops_per_second; /* in f32, as measured, of the threads that ran */
} kw_layers;

/* A table of the `most` slowest layers, or of all in their order if that is 0. For free(). */
KW_API char *kw_layers_text(const kw_layers *layers, size_t most);

/* A JSON array of objects, one for each layer. For free(). */
KW_API char *kw_layers_json(const kw_layers *layers);

#endif
