/* Operations that combine the elements along a whole dimension. */
#include "compiler/import/tosa/tosa.h"

#include <math.h>

/* The loops of a reduction along `axis`, over all of `input`. Its outputs start as `first`. */
static kw_generic reduction(kw_importer *im, kw_tensor input, size_t axis, kw_values first) {
    size_t rank = input.sizes.count;
    char *loops = kw_arena_alloc(&im->unit->arena, rank + 1, 1);
    MlirValue *kept = kw_import_values(im, rank, (kw_values){0});
    kw_text subscripts = {0};
    for (size_t i = 0; i < rank; i++) {
        loops[i] = i == axis ? 'r' : 'p';
        kept[i - (i > axis)] = input.sizes.items[i];
        kw_text_printf(&subscripts, "%sd%zu", i ? ", " : "", i);
    }
    kw_generic generic = {loops,
                          {{input, kw_arena_string(&im->unit->arena, kw_text_span(&subscripts))}}};
    kw_text_destroy(&subscripts);
    for (size_t i = 0; i < first.count; i++)
        generic.outputs[i].tensor = kw_tensor_fill(im, first.items[i], (kw_values){kept, rank - 1});
    kw_begin_generic(im, &generic);
    return generic;
}

static kw_tensor reduce(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    size_t axis = kw_tosa_axis(im, input);
    if (im->error)
        return input;
    bool adds = kw_op_is(im->op, "tosa.reduce_sum"),
         multiplies = kw_op_is(im->op, "tosa.reduce_product"),
         greater = kw_op_is(im->op, "tosa.reduce_max tosa.reduce_any");
    bool is_float = mlirTypeIsAFloat(input.element);
    /* Some of the floats of eight bits have no infinity to start from. */
    MlirType type = adds || multiplies || kw_element_bits(input.element) < 16
                        ? kw_working_type(input.element)
                        : input.element;
    MlirValue first = !adds && !multiplies ? kw_tosa_extremum_identity(im, greater, type)
                      : is_float           ? kw_build_float(&im->b, type, multiplies)
                                           : kw_build_int(&im->b, type, multiplies);

    kw_generic generic = reduction(im, input, axis, KW_VALUES(first));
    MlirValue x = kw_convert_scalar(&im->b, *generic.in, false, type), so_far = *generic.out;
    MlirValue next = adds         ? kw_tosa_add(im, x, so_far)
                     : multiplies ? kw_tosa_multiply(im, x, so_far)
                                  : kw_tosa_extremum(im, greater, x, so_far);
    kw_tensor result =
        kw_tosa_convert(im, kw_end_generic(im, &generic, KW_VALUES(next)), input.element);
    MlirValue *sizes = kw_import_values(im, input.sizes.count, input.sizes);
    sizes[axis] = kw_size(im, 1);
    return kw_tensor_reshape(im, result, (kw_values){sizes, input.sizes.count});
}

/* An integer that orders as the float does, with both zeros alike and NaN below all. */
static MlirValue sort_key(kw_importer *im, MlirValue x, MlirType key) {
    kw_builder *b = &im->b;
    MlirValue least = kw_tosa_extremum_identity(im, true, key), zero = kw_zeros(&im->b, key);
    MlirValue bits = kw_build_typed(b, "arith.bitcast", key, KW_VALUES(x));
    MlirValue ordered = KW_OP(b, "arith.select", kw_build_compare(b, "slt", bits, zero),
                              KW_OP(b, "arith.subi", least, bits), bits);
    return KW_OP(b, "arith.select", kw_build_compare(b, "ord", x, x), ordered, least);
}

