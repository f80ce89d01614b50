/* Why a kernel is as fast as it is: its loops, hottest first, and what limits each.
 *
 *     kw_explain((kw_source){"matmul.mlir", text}, NULL, &explanation);
 *     const kw_loop *hottest = &explanation->reports[0].loops[0];
 *     printf("line %u: %s\n", hottest->location.line, hottest->bottleneck);
 *     kw_explanation_destroy(explanation);
 *
 * A kernel is only ever run in a child process, so it changes none of the caller's arrays, and its
 * crash is not the caller's. Every call here is safe from any thread. */
#ifndef KERNWRIGHT_EXPLAIN_H
#define KERNWRIGHT_EXPLAIN_H

#include <kernwright/layers.h>
#include <kernwright/listener.h>
#include <kernwright/module.h>
#include <kernwright/predict.h>

/* When zeroed: for this CPU, with a run on random arguments if the source is MLIR or LLVM IR. */
typedef struct kw_explain_options {
    /* `compile.entries` picks functions of any kind of source, with all that they call. In an
     * object, "0x1a40" picks the function that holds that address. */
    kw_module_options module;

    /* Specs or names of CPUs, each of which gets a report, in place of `module.compile.target`.
     * A CPU's name implies its architecture. */
    kw_names targets;

    /* The first arguments of the run. An object that Kernwright compiled is run only if some are
     * given, and no other object ever is. */
    const kw_value *arguments;
    size_t argument_count;
    kw_names inputs; /* the next ones, as kw_value_parse takes them; the rest are random */
    uint64_t seed;

    bool no_run;    /* neither run the kernel nor measure its loops */
    double seconds; /* how long to profile; 0 for half a second */

    /* May be NULL. It is called on this thread, as each loop is done. */
    void (*on_progress)(void *context, size_t done, size_t total);
    void *context;

    const char *calibration;  /* as kw_predictor_create_calibrated takes it */
    const char *debug_folder; /* of separate debug files, besides /usr/lib/debug; may be NULL */
    kw_names words;           /* the command line of a C `main`, after its name */
} kw_explain_options;

typedef struct kw_loop_instruction {
    const char *text;
    uint64_t address; /* in an object that is not linked, from the start of its section */
    uint32_t line;    /* in the loop's file; 0 if unknown */
    double share;     /* of the kernel's time */
    bool spills;      /* it stores to the stack frame, or loads from it */
} kw_loop_instruction;

typedef struct kw_source_line {
    uint32_t line;
    const char *text;
} kw_source_line;

typedef struct kw_address_range {
    uint64_t start, end; /* the first address in it, and the first past it */
} kw_address_range;

typedef enum kw_loop_kind {
    KW_LOOP_INNERMOST,
    KW_LOOP_OUTER,    /* its figures leave out the loops inside it */
    KW_LOOP_STRAIGHT, /* a marked region, or code with no loop at all, taken to repeat */
} kw_loop_kind;

/* What decides a loop's speed. All but the first two need a run to be seen. */
typedef enum kw_bound {
    KW_BOUND_CORE,     /* the prediction's bottleneck */
    KW_BOUND_CALLS,    /* the functions that it calls */
    KW_BOUND_MEMORY,   /* its data is not in the first-level cache */
    KW_BOUND_OVERHEAD, /* of starting and leaving it, or the loops inside it */
    KW_BOUND_BRANCHES, /* that the CPU cannot foresee */
} kw_bound;

