/* Threads that a kernel starts itself. The compiler turns its calls of pthread_create and
 * pthread_join into these. */
#ifndef KW_RUNTIME_PARALLEL_SPAWN_H
#define KW_RUNTIME_PARALLEL_SPAWN_H

#include <pthread.h>
#include <stdbool.h>

/* While the enclosing call lasts, a failure on the thread is that call's. Later it aborts. */
int kw_rt_thread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                        void *argument);

/* Fails instead, once the enclosing call has failed. */
int kw_rt_thread_join(pthread_t thread, void **result);

/* Whether a thread that has not ended got its code or its argument from this range of memory. */
bool kw_rt_threads_use(const void *start, size_t size);

#endif
