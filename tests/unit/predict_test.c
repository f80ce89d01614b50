/* The hardware model through its C interface. cli/test_predict.py has a case for each mechanism. */
#include "unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "hardware/host.h"
#include "hardware/tables/pattern.h"

#include <kernwright/measure.h>
#include <kernwright/predict.h>

#include <math.h>

typedef struct rig {
    kw_target *target;
    kw_predictor *predictor;
    kw_reader *reader;
} rig;

static rig open_rig(const char *spec, bool encode) {
    rig opened;
    assert_ok(kw_target_create(spec, &opened.target));
    assert_ok(kw_predictor_create(opened.target, &opened.predictor));
    assert_ok(kw_reader_create(kw_predictor_model(opened.predictor),
                               &(kw_reader_options){.encode = encode}, &opened.reader));
    return opened;
}

static void close_rig(rig opened) {
    kw_reader_destroy(opened.reader);
    kw_predictor_destroy(opened.predictor);
    kw_target_destroy(opened.target);
}

static kw_block *block_of(rig opened, const char *text) {
    size_t count;
    kw_block *block;
    assert_ok(kw_reader_parse(opened.reader, (kw_source){"t.s", kw_span_of(text)}, &count));
    assert_ok(kw_reader_region(opened.reader, 0, &block));
    return block;
}

static uint32_t below(uint64_t *seed, uint32_t limit) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed >> 33) % limit;
}

/* R, Y and N stand for a general register, a vector register and an offset. */
static kw_block *random_block(rig opened, uint64_t *seed) {
    static const char *const forms[] = {"add R, R",
                                        "imul R, R",
                                        "mov R, R",
                                        "xor R, R",
                                        "adc R, R",
                                        "mov N(%rsi), R",
                                        "mov R, N(%rsi)",
                                        "add R, N(%rsi)",
                                        "add $8, %rsi",
                                        "movb $1, N(%rsi)",
                                        "push R",
                                        "pop R",
                                        "mov N(%rsp), R",
                                        "lea N(R,R), R",
                                        "cmp R, R; jne out",
                                        "cmovb R, R",
                                        "div R",
                                        "vmulps N(%rsi), Y, Y",
                                        "vpshufb Y, Y, Y",
                                        "vmovups Y, N(%rsi)",
                                        "vdivps Y, Y, Y",
                                        "lock incq (R)",
                                        "call f"};
    kw_text text = {0};
    for (uint32_t left = 1 + below(seed, 12); left > 0; left--) {
        for (const char *at = forms[below(seed, KW_COUNT(forms))]; *at; at++) {
            uint32_t choice = below(seed, 4);
            if (strchr("RYN", *at))
                kw_text_printf(&text, "%s%u",
                               *at == 'R'   ? "%r"
                               : *at == 'Y' ? "%ymm"
                                            : "",
                               *at == 'N' ? 8 * choice : 8 + choice);
            else
                kw_text_append(&text, at, 1);
        }
        kw_text_put(&text, "\n");
    }
    kw_block *block = block_of(opened, text.data);
    kw_text_destroy(&text);
    return block;
}

static void check_chain(const kw_prediction *prediction, const kw_block *block) {
    double cycles = 0, iterations = 0;
    for (size_t i = 0; i < prediction->chain_length; i++) {
        assert_true(prediction->chain[i].index < block->count);
        cycles += prediction->chain[i].cycles;
        iterations += prediction->chain[i].carried;
    }
    assert_true(fabs(prediction->limits[KW_LIMIT_CHAIN] * iterations - cycles) < 1e-6);
}

/* The limits are worked out without the simulator, so each checks the other. */
static void check_against_a_run(const kw_prediction *prediction, const kw_block *block) {
    kw_analysis *analysis;
    assert_ok(
        kw_prediction_analyze(prediction, &(kw_analysis_options){{400}, KW_VIEW_ALL}, &analysis));
    double cycles = analysis->summary->cycles_per_iteration;
    for (kw_limit limit = 0; limit < KW_LIMIT_SCHEDULING; limit++)
        assert_true(prediction->limits[limit] <= cycles * 1.02);
    assert_true(prediction->cycles_without <= prediction->cycles);
    assert_int_equal(analysis->block->count, block->count);
    assert_int_equal(analysis->summary->micro_ops, 400 * prediction->micro_ops);
    for (size_t i = 0; i < block->count; i++) {
        const kw_timeline_row *row = &analysis->timeline->rows[i];
        assert_true(row->dispatched <= row->issued && row->issued <= row->executed &&
                    row->executed < row->retired);
    }
    free(kw_analysis_text((const kw_analysis *[]){analysis}, 1));
    kw_analysis_destroy(analysis);
}

