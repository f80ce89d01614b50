/* Cholesky's factorization and triangular solves. Every variant is copied into the one form that
 * triangular.mlir works on, and copied back. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalars.h"
#include "compiler/import/templates.h"
#include "compiler/ir/types.h"

#include <math.h>

extern const char kw_embedded_triangular_mlir[];

enum { BATCH, ROWS, COLUMNS };

typedef struct substitution {
    kw_importer *im;
    bool factors; /* it is Cholesky's */
    bool conjugates, has_unit_diagonal;
} substitution;

static bool is_complex(MlirValue x) {
    return mlirTypeIsAComplex(mlirValueGetType(x));
}

static MlirValue real_part(kw_builder *b, MlirValue x) {
    return is_complex(x)
               ? kw_build_typed(b, "complex.re", mlirComplexTypeGetElementType(mlirValueGetType(x)),
                                KW_VALUES(x))
               : x;
}

/* A real number, as one of `type`. */
static MlirValue from_real(kw_builder *b, MlirType type, MlirValue x) {
    return mlirTypeIsAComplex(type)
               ? kw_build_typed(b, "complex.create", type,
                                KW_VALUES(x, kw_build_float(b, mlirValueGetType(x), 0)))
               : x;
}

static MlirValue number_like(kw_builder *b, MlirValue x, double number) {
    MlirType type = mlirValueGetType(x);
    return from_real(
        b, type,
        kw_build_float(b, is_complex(x) ? mlirComplexTypeGetElementType(type) : type, number));
}

static MlirValue build_minus_product(void *context, const MlirValue *x) {
    const substitution *s = context;
    kw_builder *b = &s->im->b;
    if (!is_complex(x[0]))
        return KW_OP(b, "arith.addf", x[0],
                     KW_OP(b, "arith.mulf", KW_OP(b, "arith.negf", x[1]), x[2]));
    MlirValue factor = s->conjugates ? KW_OP(b, "complex.conj", x[1]) : x[1];
    return KW_OP(b, "complex.sub", x[0], KW_OP(b, "complex.mul", factor, x[2]));
}

/* A pivot that is not positive becomes NaN, and so do all that follow it. */
static MlirValue build_pivot(void *context, const MlirValue *diagonal) {
    const substitution *s = context;
    kw_builder *b = &s->im->b;
    if (!s->factors)
        return s->conjugates && is_complex(*diagonal) ? KW_OP(b, "complex.conj", *diagonal)
                                                      : *diagonal;
    MlirValue square = real_part(b, *diagonal);
    MlirValue is_positive = kw_build_compare(b, "ogt", square, number_like(b, square, 0));
    square = kw_select(b, is_positive, square, number_like(b, square, NAN));
    return from_real(b, mlirValueGetType(*diagonal), KW_OP(b, "math.sqrt", square));
}

static MlirValue build_divide(void *context, const MlirValue *x) {
    const substitution *s = context;
    return s->has_unit_diagonal
               ? x[0]
               : KW_OP(&s->im->b, is_complex(x[0]) ? "complex.div" : "arith.divf", x[0], x[1]);
}

/* What is left of a factor's diagonal is never read. */
static MlirValue build_first_column(void *context, const MlirValue *row) {
    const substitution *s = context;
    return s->factors ? *row : kw_size(s->im, 0);
}

static const kw_template_hook hooks[] = {{"minus_product", build_minus_product},
                                         {"pivot", build_pivot},
                                         {"divide", build_divide},
                                         {"first_column", build_first_column}};

/* How a batch of matrices is turned to give another. */
typedef struct turn {
    bool transposes;
    bool reverses_rows, reverses_columns; /* of the outcome */
} turn;

