/* MLIR's descriptors of arrays. */
#ifndef KW_RUNTIME_HELPERS_MEMREF_H
#define KW_RUNTIME_HELPERS_MEMREF_H

#include <stddef.h>
#include <stdint.h>

typedef struct kw_rt_memref {
    void *allocated;
    char *aligned;
    int64_t offset;
    int64_t extents[]; /* the sizes, then as many strides */
} kw_rt_memref;

typedef struct kw_rt_unranked {
    int64_t rank;
    kw_rt_memref *ranked;
} kw_rt_unranked;

/* The address of the element at index 0. */
static inline char *kw_rt_memref_data(const kw_rt_memref *memref, size_t element_size) {
    return memref->aligned + memref->offset * (int64_t)element_size;
}

#endif
