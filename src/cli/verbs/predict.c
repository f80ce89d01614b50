/* `kernwright predict`: the hardware model's cycles for each block of a file. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/blocks.h"
#include "cli/output.h"
#include "cli/target_flags.h"

#include <kernwright/calibrate.h>

#include <stdio.h>

typedef struct predict {
    kw_block_job job;
    const char *calibration;
    kw_predictor *predictor;
} predict;

static const kw_flag model_flags[] = {
    {"calibration", "FILE", kw_flag_text, offsetof(predict, calibration),
     "a table of `kernwright calibrate`, built-in or none; by default, the stored one"},
    {0},
};

static bool is_busiest(const kw_prediction *prediction, uint32_t unit) {
    return prediction->busiest_units >> unit & 1;
}

static void add_chain(const kw_prediction *prediction, const kw_block *block, kw_text *text) {
    enum { MOST_SHOWN = 8 };
    for (size_t i = 0; i < KW_MIN(prediction->chain_length, MOST_SHOWN); i++) {
        const char *instruction = block->instructions[prediction->chain[i].index].text;
        kw_text_printf(text, "%s%.*s", i ? " > " : " ", (int)strcspn(instruction, "\t \n"),
                       instruction);
    }
    if (prediction->chain_length > MOST_SHOWN)
        kw_text_printf(text, " > %zu more", prediction->chain_length - MOST_SHOWN);
}

static void add_details(const kw_prediction *prediction, const kw_block *block, kw_text *text) {
    kw_text_put(text, kw_limit_name(prediction->bottleneck));
    for (uint32_t unit = 0; unit < prediction->cpu->unit_count; unit++)
        if (prediction->bottleneck == KW_LIMIT_PORTS && is_busiest(prediction, unit))
            kw_text_printf(text, " %s", prediction->cpu->resources[unit].name);
    if (prediction->bottleneck == KW_LIMIT_CHAIN)
        add_chain(prediction, block, text);
    kw_text_printf(text, "; %.2f without that limit", prediction->cycles_without);
}

static void add_json(const kw_prediction *prediction, json_t *block) {
    json_t *limits = json_object(), *ports = json_array(), *chain = json_array();
    for (kw_limit limit = 0; limit < KW_LIMIT_COUNT; limit++)
        if (prediction->limits[limit] > 0)
            json_object_set_new(limits, kw_limit_name(limit), json_real(prediction->limits[limit]));
    for (uint32_t unit = 0; unit < prediction->cpu->unit_count; unit++)
        if (is_busiest(prediction, unit))
            json_array_append_new(ports, json_string(prediction->cpu->resources[unit].name));
    for (size_t i = 0; i < prediction->chain_length; i++)
        json_array_append_new(chain, json_integer(prediction->chain[i].index));
    json_object_update_new(block, json_pack("{ss sf si so so so}", "bottleneck",
                                            kw_limit_name(prediction->bottleneck), "cycles_without",
                                            prediction->cycles_without, "micro_ops",
                                            (int)prediction->micro_ops, "limits", limits,
                                            "busiest_ports", ports, "chain", chain));
}

static kw_error *predict_block(void *context, const kw_block *block, kw_answer *answer) {
    const predict *verb = context;
    kw_prediction *prediction;
    KW_TRY(kw_predict(verb->predictor, block, &(kw_predict_options){verb->job.flags.unrolled},
                      &prediction));
    answer->cycles = prediction->cycles;
    if (answer->details)
        add_details(prediction, block, answer->details);
    if (answer->json)
        add_json(prediction, answer->json);
    kw_prediction_destroy(prediction);
    return NULL;
}

static kw_error *create_predictor(const kw_target_flags *flags, kw_arena *arena, predict *verb) {
    const char *spec;
    kw_target *target;
    KW_TRY(kw_target_flags_spec(flags, arena, &spec));
    KW_TRY(kw_target_create(spec, &target));
    kw_error *error = kw_predictor_create_calibrated(target, verb->calibration, &verb->predictor);
    kw_target_destroy(target);
    return error;
}

kw_error *kw_verb_predict(kw_invocation *invocation) {
    predict verb = {{.answer = predict_block, .context = &verb}};
    kw_target_flags target = {0};
    const kw_command command = {
        "kernwright predict FILE [flags]",
        "Prints the cycles that an iteration of each block takes, by a model of the CPU.\n"
        "FILE is assembly, whose blocks stand between LLVM-MCA-BEGIN and LLVM-MCA-END comments\n"
        "if it has any, or a .hex file with the machine code of one block on each line.",
        "kernwright predict loop.s -mcpu=icelake-server --details\n"
        "kernwright predict blocks.hex -mcpu=skylake --unrolled",
        (kw_flag_group[]){{"Blocks", kw_block_flag_table, &verb.job.flags},
                          {"Target", kw_target_flag_table, &target},
                          {NULL, model_flags, &verb},
                          {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    KW_TRY(create_predictor(&target, &invocation->arena, &verb));

    const kw_predictor_info *info = kw_predictor_describe(verb.predictor);
    verb.job.model = kw_predictor_model(verb.predictor);
    verb.job.document = json_pack(
        "{ss ss? sb so so}", "cpu", info->cpu, "family", info->family, "checked", info->checked,
        "evidence", kw_json_text(info->evidence), "calibration", kw_json_text(info->calibration));
    kw_error *error = kw_answer_blocks(&verb.job, &operands, invocation);
    if (!error && !verb.job.flags.json && fflush(stdout) == 0)
        fprintf(stderr, "%s: %s\n", info->cpu, info->evidence);
    kw_predictor_destroy(verb.predictor);
    return error;
}
