/* Times a model's layers by the clock, as the model announces them (runtime/layers.h). Only the
 * holder of the sampler may, and only the calls on its thread count. */
#ifndef KW_LISTENERS_LAYERS_H
#define KW_LISTENERS_LAYERS_H

#include "base/arena.h"
#include "base/vec.h"

#include <kernwright/layers.h>
#include <kernwright/value.h>

typedef struct kw_layer_time {
    const char *record;
    uint64_t runs, nanoseconds;
} kw_layer_time;

typedef KW_VEC(kw_layer_time) kw_layer_times;

/* What the calls were. */
typedef struct kw_timed_calls {
    const char *function;
    const kw_value *arguments;
    size_t argument_count;
    uint64_t count;
    double seconds; /* of each */
    uint32_t threads;
} kw_timed_calls;

void kw_layer_timer_start(void);

/* The number of the layer that is running, counted from 1; or 0. Safe in a signal handler. */
uint32_t kw_layer_timer_current(void);

kw_layer_times kw_layer_timer_stop(void);

/* Frees the times. The layers are in `arena`, in the order of their numbers. Their names are in the
 * module. */
kw_layers kw_describe_layers(kw_layer_times *times, const kw_timed_calls *calls, kw_arena *arena);

#endif
