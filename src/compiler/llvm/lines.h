/* What the compiler does for debuggers and profilers. */
#ifndef KW_COMPILER_LLVM_LINES_H
#define KW_COMPILER_LLVM_LINES_H

#include "base/text.h"

#include <llvm-c/Types.h>

/* Has LLVM give merged and generated instructions a neighbour's line, rather than none. */
void kw_keep_lines(void);

/* LLVM inlines a function of any size into its only caller, which gains nothing for a large one,
 * and leaves profilers that know only symbols to name it after that caller. This keeps those apart.
 */
void kw_keep_names(LLVMModuleRef module);

/* Leaves room after each function's code for `perf inject` to map its unwinding information. */
void kw_space_functions(LLVMModuleRef module);

/* Distils a linked object's symbols and DWARF into the section that format/lines.h describes. */
void kw_add_lines(kw_text *object);

#endif
