/* OpenMP's parallel regions and tasks, as parts of the enclosing call. The compiler sends a
 * kernel's calls of the OpenMP library through these (llvm/threads.c). */
#ifndef KW_RUNTIME_PARALLEL_OPENMP_H
#define KW_RUNTIME_PARALLEL_OPENMP_H

#include <stdint.h>

/* The functions of whichever OpenMP library the kernel is linked to. */
typedef struct kw_rt_openmp {
    void (*fork)(const void *place, int32_t count, void *task, ...);
    int32_t (*thread_number)(const void *place);
    void (*limit_next_team)(const void *place, int32_t thread, int32_t size);
    int (*invoke)(void *task, int32_t thread, int32_t index, int32_t count, void **arguments,
                  void **exit_frame);

    /* NULL if the kernel uses ordered loops, cancellation or the like, which a thread cannot leave
     * halfway. A failure in a region then aborts, and a stop waits for the region's end. */
    void (*barrier)(const void *place, int32_t thread);
} kw_rt_openmp;

void kw_rt_omp_fork(const kw_rt_openmp *library, const void *place, int32_t count, void *task, ...);
void kw_rt_omp_fork_if(const kw_rt_openmp *library, const void *place, int32_t count, void *task,
                       int32_t condition, void *shared);
void kw_rt_omp_barrier(const kw_rt_openmp *library, const void *place, int32_t thread);

/* Comes before a barrier. A stop then waits for the end of the reduction, or the start of the
 * dynamic loop, that follows it. */
void kw_rt_omp_pin(void);

/* Gets what __kmpc_reduce returned, and then 0 after __kmpc_end_reduce. */
void kw_rt_omp_after_reduce(int32_t method, int32_t waits);

/* Either end of a critical section, a task group or a task that runs at once. Most ignore their
 * last arguments. */
typedef void kw_rt_omp_bracket(const void *place, int32_t thread, void *lock, uint32_t hint);

/* These call `begin` and `end`. A thread that leaves between them calls `end` too. */
void kw_rt_omp_begin(kw_rt_omp_bracket *begin, kw_rt_omp_bracket *end, const void *place,
                     int32_t thread, void *lock, uint32_t hint);
void kw_rt_omp_end(kw_rt_omp_bracket *end, const void *place, int32_t thread, void *lock);

typedef void kw_rt_omp_locking(void *lock);

/* These call `set` and `unset`. A thread that leaves between them calls `unset` too. */
void kw_rt_omp_lock(kw_rt_omp_locking *set, kw_rt_omp_locking *unset, void *lock);
void kw_rt_omp_unlock(kw_rt_omp_locking *unset, void *lock);

typedef int32_t kw_rt_omp_dispatch(const void *place, int32_t thread, void *is_last, void *lower,
                                   void *upper, void *stride);

/* The first follows the start of a dynamic loop, and the second calls `next`. A thread that leaves
 * in the loop first takes all its remaining chunks. */
void kw_rt_omp_begin_loop(kw_rt_omp_dispatch *next, const void *place, int32_t thread);
int32_t kw_rt_omp_next_chunk(kw_rt_omp_dispatch *next, const void *place, int32_t thread,
                             void *is_last, void *lower, void *upper, void *stride);

typedef int32_t kw_rt_omp_routine(int32_t thread, void *data);
typedef int32_t kw_rt_omp_taskwait(const void *place, int32_t thread);

/* Runs an explicit task, unless the call has failed. Either way the library sees it return. */
int32_t kw_rt_omp_task(kw_rt_omp_routine *routine, kw_rt_omp_taskwait *wait, int32_t thread,
                       void *data);

/* Fails if the call has. It follows each wait for tasks, whose results may be missing. */
void kw_rt_omp_poll(void);

#endif
