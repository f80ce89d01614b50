/* Making a file that runs with no Kernwright (format/export.h). Each variant is compiled as a job
 * of its own, and then they are linked together. */
#ifndef KW_COMPILER_LLVM_EXPORT_EXPORT_H
#define KW_COMPILER_LLVM_EXPORT_EXPORT_H

#include "compiler/llvm/link.h"
#include "format/weights/bundle.h"

/* The stage of such a job. */
#define KW_VARIANT_STAGE "export-variant"

typedef struct kw_compiled_variant {
    const kw_target *target;
    kw_objects objects;
    kw_span loadable; /* the same, linked for the engine */
} kw_compiled_variant;

typedef struct kw_export_parts {
    KW_VEC(kw_compiled_variant) variants;
    kw_stored_tensors tensors; /* the weights of them all, each once */
    KW_VEC(char *) elements;   /* of each tensor */
    kw_arena arena;
} kw_export_parts;

/* targets.c: a target for each CPU that `spec` lists, in the order of the variants. */
typedef KW_VEC(kw_target *) kw_targets;
kw_error *kw_export_targets(const char *spec, kw_targets *targets);

/* variants.c: the output of a variant's job, and the adding of a copy of that to the parts. */
kw_error *kw_emit_variant(kw_codegen *g, kw_text *output);
kw_error *kw_add_variant(kw_export_parts *parts, const kw_target *target, kw_span output);

/* variants.c: NULL if there is none of that name. */
const kw_stored_tensor *kw_find_tensor(const kw_export_parts *parts, const char *name);

/* variants.c: lays the tensors out and writes them as one bundle, which uses their elements up. */
void kw_bundle_tensors(kw_export_parts *parts, kw_text *bundle);

/* export.c: the archive of the runtime that a file for the target carries, for free(). */
kw_error *kw_find_export_runtime(const kw_target *target, char **path);

/* export.c: links the file that the job's stage asks for. */
kw_error *kw_link_export(const kw_job *job, kw_export_parts *parts, const char *runtime,
                         kw_text *output);

/* localize.c: of what an object from kw_link_partly defines, leaves only `kept` global. */
void kw_localize_symbols(kw_text *object, kw_names kept);

/* libraries.c: makes a shared library of an exported object. */
kw_error *kw_link_library(kw_codegen *g, kw_span object, kw_text *output);

/* tls.c: adds an object that reaches the thread-locals which the module imports. */
kw_error *kw_emit_tls_imports(kw_codegen *g, kw_objects *objects);

#endif
