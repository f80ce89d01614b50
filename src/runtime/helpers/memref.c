/* MLIR's helpers for copying a memref, and its names for the allocator. */
#include "runtime/helpers/memref.h"

#include "runtime/copy/copy.h"
#include "runtime/symbols.h"

#include <stdlib.h>

static void memref_copy(int64_t size, const kw_rt_unranked *from, const kw_rt_unranked *to) {
    int64_t rank = from->rank;
    kw_rt_copy(size, rank, from->ranked->extents, kw_rt_memref_data(from->ranked, size),
               from->ranked->extents + rank, kw_rt_memref_data(to->ranked, size),
               to->ranked->extents + rank);
}

static void *allocate(uint64_t size) {
    return malloc(size);
}

static void *allocate_aligned(uint64_t alignment, uint64_t size) {
    return aligned_alloc(alignment, size);
}

static void release(void *memory) {
    free(memory);
}

#define HELPERS(X)                                                                                 \
    X(memrefCopy, memref_copy)                                                                     \
    X(mlirAlloc, allocate)                                                                         \
    X(mlirAlignedAlloc, allocate_aligned)                                                          \
    X(mlirFree, release)                                                                           \
    X(mlirAlignedFree, release)
KW_RT_HELPERS(kw_rt_memory_helpers, HELPERS)
