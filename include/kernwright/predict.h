/* The cycles that a block takes on real hardware, and what limits it.
 *
 *     kw_predictor_create(target, &predictor);
 *     kw_reader_create(kw_predictor_model(predictor), NULL, &reader);
 *     kw_reader_decode(reader, machine_code, &block);
 *     kw_predict(predictor, block, NULL, &prediction);
 *
 * A prediction is of the steady state, with all data in the first-level cache and every branch
 * foreseen. Every call here is safe from any thread. To read a file of blocks, see batch.h. */
#ifndef KERNWRIGHT_PREDICT_H
#define KERNWRIGHT_PREDICT_H

#include <kernwright/analysis.h>

/* The hardware model of one CPU. */
typedef struct kw_predictor kw_predictor;

/* It does not need the target afterwards. The "native" target also gets what the host's name does
 * not tell, such as its number of FMA units. A stored table (calibrate.h) that is damaged is an
 * error. */
KW_API kw_error *kw_predictor_create(const kw_target *target, kw_predictor **predictor);

/* Accepts NULL. */
KW_API void kw_predictor_destroy(kw_predictor *predictor);

/* Blocks must be read with this model, which lives as long as `predictor`. Assembly needs a reader
 * with `encode` set, since the front end works on bytes. */
KW_API const kw_model *kw_predictor_model(const kw_predictor *predictor);

typedef struct kw_predictor_info {
    const char *cpu;
    const char *family;      /* "Skylake"; NULL where there are only LLVM's tables */
    bool checked;            /* against measurements on this family of CPUs */
    const char *evidence;    /* the same in words, to follow the CPU's name and a colon */
    const char *calibration; /* the path of its table of measurements, "built-in", or NULL */
} kw_predictor_info;

/* The description lives as long as `predictor`. */
KW_API const kw_predictor_info *kw_predictor_describe(const kw_predictor *predictor);

/* When zeroed: the body of a loop. If its last instruction is a branch, that branch closes the loop
 * and is taken; if not, closing it costs nothing. No other branch is taken. */
typedef struct kw_predict_options {
    bool unrolled;    /* copies stand end to end, and each is fetched and decoded anew */
    uint64_t address; /* of the first byte; only its place in a cache line matters */
} kw_predict_options;

typedef enum kw_limit {
    KW_LIMIT_CHAIN, /* a chain of dependencies that runs from each iteration into the next */
    KW_LIMIT_PORTS,
    KW_LIMIT_WIDTH, /* of renaming, or of issue on an in-order CPU */

    /* The front end. */
    KW_LIMIT_PREDECODER,
    KW_LIMIT_DECODERS,
    KW_LIMIT_MICRO_OP_CACHE,
    KW_LIMIT_TAKEN_BRANCH,

    /* None of those alone: instructions wait for results and for each other's ports, and the CPU
     * cannot look far enough ahead to find other work. */
    KW_LIMIT_SCHEDULING,
    KW_LIMIT_COUNT
} kw_limit;

/* "dependency chain" */
KW_API const char *kw_limit_name(kw_limit limit);

/* An instruction of a chain, whose result the next link waits for. The last leads to the first. */
typedef struct kw_chain_link {
    uint32_t index;  /* in the block */
    uint32_t cycles; /* that it adds */
    bool carried;    /* the next link is in the next iteration */
    bool in_memory;  /* the result is stored, and the next link loads it */
    const char *via; /* or else its register, as the assembly spells it; NULL if unknown */
} kw_chain_link;

typedef struct kw_prediction {
    double cycles; /* for an iteration */
    kw_limit bottleneck;
    double cycles_without; /* were the bottleneck gone: the next limit */

    /* The cycles that each limit would allow if it were the only one; 0 where it does not apply. */
    double limits[KW_LIMIT_COUNT];

    const kw_cpu *cpu;          /* with the model's corrections */
    uint32_t micro_ops;         /* that an iteration takes of `cpu->width` */
    uint64_t busiest_units;     /* behind KW_LIMIT_PORTS: a mask of `cpu->resources` */
    const kw_chain_link *chain; /* behind KW_LIMIT_CHAIN, from its earliest instruction on */
    size_t chain_length;
} kw_prediction;

/* The most instructions in a block that is predicted or measured. */
#define KW_MAX_BLOCK 100000

/* The prediction needs its block and its predictor. `options` may be NULL. */
KW_API kw_error *kw_predict(const kw_predictor *predictor, const kw_block *block,
                            const kw_predict_options *options, kw_prediction **prediction);

/* Accepts NULL. */
KW_API void kw_prediction_destroy(kw_prediction *prediction);

/* Runs the block through the hardware model's pipeline for the views of analysis.h. They have a row
 * for each instruction of the block, and the ports of `prediction->cpu`, which is also
 * `analysis->block->cpu`. Of `options->simulation`, only `iterations` counts. The analysis needs
 * its prediction. */
KW_API kw_error *kw_prediction_analyze(const kw_prediction *prediction,
                                       const kw_analysis_options *options, kw_analysis **analysis);

#endif
