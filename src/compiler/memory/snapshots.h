/* Tensors that are read from a memref. Each shares that buffer, unless the buffer may change or be
 * freed while the tensor is needed: then it is copied where it is read. */
#ifndef KW_COMPILER_MEMORY_SNAPSHOTS_H
#define KW_COMPILER_MEMORY_SNAPSHOTS_H

#include "compiler/memory/aliases.h"

/* Moves down to its first use each `bufferization.to_tensor` that is written ahead of the stores
 * that it is to see: one with `restrict`, or one of a buffer that nothing has written yet. */
void kw_sink_buffer_reads(MlirOperation module);

/* Copies those of `shared`, the `to_tensor`s before `op` that still share their buffer, that `op`
 * may clobber, and takes them off the list. */
void kw_snapshot_before_write(kw_aliases *aliases, kw_op_list *shared, MlirOperation op);

#endif
