/* A model tells which layer it is in. Equal layers share their code, so no address could. */
#ifndef KW_RUNTIME_LAYERS_H
#define KW_RUNTIME_LAYERS_H

#include <stdint.h>

/* `record` is a layer's (format/layers.h), or NULL after the last. `resumes` is not 0 where the
 * layer's code is in several pieces, and this is not the first. */
void kw_rt_enter_layer(const void *record, int64_t resumes);

/* When set, each of those calls is passed on to this, on whatever thread it is made. */
extern void (*_Atomic kw_rt_layer_observer)(const void *record, int64_t resumes);

#endif
