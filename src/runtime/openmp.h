/* OpenMP's parallel regions, as parts of the enclosing call. The compiler turns a kernel's calls of
 * __kmpc_fork_call, __kmpc_fork_call_if and __kmpc_barrier into these, with one more argument. */
#ifndef KW_RUNTIME_OPENMP_H
#define KW_RUNTIME_OPENMP_H

#include <stdint.h>

/* The functions of whichever OpenMP library the kernel is linked to. */
typedef struct kw_rt_openmp {
    void (*fork)(const void *place, int32_t count, void *task, ...);
    int32_t (*thread_number)(const void *place);
    void (*limit_next_team)(const void *place, int32_t thread, int32_t size);
    int (*invoke)(void *task, int32_t thread, int32_t index, int32_t count, void **arguments,
                  void **exit_frame);

    /* NULL if the kernel uses locks, tasks or the like, which a thread cannot leave halfway. A
     * failure in a region then aborts. */
    void (*barrier)(const void *place, int32_t thread);
} kw_rt_openmp;

void kw_rt_omp_fork(const kw_rt_openmp *library, const void *place, int32_t count, void *task, ...);
void kw_rt_omp_fork_if(const kw_rt_openmp *library, const void *place, int32_t count, void *task,
                       int32_t condition, void *shared);
void kw_rt_omp_barrier(const kw_rt_openmp *library, const void *place, int32_t thread);

#endif
