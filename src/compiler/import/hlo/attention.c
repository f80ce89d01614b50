/* softmax(Q K^T * scale + mask) V, as the plain linalg that the schedules fuse. Narrow floats are
 * computed in f32, and a row that is wholly masked gives zeros, as in PyTorch. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalars.h"

#include <math.h>

/* Every tensor is [batch..., rows, columns]. */
typedef struct attention {
    kw_importer *im;
    size_t batches;
    MlirType real;
} attention;

/* The batch's subscripts, and then a loop after those for each digit of `last`. */
static const char *subscripts(const attention *a, const char *last) {
    kw_text text = {0};
    for (size_t i = 0; i < a->batches + strlen(last); i++)
        kw_text_printf(&text, "%sd%zu", i ? ", " : "",
                       i < a->batches ? i : a->batches + (last[i - a->batches] - '0'));
    const char *string = kw_arena_string(&a->im->unit->arena, kw_text_span(&text));
    kw_text_destroy(&text);
    return string;
}

/* The last of `count` loops is a reduction. */
static const char *reduction_loops(const attention *a, size_t count) {
    char *loops = kw_arena_alloc(&a->im->unit->arena, a->batches + count + 1, 1);
    memset(loops, 'p', a->batches + count);
    loops[a->batches + count - 1] = 'r';
    return loops;
}

static MlirValue widen(const attention *a, MlirValue x) {
    return kw_convert_scalar(&a->im->b, x, false, a->real);
}

static kw_tensor multiply(const attention *a, kw_tensor lhs, kw_tensor rhs, bool is_transposed) {
    kw_importer *im = a->im;
    kw_values sizes =
        kw_hlo_with(im, lhs.sizes, a->batches + 1, rhs.sizes.items[a->batches + !is_transposed]);
    kw_generic g = {reduction_loops(a, 3),
                    {{lhs, subscripts(a, "02")}, {rhs, subscripts(a, is_transposed ? "12" : "21")}},
                    {{kw_tensor_fill(im, kw_build_float(&im->b, a->real, 0), sizes)}}};
    kw_begin_generic(im, &g);
    MlirValue x = widen(a, g.in[0]), term = KW_OP(&im->b, "arith.mulf", x, widen(a, g.in[1]));
    return kw_end_generic(im, &g, KW_VALUES(KW_OP(&im->b, "arith.addf", *g.out, term)));
}

static kw_tensor reduce_rows(const attention *a, kw_tensor x, const char *combiner, double start) {
    kw_importer *im = a->im;
    kw_values sizes = {x.sizes.items, a->batches + 1};
    kw_generic g = {reduction_loops(a, 2),
                    {{x, subscripts(a, "01")}},
                    {{kw_tensor_fill(im, kw_build_float(&im->b, a->real, start), sizes)}}};
    kw_begin_generic(im, &g);
    return kw_end_generic(im, &g, KW_VALUES(KW_OP(&im->b, combiner, *g.out, *g.in)));
}

static kw_tensor softmax(const attention *a, kw_tensor scores) {
    kw_importer *im = a->im;
    kw_builder *b = &im->b;
    const char *row = subscripts(a, "0");
    kw_tensor most = reduce_rows(a, scores, "arith.maximumf", -INFINITY);
    kw_generic g = {.inputs = {{scores}, {most, row}},
                    .outputs = {{kw_tensor_empty(im, a->real, scores.sizes)}}};
    kw_begin_generic(im, &g);
    kw_tensor powers = kw_end_generic(
        im, &g, KW_VALUES(KW_OP(b, "math.exp", KW_OP(b, "arith.subf", g.in[0], g.in[1]))));

    kw_tensor sums = reduce_rows(a, powers, "arith.addf", 0);
    g = (kw_generic){.inputs = {{powers}, {sums, row}, {most, row}},
                     .outputs = {{kw_tensor_empty(im, a->real, scores.sizes)}}};
    kw_begin_generic(im, &g);
    MlirValue is_masked =
        kw_build_compare(b, "oeq", g.in[2], kw_build_float(b, a->real, -INFINITY));
    MlirValue share = KW_OP(b, "arith.divf", g.in[0], g.in[1]);
    return kw_end_generic(im, &g,
                          KW_VALUES(kw_select(b, is_masked, kw_build_float(b, a->real, 0), share)));
}

