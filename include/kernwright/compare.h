/* Whether one version of a kernel is faster than another, whether they agree, and what changed.
 *
 *     kw_compare(old_source, new_source, NULL, &report);
 *     if (report->low > 1)
 *         printf("%.1f%% slower\n", 100 * (report->ratio - 1));
 *     kw_compare_report_destroy(report);
 *
 * Safe from any thread, though timings taken at once disturb each other. */
#ifndef KERNWRIGHT_COMPARE_H
#define KERNWRIGHT_COMPARE_H

#include <kernwright/bench.h>
#include <kernwright/explain.h>

enum { KW_OLD, KW_NEW, KW_VERSIONS };

/* When zeroed: a second or more, on random arguments. */
typedef struct kw_compare_options {
    kw_module_options module;
    const kw_module_options *new_module; /* NULL if `module` is for both */

    const kw_value *arguments; /* the first ones, which are copied; no bare pointers */
    size_t argument_count;
    kw_names inputs; /* the next ones, as kw_value_parse takes them; the rest are random */
    uint64_t seed;

    /* `seconds` is the least time, and 0 is for 1. While the interval is wider than 1% each way,
     * timing goes on for up to ten times as long. `samples` fixes the number of rounds instead. */
    kw_bench_options timing;
    bool no_loops; /* do not look for the loops that changed */
} kw_compare_options;

typedef enum kw_agreement {
    KW_RESULTS_IDENTICAL,
    KW_RESULTS_CLOSE, /* reals agree in half of their digits, as after a sum is reordered */
    KW_RESULTS_DIFFER,
    KW_RESULTS_UNCOMPARED, /* the two do not take and return the same types */
} kw_agreement;

typedef struct kw_loop_change {
    const kw_loop *loops[KW_VERSIONS]; /* NULL for a version that has no such loop */
    bool same_code;                    /* only the number of iterations differs */
} kw_loop_change;

typedef struct kw_compare_report {
    const char *names[KW_VERSIONS], *entries[KW_VERSIONS];
    double seconds[KW_VERSIONS]; /* of a call */
    double ratio;                /* the new time over the old */
    double low, high;            /* its 99% confidence interval */
    uint32_t rounds;

    kw_agreement agreement;
    const char *results; /* the same in words, with the first difference or the largest */

    const kw_loop_change *changes; /* those with the most time first */
    size_t change_count;
    const char
        *loops_note; /* why they were not compared, or "" for `no_loops`; NULL if they were */
} kw_compare_report;

/* Each source is MLIR, LLVM IR, or an export. Both run in this process. `options` may be NULL. */
KW_API kw_error *kw_compare(kw_source old_source, kw_source new_source,
                            const kw_compare_options *options, kw_compare_report **report);

/* Whether the new one is slower by that percentage or more, and not by chance. */
KW_API bool kw_compare_is_slower(const kw_compare_report *report, double percent);

/* Each gives a string for free(). The JSON's `failed` is kw_compare_is_slower's answer. */
KW_API char *kw_compare_text(const kw_compare_report *report);
KW_API char *kw_compare_json(const kw_compare_report *report, double percent);

/* Accepts NULL. */
KW_API void kw_compare_report_destroy(kw_compare_report *report);

#endif
