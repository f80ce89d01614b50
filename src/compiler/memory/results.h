/* A function that works in place returns a buffer that it was given. Its callers need not be handed
 * a reference to that, which would have to be counted. */
#ifndef KW_COMPILER_MEMORY_RESULTS_H
#define KW_COMPILER_MEMORY_RESULTS_H

#include "compiler/ir/flow.h"
#include "compiler/unit.h"

/* Has each call's users take such a result from the call's operand. Where all callers are known,
 * the function then returns poison in its place. */
void kw_bypass_returned_arguments(const kw_unit *unit, const kw_call_graph *graph);

#endif
