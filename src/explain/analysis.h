/* The work of explaining, which goes the same way for every source:
 *
 *     source -> object -> disassembly -> trial -> findings -> verdicts -> text, JSON or a page
 *
 * input.c compiles or assembles. code/ finds the object's functions and their loops, and run/ runs
 * it. findings.c describes and predicts each loop, verdict/ puts that in words, and report/ lays
 * those out. An analysis is all of this for one CPU. */
#ifndef KW_EXPLAIN_ANALYSIS_H
#define KW_EXPLAIN_ANALYSIS_H

#include "explain/code/assembly.h"
#include "explain/code/isa.h"
#include "explain/code/strides.h"
#include "explain/excerpts.h"
#include "explain/run/trial.h"

/* All that a kw_explanation points to. */
typedef struct kw_report_storage {
    kw_explanation shown;
    kw_arena arena;
    kw_strings notes;
    KW_VEC(kw_error *) problems;
    KW_VEC(kw_predictor *) predictors;
    KW_VEC(kw_block *) blocks;
    KW_VEC(kw_prediction *) predictions;
} kw_report_storage;

/* Both drop what an earlier analysis has already said. The second consumes the error, and gives the
 * one that is kept. */
void kw_storage_add_note(kw_report_storage *storage, const char *format, ...) KW_PRINTF(2, 3);
const kw_error *kw_storage_add_problem(kw_report_storage *storage, kw_error *error);

/* A loop, with what only its verdict needs. */
typedef struct kw_finding {
    kw_loop loop;
    kw_block block; /* the model's, with an instruction for each of the loop's */
    const kw_effect *work;
    kw_walk walk;
    double callee_share;
    double weight; /* a guess at its time, by which it ranks where the profile is silent */
} kw_finding;

typedef enum kw_source_kind { KW_SOURCE_IR, KW_SOURCE_ASSEMBLY, KW_SOURCE_OBJECT } kw_source_kind;

typedef struct kw_input {
    kw_source source; /* with a name */
    kw_source_kind kind;
    const kw_isa *isa;    /* NULL for IR, which suits any */
    const char *preamble; /* that assembly needs */
} kw_input;

typedef struct kw_cpu_analysis {
    kw_report_storage *storage;
    const kw_explain_options *options;
    const kw_input *input;
    kw_excerpts *excerpts;
    kw_report *report;

    kw_target *target;
    const kw_isa *isa;
    const kw_predictor *predictor;
    kw_reader *reader;

    char *compiled;
    kw_assembly assembly;
    kw_disassembly disassembly;
    kw_trial trial; /* zeroed if there was none */
    KW_VEC(kw_finding *) findings;
} kw_cpu_analysis;

static inline bool kw_has_arguments(const kw_explain_options *options) {
    return options->argument_count || options->inputs.count;
}

/* input.c */

kw_error *kw_input_identify(kw_source source, kw_input *input);

/* Makes the analysis's target from a spec or a CPU's name, which may be NULL. */
kw_error *kw_choose_analysis_target(kw_cpu_analysis *analysis, const char *spec);

/* Compiles or assembles the input if need be, and reads its functions. */
kw_error *kw_disassemble_input(kw_cpu_analysis *analysis);

/* findings.c */

/* Describes and predicts each loop. */
void kw_find_loops(kw_cpu_analysis *analysis);

/* verdict/judge.c */

/* Fills in the loop's fields from `bound` on. */
void kw_judge(const kw_report *report, kw_finding *finding, kw_arena *arena);

#endif
