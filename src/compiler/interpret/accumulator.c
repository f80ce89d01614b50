#include "compiler/interpret/accumulator.h"

#include "compiler/interpret/interval.h"

#include <float.h>

kwi_reduction kwi_reduction_by(const kwi_instr *in, const char *step, const kwi_format *format) {
    return (kwi_reduction){in, kwi_find_operation(step), format, strcmp(step, "arith.addf") == 0,
                           strcmp(step, "arith.mulf") == 0};
}

const char *kwi_atomic_step(int64_t kind) {
    static const char *const steps[] = {
        [KW_RMW_ADDF] = "arith.addf",         [KW_RMW_ADDI] = "arith.addi",
        [KW_RMW_ANDI] = "arith.andi",         [KW_RMW_ASSIGN] = NULL,
        [KW_RMW_MAXIMUMF] = "arith.maximumf", [KW_RMW_MAXNUMF] = "arith.maxnumf",
        [KW_RMW_MAXS] = "arith.maxsi",        [KW_RMW_MAXU] = "arith.maxui",
        [KW_RMW_MINIMUMF] = "arith.minimumf", [KW_RMW_MINNUMF] = "arith.minnumf",
        [KW_RMW_MINS] = "arith.minsi",        [KW_RMW_MINU] = "arith.minui",
        [KW_RMW_MULF] = "arith.mulf",         [KW_RMW_MULI] = "arith.muli",
        [KW_RMW_ORI] = "arith.ori",           [KW_RMW_XORI] = "arith.xori"};
    return steps[kind];
}

kwi_cell kwi_identity(const kwi_reduction *reduction) {
    const char *step = reduction->step->name + strlen("arith.");
    const kwi_format *format = reduction->format;
    kwi_uint sign = (kwi_uint)1 << (format->bits - 1);
    if (format->precision)
        return (kwi_cell){.real = reduction->is_sum                      ? 0
                                  : reduction->is_product                ? 1
                                  : kw_is_among(step, "maxnumf minnumf") ? NAN
                                  : strcmp(step, "maximumf") == 0        ? -INFINITY
                                                                         : INFINITY};
    return (kwi_cell){.integer = kw_is_among(step, "andi minui") ? kwi_wrap(format, -1)
                                 : strcmp(step, "maxsi") == 0    ? sign
                                 : strcmp(step, "minsi") == 0    ? sign - 1
                                                                 : strcmp(step, "muli") == 0};
}

/* The greatest power of two that divides it. */
static double quantum_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t fraction = bits & ((1ULL << (DBL_MANT_DIG - 1)) - 1);
    if (!fraction)
        return value == 0 ? INFINITY : fabs(value);
    double rest;
    bits &= bits - 1;
    memcpy(&rest, &bits, sizeof rest);
    return fabs(value - rest);
}

static void note_addend(const kwi_reduction *r, kwi_accumulator *sum, kwi_cell term) {
    double low = kwi_low(&term), high = kwi_high(&term);
    if (isinf(low) || isinf(high)) {
        sum->is_wild |= low < high || (low == high && term.state & KWI_ROUNDED);
        return;
    }
    if (term.state & KWI_ROUNDED) { /* a fused sum has the digits that the product lost */
        double lost = kwi_ulp(r->format, KW_MAX(-low, high));
        low -= lost;
        high += lost;
    }
    sum->low += low;
    sum->high += high;
    sum->magnitude += KW_MAX(-low, high);
    sum->quantum = low < high ? 0 : KW_MIN(sum->quantum, quantum_of(low));
}

static void note_factor(kwi_accumulator *product, const kwi_cell *term) {
    double low = kwi_low(term), high = kwi_high(term);
    if (low > high || (low == high && (low == 0 || isinf(low))))
        return;
    product->low *= fmin(low > 0 ? low : high < 0 ? -high : 0, 1);
    product->high *= fmax(kwi_magnitude(term), 1);
}