/* The first of the greatest. NaN is greatest where it propagates. */
static kw_tensor argmax(kw_importer *im) {
    kw_builder *b = &im->b;
    kw_tensor input = kw_tensor_operand(im, 0);
    size_t axis = kw_tosa_axis(im, input);
    if (im->error)
        return input;
    MlirType type = kw_working_type(input.element), place = kw_tosa_result_element(im);
    bool by_key = mlirTypeIsAFloat(type) && kw_import_case_is(im, "nan_mode", "IGNORE");
    MlirType key = by_key ? kw_int_type(b, kw_element_bits(type)) : type;

    kw_generic generic =
        reduction(im, input, axis,
                  KW_VALUES(kw_zeros(&im->b, place), kw_tosa_extremum_identity(im, true, key)));
    MlirValue x = kw_convert_scalar(b, *generic.in, false, type), best = generic.out[1];
    x = by_key ? sort_key(im, x, key) : x;
    MlirValue wins = mlirTypeIsAFloat(key)
                         ? KW_OP(b, "arith.andi", kw_build_compare(b, "ugt", x, best),
                                 kw_build_compare(b, "ord", best, best))
                         : kw_build_compare(b, kw_element_bits(key) == 1 ? "ugt" : "sgt", x, best);
    MlirValue here =
        kw_build_typed(b, "arith.index_cast", place, KW_VALUES(kw_generic_index(im, axis)));
    return kw_end_generic(im, &generic,
                          KW_VALUES(KW_OP(b, "arith.select", wins, here, generic.out[0]),
                                    KW_OP(b, "arith.select", wins, x, best)));
}

static kw_tensor matmul(kw_importer *im) {
    kw_tensor a = kw_tensor_operand(im, 0), b = kw_tensor_operand(im, 1);
    kw_require_same_size(im, "dimension 0 of operand 2", b.sizes.items[0], a.sizes.items[0]);
    kw_require_same_size(im, "dimension 1 of operand 2", b.sizes.items[1], a.sizes.items[2]);
    MlirType type = kw_tosa_result_element(im);
    kw_values sizes = KW_VALUES(a.sizes.items[0], a.sizes.items[1], b.sizes.items[2]);
    kw_generic generic = {"pppr",
                          {{a, "d0, d1, d3"}, {b, "d0, d3, d2"}},
                          {{kw_tensor_fill(im, kw_zeros(&im->b, type), sizes)}}};
    kw_begin_generic(im, &generic);
    MlirValue left = kw_tosa_centered(im, generic.in[0], 2, type),
              right = kw_tosa_centered(im, generic.in[1], 3, type);
    MlirValue sum = kw_tosa_add(im, *generic.out, kw_tosa_multiply(im, left, right));
    return kw_end_generic(im, &generic, KW_VALUES(sum));
}

typedef struct complex_tensor {
    kw_tensor real, imaginary;
} complex_tensor;

static MlirValue index_as_float(kw_builder *b, MlirValue index, MlirType type) {
    MlirType i64 = kw_int_type(b, 64);
    return kw_convert_scalar(b, kw_build_typed(b, "arith.index_cast", i64, KW_VALUES(index)), false,
                             type);
}

/* exp(full_angle * i * j * k / length), for `count` values of j and `length` of k. */
static complex_tensor twiddles(kw_importer *im, MlirType type, MlirValue count, MlirValue length,
                               double full_angle) {
    kw_builder *b = &im->b;
    kw_generic generic = {.outputs = {{kw_tensor_empty(im, type, KW_VALUES(count, length))},
                                      {kw_tensor_empty(im, type, KW_VALUES(count, length))}}};
    kw_begin_generic(im, &generic);
    MlirValue steps = kw_size_mul(im, kw_generic_index(im, 0), kw_generic_index(im, 1));
    MlirValue part =
        KW_OP(b, "arith.divf", index_as_float(b, KW_OP(b, "arith.remui", steps, length), type),
              index_as_float(b, length, type));
    MlirValue angle = KW_OP(b, "arith.mulf", part, kw_build_float(b, type, full_angle));
    kw_end_generic(im, &generic,
                   KW_VALUES(KW_OP(b, "math.cos", angle), KW_OP(b, "math.sin", angle)));
    return (complex_tensor){generic.outputs[0].tensor, generic.outputs[1].tensor};
}

