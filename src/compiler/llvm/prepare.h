/* What is done to a module before LLVM optimizes it, in order. */
#ifndef KW_COMPILER_LLVM_PREPARE_H
#define KW_COMPILER_LLVM_PREPARE_H

#include "compiler/llvm/module.h"

/* guards.c: gives requirements and allocations their meaning, and guards integer division. */
void kw_insert_guards(kw_codegen *g);

/* threads.c: makes a failure on a thread of the module's own, or of OpenMP's, the call's. */
void kw_adopt_threads(kw_codegen *g);

/* bools.c: loads and stores each i1 as a byte, of which any but 0 is true. */
void kw_widen_bool_accesses(kw_codegen *g);

/* wrappers.c: adds each entry's packed form (format/manifest.h), and hides all else. */
kw_error *kw_wrap_entries(kw_codegen *g);

/* intrinsics.c */
kw_error *kw_prepare_intrinsics(kw_codegen *g);

/* constants.c: makes large arrays cheap to emit. */
void kw_flatten_constants(kw_codegen *g);

/* bulk.c: keeps the optimizer's time, and the code generator's, in step with the module's size. */
void kw_cut_call_chains(LLVMModuleRef module);
void kw_cut_long_blocks(LLVMModuleRef module);

/* workarounds/x86.c, after the optimizer. */
void kw_avoid_x86_faults(kw_codegen *g);

#endif
