/* Operations on the neighbours of a pixel: convolutions, pools and resizing. An image has a batch
 * first and its channels last. */
#include "compiler/import/tosa/tosa.h"

#include <inttypes.h>

enum { MOST_RANK = 5 };

/* An image, padded, and the windows that slide over it. */
typedef struct windows {
    kw_subscripted image;
    MlirValue sizes[MOST_RANK]; /* of the result, but for its channels */
} windows;

/* The batch is loop 0, and the loops over the result's pixels follow. Those over a window start at
 * `first_tap`, and `channel` is the image's last subscript. */
static windows slide(kw_importer *im, kw_tensor image, kw_values kernel, MlirValue filler,
                     size_t first_tap, size_t channel) {
    size_t rank = image.sizes.count;
    bool dilates = kw_attribute(im->op, "dilation").ptr;
    MlirValue padding[2 * MOST_RANK], one = kw_size(im, 1);
    for (size_t i = 0; i < 2 * rank; i++)
        padding[i] = kw_size(im, i < 2 || i >= 2 * rank - 2 ? 0 : kw_import_item(im, "pad", i - 2));
    windows w = {{kw_tensor_pad(im, image, padding, filler), "d0"}, {image.sizes.items[0]}};

    for (size_t i = 0; i < kernel.count; i++) {
        int64_t stride = kw_import_item(im, "stride", i),
                dilation = dilates ? kw_import_item(im, "dilation", i) : 1;
        MlirValue reach =
            kw_size_mul(im, kw_size_sub(im, kernel.items[i], one), kw_size(im, dilation));
        MlirValue last = kw_size_sub(im, w.image.tensor.sizes.items[1 + i], one);
        kw_require_at_most(im, reach, last, "has a kernel that is larger than its padded input");
        MlirValue steps = kw_size_floor_div(im, kw_size_sub(im, last, reach), kw_size(im, stride));
        w.sizes[1 + i] = kw_size_add(im, steps, one);
        w.image.subscripts =
            kw_arena_format(&im->unit->arena, "%s, d%zu * %" PRId64 " + d%zu * %" PRId64,
                            w.image.subscripts, 1 + i, stride, first_tap + i, dilation);
    }
    w.image.subscripts = kw_arena_format(&im->unit->arena, "%s, d%zu", w.image.subscripts, channel);
    return w;
}

static MlirType accumulator_type(const kw_importer *im) {
    return mlirTypeAttrGetValue(kw_attribute(im->op, "acc_type"));
}

/* Padding stands for zero, so it is the zero point. */
static MlirValue filler(kw_importer *im, kw_tensor image, intptr_t zero_point) {
    return mlirTypeIsAFloat(image.element) ? kw_zeros(&im->b, image.element)
                                           : kw_tensor_item(im, kw_tensor_operand(im, zero_point));
}

/* Adds the products of an image and weights to the output. */
static kw_tensor add_products(kw_importer *im, kw_generic generic) {
    MlirType type = accumulator_type(im);
    kw_begin_generic(im, &generic);
    MlirValue pixel = kw_tosa_centered(im, generic.in[0], 3, type),
              weight = kw_tosa_centered(im, generic.in[1], 4, type);
    MlirValue sum = kw_tosa_add(im, *generic.out, kw_tosa_multiply(im, pixel, weight));
    return kw_end_generic(im, &generic, KW_VALUES(sum));
}

/* What the sums start from: a bias for each channel, or one for all. */
static kw_tensor biases(kw_importer *im, kw_values sizes) {
    kw_tensor bias = kw_tensor_operand(im, 2);
    bool is_shared = kw_size_is(*bias.sizes.items, 1);
    if (!is_shared)
        bias = kw_tensor_broadcast(im, bias, sizes.items + sizes.count - 1, 2);
    const char *channel =
        is_shared ? "0" : kw_arena_format(&im->unit->arena, "d%zu", sizes.count - 1);
    MlirType type = accumulator_type(im);
    kw_generic generic = {.inputs = {{bias, channel}},
                          .outputs = {{kw_tensor_empty(im, type, sizes)}}};
    kw_begin_generic(im, &generic);
    return kw_end_generic(im, &generic,
                          KW_VALUES(kw_convert_scalar(&im->b, *generic.in, false, type)));
}

