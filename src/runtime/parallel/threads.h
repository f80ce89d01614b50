/* Parallel loops, on a pool of threads that starts with the first of them and then stays.
 *
 * Generated code asks how many threads it may use, cuts its work into tiles accordingly, and hands
 * over a task that runs any range of them. Both calls are safe from any thread, from inside a
 * task, and after fork. */
#ifndef KW_RUNTIME_PARALLEL_THREADS_H
#define KW_RUNTIME_PARALLEL_THREADS_H

#include <stdint.h>

enum { KW_RT_MAX_THREADS = 256 };

/* Runs the tiles from `begin` up to `end`. No two threads have the same `worker` at once. */
typedef void kw_rt_task(void *arguments, int64_t begin, int64_t end, int64_t worker);

/* The enclosing call's own count, or else $KERNWRIGHT_THREADS, or else the cores that the
 * process's affinity and control group allow. From 1 to KW_RT_MAX_THREADS. */
int64_t kw_rt_threads(void);

/* Runs each of `count` tiles once, on at most `workers` threads, this one among them. The pool
 * serves one loop at a time; a caller that finds it busy runs its tiles alone. A failure in any
 * tile is this thread's failure, once the others have stopped. */
void kw_rt_parallel(kw_rt_task *task, void *arguments, int64_t count, int64_t workers);

#endif
