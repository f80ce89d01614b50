/* A prediction: the limits that a block is under, and the simulator's word on how they combine.
 *
 * The limits are cheap, and no run can beat the highest. Where that one stands well clear of the
 * rest, a run would only confirm it, so none is made. */
#include "hardware/predictor.h"

#include "assembly/block_errors.h"
#include "base/error.h"
#include "base/memory.h"
#include "hardware/passes/bounds.h"
#include "hardware/passes/steps.h"

#include <math.h>

/* The share by which a run must exceed every limit for scheduling to be named the bottleneck. */
static const double scheduling_margin = 0.1;

typedef struct owned_prediction {
    kw_prediction prediction;
    const kw_block *block;
    kw_micro_ops parts;
    uint32_t depth;
    double crowded; /* the cycles that the family's `crowding` allows */
    kw_port_bound hidden;
    kw_arena arena; /* which holds this too */
} owned_prediction;

const char *kw_limit_name(kw_limit limit) {
    static const char *const names[KW_LIMIT_COUNT] = {
        "dependency chain", "ports",          "width",        "predecoder",
        "decoders",         "micro-op cache", "taken branch", "scheduling"};
    return limit < KW_LIMIT_COUNT ? names[limit] : NULL;
}

static void split(const kw_hardware *hardware, kw_predict_options options,
                  owned_prediction *owned) {
    kw_model_steps steps = {hardware, options};
    kw_steps_describe(&steps, owned->block, &owned->arena);
    kw_steps_rename(&steps);
    kw_steps_follow_memory(&steps, &owned->arena);
    kw_steps_bound_front_end(&steps, owned->prediction.limits);
    owned->prediction.limits[KW_LIMIT_WIDTH] =
        fmax(kw_steps_bound_width(&steps), kw_steps_bound_microcode(&steps));
    owned->crowded = kw_steps_bound_crowding(&steps);
    owned->hidden = kw_steps_bound_hidden(&steps);
    owned->parts = kw_steps_split(&steps, &owned->arena);
}

static void find_limits(owned_prediction *owned) {
    kw_prediction *prediction = &owned->prediction;
    const kw_block *block = &owned->parts.block;
    kw_port_bound ports = kw_bound_ports(block, 0);
    ports = owned->hidden.cycles > ports.cycles ? owned->hidden : ports;
    kw_chain_bound chain = kw_bound_chain(block, &owned->arena);
    for (size_t i = 0; i < block->count; i++)
        prediction->micro_ops += block->instructions[i].micro_ops;
    prediction->cpu = block->cpu;
    prediction->limits[KW_LIMIT_CHAIN] = chain.cycles;
    prediction->limits[KW_LIMIT_PORTS] = ports.cycles;
    prediction->limits[KW_LIMIT_WIDTH] = KW_MAX(prediction->limits[KW_LIMIT_WIDTH],
                                                (double)prediction->micro_ops / block->cpu->width);
    prediction->busiest_units = ports.units;
    prediction->chain = chain.links;
    prediction->chain_length =
        owned->parts.origins ? kw_micro_ops_fold_chain(&owned->parts, chain.links, chain.length)
                             : chain.length;
    owned->depth = chain.depth;
}

static void rank_limits(owned_prediction *owned) {
    kw_prediction *prediction = &owned->prediction;
    const double *limits = prediction->limits;
    for (kw_limit limit = 0; limit < KW_LIMIT_COUNT; limit++)
        if (limits[limit] > limits[prediction->bottleneck])
            prediction->bottleneck = limit;
    if (prediction->bottleneck == KW_LIMIT_PORTS)
        prediction->cycles_without =
            kw_bound_ports(&owned->parts.block, prediction->busiest_units).cycles;
    for (kw_limit limit = 0; limit < KW_LIMIT_COUNT; limit++)
        if (limit != prediction->bottleneck)
            prediction->cycles_without = KW_MAX(prediction->cycles_without, limits[limit]);
    prediction->cycles = limits[prediction->bottleneck];
}

static kw_sim_options simulation_of(const kw_prediction *prediction, uint64_t iterations) {
    kw_sim_options options = {iterations};
    if (prediction->limits[KW_LIMIT_WIDTH] * prediction->cpu->width > prediction->micro_ops + 1e-6)
        options.front_end_cycles = (float)prediction->limits[KW_LIMIT_WIDTH];
    for (kw_limit limit = KW_LIMIT_PREDECODER; limit <= KW_LIMIT_TAKEN_BRANCH; limit++)
        options.front_end_cycles =
            KW_MAX(options.front_end_cycles, (float)prediction->limits[limit]);
    return options;
}

typedef struct stopwatch {
    uint64_t from, to; /* the instructions whose retirement starts and stops it */
    uint64_t start, stop;
    double period; /* the cycles for an instruction, if the run was found to repeat */
} stopwatch;

static void on_event(void *context, const kw_sim_event *event) {
    stopwatch *watch = context;
    if (event->kind == KW_SIM_SKIP)
        watch->period = (double)event->skip.cycles / (double)event->skip.instructions;
    else if (event->sequence == watch->from)
        watch->start = event->cycle;
    else if (event->sequence == watch->to)
        watch->stop = event->cycle;
}

