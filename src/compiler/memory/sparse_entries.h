/* An entry takes and returns a sparse tensor as the arrays that it is made of: each level's
 * positions and coordinates, then the values. */
#ifndef KW_COMPILER_MEMORY_SPARSE_ENTRIES_H
#define KW_COMPILER_MEMORY_SPARSE_ENTRIES_H

#include "compiler/ir/inspect.h"
#include "compiler/unit.h"

bool kw_passes_sparse_tensors(MlirOperation function);

/* Gives each entry's name to a function of arrays that calls it. No other function may be public.
 */
kw_error *kw_wrap_sparse_entries(kw_unit *unit, const kw_op_list *entries);

#endif
