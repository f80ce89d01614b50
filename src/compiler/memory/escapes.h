/* Which buffers the compiler frees. */
#ifndef KW_COMPILER_MEMORY_ESCAPES_H
#define KW_COMPILER_MEMORY_ESCAPES_H

#include "compiler/ir/build.h"
#include "compiler/ir/flow.h"
#include "compiler/unit.h"

typedef KW_VEC(kw_flow) kw_flow_list;

/* The flow of each allocation whose every use is in sight, and that the source does not free. The
 * runtime frees the others when the call ends; where the kernel may keep one for a later call, this
 * adds code that tells the runtime not to. */
kw_flow_list kw_find_managed_buffers(kw_unit *unit, const kw_call_graph *graph);

/* The struct that a ranked memref is lowered to. */
MlirType kw_descriptor_type(MlirType memref);

/* A memref of rank 0 that an unranked one can be cast to, or from. */
MlirType kw_scalar_memref_like(MlirType unranked);

/* The pointer that came from the allocator. */
MlirValue kw_build_allocated_pointer(kw_builder *b, MlirValue buffer);

#endif
