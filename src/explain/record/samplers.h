/* The two ways to sample processes that are alive. Each is asked to do its work for a while, again
 * and again. It returns early if `wake`, a descriptor or -1, has something to read. */
#ifndef KW_EXPLAIN_RECORD_SAMPLERS_H
#define KW_EXPLAIN_RECORD_SAMPLERS_H

#include "explain/record/perf_records.h"
#include "explain/record/proc.h"

#include <poll.h>

enum { KW_SAMPLING_TURN_MS = 100 };

/* perf_events.c: the kernel samples, into a buffer for each CPU. */
typedef struct kw_perf_sampler {
    kw_perf_reader reader;
    KW_VEC(int) events;
    KW_VEC(struct pollfd) watched; /* the event that has each buffer, and then `wake` */
    KW_VEC(struct perf_event_mmap_page *) buffers;
} kw_perf_sampler;

/* Covers the threads and all that they start; with `on_exec`, only from their next exec. False,
 * with `errno` set, if the system refuses. */
bool kw_perf_sampler_open(kw_recording *recording, const kw_task_ids *threads, bool on_exec,
                          bool stacks, kw_perf_sampler *sampler);
void kw_perf_sampler_work(kw_perf_sampler *sampler, int wake);
void kw_perf_sampler_close(kw_perf_sampler *sampler);

/* tracer.c: we stop each running thread for a moment, and read its registers. */
typedef struct kw_traced_thread {
    uint32_t process, thread;
    uint64_t running, system; /* its nanoseconds on a core, and in the system, at its latest stop */
    int64_t unsampled;        /* of its own code; below 0 at times, since `system` grows in steps */
    bool has_maps;            /* its process's are known, as of this turn */
} kw_traced_thread;

typedef KW_VEC(kw_traced_thread) kw_traced_threads;

typedef struct kw_tracer {
    kw_recording *recording;
    uint32_t root; /* whose descendants are sampled */
    bool samples_root;
    kw_traced_threads threads;
    uint32_t latest_thread; /* that was sampled */
    int refusal;            /* the errno with which the system last refused */
} kw_tracer;

void kw_tracer_work(kw_tracer *tracer, int wake);

#endif
