/* An `index` has 64 bits, which a GPU is slow at and may lack. A kernel computes them in 32 unless
 * that could change a result. */
#ifndef KW_COMPILER_GPU_INDEXES_H
#define KW_COMPILER_GPU_INDEXES_H

#include "compiler/ir/build.h"

/* Rewrites the `index` dialect under `root` as `arith`. */
void kw_lower_index_dialect(MlirOperation root);

/* Marks the operations under `root` that 32 bits may not do for. It is a linalg operation or a
 * parallel loop, before a schedule adds arithmetic that is known to fit; or else the source's own
 * `gpu.func`, with the size of its workgroups as in kw_gpu_kernel. */
void kw_mark_wide_indexes(MlirOperation root, const int64_t threads[3]);

bool kw_is_marked_wide(MlirOperation op);

/* Whether a kernel holds such a mark, or an index that is plainly wide. The marks go. */
bool kw_needs_wide_indexes(MlirOperation function);

#endif
