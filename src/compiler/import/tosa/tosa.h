/* TOSA as linalg on tensors, from the formulas of its specification (version 1.0).
 *
 * MLIR's own conversion is not used. It runs TOSA's folders, which ignore NaN and infinity; starts
 * maxima from the least finite value; and broadcasts an empty dimension to one element. */
#ifndef KW_COMPILER_IMPORT_TOSA_TOSA_H
#define KW_COMPILER_IMPORT_TOSA_TOSA_H

#include "compiler/import/loops.h"
#include "compiler/import/scalars.h"

/* The elements that an operation computes on. */
enum {
    KW_TOSA_INTEGERS = 1, /* signed, or i1 */
    KW_TOSA_FLOATS = 2,
    KW_TOSA_NUMBERS = KW_TOSA_INTEGERS | KW_TOSA_FLOATS,
    KW_TOSA_UNSIGNED = 4,
    KW_TOSA_ANY = KW_TOSA_NUMBERS | KW_TOSA_UNSIGNED,
};

typedef struct kw_tosa_rule {
    const char *names;
    unsigned elements; /* of the first operand */

    /* One of these: the only result, or else a function that replaces the results itself, */
    kw_tensor (*result)(kw_importer *im);
    void (*lower)(kw_importer *im);

    /* or else an element of the result, from those of the first `arity` operands: by a formula, or
     * by one operation for integers and another for floats. */
    size_t arity;
    MlirValue (*formula)(kw_importer *im, const MlirValue *x);
    const char *on_integers, *on_floats;

    const char *ranks; /* a digit for each of the first operands, where only one rank will do */
} kw_tosa_rule;

/* Each ends with a rule that has no names. */
extern const kw_tosa_rule kw_tosa_control_rules[], kw_tosa_elementwise_rules[],
    kw_tosa_layout_rules[], kw_tosa_reduction_rules[], kw_tosa_shape_rules[],
    kw_tosa_window_rules[];

static inline MlirType kw_tosa_result_element(const kw_importer *im) {
    return kw_element_of(kw_result_type(im->op, 0));
}

/* elementwise.c */
kw_tensor kw_tosa_map(kw_importer *im, const kw_tosa_rule *rule);

/* `x` as `type`, less the zero point that is this operand. A float has none. */
MlirValue kw_tosa_centered(kw_importer *im, MlirValue x, intptr_t zero_point, MlirType type);

/* The greater or lesser under the operation's `nan_mode`, and the value that changes neither. */
MlirValue kw_tosa_extremum(kw_importer *im, bool greater, MlirValue a, MlirValue b);
MlirValue kw_tosa_extremum_identity(kw_importer *im, bool greater, MlirType type);

MlirValue kw_tosa_add(kw_importer *im, MlirValue a, MlirValue b);
MlirValue kw_tosa_multiply(kw_importer *im, MlirValue a, MlirValue b);

/* Rounds or extends each element. */
kw_tensor kw_tosa_convert(kw_importer *im, kw_tensor tensor, MlirType element);

/* shapes.c: the sizes in a `!tosa.shape` operand. */
kw_values kw_tosa_shape_operand(kw_importer *im, intptr_t index);

/* tosa.c: the `axis` attribute, which is refused unless `tensor` has it. */
size_t kw_tosa_axis(kw_importer *im, kw_tensor tensor);

#endif
