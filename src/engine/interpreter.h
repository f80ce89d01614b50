/* The library's end of the interpreter, which runs in the compiler process: one job a request. */
#ifndef KW_ENGINE_INTERPRETER_H
#define KW_ENGINE_INTERPRETER_H

#include "engine/module.h"
#include "format/interpretation.h"
#include "format/job.h"

/* A source with its options, all copied, so that it can be asked about later. */
typedef struct kw_interpreter {
    kw_job job;
    kw_module_options waiting; /* `gives_up`, `context`, `timeout`; `weights` if the job has none */
} kw_interpreter;

kw_interpreter *kw_interpreter_create(const kw_job *job, const kw_module_options *options,
                                      kw_arena *arena);

/* What it gives lives in `arena`. */
kw_error *kw_interpreter_read_entries(const kw_interpreter *interpreter, kw_arena *arena,
                                      kw_manifest *manifest);
kw_error *kw_interpreter_ask(const kw_interpreter *interpreter, kw_interpreter_request *request,
                             kw_arena *arena, kw_interpreter_answer *answer);

/* Checks values against a function's first arguments, and copies them. */
kw_error *kw_pack_arguments(const kw_function *function, const kw_value *arguments, size_t count,
                            kw_arena *arena, kw_dense_list *packed);

/* A copy of a scalar or an array. */
kw_dense kw_pack_value(const kw_value *value, kw_arena *arena);

/* A view of the elements. */
kw_array kw_dense_view(const kw_dense *dense);

/* The error of a call that did not return. */
KW_ERROR_MAKER kw_error *kw_outcome_error(const kw_outcome *outcome);

/* kw_function_call, for a module that is interpreted. The counts are right. */
kw_error *kw_interpreter_call(const kw_function *function, const kw_value *arguments,
                              kw_value *results);

#endif
