/* Reductions that keep the first or last greatest, or least, of their terms, and facts about it
 * such as its index. Vectors find that term, and the body then runs on it alone. */
#ifndef KW_COMPILER_CPU_VECTOR_ARGMAX_H
#define KW_COMPILER_CPU_VECTOR_ARGMAX_H

#include "compiler/cpu/vector/loop.h"

/* False, with nothing emitted, unless the sweep is such a reduction along long, contiguous rows. */
bool kw_emit_argmax(const kw_sweep *sweep);

#endif