/* The first `count` terms of the discrete Fourier transform along dimension 1 or 2. */
static complex_tensor fourier(kw_importer *im, complex_tensor x, size_t axis, MlirValue count,
                              double full_angle) {
    kw_builder *b = &im->b;
    MlirType type = x.real.element;
    complex_tensor w = twiddles(im, type, count, x.real.sizes.items[axis], full_angle);
    MlirValue *sizes = kw_import_values(im, 3, x.real.sizes), zero = kw_zeros(&im->b, type);
    sizes[axis] = count;
    const char *of_x = axis == 1 ? "d0, d3, d2" : "d0, d1, d3",
               *of_w = axis == 1 ? "d1, d3" : "d2, d3";
    kw_generic generic = {
        "pppr",
        {{x.real, of_x}, {x.imaginary, of_x}, {w.real, of_w}, {w.imaginary, of_w}},
        {{kw_tensor_fill(im, zero, (kw_values){sizes, 3})},
         {kw_tensor_fill(im, zero, (kw_values){sizes, 3})}}};
    kw_begin_generic(im, &generic);
    const MlirValue *in = generic.in;
    MlirValue real = KW_OP(b, "arith.subf", kw_tosa_multiply(im, in[0], in[2]),
                           kw_tosa_multiply(im, in[1], in[3]));
    MlirValue imaginary =
        kw_tosa_add(im, kw_tosa_multiply(im, in[0], in[3]), kw_tosa_multiply(im, in[1], in[2]));
    kw_end_generic(im, &generic,
                   KW_VALUES(kw_tosa_add(im, generic.out[0], real),
                             kw_tosa_add(im, generic.out[1], imaginary)));
    return (complex_tensor){generic.outputs[0].tensor, generic.outputs[1].tensor};
}

static void lower_fft(kw_importer *im) {
    bool is_real = kw_op_is(im->op, "tosa.rfft2d");
    MlirType result = kw_tosa_result_element(im), type = kw_working_type(result);
    complex_tensor x = {kw_tosa_convert(im, kw_tensor_operand(im, 0), type)};
    x.imaginary = is_real ? kw_tensor_fill(im, kw_zeros(&im->b, type), x.real.sizes)
                          : kw_tosa_convert(im, kw_tensor_operand(im, 1), type);
    for (size_t i = 0; i < 3; i++)
        kw_require_same_size(im, "a dimension of the imaginary part", x.imaginary.sizes.items[i],
                             x.real.sizes.items[i]);
    MlirValue height = x.real.sizes.items[1], width = x.real.sizes.items[2];
    if (is_real)
        width = kw_size_add(im, kw_size_floor_div(im, width, kw_size(im, 2)), kw_size(im, 1));
    double full_angle = !is_real && kw_import_number(im, "inverse") ? 2 * M_PI : -2 * M_PI;
    x = fourier(im, fourier(im, x, 2, width, full_angle), 1, height, full_angle);
    kw_tensor_replace(im, 0, kw_tosa_convert(im, x.real, result));
    kw_tensor_replace(im, 1, kw_tosa_convert(im, x.imaginary, result));
}

const kw_tosa_rule kw_tosa_reduction_rules[] = {
    {"tosa.reduce_sum tosa.reduce_product tosa.reduce_max tosa.reduce_min", KW_TOSA_NUMBERS,
     reduce},
    {"tosa.reduce_all tosa.reduce_any", KW_TOSA_INTEGERS, reduce},
    {"tosa.argmax", KW_TOSA_NUMBERS, argmax},
    {"tosa.matmul", KW_TOSA_NUMBERS, matmul, .ranks = "33"},
    {"tosa.fft2d", KW_TOSA_FLOATS, .lower = lower_fft, .ranks = "33"},
    {"tosa.rfft2d", KW_TOSA_FLOATS, .lower = lower_fft, .ranks = "3"},
    {0},
};
