/* An LLVM module on its way to machine code: its target machine, and the emitting of it. */
#ifndef KW_COMPILER_LLVM_MODULE_H
#define KW_COMPILER_LLVM_MODULE_H

#include "compiler/ir/map.h"
#include "compiler/unit.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

typedef struct kw_codegen {
    kw_unit *unit;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTargetMachineRef machine;
    kw_strings features; /* that the code may use */
    kw_strings missing;  /* what the code needs and this machine lacks */
    kw_map strings;      /* from a constant string to the variable that holds it */
} kw_codegen;

/* machine.c: makes the target machine, and fits the module and its functions to it. */
kw_error *kw_choose_machine(kw_codegen *g);
kw_error *kw_create_machine(kw_codegen *g, const char *cpu); /* the first step alone */

/* emit.c: the work of one process. */
kw_error *kw_optimize_code(kw_codegen *g);
kw_error *kw_emit_code(kw_codegen *g, LLVMCodeGenFileType kind, kw_text *output);

/* parts.c: optimizes and emits, on several cores where that pays. */
typedef KW_VEC(kw_span) kw_objects;
kw_error *kw_emit_objects(kw_codegen *g, kw_objects *objects);

/* emit.c: a module that is linked beside `g`'s, unoptimized and with native thread-locals. */
kw_codegen kw_begin_side_module(const kw_codegen *g, const char *name);
kw_error *kw_emit_side_module(const kw_codegen *g, kw_codegen *side, kw_objects *objects);

#endif
