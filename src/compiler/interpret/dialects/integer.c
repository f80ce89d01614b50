/* Integer arithmetic, of `arith`, `index` and `math`. */
#include "compiler/interpret/program.h"

#define A (lane->x[0]->integer)
#define B (lane->x[1]->integer)
#define SIGNED_A kwi_signed(lane->from, A)
#define SIGNED_B kwi_signed(lane->from, B)
#define BITS ((kwi_uint)lane->from->bits)

static void put(const kwi_lane *lane, kwi_cell *result, kwi_uint value) {
    result->integer = kwi_wrap(lane->to, value);
    result->state |= (lane->x[0]->state | lane->x[lane->arity - 1]->state) & KWI_LOOSE;
}

static void poison_if(const kwi_lane *lane, bool poisoned) {
    lane->result->state |= poisoned ? KWI_POISON : 0;
}

#define FORMULA(name, value)                                                                       \
    static void name(const kwi_lane *lane) {                                                       \
        put(lane, lane->result, value);                                                            \
    }

FORMULA(bitwise_and, (A & B))
FORMULA(bitwise_or, A | B)
FORMULA(bitwise_xor, A ^ B)
FORMULA(max_signed, SIGNED_A > SIGNED_B ? A : B)
FORMULA(min_signed, SIGNED_A < SIGNED_B ? A : B)
FORMULA(max_unsigned, A > B ? A : B)
FORMULA(min_unsigned, A < B ? A : B)
FORMULA(absolute, SIGNED_A < 0 ? -A : A)
FORMULA(count_ones, __builtin_popcountll(A) + __builtin_popcountll(A >> 64))

/* Each wraps, unless a flag makes its overflow poison. */
#define WRAPPING(name, overflows)                                                                  \
    static void name(const kwi_lane *lane) {                                                       \
        kwi_uint plain;                                                                            \
        kwi_int exact;                                                                             \
        bool wraps = overflows(A, B, &plain);                                                      \
        put(lane, lane->result, plain);                                                            \
        poison_if(lane, lane->in->flags & KWI_NUW && (wraps || plain != lane->result->integer));   \
        poison_if(lane, lane->in->flags & KWI_NSW && (overflows(SIGNED_A, SIGNED_B, &exact) ||     \
                                                      exact != kwi_signed(lane->to, plain)));      \
    }

WRAPPING(add, __builtin_add_overflow)
WRAPPING(subtract, __builtin_sub_overflow)
WRAPPING(multiply, __builtin_mul_overflow)

static void add_with_carry(const kwi_lane *lane) {
    put(lane, lane->result, A + B);
    put(lane, lane->second, lane->result->integer < A);
}

enum { UNSIGNED = 0, SIGNED = 1, REMAINDER = 2, CEILING = 4, FLOOR = 8, LEFT = 16 };

static void multiply_wide(const kwi_lane *lane) {
    if (BITS > 64)
        kwi_stop(lane->in, KW_NOT_INTERPRETED, "the interpreter has no products of over 128 bits");
    kwi_uint product = lane->operation->variant & SIGNED ? (kwi_uint)(SIGNED_A * SIGNED_B) : A * B;
    put(lane, lane->result, product);
    put(lane, lane->second, product >> BITS);
}

static void divide(const kwi_lane *lane) {
    int variant = lane->operation->variant;
    kwi_require_defined(lane->in, lane->x[1], "is a divisor");
    if (B == 0 && lane->x[1]->state)
        kwi_note_fork(lane->in);
    if (B == 0)
        kwi_stop(lane->in, KW_BAD_DIVISION, "integer division by zero");
    if (lane->x[0]->state & KWI_UNDEFINED) {
        *lane->result = *lane->x[0];
        return;
    }
    if (variant & SIGNED && SIGNED_B == -1 && A == (kwi_uint)1 << (BITS - 1))
        kwi_stop(lane->in, KW_BAD_DIVISION, "integer division overflows: the least value by -1");

    kwi_uint quotient = variant & SIGNED ? (kwi_uint)(SIGNED_A / SIGNED_B) : A / B;
    kwi_uint remainder = kwi_wrap(lane->to, A - quotient * B);
    bool negative = variant & SIGNED && (SIGNED_A < 0) != (SIGNED_B < 0);
    quotient += remainder && variant & CEILING && !negative;
    quotient -= remainder && variant & FLOOR && negative;
    put(lane, lane->result, variant & REMAINDER ? remainder : quotient);
    poison_if(lane, lane->in->flags & KWI_IS_EXACT && remainder);
}

static void shift(const kwi_lane *lane) {
    int variant = lane->operation->variant;
    unsigned flags = lane->in->flags;
    if (B >= BITS) {
        poison_if(lane, true);
    } else if (variant & LEFT) {
        put(lane, lane->result, A << B);
        kwi_uint shifted = lane->result->integer;
        poison_if(lane, flags & KWI_NUW && shifted >> B != A);
        poison_if(lane, flags & KWI_NSW && kwi_signed(lane->to, shifted) >> B != SIGNED_A);
    } else {
        put(lane, lane->result, variant & SIGNED ? (kwi_uint)(SIGNED_A >> B) : A >> B);
        poison_if(lane, flags & KWI_IS_EXACT && A >> B << B != A);
    }
}

