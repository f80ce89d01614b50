#include "compiler/interpret/interval.h"

double kwi_magnitude(const kwi_cell *x) {
    return kwi_low(x) > kwi_high(x) ? 0 : fmax(-kwi_low(x), kwi_high(x));
}

void kwi_admit(kwi_cell *x, double value) {
    double low = kwi_low(x), high = kwi_high(x);
    x->state |= KWI_LOOSE | (kwi_may_be_nan(x) || isnan(value) ? KWI_MAY_BE_NAN : 0);
    x->low = value < low ? value : low;
    x->high = value > high ? value : high;
}

void kwi_admit_all_of(kwi_cell *x, const kwi_cell *other) {
    if (kwi_may_be_nan(other))
        kwi_admit(x, NAN);
    if (kwi_low(other) <= kwi_high(other)) {
        kwi_admit(x, kwi_low(other));
        kwi_admit(x, kwi_high(other));
    }
}

void kwi_admit_anything(kwi_cell *x) {
    x->state |= KWI_LOOSE | KWI_MAY_BE_NAN;
    x->low = -INFINITY;
    x->high = INFINITY;
}

/* An infinity may be a number that only just overflowed. */
static void stretch(const kwi_format *format, kwi_cell *x, double down, double up) {
    if (kwi_low(x) > kwi_high(x))
        return;
    double low = fmin(kwi_low(x), format->largest) - down;
    double high = fmax(kwi_high(x), -format->largest) + up;
    kwi_admit(x, low < -format->largest ? -INFINITY : kwi_round_by(format, low, KW_DOWNWARD));
    kwi_admit(x, high > format->largest ? INFINITY : kwi_round_by(format, high, KW_UPWARD));
}

void kwi_widen(const kwi_format *format, kwi_cell *x, double distance) {
    stretch(format, x, distance, distance);
}

/* Just past a power of two, the true value's units are twice as large. */
static double units(const kwi_format *format, double value, double ulps) {
    return ulps * kwi_ulp(format, fabs(value) + kwi_ulp(format, value));
}

void kwi_widen_by_ulps(const kwi_format *format, kwi_cell *x, double ulps) {
    stretch(format, x, units(format, kwi_low(x), ulps), units(format, kwi_high(x), ulps));
}

kwi_cell kwi_maybe_flushed(const kwi_run *run, const kwi_format *format, const kwi_cell *x) {
    kwi_cell cell = *x;
    if (!run->allowed.on_gpu)
        return cell;
    double normal = ldexp(1, format->min_exponent);
    if (kwi_magnitude(x) > 0 && kwi_low(x) < normal && kwi_high(x) > -normal)
        kwi_admit(&cell, 0);
    return cell;
}

enum { MOST_POINTS = 5 };

static int points_of(const kwi_cell *x, double *points) {
    int count = 0;
    if (!(x->state & KWI_LOOSE)) {
        points[count++] = x->real;
        return count;
    }
    if (x->low <= x->high) {
        points[count++] = x->low;
        points[count++] = x->high;
    }
    if (x->low <= 0 && 0 <= x->high) {
        points[count++] = -0.0;
        points[count++] = 0.0;
    }
    if (x->state & KWI_MAY_BE_NAN)
        points[count++] = NAN;
    return count;
}

static void apply_to_ranges(const kwi_lane *lane, kwi_real_function *function, const kwi_cell *x) {
    double points[KW_COUNT(lane->x)][MOST_POINTS];
    int counts[KW_COUNT(lane->x)], total = 1;
    bool has_width = false;
    for (int i = 0; i < lane->arity; i++) {
        total *= counts[i] = points_of(&x[i], points[i]);
        has_width |= kwi_low(&x[i]) < kwi_high(&x[i]);
    }
    for (int choice = 0; choice < total; choice++) {
        double at[KW_COUNT(lane->x)];
        bool from_nan = false;
        for (int i = 0, rest = choice; i < lane->arity; rest /= counts[i++])
            from_nan |= isnan(at[i] = points[i][rest % counts[i]]);
        double value = function(lane, at);
        kwi_admit(lane->result, value);
        if (isnan(value) && !from_nan && has_width) /* the range crosses the domain's edge */
            kwi_admit_anything(lane->result);
    }
}

void kwi_apply_real(const kwi_lane *lane, kwi_real_function *function) {
    double values[KW_COUNT(lane->x)] = {0};
    kwi_cell x[KW_COUNT(lane->x)];
    uint32_t state = 0;
    for (int i = 0; i < lane->arity; i++) {
        x[i] = kwi_maybe_flushed(lane->in->run, lane->from, lane->x[i]);
        values[i] = x[i].real;
        state |= x[i].state;
    }
    lane->result->real = function(lane, values);
    if (state & KWI_LOOSE)
        apply_to_ranges(lane, function, x);
}
