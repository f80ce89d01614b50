/* The runtime of MLIR's async dialect. Compiled code finds its functions through symbols.h. */
#ifndef KW_RUNTIME_PARALLEL_ASYNC_H
#define KW_RUNTIME_PARALLEL_ASYNC_H

#include <stdbool.h>

/* What an `async.value` owns a reference to. Buffers are counted by one of their two pointers. */
typedef enum kw_rt_content {
    KW_RT_HOLDS_NOTHING,
    KW_RT_HOLDS_FUTURE,
    KW_RT_HOLDS_ALLOCATED_POINTER,
    KW_RT_HOLDS_ALIGNED_POINTER,
} kw_rt_content;

/* Whether tasks are running that were started under a raw pointer. No others outlive their call. */
bool kw_rt_has_stray_tasks(void);

#endif
