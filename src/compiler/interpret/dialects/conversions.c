/* Casts between types of number, and `arith.select`. */
#include "compiler/interpret/dialects/conversions.h"

#include "compiler/interpret/array.h"
#include "compiler/interpret/interval.h"

enum { UNSIGNED, SIGNED };

static void resize(const kwi_lane *lane) {
    const kwi_cell *x = lane->x[0];
    kwi_int as_signed = kwi_signed(lane->from, x->integer);
    kwi_uint bits = kwi_wrap(lane->to, lane->operation->variant ? (kwi_uint)as_signed : x->integer);
    lane->result->integer = bits;
    lane->result->state = x->state & KWI_LOOSE;
    if ((lane->in->flags & KWI_NUW && bits != x->integer) ||
        (lane->in->flags & KWI_NSW && kwi_signed(lane->to, bits) != as_signed))
        lane->result->state = KWI_POISON;
}

static void integer_to_real(const kwi_lane *lane) {
    kwi_uint bits = lane->x[0]->integer;
    kwi_int as_signed = kwi_signed(lane->from, bits);
    bool negative = lane->operation->variant == SIGNED && as_signed < 0;
    lane->result->real =
        kwi_round_integer(lane->to, negative ? -(kwi_uint)as_signed : bits, negative);
    if (lane->x[0]->state & KWI_LOOSE) {
        double limit = ldexp(1, lane->from->bits) - 1;
        kwi_admit(lane->result, kwi_round(lane->to, limit));
        kwi_admit(lane->result,
                  lane->operation->variant == SIGNED ? kwi_round(lane->to, -limit) : 0);
    }
}

static void real_to_integer(const kwi_lane *lane) {
    const kwi_cell *x = lane->x[0];
    bool is_signed = lane->operation->variant == SIGNED;
    double limit = ldexp(1, lane->to->bits - is_signed), whole = trunc(x->real);
    if (!(whole < limit && whole >= (is_signed ? -limit : 0))) {
        lane->result->state = KWI_POISON;
        return;
    }
    lane->result->integer = kwi_wrap(lane->to, whole < 0 ? -(kwi_uint)-whole : (kwi_uint)whole);
    if (kwi_may_be_nan(x) || trunc(kwi_low(x)) != trunc(kwi_high(x)))
        lane->result->state = KWI_LOOSE;
}

static double rounded(const kwi_lane *lane, const double *x) {
    const kwi_attribute *mode = lane->operation ? lane->in->attributes[0] : NULL;
    return mode && mode->count ? kwi_round_by(lane->to, *x, mode->items[0])
                               : kwi_round(lane->to, *x);
}

static void real_to_real(const kwi_lane *lane) {
    kwi_apply_real(lane, rounded);
    kwi_cell *result = lane->result;
    if (!lane->in->run->allowed.reorders)
        return;
    if (isnan(result->real))
        kwi_admit(result, NAN);
    else if (isnan(lane->x[0]->real)) /* the format has none */
        kwi_admit_anything(result);
    *result = kwi_maybe_flushed(lane->in->run, lane->to, result);
}

kwi_cell kwi_convert(const kwi_instr *in, const kwi_format *from, const kwi_format *to,
                     const kwi_cell *x) {
    kwi_cell result = *x;
    if (x->state & KWI_UNDEFINED || !memcmp(from, to, offsetof(kwi_format, largest)))
        return result;
    if (!to->precision) {
        result.integer = kwi_wrap(to, kwi_signed(from, x->integer));
        return result;
    }
    result = (kwi_cell){.origin = in->id};
    real_to_real(&(kwi_lane){in, NULL, from, to, 1, {x}, &result});
    return result;
}

/* The scale is first cut to a power of two. */
static kwi_cell scale_of(const kwi_lane *lane, const kwi_format *format) {
    kwi_cell power =
        kwi_convert(lane->in, &lane->in->operands[1]->type->format, &kwi_e8m0, lane->x[1]);
    return kwi_convert(lane->in, &kwi_e8m0, format, &power);
}

static void extend_and_scale(const kwi_lane *lane) {
    kwi_cell wide = kwi_convert(lane->in, lane->from, lane->to, lane->x[0]),
             scale = scale_of(lane, lane->to);
    *lane->result =
        kwi_compute(lane->in, kwi_find_operation("arith.mulf"), lane->to, &wide, &scale);
}

static void scale_and_truncate(const kwi_lane *lane) {
    kwi_cell scale = scale_of(lane, lane->from);
    kwi_cell scaled =
        kwi_compute(lane->in, kwi_find_operation("arith.divf"), lane->from, lane->x[0], &scale);
    real_to_real(
        &(kwi_lane){lane->in, lane->operation, lane->from, lane->to, 1, {&scaled}, lane->result});
}