static kw_tensor as_result(kw_importer *im, kw_tensor sums) {
    return kw_tosa_convert(im, sums, kw_tosa_result_element(im));
}

static void require_channels(kw_importer *im, kw_tensor image, MlirValue of_weights) {
    kw_require_same_size(im, "the number of input channels",
                         image.sizes.items[image.sizes.count - 1], of_weights);
}

static kw_tensor convolve(kw_importer *im) {
    kw_tensor image = kw_tensor_operand(im, 0), weights = kw_tensor_operand(im, 1);
    size_t rank = image.sizes.count;
    require_channels(im, image, weights.sizes.items[rank - 1]);
    windows w = slide(im, image, (kw_values){weights.sizes.items + 1, rank - 2},
                      filler(im, image, 3), rank, 2 * rank - 2);
    w.sizes[rank - 1] = weights.sizes.items[0];
    kw_generic generic = {rank == 4 ? "pppprrr" : "ppppprrrr",
                          {w.image, {weights, rank == 4 ? "d3, d4, d5, d6" : "d4, d5, d6, d7, d8"}},
                          {{biases(im, (kw_values){w.sizes, rank})}}};
    return as_result(im, add_products(im, generic));
}

/* Where each channel gives several of the result's, those have a loop of their own. */
static kw_tensor convolve_depthwise(kw_importer *im) {
    kw_tensor image = kw_tensor_operand(im, 0), weights = kw_tensor_operand(im, 1);
    const MlirValue *kernel = weights.sizes.items;
    require_channels(im, image, kernel[2]);
    bool multiplies = !kw_size_is(kernel[3], 1);
    windows w = slide(im, image, (kw_values){kernel, 2}, filler(im, image, 3), 4 + multiplies, 3);
    kw_values sizes =
        KW_VALUES(w.sizes[0], w.sizes[1], w.sizes[2], kw_size_mul(im, kernel[2], kernel[3]));
    w.sizes[3] = kernel[2];
    w.sizes[4] = kernel[3];
    kw_generic generic = {
        multiplies ? "ppppprr" : "pppprr",
        {w.image, {weights, multiplies ? "d5, d6, d3, d4" : "d4, d5, d3, 0"}},
        {{kw_tensor_reshape(im, biases(im, sizes), (kw_values){w.sizes, 4 + multiplies})}}};
    return as_result(im, kw_tensor_reshape(im, add_products(im, generic), sizes));
}

/* Each tap of the kernel adds a matrix product to every `stride`th pixel. Spreading the input with
 * zeros instead would multiply more, and make NaN of an infinity. */
static kw_tensor convolve_transposed(kw_importer *im) {
    kw_tensor image = kw_tensor_operand(im, 0), weights = kw_tensor_operand(im, 1);
    const MlirValue *in = image.sizes.items, *kernel = weights.sizes.items;
    require_channels(im, image, kernel[3]);
    MlirValue zero = kw_size(im, 0), one = kw_size(im, 1);
    MlirValue whole[] = {in[0], zero, zero, kernel[0]}, sizes[] = {in[0], zero, zero, kernel[0]};
    MlirValue first[4], cropped[] = {zero, zero, zero, zero}, strides[] = {one, one, one, one};
    for (size_t i = 1; i < 3; i++) {
        int64_t before = kw_import_item(im, "out_pad", 2 * i - 2),
                after = kw_import_item(im, "out_pad", 2 * i - 1);
        kw_require_at_most(im, one, in[i], "has an input with no pixels");
        strides[i] = kw_size(im, kw_import_item(im, "stride", i - 1));
        MlirValue reach =
            kw_size_add(im, kw_size_mul(im, kw_size_sub(im, in[i], one), strides[i]), kernel[i]);
        whole[i] = kw_size_add(im, reach, kw_size(im, KW_MAX(before, 0) + KW_MAX(after, 0)));
        sizes[i] = kw_size_add(im, reach, kw_size(im, before + after));
        kw_require_at_most(im, zero, sizes[i], "crops more than all of its result");
        first[i] = kw_size(im, KW_MAX(before, 0));
        cropped[i] = kw_size(im, KW_MAX(-before, 0));
    }

    kw_tensor sums = biases(im, (kw_values){whole, 4});
    MlirValue y = kw_begin_for(im, kernel[1], &sums), x = kw_begin_for(im, kernel[2], &sums);
    kw_tensor_box tap = {KW_VALUES(zero, y, x, zero), KW_VALUES(kernel[0], one, one, kernel[3])};
    kw_tensor_box reached = {
        KW_VALUES(zero, kw_size_add(im, y, first[1]), kw_size_add(im, x, first[2]), zero),
        KW_VALUES(in[0], in[1], in[2], kernel[0]),
        {strides, 4}};
    kw_tensor part =
        add_products(im, (kw_generic){"ppppr",
                                      {{image, "d0, d1, d2, d4"},
                                       {kw_tensor_slice(im, weights, tap), "d3, 0, 0, d4"}},
                                      {{kw_tensor_slice(im, sums, reached)}}});
    sums = kw_end_for(im, kw_end_for(im, kw_tensor_insert(im, part, sums, reached)));
    return as_result(im, kw_tensor_slice(im, sums, (kw_tensor_box){{cropped, 4}, {sizes, 4}}));
}

