#ifndef KW_COMPILER_MEMORY_CARRIED_H
#define KW_COMPILER_MEMORY_CARRIED_H

#include "compiler/ir/inspect.h"
#include "compiler/ir/map.h"

/* Frees each buffer that a loop carries, in the iteration that drops it. `loose` is the set of
 * values that make a buffer which nothing else frees or keeps. */
void kw_free_carried_buffers(MlirOperation module, const kw_map *loose);

#endif
