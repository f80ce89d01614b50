/* The `complex` dialect. Sums and products are made of real operations. The other functions are
 * C's, in extended precision, and compiled code may be off by some units of the larger part. */
#include "compiler/interpret/interval.h"

#include <complex.h>

typedef long double complex number;

enum { ULPS_OF_OPERANDS = 4, ULPS_OF_RESULT = 16 };

static kwi_cell real_operation(const kwi_lane *lane, const char *name, const kwi_cell *a,
                               const kwi_cell *b) {
    return kwi_compute(lane->in, kwi_find_operation(name), lane->from, a, b);
}

static void create(const kwi_lane *lane) {
    lane->result[0] = *lane->x[0];
    lane->result[1] = *lane->x[1];
}

static void take_part(const kwi_lane *lane) {
    *lane->result = lane->x[0][lane->operation->variant];
}

static void add_or_subtract(const kwi_lane *lane) {
    for (int i = 0; i < 2; i++)
        lane->result[i] =
            real_operation(lane, lane->operation->variant ? "arith.subf" : "arith.addf",
                           &lane->x[0][i], &lane->x[1][i]);
}

/* The variant has a bit for each part that changes its sign. */
static void negate_parts(const kwi_lane *lane) {
    for (int i = 0; i < 2; i++)
        lane->result[i] = lane->operation->variant >> i & 1
                              ? real_operation(lane, "arith.negf", &lane->x[0][i], NULL)
                              : lane->x[0][i];
}

static void multiply(const kwi_lane *lane) {
    const kwi_cell *a = lane->x[0], *b = lane->x[1];
    for (int i = 0; i < 2; i++) {
        kwi_cell first = real_operation(lane, "arith.mulf", &a[0], &b[i]);
        kwi_cell second = real_operation(lane, "arith.mulf", &a[1], &b[1 - i]);
        lane->result[i] = real_operation(lane, i ? "arith.addf" : "arith.subf", &first, &second);
    }
}

static void compare(const kwi_lane *lane) {
    const kwi_cell *a = lane->x[0], *b = lane->x[1];
    bool equal = a[0].real == b[0].real && a[1].real == b[1].real;
    lane->result->integer = equal == lane->operation->variant;
    lane->result->state = (a[0].state | a[1].state | b[0].state | b[1].state) & KWI_LOOSE;
}

enum {
    ABS,
    ANGLE,
    ATAN2,
    COS,
    DIV,
    EXP,
    EXPM1,
    LOG,
    LOG1P,
    POW,
    POWI,
    RSQRT,
    SIGN,
    SIN,
    SQRT,
    TAN,
    TANH
};

static number from_parts(long double real, long double imaginary) {
    return __builtin_complex(real, imaginary);
}

static number value_of(int function, number z, number w) {
    long double x = creall(z), y = cimagl(z);
    switch (function) {
    case ABS:
        return cabsl(z);
    case ANGLE:
        return cargl(z);
    case ATAN2:
        return -I * clogl((w + I * z) / csqrtl(w * w + z * z));
    case COS:
        return ccosl(z);
    case DIV:
        return z / w;
    case EXP:
        return cexpl(z);
    case EXPM1:
        return from_parts(expm1l(x) * cosl(y) - 2 * sinl(y / 2) * sinl(y / 2), expl(x) * sinl(y));
    case LOG:
        return clogl(z);
    case LOG1P:
        return cabsl(z) < 0.5 ? from_parts(log1pl(x * (2 + x) + y * y) / 2, atan2l(y, 1 + x))
                              : clogl(from_parts(1 + x, y));
    case POW:
    case POWI:
        return w == 0 ? 1 : z != 0 ? cpowl(z, w) : creall(w) > 0 ? 0 : z * INFINITY;
    case RSQRT:
        return z == 0            ? from_parts(INFINITY, NAN)
               : isinf(cabsl(z)) ? 0
                                 : conjl(csqrtl(z)) / cabsl(z);
    case SIGN:
        return z == 0 ? z : z / cabsl(z);
    case SIN:
        return csinl(z);
    case SQRT:
        return csqrtl(z);
    case TAN:
        return ctanl(z);
    default:
        return ctanhl(z);
    }
}

static void round_parts(const kwi_lane *lane, const double *x, double *parts) {
    number value =
        value_of(lane->operation->variant, from_parts(x[0], x[1]), from_parts(x[2], x[3]));
    parts[0] = kwi_round(lane->to, (double)creall(value));
    parts[1] = kwi_round(lane->to, (double)cimagl(value));
}

/* A formula is judged as if its operands were a little off too, which allows for how badly the
 * function is conditioned there. Nothing is promised where a square of a part leaves the range. */