/* The first iterations fill the pipeline and the last have it to themselves, so neither count. */
static kw_error *simulate(const owned_prediction *owned, double *cycles) {
    const kw_block *block = &owned->parts.block;
    uint64_t margin = 1 + KW_MAX(block->cpu->reorder_buffer_size, 64) / 2 / block->count;
    uint64_t timed = KW_MAX(4 * margin, block->count < 1000 ? 6 : 2);
    stopwatch watch = {2 * margin * block->count - 1, (2 * margin + timed) * block->count - 1};
    kw_sim_options options = simulation_of(&owned->prediction, 3 * margin + timed);
    kw_sim_listener listener = {on_event, &watch, KW_SIM_RETIRED | KW_SIM_SKIP};
    KW_TRY(kw_simulate(block, &options, &listener, 1, NULL));
    *cycles = watch.period > 0 ? watch.period * (double)block->count
                               : (double)(watch.stop - watch.start) / (double)timed;
    return NULL;
}

/* Limits combine in two ways. A chain that is nearly the bottleneck loses cycles to busy ports. And
 * to keep up the pace, the scheduler must hold all that enters while one iteration is in flight. */
static bool needs_run(const kw_cpu_family *family, const owned_prediction *owned) {
    const kw_prediction *prediction = &owned->prediction;
    double rival = KW_MIN(prediction->limits[KW_LIMIT_CHAIN], prediction->limits[KW_LIMIT_PORTS]);
    double in_flight = prediction->micro_ops * owned->depth / prediction->cycles;
    return !family || (prediction->cycles > 2 && rival > 0.8 * prediction->cycles) ||
           in_flight > family->scheduler;
}

static kw_error *predict(const kw_predictor *predictor, kw_predict_options options,
                         owned_prediction *owned) {
    kw_prediction *prediction = &owned->prediction;
    if (predictor->hardware.family) {
        split(&predictor->hardware, options, owned);
    } else {
        owned->parts = kw_split_write_backs(owned->block, &owned->arena);
        kw_fuse_pairs(predictor->fusions, &owned->parts, &owned->arena);
    }
    find_limits(owned);
    rank_limits(owned);

    double bound = prediction->cycles, simulated = 0;
    if (needs_run(predictor->hardware.family, owned))
        KW_TRY(simulate(owned, &simulated));
    prediction->cycles = KW_MAX(bound, KW_MAX(simulated, owned->crowded));
    if (prediction->cycles > bound * (1 + scheduling_margin)) {
        prediction->limits[KW_LIMIT_SCHEDULING] = prediction->cycles;
        prediction->bottleneck = KW_LIMIT_SCHEDULING;
        prediction->cycles_without = bound;
    }
    return NULL;
}

static kw_error *check(const kw_predictor *predictor, const kw_block *block) {
    KW_TRY(kw_block_check(block));
    if (block->cpu->model != predictor->model)
        return kw_error_create(KW_ERROR_USAGE, "the block was not read with the predictor's model");
    for (size_t i = 0; i < block->count && predictor->hardware.family; i++) {
        const kw_instruction *instruction = &block->instructions[i];
        if (instruction->encoding.size == 0)
            return kw_error_create(KW_ERROR_USAGE, "predicting needs a reader with `encode` set");
        if (predictor->lacks_evex && kw_x86_layout_of(instruction->encoding).evex)
            return kw_error_about(KW_ERROR_UNSUPPORTED, instruction,
                                  "needs AVX-512, which %s lacks", block->cpu->name);
    }
    return NULL;
}

kw_error *kw_predict(const kw_predictor *predictor, const kw_block *block,
                     const kw_predict_options *options, kw_prediction **prediction) {
    *prediction = NULL;
    KW_TRY(check(predictor, block));
    kw_arena arena = {0};
    owned_prediction *owned = kw_arena_alloc(&arena, 1, sizeof *owned);
    *owned = (owned_prediction){.block = block, .arena = arena};
    kw_error *error = predict(predictor, options ? *options : (kw_predict_options){0}, owned);
    if (error)
        kw_prediction_destroy(&owned->prediction);
    else
        *prediction = &owned->prediction;
    return error;
}

void kw_prediction_destroy(kw_prediction *prediction) {
    if (!prediction)
        return;
    kw_arena arena = ((owned_prediction *)prediction)->arena;
    kw_arena_destroy(&arena);
}

kw_error *kw_prediction_analyze(const kw_prediction *prediction, const kw_analysis_options *given,
                                kw_analysis **analysis) {
    const owned_prediction *owned = (const owned_prediction *)prediction;
    kw_analysis_options options = given ? *given : (kw_analysis_options){0};
    options.simulation = simulation_of(prediction, options.simulation.iterations);
    KW_TRY(kw_analyze(&owned->parts.block, &options, analysis));
    if (owned->parts.origins)
        kw_micro_ops_fold(&owned->parts, owned->block, *analysis);
    return NULL;
}