/* The second input only gives the loops over a window their lengths. */
static kw_generic begin_pool(kw_importer *im, kw_tensor image, MlirValue filler, MlirValue first) {
    MlirValue kernel[] = {kw_size(im, kw_import_item(im, "kernel", 0)),
                          kw_size(im, kw_import_item(im, "kernel", 1))};
    windows w = slide(im, image, (kw_values){kernel, 2}, filler, 4, 3);
    w.sizes[3] = image.sizes.items[3];
    kw_generic generic = {
        "pppprr",
        {w.image, {kw_tensor_empty(im, image.element, (kw_values){kernel, 2}), "d4, d5"}},
        {{kw_tensor_fill(im, first, (kw_values){w.sizes, 4})}}};
    kw_begin_generic(im, &generic);
    return generic;
}

static kw_tensor max_pool(kw_importer *im) {
    kw_tensor image = kw_tensor_operand(im, 0);
    MlirType element = image.element;
    /* Some of the floats of eight bits have no infinity to pad with. */
    if (kw_element_bits(element) < 16)
        image = kw_tosa_convert(im, image, kw_working_type(element));
    MlirValue least = kw_tosa_extremum_identity(im, true, image.element);
    kw_generic generic = begin_pool(im, image, least, least);
    MlirValue greatest = kw_tosa_extremum(im, true, *generic.out, *generic.in);
    return kw_tosa_convert(im, kw_end_generic(im, &generic, KW_VALUES(greatest)), element);
}

static MlirValue as_i32(kw_builder *b, MlirValue index) {
    return kw_build_typed(b, "arith.index_cast", kw_int_type(b, 32), KW_VALUES(index));
}

/* How many rows, or columns, of this pixel's window are not padding. */
static MlirValue taps_inside(kw_importer *im, kw_tensor image, size_t axis) {
    MlirValue kernel = kw_size(im, kw_import_item(im, "kernel", axis));
    int64_t before = kw_import_item(im, "pad", 2 * axis);
    if (before == 0 && kw_import_item(im, "pad", 2 * axis + 1) == 0)
        return kernel;
    MlirValue stride = kw_size(im, kw_import_item(im, "stride", axis));
    MlirValue start = kw_size_sub(im, kw_size_mul(im, kw_generic_index(im, 1 + axis), stride),
                                  kw_size(im, before));
    MlirValue end = kw_size_min(im, kw_size_add(im, start, kernel), image.sizes.items[1 + axis]);
    return kw_size_sub(im, end, kw_size_max(im, start, kw_size(im, 0)));
}

