/* Cholesky's factorization, LU and triangular solves. Every variant is copied into the one form
 * that triangular.mlir works on, and copied back. */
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
    bool pivots;  /* it is LU */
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

/* As LAPACK measures a pivot. */
static MlirValue magnitude(kw_builder *b, MlirValue x) {
    MlirValue real = KW_OP(b, "math.absf", real_part(b, x));
    if (!is_complex(x))
        return real;
    MlirValue imaginary = kw_build_typed(b, "complex.im", mlirValueGetType(real), KW_VALUES(x));
    return KW_OP(b, "arith.addf", real, KW_OP(b, "math.absf", imaginary));
}

static MlirValue build_exceeds(void *context, const MlirValue *x) {
    kw_builder *b = &((const substitution *)context)->im->b;
    MlirValue first = magnitude(b, x[0]);
    return kw_build_compare(b, "ogt", first, magnitude(b, x[1]));
}

/* In LU, only zeros lie under a pivot of zero, and they stay. In Cholesky's factorization, a pivot
 * that is not positive becomes NaN, and so do all that follow it. */
static MlirValue build_pivot(void *context, const MlirValue *diagonal) {
    const substitution *s = context;
    kw_builder *b = &s->im->b;
    if (s->pivots) {
        MlirValue size = magnitude(b, *diagonal);
        MlirValue is_zero = kw_build_compare(b, "oeq", size, number_like(b, size, 0));
        return kw_select(b, is_zero, number_like(b, *diagonal, 1), *diagonal);
    }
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
                                         {"exceeds", build_exceeds},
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

/* Runs a template on each matrix of `x`. It takes the buffers, the batch and then the sizes. */
static void run_on_each(substitution *s, const char *name, kw_tensor x, kw_values buffers,
                        kw_values sizes) {
    kw_importer *im = s->im;
    kw_templates templates = {
        kw_embedded_triangular_mlir, "!number", x.element, hooks, s, .in_bounds = true};
    if (!kw_templates_parse(im, &templates))
        return;
    kw_values batch;
    kw_builder after = kw_hlo_begin_parallel(im, KW_VALUES(x.sizes.items[BATCH]), &batch);
    size_t count = buffers.count + 1 + sizes.count;
    MlirValue *arguments = kw_import_values(im, count, buffers);
    arguments[buffers.count] = *batch.items;
    memcpy(arguments + buffers.count + 1, sizes.items, sizes.count * sizeof *arguments);
    kw_expand_template(im, &templates, name, (kw_values){arguments, count});
    im->b = after;
    kw_templates_destroy(&templates);
}

/* For a factorization, `coefficients` is null. */
static kw_tensor substitute(substitution *s, kw_tensor coefficients, kw_tensor x) {
    MlirValue rows = to_buffer(s->im, x), c = s->factors ? rows : to_buffer(s->im, coefficients);
    run_on_each(s, "substitute", x, KW_VALUES(c, rows),
                KW_VALUES(x.sizes.items[ROWS], x.sizes.items[COLUMNS]));
    return kw_hlo_to_tensor(s->im, rows, x.sizes);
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

/* For each of a batch, the numbers below `count`. */
static kw_tensor counting(kw_importer *im, MlirValue batch, MlirValue count) {
    MlirType i32 = kw_int_type(&im->b, 32);
    kw_generic g = {.outputs = {{kw_tensor_empty(im, i32, KW_VALUES(batch, count))}}};
    kw_begin_generic(im, &g);
    MlirValue number = kw_convert(&im->b, "arith.index_cast", i32, kw_generic_index(im, 1));
    return kw_end_generic(im, &g, KW_VALUES(number));
}

/* XLA's call gives L under the diagonal and U on and above it; the row that each row was exchanged
 * with, in turn; and the order of the rows that comes of those exchanges. */
void kw_hlo_lu(kw_importer *im) {
    enum { PANEL = 32 }; /* columns */
    if (!kw_hlo_expect_counts(im, 1, 3) || !are_matrices(im, kw_tensor_operand(im, 0)))
        return;
    kw_tensor given = kw_tensor_operand(im, 0), a = as_batch(im, given);
    MlirValue batch = a.sizes.items[BATCH], m = a.sizes.items[ROWS], n = a.sizes.items[COLUMNS],
              steps = kw_size_min(im, m, n), width = kw_size_min(im, steps, kw_size(im, PANEL));
    kw_require_at_most(im, m, kw_size(im, INT32_MAX), "has more rows than its pivots can count");
    kw_tensor lists[] = {counting(im, batch, steps), counting(im, batch, m)};
    if (!gives_empty(im, given)) {
        a = turned(im, a, (turn){0}, kw_working_type(a.element));
        MlirValue buffers[] = {to_buffer(im, a),
                               kw_hlo_allocate(im, a.element, KW_VALUES(batch, width, m)),
                               to_buffer(im, lists[0]), to_buffer(im, lists[1])};
        run_on_each(&(substitution){im, .pivots = true}, "decompose", a, (kw_values){buffers, 4},
                    KW_VALUES(m, n, steps, kw_size(im, PANEL)));
        a = turned(im, kw_hlo_to_tensor(im, buffers[0], a.sizes), (turn){0}, given.element);
        kw_tensor_replace(im, 0, kw_tensor_reshape(im, a, given.sizes));
        for (size_t i = 0; i < KW_COUNT(lists); i++)
            lists[i] = kw_hlo_to_tensor(im, buffers[2 + i], lists[i].sizes);
    }
    kw_values outer = {given.sizes.items, given.sizes.count - 1};
    for (size_t i = 0; i < KW_COUNT(lists); i++) {
        kw_values sizes = kw_hlo_with(im, outer, outer.count - 1, lists[i].sizes.items[1]);
        kw_tensor_replace(im, 1 + (intptr_t)i, kw_tensor_reshape(im, lists[i], sizes));
    }
}
