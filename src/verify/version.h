/* One version of a kernel, and the two ways to learn what it does with a list of calls. */
#ifndef KW_VERIFY_VERSION_H
#define KW_VERIFY_VERSION_H

#include "engine/interpreter.h"

typedef struct kw_kernel_version {
    kw_source source;
    kw_module_options options;
    const char *entry;
    kw_span object; /* its compiled code; no bytes until that is needed */
    kw_module *module;
    const kw_function *function;
    kw_arena *arena;
} kw_kernel_version;

typedef struct kw_call_list {
    kw_requested_call *items;
    size_t count;
} kw_call_list;

/* Interprets the source, or what `after_step` steps of the lowering make of it. */
kw_error *kw_version_interpret(const kw_kernel_version *version, kw_call_list calls,
                               uint32_t after_step, kw_interpreter_answer *answer);

/* Compiles it if need be, and loads it with fresh globals. */
kw_error *kw_version_load(kw_kernel_version *version);

/* Runs the compiled code on copies of the arguments. A failed check is an outcome. */
kw_error *kw_version_run(kw_kernel_version *version, const kw_requested_call *call,
                         kw_outcome *outcome);

void kw_version_unload(kw_kernel_version *version);

/* A view of an argument, as the function's type wants it. */
kw_value kw_argument_value(const kw_type *type, const kw_dense *dense);

#endif
