/* `kernwright measure`: the cycles that each block of a file takes on this machine. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/blocks.h"

#include <kernwright/calibrate.h>
#include <kernwright/measure.h>

#include <stdio.h>

typedef struct measure {
    kw_block_job job;
    kw_measure_options options;
    size_t measured, disturbed;
    double total_spread, widest_spread;
    kw_measurement last;
} measure;

static const kw_flag flags[] = {
    {"timeout", "S", kw_flag_seconds, offsetof(measure, options.seconds),
     "the seconds after which a block counts as hung; 2 by default"},
    {0},
};

static kw_error *measure_block(void *context, const kw_block *block, kw_answer *answer) {
    measure *verb = context;
    kw_measurement result;
    KW_TRY(kw_measure(block, &verb->options, &result));
    answer->cycles = result.cycles;
    if (answer->details)
        kw_text_printf(answer->details, "spread %.1f%% over %u samples%s", 100 * result.spread,
                       result.samples, result.disturbed ? "; the core was shared" : "");
    if (answer->json)
        json_object_update_new(answer->json,
                               json_pack("{sf si sf sb sb}", "spread", result.spread, "samples",
                                         (int)result.samples, "hertz", result.hertz, "counted",
                                         result.counted, "disturbed", result.disturbed));
    verb->measured++;
    verb->disturbed += result.disturbed;
    verb->total_spread += result.spread;
    verb->widest_spread = KW_MAX(verb->widest_spread, result.spread);
    verb->last = result;
    return NULL;
}

static void summarize(const measure *verb, const char *cpu) {
    fprintf(stderr, "%s at %.2f GHz, by %s: spread %.1f%%", cpu, verb->last.hertz / 1e9,
            verb->last.counted ? "its cycle counter" : "calibrated time",
            100 * verb->total_spread / (double)verb->measured);
    if (verb->measured > 1)
        fprintf(stderr, " on average, %.1f%% at most", 100 * verb->widest_spread);
    if (verb->disturbed)
        fprintf(stderr, "; other work shared the core for %zu of %zu blocks, which may read high",
                verb->disturbed, verb->measured);
    fputc('\n', stderr);
}

kw_error *kw_verb_measure(kw_invocation *invocation) {
    measure verb = {{.answer = measure_block, .context = &verb}};
    const kw_command command = {
        "kernwright measure FILE [flags]",
        "Runs each block in a child process, and prints the cycles that an iteration takes.\n"
        "FILE is as for `kernwright predict`. The memory that a block touches is mapped for it.\n"
        "The spread is the range of the middle half of the samples, over the answer.",
        "echo 'imul %rax, %rax' | kernwright measure -\n"
        "kernwright measure blocks.hex --unrolled --details",
        (kw_flag_group[]){
            {"Blocks", kw_block_flag_table, &verb.job.flags}, {"Measuring", flags, &verb}, {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    verb.options.unrolled = verb.job.flags.unrolled;

    kw_target *host;
    kw_predictor *predictor; /* whose model is of the real CPU, whatever a hypervisor calls it */
    KW_TRY(kw_target_create(NULL, &host));
    kw_error *error = kw_predictor_create_calibrated(host, KW_NO_CALIBRATION, &predictor);
    kw_target_destroy(host);
    KW_TRY(error);
    const char *cpu = kw_predictor_describe(predictor)->cpu;
    verb.job.model = kw_predictor_model(predictor);
    verb.job.document = json_pack("{ss}", "cpu", cpu);
    error = kw_answer_blocks(&verb.job, &operands, invocation);
    if (verb.measured && !verb.job.flags.json && fflush(stdout) == 0)
        summarize(&verb, cpu);
    kw_predictor_destroy(predictor);
    return error;
}
