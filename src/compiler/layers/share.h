/* Finding the generated functions that are copies of each other. */
#ifndef KW_COMPILER_LAYERS_SHARE_H
#define KW_COMPILER_LAYERS_SHARE_H

#include "compiler/ir/inspect.h"
#include "compiler/ir/map.h"

/* Of the functions that have been given with this map, the first that can stand for this one. */
MlirOperation kw_first_equal(kw_map *firsts, MlirOperation function);

/* A map from the name of each KW_BORROWS function that repeats an earlier one, to that one. Among
 * such functions, references already go to the earlier. */
kw_map kw_find_copies(MlirOperation module);

/* Redirects the other references, and erases the copies. */
void kw_erase_copies(MlirOperation module, const kw_map *copies);

#endif
