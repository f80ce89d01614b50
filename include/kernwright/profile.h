/* A sampling profiler that needs no privileges and no other tool. */
#ifndef KERNWRIGHT_PROFILE_H
#define KERNWRIGHT_PROFILE_H

#include <kernwright/layers.h>
#include <kernwright/listener.h>

typedef struct kw_profile_options {
    double seconds;     /* how long to keep calling, after at least one call; 0 for one second */
    uint32_t frequency; /* samples in a second of each thread's time; 0 for 500 */
} kw_profile_options;

/* Something that took time. */
typedef struct kw_hotspot {
    double share; /* of the time in the module's code and all that it called, from 0 to 1 */
    uint64_t samples;
    kw_origin origin;  /* of the innermost compiled code */
    uintptr_t address; /* of an instruction */
    const char *stack; /* "main (a.mlir:9);inner (a.mlir:3);memset", as flame graphs take it */
} kw_hotspot;

/* Hottest first. */
typedef struct kw_hotspots {
    const kw_hotspot *items;
    size_t count;
} kw_hotspots;

/* Its origins live as long as the function's module. */
typedef struct kw_profile {
    kw_hotspots lines;         /* time in a library counts for the line that called it */
    kw_hotspots instructions;  /* of the module's own code */
    kw_hotspots library_calls; /* its other time, by an address inside the call that led there */
    kw_hotspots stacks;
    double seconds;        /* of all threads together, that the shares are of */
    double unplaced_share; /* the share that has no source line */
    uint64_t samples;      /* those that the shares are of */
    uint64_t
        outside_samples; /* the others: idle threads of the pool, and the rest of the process */
    uint32_t threads;    /* that were seen in the module's code */
    uint64_t calls;
    double seconds_per_call;
    bool coarse; /* the system refused perf_event_open, so samples came only at its clock tick */
    kw_layers layers;
} kw_profile;

/* Calls again and again with the same arguments, and samples every thread. `options` may be NULL.
 * Meanwhile it owns SIGPROF and ITIMER_PROF, so a process runs one profile at a time. */
KW_API kw_error *kw_function_profile(const kw_function *function, const kw_value *arguments,
                                     size_t argument_count, const kw_profile_options *options,
                                     kw_profile **profile);

/* Accepts NULL. */
KW_API void kw_profile_destroy(kw_profile *profile);

#endif
