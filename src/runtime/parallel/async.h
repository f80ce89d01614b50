/* The runtime of MLIR's async dialect. Compiled code finds its functions through symbols.h. */
#ifndef KW_RUNTIME_PARALLEL_ASYNC_H
#define KW_RUNTIME_PARALLEL_ASYNC_H

#include <stdbool.h>

/* Whether tasks are running that were started under a raw pointer. No others outlive their call. */
bool kw_rt_has_stray_tasks(void);

#endif