TEST(no_run_beats_a_limit) {
    static const char *const specs[] = {"x86_64 -mcpu=haswell", "x86_64 -mcpu=sapphirerapids",
                                        "x86_64 -mcpu=znver1", "x86_64 -mcpu=znver3"};
    uint64_t seed = 1;
    for (size_t i = 0; i < KW_COUNT(specs); i++) {
        rig opened = open_rig(specs[i], true);
        for (int round = 0; round < 40; round++) {
            kw_block *block = random_block(opened, &seed);
            kw_prediction *prediction;
            assert_ok(kw_predict(opened.predictor, block, &(kw_predict_options){round % 2, round},
                                 &prediction));
            check_chain(prediction, block);
            check_against_a_run(prediction, block);
            kw_prediction_destroy(prediction);
            kw_block_destroy(block);
        }
        close_rig(opened);
    }
}

TEST(skipping_periods_is_exact_behind_a_front_end) {
    rig opened = open_rig("x86_64 -mcpu=skylake", false);
    uint64_t seed = 2, fast, slow;
    for (int round = 0; round < 40; round++) {
        kw_block *block = random_block(opened, &seed);
        kw_sim_options options = {500, .front_end_cycles = (float)(1 + below(&seed, 200)) / 16};
        assert_ok(kw_simulate(block, &options, NULL, 0, &fast));
        options.no_fast_forward = true;
        assert_ok(kw_simulate(block, &options, NULL, 0, &slow));
        assert_int_equal(fast, slow);
        assert_true((float)slow >= 500 * options.front_end_cycles);
        kw_block_destroy(block);
    }
    close_rig(opened);
}

TEST(a_chain_names_what_it_passes_through) {
    rig opened = open_rig("x86_64 -mcpu=haswell", true);
    kw_block *block = block_of(opened, "nop; mov (%rdi), %rax; imul %rax, %rax; mov %rax, (%rdi)");
    kw_prediction *prediction;
    assert_ok(kw_predict(opened.predictor, block, NULL, &prediction));
    const kw_chain_link *chain = prediction->chain;
    assert_int_equal(prediction->chain_length, 3);
    assert_true(chain[0].index == 1 && chain[0].cycles == 5 && !chain[0].in_memory);
    assert_string_equal(chain[1].via, "%rax");
    assert_true(chain[2].index == 3 && chain[2].in_memory && chain[2].carried);
    kw_prediction_destroy(prediction);
    kw_block_destroy(block);
    close_rig(opened);
}

TEST(blocks_that_were_read_wrongly_are_refused) {
    rig bare = open_rig("x86_64 -mcpu=skylake", false),
        arm = open_rig("aarch64 -mcpu=cortex-a55", true);
    kw_block *unencoded = block_of(bare, "nop"), *foreign = block_of(arm, "nop");
    kw_prediction *prediction;
    kw_measurement measurement;
    assert_error(kw_predict(bare.predictor, unencoded, NULL, &prediction), KW_ERROR_USAGE,
                 "`encode`");
    assert_error(kw_predict(bare.predictor, foreign, NULL, &prediction), KW_ERROR_USAGE,
                 "predictor's model");
    assert_non_null(kw_predictor_describe(arm.predictor)->evidence);
#ifdef __x86_64__
    assert_error(kw_measure(unencoded, NULL, &measurement), KW_ERROR_USAGE, "`encode`");
    assert_error(kw_measure(foreign, NULL, &measurement), KW_ERROR_UNSUPPORTED, "aarch64");
#endif
    kw_block_destroy(unencoded);
    kw_block_destroy(foreign);
    close_rig(bare);
    close_rig(arm);
}

/* Every Zen and every Golden Cove eliminates moves, so there the probe's answer is known. */
TEST(a_probe_finds_what_the_host_does) {
    if (!kw_host_family() || kw_host_family()->bit < KW_GOLDEN_COVE)
        skip();
    rig host = open_rig(NULL, true);
    kw_variant variant = {0};
    kw_host_probe(kw_predictor_model(host.predictor), &variant);
    close_rig(host);
    assert_true(variant.eliminates_moves);
}

TEST(patterns) {
    const char *pattern = "{ADD,SUB}#r[ri]{,8} NEG?2* X";
    static const char *const matching[] = {"ADD32rr", "SUBri8", "NEG32", "NEG32m", "X"};
    static const char *const others[] = {"", "ADD32r", "ADD32rm", "ADD32ri32", "NEG2", "XX", "ADD"};
    for (size_t i = 0; i < KW_COUNT(matching); i++)
        assert_true(kw_pattern_matches(pattern, matching[i]));
    for (size_t i = 0; i < KW_COUNT(others); i++)
        assert_false(kw_pattern_matches(pattern, others[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_run_beats_a_limit),
        cmocka_unit_test(skipping_periods_is_exact_behind_a_front_end),
        cmocka_unit_test(a_chain_names_what_it_passes_through),
        cmocka_unit_test(blocks_that_were_read_wrongly_are_refused),
        cmocka_unit_test(a_probe_finds_what_the_host_does),
        cmocka_unit_test(patterns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
