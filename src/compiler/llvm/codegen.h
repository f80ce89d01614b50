/* From LLVM IR to a shared object that the engine can load. */
#ifndef KW_COMPILER_LLVM_CODEGEN_H
#define KW_COMPILER_LLVM_CODEGEN_H

#include "compiler/unit.h"

#include <llvm-c/Types.h>

/* Reads and verifies a source in LLVM IR. Text with no debug information can be given lines. */
kw_error *kw_parse_ir(kw_unit *unit, kw_span source, LLVMContextRef context, bool with_lines,
                      LLVMModuleRef *module);

/* The same, with lines, and chooses its entries. */
kw_error *kw_import(kw_unit *unit, kw_span source, LLVMContextRef context, LLVMModuleRef *module);

/* Gives the shared object, or the stage at which the job stops. */
kw_error *kw_generate(kw_unit *unit, LLVMModuleRef module, kw_text *output);

/* Whether the job compiles a variant of an export. */
bool kw_is_export(const kw_unit *unit);

/* The stages "opt" and "opt-remarks" of a source in LLVM IR: the optimized IR, a NUL, and what LLVM
 * printed. */
kw_error *kw_optimize_source(kw_unit *unit, kw_span source, kw_text *output);

#endif
