/* A loop's verdict while it is being worded. */
#ifndef KW_EXPLAIN_VERDICT_H
#define KW_EXPLAIN_VERDICT_H

#include "explain/analysis.h"
#include "explain/report/phrases.h"

typedef struct kw_diagnosis {
    const kw_report *report;
    const kw_finding *finding;
    const kw_loop *loop;
    const kw_prediction *prediction;
    kw_arena *arena;

    const char *limit;
    kw_text bottleneck, gain;
    kw_text advice; /* follows the gain, so it begins with a space */
} kw_diagnosis;

static inline const char *kw_cycles(const kw_diagnosis *v, double count) {
    return kw_counted(count, "cycle", v->arena);
}

/* What the report calls that which ran. */
static inline const char *kw_subject(const kw_report *report) {
    return report->is_program ? "program" : "kernel";
}

/* Of the prediction's chain. */
bool kw_is_reduction(const kw_block *block, const kw_prediction *prediction);

/* "a dependency chain" */
const char *kw_limit_in_words(kw_limit limit);

/* Words the prediction's bottleneck, and gives the speedup that removing it would bring. */
double kw_describe_core_limit(kw_diagnosis *v);

#endif
