#include "engine/interpreter.h"

#include "base/clock.h"
#include "base/error.h"
#include "engine/arguments.h"
#include "engine/client.h"
#include "engine/copies.h"
#include "engine/weights/supply.h"

#include <stdio.h>

kw_interpreter *kw_interpreter_create(const kw_job *job, const kw_module_options *options,
                                      kw_arena *arena) {
    kw_interpreter *interpreter = kw_arena_alloc(arena, 1, sizeof *interpreter);
    kw_text encoded = {0};
    kw_job_encode(job, &encoded);
    char *copy = kw_arena_alloc(arena, encoded.size + job->source.bytes.size, 1);
    memcpy(mempcpy(copy, encoded.data, encoded.size), job->source.bytes.data,
           job->source.bytes.size);
    kw_job_decode((kw_span){copy, encoded.size + job->source.bytes.size}, arena, &interpreter->job);
    kw_text_destroy(&encoded);
    interpreter->waiting = (kw_module_options){
        .gives_up = options->gives_up, .context = options->context, .timeout = options->timeout};
    return interpreter;
}

typedef struct patience {
    const kw_module_options *options;
    uint64_t start;
    bool timed_out;
} patience;

static bool runs_out(void *context) {
    patience *p = context;
    p->timed_out =
        p->options->timeout > 0 && (double)(kw_clock_ns() - p->start) / 1e9 > p->options->timeout;
    return p->timed_out || (p->options->gives_up && p->options->gives_up(p->options->context));
}

static kw_error *run_job(const kw_interpreter *interpreter, const char *stage, kw_span request,
                         kw_arena *arena, kw_span *reply) {
    kw_job job = interpreter->job;
    job.emit = stage;
    job.request = request;
    patience p = {&interpreter->waiting, kw_clock_ns()};
    kw_text output = {0}, weights = {0};
    kw_error *error = kw_weights_write(&interpreter->waiting.weights, &weights);
    job.weights = weights.size ? kw_text_span(&weights) : job.weights;
    if (!error)
        error = kw_compiler_run(&job, -1, &(kw_module_options){.gives_up = runs_out, .context = &p},
                                &output);
    kw_text_destroy(&weights);
    *reply = (kw_span){kw_arena_copy(arena, output.data, output.size, 1), output.size};
    kw_text_destroy(&output);
    if (!p.timed_out)
        return error;
    kw_error_destroy(error);
    return kw_error_create(KW_ERROR_STOPPED, "the kernel was stopped at its timeout of %g s",
                           p.options->timeout);
}

kw_error *kw_interpreter_read_entries(const kw_interpreter *interpreter, kw_arena *arena,
                                      kw_manifest *manifest) {
    kw_interpreter untimed = *interpreter;
    untimed.waiting.timeout = 0;
    kw_span reply;
    KW_TRY(run_job(&untimed, KW_ENTRIES_STAGE, (kw_span){0}, arena, &reply));
    return kw_manifest_decode(reply, arena, manifest);
}

kw_error *kw_interpreter_ask(const kw_interpreter *interpreter, kw_interpreter_request *request,
                             kw_arena *arena, kw_interpreter_answer *answer) {
    kw_text encoded = {0};
    kw_wire_interpreter_request(&(kw_wire){.out = &encoded}, request);
    kw_wire reply = {.arena = arena};
    kw_error *error =
        run_job(interpreter, KW_INTERPRET_STAGE, kw_text_span(&encoded), arena, &reply.in);
    kw_text_destroy(&encoded);
    KW_TRY(error);
    *answer = (kw_interpreter_answer){0};
    kw_wire_interpreter_answer(&reply, answer);
    return reply.damaged ? kw_error_create(KW_ERROR_INTERNAL, "the interpreter's answer is damaged")
                         : NULL;
}

kw_array kw_dense_view(const kw_dense *dense) {
    return kw_array_view(dense->element, dense->rank, dense->shape, (void *)dense->bytes.data);
}

kw_dense kw_pack_value(const kw_value *value, kw_arena *arena) {
    kw_array from = value->kind == KW_VALUE_ARRAY
                        ? value->array
                        : kw_array_view(value->scalar.element, 0, NULL,
                                        (void *)KW_SCALAR_BYTES(&value->scalar));
    kw_dense dense = {from.element, from.rank};
    memcpy(dense.shape, from.shape, from.rank * sizeof *from.shape);
    size_t size = kw_array_count(&from) * kw_element_size(from.element);
    dense.bytes = (kw_span){kw_arena_alloc(arena, size, 1), size};
    kw_array to = kw_dense_view(&dense);
    kw_array_copy(&from, &to);
    return dense;
}