/* Counts and cycles are those of one iteration. What was not measured is 0. */
typedef struct kw_loop {
    const char *function;
    kw_location location;           /* of the loop statement; with no line if none is known */
    uint32_t first_line, last_line; /* of its body, in the same file */
    uint32_t assembly_line;         /* where it starts, if the source is assembly */
    const kw_source_line *source;   /* those lines and their neighbours, if the file is at hand */
    size_t source_count;
    kw_loop_kind kind;
    uint32_t depth; /* 1 for a loop in no other */

    /* Where the body branches, this is the hottest way through, or else the longest. */
    const kw_loop_instruction *instructions;
    size_t instruction_count;
    bool branches;
    const char *callee; /* of its first call; "" if that has no name, NULL if there is none */

    uint32_t vector_bits;  /* 0 for scalar code */
    uint32_t element_bits; /* of its floating-point arithmetic; 0 if it has none */
    uint32_t flops, scalar_flops;
    uint32_t bytes_loaded, bytes_stored;
    uint32_t spills, reloads;
    int64_t stride; /* on x86-64, the longest step of an access that skips cache lines; or 0 */

    const kw_prediction *prediction; /* NULL if there is an `error` */
    const kw_error *error;

    double share;            /* of the kernel's time, with that of the libraries that it calls */
    double cycles_alone;     /* measured on its own, with all data in the first-level cache */
    bool disturbed;          /* other work shared the core then, so that may be too high */
    double cycles_in_kernel; /* measured in the running kernel */
    uint64_t iterations;     /* in one call of the kernel */
    double trips;            /* iterations each time that it is entered */

    kw_bound bound;
    const char *limit;      /* in a word or two: "memory", "dependency chain" */
    const char *bottleneck; /* in sentences */
    const char *gain;       /* what removing it would give, and how that is done */
    double speedup;         /* that figure */

    const char *object;    /* the ELF file, or "ARCHIVE(MEMBER)"; NULL for other sources */
    double function_share; /* of the time, in all of its function */

    /* Where the loop was written, and then each call that it was inlined through. `location` is the
     * first of these that is in no standard library. */
    const kw_origin *inlining;
    size_t inlining_count;

    uint32_t copies;             /* in the machine code, whose shares and iterations are summed */
    uint32_t small_loops;        /* inside it, that have no entry, and count in its share */
    uint32_t unused_vector_bits; /* of a wider version of it that never ran; or 0 */

    /* In a program, `share` is that of all the code in `ranges`: the loop, those inside it, and any
     * code around it that does little but start it. `own_share` counts no time twice. For a kernel
     * the two are equal, and there are no ranges. */
    double own_share;
    const kw_address_range *ranges;
    size_t range_count;
} kw_loop;

/* What one core can load from a level of memory. */
typedef struct kw_roof {
    const char *name; /* "L1" */
    uint64_t bytes;   /* that it holds; 0 if unknown */
    double bytes_per_cycle;
} kw_roof;

#define KW_MAX_ROOFS 5

/* The loops, for one CPU. */
typedef struct kw_report {
    const kw_predictor_info *model;
    const char *architecture;
    bool is_host;
    uint32_t vector_bits;        /* the CPU's widest */
    double peak_flops;           /* in a cycle, of 32 bits each */
    kw_roof roofs[KW_MAX_ROOFS]; /* L1 by the model; the others as measured, after a run */
    size_t roof_count;

    const kw_loop *loops; /* hottest first: by the profile, or else by nesting and size; in a
                             program, the first of each function ranks by all of its time */
    size_t loop_count;

    /* NULL if the kernel was not run; the figures below are then 0. */
    const char *entry;
    double seconds_per_call, cycles_per_second;
    uint32_t threads;
    uint64_t array_bytes; /* of its arguments and results */
    uint64_t samples;
    double waiting_share; /* of the time in which its threads could run: they had no core */
    bool busy;            /* that was enough to spoil the times */

    /* A whole program is one call of `entry`, its name. Its trips and iterations are estimates. */
    bool is_program;
    int exit_status; /* as a shell gives it; -1 if it was not seen to end */
} kw_report;

/* It needs neither its source nor its options. */
typedef struct kw_explanation {
    const char *name;
    const kw_report *reports; /* one for each target */
    size_t report_count;

    kw_names notes; /* what was left out and why, such as the run */

    /* Lines that did not assemble, and loops that could not be modelled. */
    const kw_error *const *problems;
    size_t problem_count;

    kw_layers layers; /* of a model that was run; for the first target on which it was */
} kw_explanation;

/* The source is MLIR, LLVM IR, assembly, or an ELF object, archive, library or program, for x86-64,
 * AArch64 or 64-bit RISC-V, or else what `perf record` wrote. `options` may be NULL. A run that
 * fails is an error if the options give arguments, and otherwise a note. */
KW_API kw_error *kw_explain(kw_source source, const kw_explain_options *options,
                            kw_explanation **explanation);

/* Accepts NULL. */
KW_API void kw_explanation_destroy(kw_explanation *explanation);

/* When zeroed: plain text of 100 columns, about the loops that matter most. */
typedef struct kw_text_style {
    bool colour;
    uint32_t columns;
    size_t loops;  /* how many to explain in full */
    bool assembly; /* list their instructions */
} kw_text_style;

/* Each gives a string for free(). `style` may be NULL. The page needs no other file. */
KW_API char *kw_explanation_text(const kw_explanation *explanation, const kw_text_style *style);
KW_API char *kw_explanation_json(const kw_explanation *explanation);
KW_API char *kw_explanation_html(const kw_explanation *explanation);

#endif
