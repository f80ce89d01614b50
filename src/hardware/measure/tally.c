#include "hardware/measure/tally.h"

#include <math.h>

/* A full array loses its largest value. */
static void insert(double *sorted, size_t count, size_t room, double value) {
    if (count == room && value >= sorted[room - 1])
        return;
    count -= count == room;
    for (; count > 0 && sorted[count - 1] > value; count--)
        sorted[count] = sorted[count - 1];
    sorted[count] = value;
}

void kw_laps_add(kw_laps *laps, double ticks) {
    insert(laps->ticks, laps->count, KW_MOST_LAPS, ticks);
    laps->count += laps->count < KW_MOST_LAPS;
}

double kw_laps_at(const kw_laps *laps, size_t rank, double grain) {
    double total = 0, count = 0;
    for (size_t i = 0; i < laps->count; i++) {
        if (fabs(laps->ticks[i] - laps->ticks[rank]) <= grain) {
            total += laps->ticks[i];
            count++;
        }
    }
    return total / count;
}

void kw_sample_tally_add(kw_sample_tally *tally, double shorter, double longer) {
    insert(tally->shorter, tally->count, KW_MOST_SAMPLES, shorter);
    insert(tally->longer, tally->count, KW_MOST_SAMPLES, longer);
    tally->count += tally->count < KW_MOST_SAMPLES;
}

static size_t rank_of(const kw_sample_tally *tally, double quantile) {
    return (size_t)(quantile * (double)tally->count);
}

/* A short run can be stuck in a slower mode than the long one, which then has to speak for both. */
double kw_sample_tally_excess(const kw_sample_tally *tally, double quantile) {
    size_t rank = rank_of(tally, quantile);
    double excess = tally->longer[rank] - tally->shorter[rank];
    return excess > 0 ? excess : tally->longer[rank] / 2;
}

double kw_sample_tally_range(const kw_sample_tally *tally, double quantile) {
    return tally->longer[rank_of(tally, 1.5 * quantile)] -
           tally->longer[rank_of(tally, quantile / 2)];
}