void kwi_reinterpret(const kwi_instr *in, const kwi_format *from, const kwi_cell *cells,
                     const kwi_format *to, kwi_cell *results, int64_t count) {
    for (int64_t n = 0; n < count; n++) {
        kwi_uint bits = 0;
        kwi_cell worst = {.origin = in->id};
        for (int64_t done = 0, at = n * to->bits; done < to->bits;) {
            const kwi_cell *source = &cells[(at + done) / from->bits];
            int64_t skipped = (at + done) % from->bits;
            bits |= kwi_encode(from, source) >> skipped << done;
            done += from->bits - skipped;
            if ((source->state & ~KWI_ROUNDED) > worst.state)
                worst = *source;
        }
        results[n] = kwi_decode(to, bits);
        results[n].state = worst.state & (KWI_UNDEFINED | KWI_LOOSE);
        results[n].origin = worst.origin;
        if (to->precision && results[n].state & KWI_LOOSE)
            kwi_admit_anything(&results[n]);
    }
}

static void bitcast(const kwi_lane *lane) {
    kwi_reinterpret(lane->in, lane->from, lane->x[0], lane->to, lane->result,
                    kwi_scalar_parts(lane->in->results[0]->type));
}

static void choose(const kwi_lane *lane) {
    const kwi_cell *condition = lane->x[0];
    const kwi_cell *chosen = lane->x[condition->integer ? 1 : 2],
                   *other = lane->x[condition->integer ? 2 : 1];
    for (int64_t i = 0; i < kwi_scalar_parts(lane->in->results[0]->type); i++) {
        kwi_cell *result = &lane->result[i];
        *result = condition->state & KWI_UNDEFINED ? *condition : chosen[i];
        if (!(condition->state & KWI_LOOSE) || result->state & KWI_UNDEFINED)
            continue;
        if (lane->to->precision && other[i].state & KWI_UNDEFINED)
            kwi_admit_anything(result);
        else if (lane->to->precision)
            kwi_admit_all_of(result, &other[i]);
        else if (other[i].state || other[i].integer != result->integer)
            result->state |= KWI_LOOSE;
    }
}

static void select_value(const kwi_instr *in) {
    const kwi_type *type = in->results[0]->type;
    bool is_whole = !in->operands[0]->array &&
                    (type->kind == KWI_TENSOR || type->kind == KWI_MEMREF || !type->format.bits);
    if (is_whole)
        kwi_forward(in, kwi_condition(in, in->operands[0]->cells) ? 1 : 2, 1, in->results);
    else if (type->kind == KWI_SCALAR)
        kwi_execute_scalar(in);
    else
        kwi_execute_elementwise(in);
}

/* Front ends' lowerings use it between signless integers and those with a sign. */
static void unrealized_cast(const kwi_instr *in) {
    const kwi_type *from = in->operand_count == 1 ? in->operands[0]->type : NULL;
    const kwi_type *to = in->result_count == 1 ? in->results[0]->type : NULL;
    if (!from || !to || from->kind != to->kind || from->parts != to->parts ||
        from->rank != to->rank || from->format.bits != to->format.bits ||
        from->format.precision != to->format.precision)
        kwi_stop(in, KW_NOT_INTERPRETED, "the interpreter cannot tell what this cast means");
    kwi_forward(in, 0, 1, in->results);
}

const kwi_operation kwi_conversion_operations[] = {
    {"arith.extsi", .formula = resize, .variant = SIGNED},
    {"arith.extui", .formula = resize, .variant = UNSIGNED},
    {"arith.trunci", .formula = resize},
    {"arith.index_cast", .formula = resize, .variant = SIGNED},
    {"arith.index_castui", .formula = resize, .variant = UNSIGNED},
    {"index.casts", .formula = resize, .variant = SIGNED},
    {"index.castu", .formula = resize, .variant = UNSIGNED},
    {"arith.sitofp", .formula = integer_to_real, .variant = SIGNED},
    {"arith.uitofp", .formula = integer_to_real, .variant = UNSIGNED},
    {"arith.fptosi", .formula = real_to_integer, .variant = SIGNED},
    {"arith.fptoui", .formula = real_to_integer, .variant = UNSIGNED},
    {"arith.extf", .formula = real_to_real},
    {"arith.truncf", .attributes = "roundingmode", .formula = real_to_real},
    {"arith.scaling_extf", .formula = extend_and_scale},
    {"arith.scaling_truncf", .attributes = "roundingmode", .formula = scale_and_truncate},
    {"arith.bitcast", .formula = bitcast},
    {"tensor.bitcast", .formula = bitcast},
    {"complex.bitcast", .formula = bitcast},
    {"arith.select", select_value, .formula = choose, .sees_undefined = true},
    {"builtin.unrealized_conversion_cast", unrealized_cast},
    {0},
};