static void allow_error(const kwi_lane *lane, const kwi_cell *x, kwi_cell *results) {
    double epsilon = ldexp(ULPS_OF_OPERANDS, 1 - lane->to->precision),
           root = sqrt(lane->to->largest) / 4;
    bool is_tame = true;
    for (int corner = 0; corner < 16; corner++) {
        double at[4], parts[2];
        for (int i = 0; i < 4; i++) {
            double end = corner >> i & 1 ? kwi_high(&x[i]) : kwi_low(&x[i]);
            at[i] = end * (1 + ((corner >> i & 1) == (end > 0) ? epsilon : -epsilon));
            is_tame &=
                !kwi_may_be_nan(&x[i]) && fabs(end) < root && (end == 0 || fabs(end) > 1 / root);
            is_tame &= !(x[i].state & KWI_LOOSE) || x[i].low > 0 || x[i].high < 0;
        }
        round_parts(lane, at, parts);
        for (int i = 0; i < 2; i++) {
            kwi_admit(&results[i], parts[i]);
            is_tame &= fabs(parts[i]) < root;
        }
    }
    double size = fmax(kwi_magnitude(&results[0]), kwi_magnitude(&results[1]));
    int function = lane->operation->variant;
    if (function == POW || function == POWI) /* the exponential of a product that is rounded */
        size *= 1 + hypot(x[2].real, x[3].real) *
                        (double)cabsl(clogl(from_parts(x[0].real, x[1].real)));
    if (function == ATAN2)
        size += 1;
    for (int i = 0; i < 2; i++) {
        if (is_tame && isfinite(size))
            kwi_widen(lane->to, &results[i],
                      ULPS_OF_RESULT * kwi_ulp(lane->to, size) + results[i].high - results[i].low);
        else
            kwi_admit_anything(&results[i]);
    }
}

static void function_of(const kwi_lane *lane) {
    kwi_cell x[4] = {lane->x[0][0], lane->x[0][1]};
    if (lane->operation->variant == POWI) {
        x[2].real = (double)kwi_signed(&lane->in->operands[1]->type->format, lane->x[1]->integer);
        if (lane->x[1]->state & KWI_LOOSE)
            kwi_admit_anything(&x[2]);
    } else if (lane->arity == 2) {
        memcpy(&x[2], lane->x[1], 2 * sizeof *x);
    }
    double parts[2];
    round_parts(lane, (double[]){x[0].real, x[1].real, x[2].real, x[3].real}, parts);
    kwi_cell results[] = {{.real = parts[0], .origin = lane->in->id},
                          {.real = parts[1], .origin = lane->in->id}};
    if (lane->in->run->allowed.reorders)
        allow_error(lane, x, results);
    memcpy(lane->result, results, kwi_scalar_parts(lane->in->results[0]->type) * sizeof *results);
}

#define FUNCTION(which) .formula = function_of, .variant = (which)

const kwi_operation kwi_complex_operations[] = {
    {"complex.create", .formula = create, .sees_undefined = true},
    {"complex.re", .formula = take_part, .variant = 0, .sees_undefined = true},
    {"complex.im", .formula = take_part, .variant = 1, .sees_undefined = true},
    {"complex.add", .formula = add_or_subtract},
    {"complex.sub", .formula = add_or_subtract, .variant = true},
    {"complex.neg", .formula = negate_parts, .variant = 3},
    {"complex.conj", .formula = negate_parts, .variant = 2},
    {"complex.mul", .formula = multiply},
    {"complex.eq", .formula = compare, .variant = true},
    {"complex.neq", .formula = compare, .variant = false},
    {"complex.abs", FUNCTION(ABS)},
    {"complex.angle", FUNCTION(ANGLE)},
    {"complex.atan2", FUNCTION(ATAN2)},
    {"complex.cos", FUNCTION(COS)},
    {"complex.div", FUNCTION(DIV)},
    {"complex.exp", FUNCTION(EXP)},
    {"complex.expm1", FUNCTION(EXPM1)},
    {"complex.log", FUNCTION(LOG)},
    {"complex.log1p", FUNCTION(LOG1P)},
    {"complex.pow", FUNCTION(POW)},
    {"complex.powi", FUNCTION(POWI)},
    {"complex.rsqrt", FUNCTION(RSQRT)},
    {"complex.sign", FUNCTION(SIGN)},
    {"complex.sin", FUNCTION(SIN)},
    {"complex.sqrt", FUNCTION(SQRT)},
    {"complex.tan", FUNCTION(TAN)},
    {"complex.tanh", FUNCTION(TANH)},
    {0},
};
