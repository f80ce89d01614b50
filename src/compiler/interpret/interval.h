/* The range of values that a correct compiler may give for a floating-point number.
 *
 * A number starts with one right value. It becomes loose where the manual allows a choice, and each
 * operation then takes the ranges of its operands to the range of its result. */
#ifndef KW_COMPILER_INTERPRET_INTERVAL_H
#define KW_COMPILER_INTERPRET_INTERVAL_H

#include "compiler/interpret/program.h"

/* A number that can only be NaN has `low` above `high`. A loose zero has either sign. */
static inline double kwi_low(const kwi_cell *x) {
    return x->state & KWI_LOOSE ? x->low : isnan(x->real) ? INFINITY : x->real;
}

static inline double kwi_high(const kwi_cell *x) {
    return x->state & KWI_LOOSE ? x->high : isnan(x->real) ? -INFINITY : x->real;
}

static inline bool kwi_may_be_nan(const kwi_cell *x) {
    return x->state & KWI_MAY_BE_NAN || isnan(x->real);
}

/* The largest that it may be; 0 if it can only be NaN. */
double kwi_magnitude(const kwi_cell *x);

/* Each of these lets `x` be more. */
void kwi_admit(kwi_cell *x, double value);
void kwi_admit_all_of(kwi_cell *x, const kwi_cell *other);
void kwi_admit_anything(kwi_cell *x);
void kwi_widen(const kwi_format *format, kwi_cell *x, double distance);
void kwi_widen_by_ulps(const kwi_format *format, kwi_cell *x, double ulps);

/* A GPU may take a subnormal for zero. */
kwi_cell kwi_maybe_flushed(const kwi_run *run, const kwi_format *format, const kwi_cell *x);

/* Makes the lane's result `function` of its operands. Between zeros and the ends of their ranges,
 * the function must be monotonic in each. It rounds by itself. */
typedef double kwi_real_function(const kwi_lane *lane, const double *x);
void kwi_apply_real(const kwi_lane *lane, kwi_real_function *function);

#endif