/* The specification divides by multiplying with `reciprocal_scale(count)`. */
static MlirValue integer_mean(kw_importer *im, MlirValue sum, MlirValue count, MlirType result) {
    kw_builder *b = &im->b;
    MlirType i32 = mlirValueGetType(count), i64 = kw_int_type(b, 64);
    MlirValue spare = KW_OP(b, "math.ctlz", KW_OP(b, "arith.subi", count, kw_build_int(b, i32, 1)));
    MlirValue bits =
        kw_convert_scalar(b, KW_OP(b, "arith.subi", kw_build_int(b, i32, 32), spare), true, i64);
    MlirValue multiplier =
        KW_OP(b, "arith.divui", KW_OP(b, "arith.shli", kw_build_int(b, i64, (1 << 30) + 1), bits),
              kw_convert_scalar(b, count, true, i64));
    MlirValue mean =
        kw_apply_scale(b, sum, multiplier, kw_tosa_add(im, bits, kw_build_int(b, i64, 30)), false);
    MlirValue zero_point = kw_tensor_item(im, kw_tensor_operand(im, 2));
    mean = kw_tosa_add(im, kw_convert_scalar(b, mean, false, i32),
                       kw_convert_scalar(b, zero_point, false, i32));
    return kw_clamp_integer(b, mean, kw_range_of_width(KW_MIN(kw_element_bits(result), 32), false));
}

static kw_tensor average_pool(kw_importer *im) {
    kw_builder *b = &im->b;
    kw_tensor image = kw_tensor_operand(im, 0);
    MlirType type = accumulator_type(im), result = kw_tosa_result_element(im);
    kw_generic generic = begin_pool(im, image, filler(im, image, 1), kw_zeros(&im->b, type));
    MlirValue sum = kw_tosa_add(im, *generic.out, kw_tosa_centered(im, *generic.in, 1, type));
    kw_tensor sums = kw_end_generic(im, &generic, KW_VALUES(sum));

    generic = kw_begin_elementwise(im, &sums, 1, result);
    MlirValue count =
        as_i32(b, kw_size_mul(im, taps_inside(im, image, 0), taps_inside(im, image, 1)));
    MlirType real = kw_working_type(type);
    MlirValue mean = mlirTypeIsAFloat(type)
                         ? KW_OP(b, "arith.divf", kw_convert_scalar(b, *generic.in, false, real),
                                 kw_convert_scalar(b, count, false, real))
                         : integer_mean(im, *generic.in, count, result);
    return kw_end_generic(im, &generic, KW_VALUES(kw_convert_scalar(b, mean, false, result)));
}

/* Where a row, or column, of a resized image lies: `past` parts in `unit` after `sources[0]`. */
typedef struct sample {
    MlirValue sources[2], past, unit;
} sample;

static sample locate(kw_importer *im, kw_tensor image, size_t axis) {
    const MlirValue *scale = kw_tosa_shape_operand(im, 1).items + 2 * axis;
    MlirValue zero = kw_size(im, 0), one = kw_size(im, 1);
    MlirValue place = kw_size_add(im, kw_size_mul(im, kw_generic_index(im, 1 + axis), scale[1]),
                                  kw_tosa_shape_operand(im, 2).items[axis]);
    MlirValue below = kw_size_floor_div(im, place, scale[0]);
    MlirValue last = kw_size_sub(im, image.sizes.items[1 + axis], one);
    sample s = {{below, kw_size_add(im, below, one)},
                kw_size_sub(im, place, kw_size_mul(im, below, scale[0])),
                scale[0]};
    for (size_t i = 0; i < 2; i++)
        s.sources[i] = kw_size_min(im, kw_size_max(im, s.sources[i], zero), last);
    return s;
}

static MlirValue pixel(kw_importer *im, kw_tensor image, MlirValue y, MlirValue x, MlirType type) {
    kw_values place = KW_VALUES(kw_generic_index(im, 0), y, x, kw_generic_index(im, 3));
    return kw_convert_scalar(&im->b, kw_tensor_extract(im, image, place), false, type);
}

static MlirValue nearest(kw_importer *im, sample s) {
    MlirValue is_late = kw_build_compare(&im->b, "sge", kw_size_add(im, s.past, s.past), s.unit);
    return KW_OP(&im->b, "arith.select", is_late, s.sources[1], s.sources[0]);
}

