/* The work of explaining, which goes the same way for every source:
 *
 *     source -> object -> disassembly -> trial -> findings -> verdicts -> text, JSON or a page
 *
 * input.c compiles or assembles. code/ finds the object's functions and their loops, and run/ runs
 * it. findings.c describes and predicts each loop, verdict/ puts that in words, and report/ lays
 * those out. An analysis is all of this for one CPU.
 *
 * A whole program is sampled by record/. objects.c then takes each file that it spent time in,
 * whose hot functions program/ reads, through the same steps. */
#ifndef KW_EXPLAIN_ANALYSIS_H
#define KW_EXPLAIN_ANALYSIS_H

#include "explain/code/assembly.h"
#include "explain/code/isa.h"
#include "explain/code/strides.h"
#include "explain/excerpts.h"
#include "explain/run/trial.h"

#include <kernwright/calibrate.h>
#include <kernwright/program.h>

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

/* Warns, and returns true, if threads that had no core for that share of their time spoil a timing.
 */
bool kw_storage_note_waiting(kw_report_storage *storage, double share);

/* A loop, with what only its verdict needs. */
typedef struct kw_finding {
    kw_loop loop;
    kw_block block; /* the model's, with an instruction for each of the loop's */
    const kw_effect *work;
    kw_walk walk;
    double callee_share;
    double body_share;    /* in its own code, without even its small loops */
    uint64_t routine;     /* the address of its function */
    uint64_t operations;  /* a hash of those that do its work, in any order */
    uint32_t bytes;       /* that it accesses outside the stack frame */
    uint32_t unused_step; /* its iterations for one of the version that never ran; 0 if unknown */
    bool is_sum;          /* of a function's loops, with little time of its own */
    bool reassociates;    /* its compiler was allowed to reorder floating point */
    double rank;          /* the share by which it ranks */
    double weight;        /* a guess at its time, by which it ranks where the profile is silent */
} kw_finding;

typedef enum kw_source_kind {
    KW_SOURCE_IR,
    KW_SOURCE_ASSEMBLY,
    KW_SOURCE_OBJECT,
    KW_SOURCE_ARCHIVE,
    KW_SOURCE_RECORDING
} kw_source_kind;

typedef struct kw_input {
    kw_source source; /* with a name */
    kw_source_kind kind;
    const kw_isa *isa;    /* NULL for IR, which suits any */
    const char *preamble; /* that assembly needs */
    const kw_recording *recording;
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
    kw_tools tools;
    const char *object; /* the name of the one that is open; NULL if the source is no object */
    kw_span debug_file;
    bool reassociates; /* all of its code was compiled with fast math */
    kw_disassembly disassembly;
    kw_trial trial; /* zeroed if there was none */
    KW_VEC(kw_finding *) findings;
} kw_cpu_analysis;

static inline bool kw_has_arguments(const kw_explain_options *options) {
    return options->argument_count || options->inputs.count;
}

/* explain.c */

/* Makes the target from a spec or a CPU's name, which may be NULL, and then its model. */
kw_error *kw_open_cpu(kw_cpu_analysis *analysis, const char *spec);
void kw_analysis_release(kw_cpu_analysis *analysis);

/* input.c */

kw_error *kw_input_identify(kw_source source, kw_input *input);

/* Makes the analysis's target from a spec or a CPU's name, which may be NULL. */
kw_error *kw_choose_analysis_target(kw_cpu_analysis *analysis, const char *spec);

/* Compiles or assembles the input if need be, and reads its functions. */
kw_error *kw_disassemble_input(kw_cpu_analysis *analysis);

/* The steps of that for one of many objects. Lines are opened once the functions have been read. */
void kw_open_object(kw_cpu_analysis *analysis, kw_source object);
kw_error *kw_open_lines(kw_cpu_analysis *analysis);
void kw_close_object(kw_cpu_analysis *analysis);

/* objects.c */

kw_error *kw_identify_archive(kw_input *input);
kw_error *kw_find_loops_of_archive(kw_cpu_analysis *analysis);

kw_input kw_input_of_recording(const kw_recording *recording);
kw_error *kw_find_loops_of_recording(kw_cpu_analysis *analysis);
void kw_add_recording_notes(kw_report_storage *storage, const kw_recording *recording);

/* For one of a recording's files. Each notes why it is left out. The second closes the object, and
 * consumes the error, which may be NULL. */
bool kw_can_read_sampled(kw_cpu_analysis *analysis, uint32_t number);
void kw_leave_out_sampled(kw_cpu_analysis *analysis, uint32_t number, kw_error *error);

/* findings.c */

/* Describes and predicts each loop of the object that is open. */
void kw_find_loops(kw_cpu_analysis *analysis);

/* versions.c */

/* Makes one finding of a loop's copies, and notes the vector versions that never ran. Drops the sum
 * of a function that one loop stands for well. The findings of a function must be together. */
void kw_relate_versions(kw_cpu_analysis *analysis);

/* verdict/judge.c */

/* Fills in the loop's fields from `bound` on. */
void kw_judge(const kw_report *report, kw_finding *finding, kw_arena *arena);

#endif
