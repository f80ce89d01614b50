/* Weights: the values of a source's extern globals, supplied by name.
 *
 * A module runs on its own packed copy of them, which it takes as it loads. Before each checked or
 * packed call it looks whether a file has changed, and if so takes that file's weights again. */
#ifndef KERNWRIGHT_WEIGHTS_H
#define KERNWRIGHT_WEIGHTS_H

#include <kernwright/array.h>
#include <kernwright/options.h>

typedef struct kw_weight {
    const char *name;
    kw_array array; /* of any strides */
} kw_weight;

/* An array takes precedence over a file, and a file over `saved`. The arrays' elements and `saved`
 * are borrowed: they must last until the module ends, or until other weights replace them. */
typedef struct kw_weights {
    kw_names files; /* .safetensors files, or the .index.json of a set of shards */
    const kw_weight *arrays;
    size_t array_count;
    kw_span saved; /* the bytes of a .safetensors file, or of kw_module_save */
} kw_weights;

#endif