/* `value` stays the plain result in the source's order. Its range comes in kwi_total. */
static void add(const kwi_reduction *r, kwi_accumulator *sum, const kwi_cell *term) {
    if (term->state & KWI_UNDEFINED || sum->value.state & KWI_UNDEFINED) {
        sum->value = term->state & KWI_UNDEFINED ? *term : sum->value;
        return;
    }
    sum->value.real = kwi_round(r->is_widened ? &kwi_f32 : r->format, sum->value.real + term->real);
    sum->value.state |= term->state & KWI_MAY_BE_NAN;
    if (r->in->run->allowed.reorders)
        note_addend(r, sum, kwi_maybe_flushed(r->in->run, r->format, term));
}

void kwi_accumulate(const kwi_reduction *r, kwi_accumulator *accumulator, const kwi_cell *term) {
    bool is_first = accumulator->count++ == 0;
    if (r->is_sum) {
        if (is_first)
            *accumulator =
                (kwi_accumulator){{.real = -0.0, .origin = r->in->id}, 1, .quantum = INFINITY};
        add(r, accumulator, term);
        return;
    }
    if (is_first)
        *accumulator = (kwi_accumulator){*term, 1, 1, 1};
    else
        accumulator->value = kwi_compute(r->in, r->step, r->format, &accumulator->value, term);
    if (r->is_product)
        note_factor(accumulator, term);
}

/* In any order, n terms add up to within n u times the sum of their magnitudes, where u is the unit
 * roundoff. If all partial sums fit the format, as small integers do, every order is exact. */
static void bound_sum(const kwi_reduction *r, const kwi_accumulator *sum, kwi_cell *total) {
    const kwi_allowance *allowed = &r->in->run->allowed;
    const kwi_format *format = r->is_widened && !allowed->narrow_sums ? &kwi_f32 : r->format;
    double n = (double)sum->count, roundoff = ldexp(1, -format->precision) + DBL_EPSILON / 2;
    double tiny = allowed->on_gpu ? ldexp(1, format->min_exponent) : 0;
    double error = n * (roundoff * sum->magnitude + tiny);
    if (sum->magnitude <= ldexp(sum->quantum, format->precision) && sum->quantum >= tiny)
        error = 0;
    if (sum->is_wild || sum->magnitude + error > format->largest) {
        kwi_admit_anything(total);
    } else if (!isfinite(sum->value.real)) {
        kwi_admit(total, total->real);
    } else if (error || sum->low < sum->high || total->real == 0) {
        kwi_admit(total,
                  kwi_round(r->format, error ? nextafter(sum->low - error, -INFINITY) : sum->low));
        kwi_admit(total,
                  kwi_round(r->format, error ? nextafter(sum->high + error, INFINITY) : sum->high));
    }
}

/* Each step has a relative error, unless some order could overflow or underflow. */
static void bound_product(const kwi_reduction *r, const kwi_accumulator *product, kwi_cell *total) {
    if (product->low < ldexp(2, r->format->min_exponent) || product->high > r->format->largest / 2)
        kwi_admit_anything(total);
    else if (isfinite(total->real) && total->real != 0)
        kwi_widen(r->format, total,
                  kwi_magnitude(total) *
                      expm1((double)product->count * ldexp(2, -r->format->precision)));
}

kwi_cell kwi_total(const kwi_reduction *r, const kwi_accumulator *accumulator) {
    if (accumulator->count == 0)
        return kwi_identity(r);
    kwi_cell total = accumulator->value;
    if (total.state & KWI_UNDEFINED || !(r->is_sum || r->is_product))
        return total;
    if (r->is_sum)
        total = (kwi_cell){.real = kwi_round(r->format, total.real), .origin = total.origin};
    if (!r->in->run->allowed.reorders)
        return total;
    if (accumulator->value.state & KWI_MAY_BE_NAN)
        kwi_admit(&total, NAN);
    (r->is_sum ? bound_sum : bound_product)(r, accumulator, &total);
    total = kwi_maybe_flushed(r->in->run, r->format, &total);
    if (r->in->flags & KWI_NO_NANS && (kwi_may_be_nan(&total) || isinf(kwi_magnitude(&total))))
        total.state = KWI_POISON;
    return total;
}
