/* An LLVM module on its way to machine code, and the steps that take it there, in their order. */
#ifndef KW_COMPILER_CODEGEN_MODULE_H
#define KW_COMPILER_CODEGEN_MODULE_H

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

/* emit.c: the work of one process. */
kw_error *kw_optimize_code(kw_codegen *g);
kw_error *kw_emit_code(kw_codegen *g, LLVMCodeGenFileType kind, kw_text *output);

/* parts.c: optimizes and emits, on several cores where that pays. */
typedef KW_VEC(kw_span) kw_objects;
kw_error *kw_emit_objects(kw_codegen *g, kw_objects *objects);

/* link.c: into a shared object, or into one object that can be linked again. */
kw_error *kw_link(kw_codegen *g, const kw_objects *objects, kw_names more_flags, kw_text *output);
kw_error *kw_link_partly(kw_codegen *g, const kw_objects *objects, kw_names more_flags,
                         kw_text *output);
kw_error *kw_attach_section(kw_text *linked, const char *name, kw_span content);

/* codegen.c: links what the engine loads, with its lines and its manifest. */
kw_error *kw_link_for_engine(kw_codegen *g, const kw_objects *objects, kw_text *output);

/* localize.c: of what an object from kw_link_partly defines, leaves only `kept` global. */
void kw_localize_symbols(kw_text *object, kw_names kept);

/* libraries.c: makes a shared library of an exported object. */
kw_error *kw_link_library(kw_codegen *g, kw_span object, kw_text *output);

/* tls.c: for an export, adds an object that reaches the thread-locals which the module imports. */
kw_error *kw_emit_tls_imports(kw_codegen *g, kw_objects *objects);

/* export.c: emits and links a file that carries its own runtime. */
kw_error *kw_export_code(kw_codegen *g, kw_text *output);

#endif
