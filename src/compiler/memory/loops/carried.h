/* A loop that computes a new tensor in each round would allocate one in each. For small tensors
 * that costs more than the round's own work. */
#ifndef KW_COMPILER_MEMORY_LOOPS_CARRIED_H
#define KW_COMPILER_MEMORY_LOOPS_CARRIED_H

#include "compiler/ir/inspect.h"

/* Loops and branches pass on a tensor of one element as that element. A loop copies any other small
 * one over the last round's, and so has one buffer for it throughout. A large one is
 * updated in place where it can be. */
void kw_simplify_carried_tensors(MlirOperation module);

#endif
