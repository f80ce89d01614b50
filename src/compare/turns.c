/* Timing two versions so that whatever else the machine does falls on both alike.
 *
 * They take turns of about a millisecond, in an order that a coin decides, and each pair of turns
 * gives a ratio. Where code and data happen to lie can be worth a few percent, however long one
 * measures. So a round of pairs starts by loading both anew, and rounds, not pairs, are the samples
 * behind the interval. That is the sign test's, which assumes nothing of their distribution. */
#include "compare/parts.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/vec.h"

#include <math.h>

enum {
    FEWEST_ROUNDS = 8, /* of fewer, not even the whole range is a 99% interval */
    USUAL_ROUNDS = 40,
    MOST_ROUNDS = 100000,
    PATIENCE = 10,
};

static const double default_seconds = 1, turn_seconds = 1e-3, long_call_seconds = 0.05;
static const double wanted_width = 1.02, doubt = 0.01;

typedef KW_VEC(double) samples;

typedef struct race {
    kw_compared *versions;
    kw_bench_options turn;
    bool share_arguments;
    uint64_t coin;
    double loading, timing; /* seconds so far */
    samples old_times, ratios;
} race;

static double now(void) {
    return (double)kw_clock_ns() / 1e9;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* It sorts them. The mean of the middle two is geometric, so that inverse ratios have its inverse.
 */
static double median(samples *all) {
    qsort(all->items, all->count, sizeof(double), ascending);
    return sqrt(all->items[(all->count - 1) / 2] * all->items[all->count / 2]);
}

static int toss(race *r) {
    r->coin = r->coin * 6364136223846793005U + 1442695040888963407U;
    return (int)(r->coin >> 63);
}

static kw_error *take_turns(race *r, samples *ratios) {
    double seconds[KW_VERSIONS];
    for (int turn = 0, first = toss(r); turn < KW_VERSIONS; turn++) {
        const kw_compared *version = &r->versions[turn ^ first];
        const kw_compared *owner = r->share_arguments ? r->versions : version;
        kw_timing timing;
        KW_TRY(kw_function_bench(version->function, owner->arguments, owner->argument_count,
                                 &r->turn, &timing));
        seconds[turn ^ first] = timing.min_seconds;
    }
    r->turn.samples = seconds[KW_OLD] > long_call_seconds;
    kw_vec_push(&r->old_times, seconds[KW_OLD]);
    kw_vec_push(ratios, seconds[KW_NEW] / seconds[KW_OLD]);
    return NULL;
}

/* Loading may not take over, as it would for a large model. */
static kw_error *run_round(race *r, double seconds) {
    double start = now();
    if (r->loading <= r->timing / 2)
        for (int turn = 0, first = toss(r); turn < KW_VERSIONS; turn++)
            KW_TRY(kw_compared_load(&r->versions[turn ^ first]));
    double loaded = now();
    samples ratios = {0};
    kw_error *error;
    do
        error = take_turns(r, &ratios);
    while (!error && now() < loaded + seconds);
    if (!error)
        kw_vec_push(&r->ratios, median(&ratios));
    kw_vec_destroy(&ratios);
    r->loading += loaded - start;
    r->timing += now() - loaded;
    return error;
}

/* How many samples at each end may be left out, while the rest still bracket the true median. */
static size_t count_outliers(size_t count) {
    double n = (double)count, tail = 0;
    size_t below = 0;
    for (;; below++) {
        double k = (double)below;
        int sign;
        tail += exp(lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign) -
                    n * M_LN2);
        if (2 * tail > doubt)
            return below - 1;
    }
}

static void conclude(race *r, kw_compare_report *report) {
    size_t outliers = count_outliers(r->ratios.count);
    report->rounds = r->ratios.count;
    report->ratio = median(&r->ratios);
    report->low = r->ratios.items[outliers];
    report->high = r->ratios.items[r->ratios.count - 1 - outliers];
    report->seconds[KW_OLD] = median(&r->old_times);
    report->seconds[KW_NEW] = report->seconds[KW_OLD] * report->ratio;
}

/* Only the interval's width ends it. Stopping once it left out 1 would find false differences. */
static kw_error *run_rounds(race *r, kw_bench_options wanted, kw_compare_report *report) {
    double seconds = wanted.seconds > 0 ? wanted.seconds : default_seconds;
    while (r->ratios.count < (wanted.samples ? wanted.samples : MOST_ROUNDS)) {
        KW_TRY(run_round(r, seconds / USUAL_ROUNDS));
        if (wanted.samples || r->ratios.count < FEWEST_ROUNDS || r->timing < seconds)
            continue;
        conclude(r, report);
        if (report->high < report->low * wanted_width || r->timing > PATIENCE * seconds)
            break;
    }
    conclude(r, report);
    return NULL;
}

kw_error *kw_compare_times(kw_compared versions[KW_VERSIONS], kw_compare_report *report) {
    kw_bench_options wanted = versions->options->timing;
    if (!(wanted.seconds >= 0))
        return kw_error_create(KW_ERROR_USAGE, "%g is not a number of seconds", wanted.seconds);
    if (wanted.samples && (wanted.samples < FEWEST_ROUNDS || wanted.samples > MOST_ROUNDS))
        return kw_error_create(KW_ERROR_USAGE, "a comparison takes from %d to %d samples",
                               FEWEST_ROUNDS, MOST_ROUNDS);
    race r = {versions,
              {turn_seconds, .keep_on = wanted.keep_on},
              kw_compared_are_alike(versions),
              kw_clock_ns()};
    kw_error *error = run_rounds(&r, wanted, report);
    kw_vec_destroy(&r.old_times);
    kw_vec_destroy(&r.ratios);
    return error;
}
