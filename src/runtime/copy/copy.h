/* Copies between strided arrays. */
#ifndef KW_RUNTIME_COPY_COPY_H
#define KW_RUNTIME_COPY_COPY_H

#include <stddef.h>
#include <stdint.h>

/* Strides are in elements of `size` bytes. Nothing between the elements is read or written. */
void kw_rt_copy(size_t size, int64_t rank, const int64_t *shape, const void *from,
                const int64_t *from_strides, void *to, const int64_t *to_strides);

#endif
