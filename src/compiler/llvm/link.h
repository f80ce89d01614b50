/* From a module's objects to the file that a job gives. */
#ifndef KW_COMPILER_LLVM_LINK_H
#define KW_COMPILER_LLVM_LINK_H

#include "compiler/llvm/module.h"

/* link.c: into a shared object, or into one object that can be linked again. */
kw_error *kw_link(kw_codegen *g, const kw_objects *objects, kw_names more_flags, kw_text *output);
kw_error *kw_link_partly(kw_codegen *g, const kw_objects *objects, kw_names more_flags,
                         kw_text *output);
kw_error *kw_attach_section(kw_text *linked, const char *name, kw_span content);

/* codegen.c: links what the engine loads, with its lines and its manifest. */
kw_error *kw_link_for_engine(kw_codegen *g, const kw_objects *objects, kw_text *output);

#endif
