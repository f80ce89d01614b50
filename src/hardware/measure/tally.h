/* The statistics of a measurement, in memory of fixed size, since the child must not allocate. */
#ifndef KW_HARDWARE_MEASURE_TALLY_H
#define KW_HARDWARE_MEASURE_TALLY_H

#include <stddef.h>

enum { KW_MOST_LAPS = 16, KW_MOST_SAMPLES = 400 };

/* The times of one loop during a sample, in order from the fastest. */
typedef struct kw_laps {
    double ticks[KW_MOST_LAPS];
    size_t count;
} kw_laps;

void kw_laps_add(kw_laps *laps, double ticks);

/* The time of the lap of that rank: the mean of those that the clock's `grain` cannot tell from it.
 */
double kw_laps_at(const kw_laps *laps, size_t rank, double grain);

/* The fastest samples of the short and the long run, in cycles. Each is in order on its own. */
typedef struct kw_sample_tally {
    double shorter[KW_MOST_SAMPLES], longer[KW_MOST_SAMPLES];
    size_t count;
} kw_sample_tally;

void kw_sample_tally_add(kw_sample_tally *tally, double shorter, double longer);

/* What the long run takes beyond the short one, where both are at that quantile. */
double kw_sample_tally_excess(const kw_sample_tally *tally, double quantile);

/* The range of the long run, from half that quantile to one and a half times it. */
double kw_sample_tally_range(const kw_sample_tally *tally, double quantile);

#endif
