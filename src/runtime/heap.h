/* malloc and free, tuned for buffers. Each also pairs with the C library's own. */
#ifndef KW_RUNTIME_HEAP_H
#define KW_RUNTIME_HEAP_H

#include <stddef.h>

/* NULL only when memory is short. */
void *kw_rt_malloc(size_t size);

/* May keep a large block as a spare for kw_rt_malloc. The spares are 64 MiB at most. */
void kw_rt_recycle(void *memory);

void kw_rt_free_spares(void);

#endif