/* Begins a generic whose one input is `x`, turned. */
static kw_generic begin_turned(kw_importer *im, kw_tensor x, turn t, MlirType element) {
    const MlirValue *from = x.sizes.items;
    MlirValue sizes[] = {from[BATCH], from[t.transposes ? COLUMNS : ROWS],
                         from[t.transposes ? ROWS : COLUMNS]};
    kw_generic g = {.outputs = {{kw_tensor_empty(im, element, (kw_values){sizes, 3})}}};
    bool reverses = t.reverses_rows || t.reverses_columns;
    if (!reverses)
        g.inputs[0] = (kw_subscripted){x, t.transposes ? "d0, d2, d1" : NULL};
    kw_begin_generic(im, &g);
    if (!reverses)
        return g;
    MlirValue *at = kw_import_values(im, 3, kw_hlo_point(im, 3));
    for (int axis = ROWS; axis <= COLUMNS; axis++)
        if (axis == ROWS ? t.reverses_rows : t.reverses_columns)
            at[axis] = kw_size_sub(im, kw_size_sub(im, sizes[axis], kw_size(im, 1)), at[axis]);
    *g.in = kw_hlo_load(
        im, x.value,
        KW_VALUES(at[BATCH], at[t.transposes ? COLUMNS : ROWS], at[t.transposes ? ROWS : COLUMNS]));
    return g;
}

static kw_tensor turned(kw_importer *im, kw_tensor x, turn t, MlirType element) {
    kw_generic g = begin_turned(im, x, t, element);
    return kw_end_generic(im, &g, KW_VALUES(kw_convert_scalar(&im->b, *g.in, false, element)));
}

static MlirValue to_buffer(kw_importer *im, kw_tensor x) {
    MlirType type = kw_memref_like(mlirValueGetType(x.value), x.element, mlirAttributeGetNull());
    return kw_build_typed(&im->b, "bufferization.to_buffer", type, KW_VALUES(x.value));
}

/* For a factorization, `coefficients` is null. */
static kw_tensor substitute(substitution *s, kw_tensor coefficients, kw_tensor x) {
    kw_importer *im = s->im;
    kw_templates templates = {
        kw_embedded_triangular_mlir, "!number", x.element, hooks, s, .in_bounds = true};
    if (!kw_templates_parse(im, &templates))
        return x;
    MlirValue rows = to_buffer(im, x), c = s->factors ? rows : to_buffer(im, coefficients);
    kw_values batch;
    kw_builder after = kw_hlo_begin_parallel(im, KW_VALUES(x.sizes.items[BATCH]), &batch);
    kw_expand_template(
        im, &templates, "substitute",
        KW_VALUES(c, rows, *batch.items, x.sizes.items[ROWS], x.sizes.items[COLUMNS]));
    im->b = after;
    kw_templates_destroy(&templates);
    return kw_hlo_to_tensor(im, rows, x.sizes);
}

static bool are_matrices(kw_importer *im, kw_tensor x) {
    return kw_hlo_expect(im, x.sizes.count >= 2, "needs matrices, or batches of them") &&
           kw_hlo_expect(im, mlirTypeIsAFloat(x.element) || mlirTypeIsAComplex(x.element),
                         "is defined only on floats and complex numbers");
}

static kw_tensor as_batch(kw_importer *im, kw_tensor x) {
    size_t rows = x.sizes.count - 2;
    return kw_tensor_reshape(im, x,
                             KW_VALUES(kw_hlo_product(im, x.sizes, 0, rows), x.sizes.items[rows],
                                       x.sizes.items[rows + 1]));
}

/* True, with the result given, if there is nothing to compute. */
static bool gives_empty(kw_importer *im, kw_tensor x) {
    bool is_empty = kw_hlo_is_empty(x.sizes);
    if (is_empty)
        kw_tensor_replace(im, 0, x);
    return is_empty;
}

/* The other triangle is zero. A matrix that is not positive definite gives NaN, as in XLA. The
 * lower factor of A is the transposed upper factor of A^T, also for complex numbers. */