static MlirValue read_scale(const attention *a, MlirValue depth) {
    kw_builder *b = &a->im->b;
    MlirAttribute scale = kw_attribute(a->im->op, "scale");
    int64_t known;
    if (scale.ptr &&
        kw_hlo_expect(a->im, mlirAttributeIsAFloat(scale), "needs a float to scale by"))
        return kw_build_float(b, a->real, mlirFloatAttrGetValueDouble(scale));
    if (kw_constant_int(depth, &known))
        return kw_build_float(b, a->real, 1 / sqrt((double)KW_MAX(known, 1)));
    depth = kw_size_max(a->im, depth, kw_size(a->im, 1));
    MlirValue count = widen(a, kw_convert(b, "arith.index_cast", kw_int_type(b, 64), depth));
    return KW_OP(b, "arith.divf", kw_build_float(b, a->real, 1), KW_OP(b, "math.sqrt", count));
}

/* A mask is added, or else is true where a score counts. */
static kw_tensor scale_and_mask(const attention *a, kw_tensor scores, MlirValue scale,
                                kw_tensor mask) {
    kw_importer *im = a->im;
    kw_builder *b = &im->b;
    kw_generic g = {.inputs = {{scores}, {mask}},
                    .outputs = {{kw_tensor_empty(im, a->real, scores.sizes)}}};
    kw_begin_generic(im, &g);
    MlirValue x = KW_OP(b, "arith.mulf", g.in[0], scale);
    if (mask.value.ptr && mlirTypeIsAFloat(mask.element))
        x = KW_OP(b, "arith.addf", x, widen(a, g.in[1]));
    else if (mask.value.ptr)
        x = kw_select(b, g.in[1], x, kw_build_float(b, a->real, -INFINITY));
    return kw_end_generic(im, &g, KW_VALUES(x));
}

/* The operands are Q, K, V, perhaps a mask, and an output that gives only the type. */
void kw_tm_attention(kw_importer *im) {
    bool has_mask = mlirOperationGetNumOperands(im->op) == 5;
    if (!kw_hlo_expect_counts(im, 4 + has_mask, 1))
        return;
    kw_tensor q = kw_tensor_operand(im, 0), k = kw_tensor_operand(im, 1),
              v = kw_tensor_operand(im, 2),
              mask = has_mask ? kw_tensor_operand(im, 3) : (kw_tensor){0};
    MlirType result = kw_element_of(kw_result_type(im->op, 0));
    size_t rank = q.sizes.count, rows = rank - 2, columns = rank - 1;
    kw_hlo_expect(im, rank >= 2 && k.sizes.count == rank && v.sizes.count == rank,
                  "needs matrices, or batches of them, of one rank");
    kw_hlo_expect(im,
                  mlirTypeIsAFloat(q.element) && mlirTypeIsAFloat(k.element) &&
                      mlirTypeIsAFloat(v.element) && mlirTypeIsAFloat(result),
                  "is defined only on floats");
    if (!kw_hlo_expect(im,
                       !has_mask || mlirTypeIsAFloat(mask.element) || kw_bits_of(mask.element) == 1,
                       "needs a mask of floats or of i1"))
        return;
    MlirValue keys = k.sizes.items[rows];
    kw_hlo_expect_sizes(im, "the key", k.sizes, kw_hlo_with(im, q.sizes, rows, keys));
    kw_hlo_expect_sizes(im, "the value", v.sizes,
                        kw_hlo_with(im, k.sizes, columns, v.sizes.items[columns]));
    if (has_mask)
        kw_hlo_expect_sizes(im, "the mask", mask.sizes, kw_hlo_with(im, q.sizes, columns, keys));
    attention a = {im, rows, kw_working_type(q.element)};
    MlirValue scale = read_scale(&a, q.sizes.items[columns]);
    if (im->error)
        return;

    kw_tensor weights = softmax(&a, scale_and_mask(&a, multiply(&a, q, k, true), scale, mask));
    kw_tensor output = multiply(&a, weights, v, false);
    if (!mlirTypeEqual(result, a.real)) {
        kw_generic g = kw_begin_elementwise(im, &output, 1, result);
        output = kw_end_generic(im, &g, KW_VALUES(kw_convert_scalar(&im->b, *g.in, false, result)));
    }
    kw_tensor_replace(im, 0, output);
}
