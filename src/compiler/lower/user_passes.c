#include "compiler/lower/user_passes.h"

#include "compiler/ir/inspect.h"
#include "compiler/ir/passes.h"
#include "compiler/lower/workarounds.h"

#define STAGES "input tensors buffers loops llvm-dialect"

/* A `;` inside a pass's options or a nested pipeline belongs to that. */
static kw_span next_pipeline(kw_span *rest) {
    size_t size = 0;
    for (int depth = 0; size < rest->size && (depth || rest->data[size] != ';'); size++)
        depth += !!strchr("({", rest->data[size]) - !!strchr(")}", rest->data[size]);
    kw_span pipeline = {rest->data, size};
    *rest = (kw_span){rest->data + size, rest->size - size};
    kw_span_skip(rest, ";");
    return kw_span_trim(pipeline);
}

static kw_span take_stage(kw_span *pipeline) {
    size_t size = strcspn(pipeline->data, ":;,({");
    if (size >= pipeline->size || pipeline->data[size] != ':')
        return kw_span_of("input");
    kw_span stage;
    kw_span_next(pipeline, ':', &stage);
    *pipeline = kw_span_trim(*pipeline);
    return kw_span_trim(stage);
}

static kw_error *run_pipeline(kw_unit *unit, kw_span pipeline) {
    /* mlir-opt's -pass-pipeline names the module, where ours is implied. */
    kw_span inner = pipeline;
    if (kw_span_skip(&inner, "builtin.module(") && pipeline.data[pipeline.size - 1] == ')')
        pipeline = (kw_span){inner.data, inner.size - 1};
    KW_TRY(kw_run_stock_passes(unit, kw_arena_string(&unit->arena, pipeline)));
    return kw_verify(unit, unit->module);
}

kw_error *kw_run_user_passes(kw_unit *unit, const char *stage) {
    for (kw_span rest = kw_span_of(unit->options->passes ?: ""); rest.size;) {
        kw_span pipeline = next_pipeline(&rest), wanted = take_stage(&pipeline);
        if (!kw_is_listed(wanted, STAGES))
            return kw_error_create(KW_ERROR_USAGE,
                                   "passes cannot run at '%.*s'; the stages are: " STAGES,
                                   KW_SPAN_ARGS(wanted));
        if (kw_span_is(wanted, stage))
            KW_TRY(run_pipeline(unit, pipeline));
    }
    return NULL;
}

/* A job has a process to itself. */
static kw_text *all_listed, last_listed;

static void list_if_changed(kw_unit *unit, const char *step) {
    kw_text now = {0};
    mlirOperationPrint(unit->module, kw_append_ref, &now);
    if (!kw_span_is(kw_text_span(&last_listed), kw_text_string(&now)))
        kw_text_printf(all_listed, "%s// After %s\n%s", all_listed->size ? "// -----\n" : "", step,
                       kw_text_string(&now));
    kw_text_destroy(&last_listed);
    last_listed = now;
}

void kw_list_passes(kw_unit *unit, kw_text *listing) {
    all_listed = listing;
    unit->observer = list_if_changed;
    list_if_changed(unit, "parsing");
}

kw_error *kw_with_last_listed(kw_error *error) {
    if (!error || !last_listed.size)
        return error;
    return kw_error_create_at(error->kind, error->location, "%s\n// Before that:\n%s",
                              error->message, kw_text_string(&last_listed));
}
