/* Sparse tensors become the buffers that they are made of. MLIR's sparsifier writes the loops of a
 * linalg operation where it is known to be right; any other runs on dense copies. */
#ifndef KW_COMPILER_MEMORY_SPARSE_H
#define KW_COMPILER_MEMORY_SPARSE_H

#include "compiler/unit.h"

/* Before and after the copies are inserted, since the sparsifier writes in place too. */
kw_step kw_prepare_sparse_tensors;
kw_step kw_lower_sparse_tensors;

/* Whether the operation that a `sparse_tensor.convert` reads would go wrong if it made the
 * converted tensor itself. */
bool kw_converts_unsuitable_producer(MlirOperation convert);

#endif
