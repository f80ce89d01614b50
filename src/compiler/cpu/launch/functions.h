/* New functions for code that leaves the one it was in. */
#ifndef KW_COMPILER_CPU_LAUNCH_FUNCTIONS_H
#define KW_COMPILER_CPU_LAUNCH_FUNCTIONS_H

#include "compiler/ir/build.h"

#define KW_CONSTANTS "arith.constant llvm.mlir.constant memref.get_global"
#define KW_STACK_ALLOCATIONS "memref.alloca llvm.alloca"

/* An empty private function with no results. It is named after the one that holds `site`, which is
 * what a profiler then shows. */
MlirOperation kw_add_function(MlirSymbolTable symbols, const kw_builder *site, const char *role,
                              kw_types parameters);

/* Puts a call in the place of operations that follow each other in a block. LLVM will not inline
 * it.
 */
void kw_move_to_function(MlirSymbolTable symbols, const kw_op_list *ops);

#endif