static void count_zeros(const kwi_lane *lane) {
    kwi_uint count = 0;
    while (count < BITS && !(A >> (lane->operation->variant & LEFT ? BITS - 1 - count : count) & 1))
        count++;
    put(lane, lane->result, count);
}

/* A negative power is the integer quotient of 1. */
static void power(const kwi_lane *lane) {
    if (SIGNED_B < 0 && A == 0)
        kwi_stop(lane->in, KW_BAD_DIVISION, "integer division by zero: a negative power of 0");
    kwi_uint result = SIGNED_B >= 0 || A == 1 || SIGNED_A == -1;
    for (kwi_uint base = A, exponent = B; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    put(lane, lane->result, result);
}

#define AS_PRINTED(ours, mlirs) " " #mlirs ">",

/* `arith.cmpi` numbers its predicates, and `index.cmp` names them. */
static void compare(const kwi_lane *lane) {
    static const char *const names[] = {KW_CMPI_PREDICATES(AS_PRINTED)};
    const bool holds[] = {[KW_EQ] = A == B,
                          [KW_NE] = A != B,
                          [KW_SLT] = SIGNED_A < SIGNED_B,
                          [KW_SLE] = SIGNED_A <= SIGNED_B,
                          [KW_SGT] = SIGNED_B < SIGNED_A,
                          [KW_SGE] = SIGNED_B <= SIGNED_A,
                          [KW_ULT] = A < B,
                          [KW_ULE] = A <= B,
                          [KW_UGT] = B < A,
                          [KW_UGE] = B <= A};
    const kwi_attribute *predicate = lane->in->attributes[0];
    int64_t which = predicate->items ? predicate->items[0] : 0;
    while (!predicate->items && !strstr(predicate->text, names[which]))
        which++;
    put(lane, lane->result, holds[which]);
}

static void size_of_index(const kwi_instr *in) {
    kwi_set_integer(in, in->results[0], 64);
}

#define DIVISION(how) .formula = divide, .variant = (how), .sees_undefined = true

const kwi_operation kwi_integer_operations[] = {
    {"arith.addi", .formula = add},
    {"arith.subi", .formula = subtract},
    {"arith.muli", .formula = multiply},
    {"arith.addui_extended", .formula = add_with_carry},
    {"arith.mului_extended", .formula = multiply_wide, .variant = UNSIGNED},
    {"arith.mulsi_extended", .formula = multiply_wide, .variant = SIGNED},
    {"arith.divui", DIVISION(UNSIGNED)},
    {"arith.divsi", DIVISION(SIGNED)},
    {"arith.remui", DIVISION(REMAINDER)},
    {"arith.remsi", DIVISION(SIGNED | REMAINDER)},
    {"arith.ceildivui", DIVISION(CEILING)},
    {"arith.ceildivsi", DIVISION(SIGNED | CEILING)},
    {"arith.floordivsi", DIVISION(SIGNED | FLOOR)},
    {"arith.andi", .formula = bitwise_and},
    {"arith.ori", .formula = bitwise_or},
    {"arith.xori", .formula = bitwise_xor},
    {"arith.shli", .formula = shift, .variant = LEFT},
    {"arith.shrui", .formula = shift, .variant = UNSIGNED},
    {"arith.shrsi", .formula = shift, .variant = SIGNED},
    {"arith.maxsi", .formula = max_signed},
    {"arith.minsi", .formula = min_signed},
    {"arith.maxui", .formula = max_unsigned},
    {"arith.minui", .formula = min_unsigned},
    {"arith.cmpi", .attributes = "predicate", .formula = compare},

    {"index.add", .formula = add},
    {"index.sub", .formula = subtract},
    {"index.mul", .formula = multiply},
    {"index.divu", DIVISION(UNSIGNED)},
    {"index.divs", DIVISION(SIGNED)},
    {"index.remu", DIVISION(REMAINDER)},
    {"index.rems", DIVISION(SIGNED | REMAINDER)},
    {"index.ceildivu", DIVISION(CEILING)},
    {"index.ceildivs", DIVISION(SIGNED | CEILING)},
    {"index.floordivs", DIVISION(SIGNED | FLOOR)},
    {"index.and", .formula = bitwise_and},
    {"index.or", .formula = bitwise_or},
    {"index.xor", .formula = bitwise_xor},
    {"index.shl", .formula = shift, .variant = LEFT},
    {"index.shru", .formula = shift, .variant = UNSIGNED},
    {"index.shrs", .formula = shift, .variant = SIGNED},
    {"index.maxs", .formula = max_signed},
    {"index.mins", .formula = min_signed},
    {"index.maxu", .formula = max_unsigned},
    {"index.minu", .formula = min_unsigned},
    {"index.cmp", .attributes = "pred", .formula = compare},
    {"index.sizeof", size_of_index},

    {"math.absi", .formula = absolute},
    {"math.ctpop", .formula = count_ones},
    {"math.ctlz", .formula = count_zeros, .variant = LEFT},
    {"math.cttz", .formula = count_zeros},
    {"math.ipowi", .formula = power},
    {0},
};