static bool fits(const kw_value *value, const kw_type *type) {
    if (value->kind != KW_VALUE_ARRAY)
        return value->kind == KW_VALUE_SCALAR && type->kind == KW_TYPE_SCALAR &&
               kw_element_fits(value->scalar.element, type);
    return type->kind == KW_TYPE_POINTER || (kw_array_fits(&value->array, type) &&
                                             (value->array.data || !kw_array_count(&value->array)));
}

kw_error *kw_pack_arguments(const kw_function *function, const kw_value *arguments, size_t count,
                            kw_arena *arena, kw_dense_list *packed) {
    const kw_signature *entry = function->signature;
    *packed = (kw_dense_list){kw_arena_alloc(arena, count, sizeof(kw_dense)), count};
    for (size_t i = 0; i < count; i++) {
        if (!fits(&arguments[i], &entry->arguments[i]))
            return kw_wrong_argument(function, i, &arguments[i]);
        packed->items[i] = kw_pack_value(&arguments[i], arena);
    }
    return NULL;
}

kw_error *kw_outcome_error(const kw_outcome *outcome) {
    kw_error_kind kind = outcome->ending == KW_NOT_INTERPRETED ? KW_ERROR_UNSUPPORTED
                         : outcome->ending == KW_OVER_BUDGET   ? KW_ERROR_LIMIT
                                                               : KW_ERROR_FAULT;
    return kw_error_create_at(kind, outcome->location, "%s", outcome->message);
}

/* The interpreter gets copies, which would part memrefs that share elements. */
static kw_error *check_memrefs(const kw_function *function, const kw_value *arguments) {
    const kw_signature *entry = function->signature;
    for (size_t i = 0; i < entry->argument_count; i++) {
        if (!entry->arguments[i].written)
            continue;
        if (arguments[i].array.read_only)
            return kw_wrong_argument(function, i, &arguments[i]);
        for (size_t j = 0; j < entry->argument_count; j++)
            if (j != i && entry->arguments[j].kind == KW_TYPE_MEMREF &&
                kw_arrays_overlap(&arguments[i].array, &arguments[j].array))
                return kw_error_create_at(
                    KW_ERROR_UNSUPPORTED, entry->location,
                    "arguments %zu and %zu of @%s overlap in memory that it may "
                    "write, which the interpreter cannot take",
                    KW_MIN(i, j) + 1, KW_MAX(i, j) + 1, entry->name);
    }
    return NULL;
}

static kw_error *unpack_result(const kw_dense *dense, const kw_type *type, kw_value *result) {
    *result = (kw_value){KW_VALUE_SCALAR, .scalar = {dense->element}};
    if (type->kind == KW_TYPE_SCALAR) {
        memcpy(KW_SCALAR_BYTES(&result->scalar), dense->bytes.data, dense->bytes.size);
        return NULL;
    }
    KW_TRY(kw_array_create(dense->element, dense->rank, dense->shape, &result->array));
    result->kind = KW_VALUE_ARRAY;
    memcpy(result->array.data, dense->bytes.data, dense->bytes.size);
    return NULL;
}

static kw_error *deliver(const kw_signature *entry, const kw_outcome *outcome,
                         const kw_value *arguments, kw_value *results) {
    fwrite(outcome->printed.data, 1, outcome->printed.size, stdout);
    if (outcome->ending != KW_RETURNED)
        return kw_outcome_error(outcome);
    const kw_dense *output = outcome->outputs.items;
    for (size_t i = 0; i < entry->result_count; i++) {
        kw_error *error = unpack_result(output++, &entry->results[i], &results[i]);
        while (error && i--)
            kw_value_destroy(&results[i]);
        KW_TRY(error);
    }
    for (size_t i = 0; i < entry->argument_count; i++) {
        if (entry->arguments[i].kind != KW_TYPE_MEMREF)
            continue;
        kw_array after = kw_dense_view(output++);
        after.element = arguments[i].array.element;
        if (entry->arguments[i].written)
            kw_array_copy(&after, &arguments[i].array);
    }
    return NULL;
}

kw_error *kw_interpreter_call(const kw_function *function, const kw_value *arguments,
                              kw_value *results) {
    kw_arena arena = {0};
    kw_requested_call call = {function->signature->name};
    kw_interpreter_answer answer;
    kw_error *error = kw_pack_arguments(function, arguments, function->signature->argument_count,
                                        &arena, &call.arguments);
    if (!error)
        error = check_memrefs(function, arguments);
    if (!error)
        error = kw_interpreter_ask(function->module->interpreter,
                                   &(kw_interpreter_request){.calls = {&call, 1}}, &arena, &answer);
    if (!error)
        error = deliver(function->signature, answer.outcomes.items, arguments, results);
    kw_arena_destroy(&arena);
    return kw_error_locate(error, function->signature->location);
}