void kw_hlo_cholesky(kw_importer *im) {
    kw_builder *b = &im->b;
    if (!kw_hlo_expect_counts(im, 1, 1) || !are_matrices(im, kw_tensor_operand(im, 0)))
        return;
    kw_tensor a = kw_tensor_operand(im, 0);
    MlirValue n = a.sizes.items[a.sizes.count - 2];
    kw_require_same_size(im, "the number of columns", a.sizes.items[a.sizes.count - 1], n);
    turn t = {.transposes = kw_hlo_flag(im, "lower")};
    if (im->error || gives_empty(im, a))
        return;
    substitution s = {im, .factors = true, .conjugates = true};
    kw_tensor u =
        substitute(&s, (kw_tensor){0}, turned(im, as_batch(im, a), t, kw_working_type(a.element)));

    MlirValue last = kw_size_sub(im, n, kw_size(im, 1));
    kw_generic g = begin_turned(im, u, t, a.element);
    const MlirValue *at = kw_hlo_point(im, 3).items;
    MlirValue end = real_part(b, kw_hlo_load(im, u.value, KW_VALUES(at[BATCH], last, last)));
    MlirValue x = *g.in;
    if (is_complex(x))
        x = kw_select(b, kw_build_compare(b, "eq", at[ROWS], at[COLUMNS]),
                      from_real(b, a.element, real_part(b, x)), x);
    x = kw_select(b, kw_build_compare(b, "ord", end, end), x, number_like(b, x, NAN));
    x = kw_select(b, kw_build_compare(b, t.transposes ? "uge" : "ule", at[ROWS], at[COLUMNS]), x,
                  number_like(b, x, 0));
    kw_tensor factor = kw_end_generic(im, &g, KW_VALUES(kw_convert_scalar(b, x, false, a.element)));
    kw_tensor_replace(im, 0, kw_tensor_reshape(im, factor, a.sizes));
}

/* x op(A) = B is op(A)^T x^T = B^T, and an upper triangle is a lower one with both axes reversed.
 */
void kw_hlo_triangular_solve(kw_importer *im) {
    if (!kw_hlo_expect_counts(im, 2, 1))
        return;
    kw_tensor a = kw_tensor_operand(im, 0), given = kw_tensor_operand(im, 1);
    bool on_left = kw_hlo_flag(im, "left_side"), is_lower = kw_hlo_flag(im, "lower"),
         is_plain = kw_import_case_is(im, "transpose_a", " NO_TRANSPOSE>");
    substitution s = {im, .conjugates = kw_import_case_is(im, "transpose_a", " ADJOINT>"),
                      .has_unit_diagonal = kw_hlo_flag(im, "unit_diagonal")};
    kw_hlo_expect(im,
                  is_plain || s.conjugates || kw_import_case_is(im, "transpose_a", " TRANSPOSE>"),
                  "needs NO_TRANSPOSE, TRANSPOSE or ADJOINT for 'transpose_a'");
    kw_hlo_expect(im, mlirTypeEqual(a.element, given.element), "needs operands of one type");
    if (!are_matrices(im, given))
        return;
    size_t rank = given.sizes.count;
    MlirValue n = given.sizes.items[rank - 1 - on_left];
    kw_hlo_expect_sizes(im, "the triangle", a.sizes,
                        kw_hlo_with(im, kw_hlo_with(im, given.sizes, rank - 2, n), rank - 1, n));
    if (im->error || gives_empty(im, given))
        return;

    bool transposes = is_plain == on_left, reverses = is_lower != transposes;
    MlirType number = kw_working_type(a.element);
    kw_tensor c = turned(im, as_batch(im, a), (turn){transposes, reverses, reverses}, number);
    kw_tensor x = turned(im, as_batch(im, given), (turn){!on_left, reverses}, number);
    x = substitute(&s, c, x);
    x = turned(im, x, (turn){!on_left, reverses && on_left, reverses && !on_left}, a.element);
    kw_tensor_replace(im, 0, kw_tensor_reshape(im, x, given.sizes));
}