/* Integers are left multiplied by the unit. */
static MlirValue interpolate(kw_importer *im, sample s, MlirValue first, MlirValue second) {
    kw_builder *b = &im->b;
    MlirType type = mlirValueGetType(first);
    MlirValue weights[] = {kw_size_sub(im, s.unit, s.past), s.past};
    for (size_t i = 0; i < 2; i++) {
        weights[i] = kw_convert_scalar(b, as_i32(b, weights[i]), false, type);
        if (mlirTypeIsAFloat(type))
            weights[i] = KW_OP(b, "arith.divf", weights[i],
                               kw_convert_scalar(b, as_i32(b, s.unit), false, type));
    }
    return kw_tosa_add(im, kw_tosa_multiply(im, first, weights[0]),
                       kw_tosa_multiply(im, second, weights[1]));
}

static MlirValue resized_size(kw_importer *im, MlirValue size, size_t axis) {
    const MlirValue *scale = kw_tosa_shape_operand(im, 1).items + 2 * axis;
    MlirValue one = kw_size(im, 1);
    kw_require_at_most(im, one, kw_size_min(im, scale[0], scale[1]), "has a scale below one");
    kw_require_at_most(im, one, size, "has an input with no pixels");
    MlirValue margin = kw_size_sub(im, kw_tosa_shape_operand(im, 3).items[axis],
                                   kw_tosa_shape_operand(im, 2).items[axis]);
    MlirValue span = kw_size_add(im, kw_size_mul(im, kw_size_sub(im, size, one), scale[0]), margin);
    kw_require_at_most(im, kw_size(im, 0), span, "has an offset that lies past its border");

    /* MLIR lets one row, or column, be repeated to any static size. */
    MlirType declared = kw_result_type(im->op, 0);
    if (kw_size_is(size, 1) && mlirShapedTypeHasRank(declared) &&
        mlirShapedTypeIsStaticDim(declared, 1 + axis))
        return kw_size(im, mlirShapedTypeGetDimSize(declared, 1 + axis));
    return kw_size_add(im, kw_size_floor_div(im, span, scale[1]), one);
}

static kw_tensor resize(kw_importer *im) {
    kw_tensor image = kw_tensor_operand(im, 0);
    const MlirValue *in = image.sizes.items;
    MlirType result = kw_tosa_result_element(im), type = kw_working_type(result);
    if (mlirTypeIsAFloat(image.element) != mlirTypeIsAFloat(result))
        return image;
    kw_values sizes =
        KW_VALUES(in[0], resized_size(im, in[1], 0), resized_size(im, in[2], 1), in[3]);
    kw_generic generic = {.outputs = {{kw_tensor_empty(im, result, sizes)}}};
    kw_begin_generic(im, &generic);
    sample y = locate(im, image, 0), x = locate(im, image, 1);
    if (!kw_import_case_is(im, "mode", "BILINEAR"))
        return kw_end_generic(im, &generic,
                              KW_VALUES(pixel(im, image, nearest(im, y), nearest(im, x), result)));
    MlirValue rows[2];
    for (size_t i = 0; i < 2; i++)
        rows[i] = interpolate(im, x, pixel(im, image, y.sources[i], x.sources[0], type),
                              pixel(im, image, y.sources[i], x.sources[1], type));
    MlirValue blend = interpolate(im, y, rows[0], rows[1]);
    return kw_end_generic(im, &generic, KW_VALUES(kw_convert_scalar(&im->b, blend, false, result)));
}

const kw_tosa_rule kw_tosa_window_rules[] = {
    {"tosa.conv2d", KW_TOSA_NUMBERS, convolve, .ranks = "441"},
    {"tosa.conv3d", KW_TOSA_NUMBERS, convolve, .ranks = "551"},
    {"tosa.depthwise_conv2d", KW_TOSA_NUMBERS, convolve_depthwise, .ranks = "441"},
    {"tosa.transpose_conv2d", KW_TOSA_NUMBERS, convolve_transposed, .ranks = "441"},
    {"tosa.max_pool2d", KW_TOSA_NUMBERS, max_pool, .ranks = "4"},
    {"tosa.avg_pool2d", KW_TOSA_NUMBERS, average_pool, .ranks = "4"},
    {"tosa.resize", KW_TOSA_NUMBERS, resize, .ranks = "4"},
    {0},
};
