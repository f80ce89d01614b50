#include "runtime/layers.h"

#include <stdatomic.h>

void (*_Atomic kw_rt_layer_observer)(const void *record, int64_t resumes);

void kw_rt_enter_layer(const void *record, int64_t resumes) {
    void (*observer)(const void *, int64_t) =
        atomic_load_explicit(&kw_rt_layer_observer, memory_order_acquire);
    if (observer)
        observer(record, resumes);
}
