#include "compiler/driver/interpreting.h"

#include "compiler/answer.h"
#include "compiler/driver/pipeline.h"
#include "compiler/import/import.h"
#include "compiler/interpret/interpret.h"
#include "compiler/ir/inspect.h"
#include "compiler/ir/passes.h"
#include "compiler/lower/steps.h"

#include <llvm-c/Core.h>

typedef struct observed_unit {
    kw_unit unit;
    kw_interpreter_request request;
    kw_interpreter_answer answer;
} observed_unit;

/* These have no one definition that an interpreter could follow. Tests hold their lowerings to
 * their specifications. */
static kw_error *lower_front_ends(kw_unit *unit) {
    if (kw_contains(unit->module, KW_GENERIC_DIALECTS))
        KW_TRY(kw_import_generic_forms(unit));
    if (kw_contains(unit->module, "tosa. quant. shape."))
        KW_TRY(kw_import_dialects(unit));
    if (kw_contains(unit->module,
                    "linalg.winograd_filter_transform linalg.winograd_input_transform "
                    "linalg.winograd_output_transform"))
        KW_TRY(kw_decompose_winograd(unit));
    return NULL;
}

static kw_error *interpret(observed_unit *job, kw_text *output) {
    job->unit.observer = NULL;
    KW_TRY(lower_front_ends(&job->unit));
    kw_set_activity("interpreting");
    kw_interpret(&job->unit, &job->request, &job->answer);
    kw_wire_interpreter_answer(&(kw_wire){.out = output}, &job->answer);
    return NULL;
}

/* It may be inside a pass manager, so the job ends here. */
static _Noreturn void interpret_and_answer(observed_unit *job, kw_error *error) {
    kw_text output = {0};
    error = error ? error : interpret(job, &output);
    kw_answer(error, kw_text_span(&output));
}

/* Each operation of the source's schedule counts as a step: the schedule is cut short after it. */
static void count_transforms(observed_unit *job) {
    kw_unit *unit = &job->unit;
    KW_EACH_UNDER (sequence, unit->module, "transform.named_sequence") {
        if (!kw_span_is(kw_string_attribute(*sequence, "sym_name"), "__transform_main"))
            continue;
        MlirOperation end = mlirBlockGetTerminator(kw_body(*sequence));
        kw_op_list later = {0};
        KW_EACH_OP (op, kw_body(*sequence)) {
            if (op.ptr != end.ptr && job->answer.step_count == job->request.after_step) {
                kw_vec_push(&later, op);
            } else if (op.ptr != end.ptr) {
                job->answer.step_count++;
                job->answer.step = kw_op_name(op);
                job->answer.step_location = kw_op_location(op);
            }
        }
        if (job->answer.step_count < job->request.after_step)
            break;
        while (later.count)
            mlirOperationDestroy(later.items[--later.count]);
        unit->observer = NULL;
        interpret_and_answer(job, kw_apply_own_schedule(unit));
    }
}

static void on_step(kw_unit *unit, const char *step) {
    observed_unit *job = (observed_unit *)unit;
    job->answer.step = step;
    job->answer.step_location = (kw_location){0};
    if (++job->answer.step_count == job->request.after_step)
        interpret_and_answer(job, NULL);
    if (strcmp(step, "read-entries") == 0)
        count_transforms(job);
}

static kw_error *interpret_after_step(observed_unit *job, kw_span source, kw_text *output) {
    job->unit.observer = on_step;
    KW_TRY(kw_lower(&job->unit, source, LLVMContextCreate(), &(LLVMModuleRef){0}, output));
    kw_wire_interpreter_answer(&(kw_wire){.out = output}, &job->answer);
    return NULL;
}

kw_error *kw_interpret_job(const kw_unit *given, kw_span source, kw_text *output) {
    observed_unit job = {*given};
    kw_unit *unit = &job.unit;
    kw_wire_interpreter_request(&(kw_wire){.in = unit->job->request, .arena = &unit->arena},
                                &job.request);
    if (job.request.after_step)
        return interpret_after_step(&job, source, output);

    kw_open_context(unit);
    KW_TRY(kw_parse_source(unit, source));
    KW_TRY(kw_read_entries(unit));
    if (!kw_stops_at(unit, KW_ENTRIES_STAGE))
        return interpret(&job, output);
    kw_manifest_encode(&(kw_manifest){.triple = "",
                                      .cpu = "interpreter",
                                      .entries = {unit->entries.items, unit->entries.count}},
                       output);
    return NULL;
}
