/* malloc and free, tuned for buffers. Each also pairs with the C library's own. */
#ifndef KW_RUNTIME_HEAP_H
#define KW_RUNTIME_HEAP_H

#include <stddef.h>

/* NULL only when memory is short. */
void *kw_rt_malloc(size_t size);

/* May keep a large block as a spare for kw_rt_malloc. The spares are 64 MiB at most. */
void kw_rt_recycle(void *memory);

/* The same for a block that a kernel has freed, and will want again in its next call. The latest
 * that is above that limit is kept too, for as long as the system has no other use for its pages.
 */
void kw_rt_recycle_temporary(void *memory);

void kw_rt_free_spares(void);

#endif
