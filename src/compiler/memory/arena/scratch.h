/* A launcher's scratch memory, as a temporary of its caller. */
#ifndef KW_COMPILER_MEMORY_ARENA_SCRATCH_H
#define KW_COMPILER_MEMORY_ARENA_SCRATCH_H

#include "compiler/ir/flow.h"

/* The `memref.dealloc` that frees an allocation in its own block, or null. */
MlirOperation kw_release_in_block(MlirOperation allocation);

/* Makes an argument of each buffer that a KW_BORROWS function allocates for itself, where its
 * callers can work out the size. They allocate it just before the call, and free it just after. */
void kw_move_scratch_to_callers(MlirOperation module, const kw_call_graph *graph);

#endif
