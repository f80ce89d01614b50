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

/* export/localize.c: of what an object from kw_link_partly defines, leaves only `kept` global. */
void kw_localize_symbols(kw_text *object, kw_names kept);

/* export/libraries.c: makes a shared library of an exported object. */
kw_error *kw_link_library(kw_codegen *g, kw_span object, kw_text *output);

/* export/tls.c: for an export, adds an object that reaches the thread-locals which the module
 * imports. */
kw_error *kw_emit_tls_imports(kw_codegen *g, kw_objects *objects);

/* export/export.c: emits and links a file that carries its own runtime. */
kw_error *kw_export_code(kw_codegen *g, kw_text *output);

#endif
