/* Index values: sizes, strides and indexes. Static and dynamic shapes are treated alike by
 * computing with these, which fold while they are known and become arithmetic in the IR once they
 * are not.
 *
 * Both operands of an operation are i64s, or both are `index`es. With a NULL builder an operation
 * only folds, and gives kw_dynamic() where it cannot: a plan learns so what its code will know. */
#ifndef KW_COMPILER_IR_INDEX_H
#define KW_COMPILER_IR_INDEX_H

#include "compiler/ir/build.h"

typedef struct kw_index {
    int64_t constant;
    MlirValue value; /* null when the number is `constant` */
} kw_index;

/* An index value that is 0 or 1, whose value is an i1. */
typedef kw_index kw_predicate;

static inline kw_index kw_known(int64_t constant) {
    return (kw_index){.constant = constant};
}

/* Not known, and not in the IR either. */
kw_index kw_dynamic(void);

static inline kw_predicate kw_when(MlirValue i1) {
    return (kw_predicate){.value = i1};
}

static inline bool kw_is_known(kw_index x) {
    return !x.value.ptr;
}

static inline bool kw_is(kw_index x, int64_t constant) {
    return kw_is_known(x) && x.constant == constant;
}

/* What cost estimates take it to be. */
static inline int64_t kw_estimate_of(kw_index x) {
    return kw_is_known(x) ? x.constant : 256;
}

static inline int64_t kw_common_divisor(int64_t x, int64_t y) {
    return y ? kw_common_divisor(y, x % y) : x;
}

/* From an i64, an i1 or an `index`, and to an i64, an `index` or an i1. */
kw_index kw_index_from(kw_builder *b, MlirValue value);
MlirValue kw_value_of(kw_builder *b, kw_index x);
MlirValue kw_as_index(kw_builder *b, kw_index x);
MlirValue kw_predicate_value(kw_builder *b, kw_predicate condition);

static inline kw_index kw_as_i64(kw_builder *b, kw_index x) {
    return kw_is_known(x) ? x : kw_index_from(b, x.value);
}

/* What a function of the runtime, with no arguments, gives as an integer of so many bits. */
kw_index kw_ask_runtime(kw_builder *b, const char *function, unsigned bits);

kw_index kw_add(kw_builder *b, kw_index x, kw_index y);
kw_index kw_subtract(kw_builder *b, kw_index x, kw_index y);
kw_index kw_multiply(kw_builder *b, kw_index x, kw_index y);
kw_index kw_min(kw_builder *b, kw_index x, kw_index y);
kw_index kw_max(kw_builder *b, kw_index x, kw_index y);

/* Marks a division that these make. Unlike one of the source's, it cannot fail. */
#define KW_POSITIVE_DIVISOR "kw.positive_divisor"

/* `x` is not negative, and `y` is positive. */
kw_index kw_divide(kw_builder *b, kw_index x, kw_index y);
kw_index kw_divide_up(kw_builder *b, kw_index x, kw_index y);
kw_index kw_ceil_divide(kw_builder *b, kw_index x, int64_t y);
kw_index kw_align_down(kw_builder *b, kw_index x, int64_t y);
kw_index kw_align_up(kw_builder *b, kw_index x, int64_t y);

/* The size of the fewest equal pieces, none above `most`, that cover `x`. Both it and `most` are
 * positive multiples of `grain`. */
kw_index kw_even_piece(kw_builder *b, kw_index x, kw_index most, int64_t grain);

kw_predicate kw_less(kw_builder *b, kw_index x, kw_index y);
kw_predicate kw_equal(kw_builder *b, kw_index x, kw_index y);
kw_predicate kw_not(kw_builder *b, kw_predicate x);
kw_predicate kw_both(kw_builder *b, kw_predicate x, kw_predicate y);
kw_predicate kw_either(kw_builder *b, kw_predicate x, kw_predicate y);
kw_index kw_choose(kw_builder *b, kw_predicate condition, kw_index yes, kw_index no);

#endif
