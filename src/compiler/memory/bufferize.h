/* The parts of kw_bufferize. */
#ifndef KW_COMPILER_MEMORY_BUFFERIZE_H
#define KW_COMPILER_MEMORY_BUFFERIZE_H

#include "compiler/unit.h"

/* Has a tensor that is computed only to be inserted or stored be computed in that place. */
void kw_forward_destinations(MlirOperation module);

/* state/updates.c: has insertions into a tensor that is stored back where it came from write there.
 */
void kw_update_buffers_in_place(MlirOperation module);

kw_step kw_insert_tensor_copies;

#endif
