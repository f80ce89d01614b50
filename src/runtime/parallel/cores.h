/* Which cores the runtime's threads run on, and how many threads a call uses by default. */
#ifndef KW_RUNTIME_PARALLEL_CORES_H
#define KW_RUNTIME_PARALLEL_CORES_H

#include <pthread.h>
#include <sched.h>

/* The cores that the process or this thread may use, as of a moment ago; empty if unknown. A caller
 * that is pinned does not pin the threads that work for it, unless the whole process is. */
const cpu_set_t *kw_rt_cores_allowed(void);

/* Sets a thread's affinity, which is otherwise its creator's for ever. */
void kw_rt_cores_apply(const cpu_set_t *cores, pthread_t thread);

/* $KERNWRIGHT_THREADS, or else the allowed cores, within the control group's quota. At least 1. */
unsigned kw_rt_default_threads(void);

#endif
