/* Interrupts each running thread at even steps of its own CPU time, and records its stack. */
#ifndef KW_LISTENERS_SAMPLER_H
#define KW_LISTENERS_SAMPLER_H

#include <kernwright/listener.h>

/* A stack, from the interrupted instruction out to the last frame in the sampled code. */
typedef struct kw_sample {
    uint32_t thread;
    uint32_t weight; /* the microseconds that it stands for */
    uint32_t layer;  /* as kw_layer_timer_current gave it */
    uint32_t depth;
    uintptr_t addresses[];
} kw_sample;

typedef struct kw_samples {
    void *memory; /* for free(); holds the samples one after another */
    size_t size;
    uint64_t outside; /* samples with no frame in the code, which are only counted */
    bool coarse;
} kw_samples;

static inline size_t kw_sample_size(uint64_t depth) {
    return sizeof(kw_sample) + depth * sizeof(uintptr_t);
}

kw_error *kw_sampler_start(const kw_code *code, uint32_t frequency);
kw_samples kw_sampler_stop(void);

#endif
