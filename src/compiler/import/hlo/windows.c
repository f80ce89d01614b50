/* StableHLO's operations on sliding windows. jaxlib lowers these too, but takes quadratic time over
 * a cumulative sum, and of equal elements selects the last where it should the first. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalarize.h"

#include <inttypes.h>

typedef struct windows {
    size_t rank;
    const int64_t *sizes, *strides, *dilations, *base_dilations;
    const int64_t *padding; /* before and after each dimension in turn */
} windows;

static windows read_windows(kw_importer *im, size_t rank) {
    windows w = {rank};
    w.sizes = kw_hlo_list(im, "window_dimensions", rank, 1);
    w.strides = kw_hlo_list(im, "window_strides", rank, 1);
    w.dilations = kw_hlo_list(im, "window_dilations", rank, 1);
    w.base_dilations = kw_hlo_list(im, "base_dilations", rank, 1);
    w.padding = kw_hlo_list(im, "padding", 2 * rank, 0);
    const int64_t *const positive[] = {w.sizes, w.strides, w.dilations, w.base_dilations};
    for (size_t i = 0; i < KW_COUNT(positive) * rank; i++) {
        int64_t number = positive[i / rank][i % rank];
        kw_hlo_expect(im, number > 0 && number <= INT32_MAX,
                      "needs sizes, strides and dilations from 1 to 2^31 - 1");
    }
    for (size_t i = 0; i < 2 * rank; i++)
        kw_hlo_expect(im, w.padding[i] >= INT32_MIN && w.padding[i] <= INT32_MAX,
                      "needs a padding that fits 32 bits");
    return w;
}

static MlirValue read_initial(kw_importer *im, size_t operand, kw_tensor like) {
    MlirValue tensor = kw_operand(im->op, operand);
    bool fits = kw_is_scalar_tensor(mlirValueGetType(tensor)) &&
                mlirTypeEqual(kw_lane_type(tensor), like.element);
    return kw_hlo_expect(im, fits, "needs one element of its operand's type as an initial value")
               ? kw_unwrap_scalar(&im->b, tensor)
               : (MlirValue){0};
}

/* Whether each window is all that comes up to its element along one axis, or all from it on. */
static bool is_cumulative(const windows *w, kw_scan *scan) {
    size_t wide = 0;
    for (size_t i = 0; i < w->rank; i++) {
        int64_t before = w->padding[2 * i], after = w->padding[2 * i + 1], length;
        if (w->strides[i] != 1 || w->dilations[i] != 1 || w->base_dilations[i] != 1 ||
            (before && after) || before + after != w->sizes[i] - 1)
            return false;
        if (w->sizes[i] == 1)
            continue;
        if (!kw_constant_int(scan->inputs.items->sizes.items[i], &length) || w->sizes[i] < length)
            return false;
        wide++;
        scan->axis = i;
        scan->backward = after;
    }
    return wide == 1;
}

static kw_tensor dilate(kw_importer *im, const windows *w, kw_tensor tensor, MlirValue filler) {
    MlirValue *origin = kw_import_values(im, 3 * w->rank, (kw_values){0}),
              *strides = origin + w->rank, *sizes = strides + w->rank;
    bool dilates = false;
    for (size_t i = 0; i < w->rank; i++) {
        dilates |= w->base_dilations[i] != 1;
        origin[i] = kw_size(im, 0);
        strides[i] = kw_size(im, w->base_dilations[i]);
        MlirValue spread = kw_size_mul(im, tensor.sizes.items[i], strides[i]);
        sizes[i] = kw_size_max(im, kw_size_sub(im, spread, kw_size(im, w->base_dilations[i] - 1)),
                               origin[i]);
    }
    if (!dilates)
        return tensor;
    return kw_tensor_insert(im, tensor, kw_tensor_fill(im, filler, (kw_values){sizes, w->rank}),
                            (kw_tensor_box){{origin, w->rank}, tensor.sizes, {strides, w->rank}});
}

/* A negative padding cuts elements off. */
static kw_tensor pad(kw_importer *im, const windows *w, kw_tensor tensor, MlirValue filler) {
    MlirValue *padding = kw_import_values(im, 4 * w->rank, (kw_values){0}),
              *offsets = padding + 2 * w->rank, *sizes = offsets + w->rank;
    bool cuts = false;
    for (size_t i = 0; i < 2 * w->rank; i++) {
        padding[i] = kw_size(im, KW_MAX(w->padding[i], 0));
        cuts |= w->padding[i] < 0;
    }
    tensor = kw_tensor_pad(im, dilate(im, w, tensor, filler), padding, filler);
    if (!cuts)
        return tensor;
    for (size_t i = 0; i < w->rank; i++) {
        int64_t before = -KW_MIN(w->padding[2 * i], 0), after = -KW_MIN(w->padding[2 * i + 1], 0);
        kw_require_at_most(im, kw_size(im, before + after), tensor.sizes.items[i],
                           "has a negative padding that cuts off more than there is");
        offsets[i] = kw_size(im, before);
        sizes[i] = kw_size_sub(im, tensor.sizes.items[i], kw_size(im, before + after));
    }
    return kw_tensor_slice(im, tensor, (kw_tensor_box){{offsets, w->rank}, {sizes, w->rank}});
}

static kw_values count_windows(kw_importer *im, const windows *w, kw_tensor padded) {
    MlirValue *counts = kw_import_values(im, w->rank, (kw_values){0});
    for (size_t i = 0; i < w->rank; i++) {
        MlirValue reach = kw_size(im, (w->sizes[i] - 1) * w->dilations[i] + 1 - w->strides[i]);
        counts[i] = kw_size_floor_div(im, kw_size_sub(im, padded.sizes.items[i], reach),
                                      kw_size(im, w->strides[i]));
        counts[i] = kw_size_max(im, counts[i], kw_size(im, 0));
    }
    return (kw_values){counts, w->rank};
}

/* Begins a generic that has its `count` inputs and outputs. It gets a parallel loop for each
 * dimension, and then a reduction for each along which the window is wide. */
static void begin_windows(kw_importer *im, const windows *w, kw_generic *generic, size_t count) {
    kw_text loops = {0}, slid = {0}, within = {0};
    MlirValue *sizes = kw_import_values(im, w->rank, (kw_values){0});
    size_t wide = 0;
    kw_text_repeat(&loops, 'p', w->rank);
    for (size_t i = 0; i < w->rank; i++) {
        kw_text_printf(&slid, "%sd%zu * %" PRId64, i ? ", " : "", i, w->strides[i]);
        if (w->sizes[i] == 1)
            continue;
        kw_text_printf(&slid, " + d%zu * %" PRId64, loops.size, w->dilations[i]);
        kw_text_printf(&within, "%sd%zu", wide ? ", " : "", loops.size);
        kw_text_put(&loops, "r");
        sizes[wide++] = kw_size(im, w->sizes[i]);
    }
    for (size_t i = 0; i < count; i++)
        generic->inputs[i].subscripts = kw_text_string(&slid);
    generic->inputs[count] =
        (kw_subscripted){kw_tensor_empty(im, kw_int_type(&im->b, 8), (kw_values){sizes, wide}),
                         kw_text_string(&within)};
    generic->loops = kw_text_string(&loops);
    kw_begin_generic(im, generic);
    kw_text_destroy(&loops);
    kw_text_destroy(&slid);
    kw_text_destroy(&within);
}

static kw_tensors reduce_windows(kw_importer *im, const windows *w, kw_tensors inputs,
                                 kw_values initial) {
    size_t count = inputs.count;
    kw_generic reduction = {0};
    for (size_t i = 0; i < count; i++) {
        kw_tensor padded = reduction.inputs[i].tensor =
            pad(im, w, inputs.items[i], initial.items[i]);
        reduction.outputs[i].tensor =
            kw_tensor_fill(im, initial.items[i], count_windows(im, w, padded));
    }
    if (!kw_hlo_is_empty(reduction.outputs->tensor.sizes)) {
        begin_windows(im, w, &reduction, count);
        kw_end_generic(im, &reduction,
                       kw_hlo_apply(im, 0, (kw_values){reduction.out, count},
                                    (kw_values){reduction.in, count}));
    }
    kw_tensors results = kw_hlo_new_tensors(im, count);
    for (size_t i = 0; i < count; i++)
        results.items[i] = reduction.outputs[i].tensor;
    return results;
}

void kw_hlo_reduce_window(kw_importer *im) {
    size_t count = KW_MAX(mlirOperationGetNumResults(im->op), 1);
    if (!kw_hlo_expect_counts(im, 2 * count, count))
        return;
    MlirValue *initial = kw_import_values(im, count, (kw_values){0});
    kw_scan scan = {kw_hlo_operands(im, 0, count), .seeds = {initial, count}};
    for (size_t i = 0; i < count; i++)
        initial[i] = read_initial(im, count + i, scan.inputs.items[i]);
    windows w = read_windows(im, scan.inputs.items->sizes.count);
    if (!kw_hlo_read_combiner(im, 0, scan.inputs))
        return;
    if (is_cumulative(&w, &scan))
        kw_hlo_replace(im, kw_hlo_scan(im, &scan));
    else if (kw_hlo_expect(im, count <= KW_MOST_GENERIC_OUTPUTS, "has too many operands"))
        kw_hlo_replace(im, reduce_windows(im, &w, scan.inputs, scan.seeds));
}

/* In a body from begin_windows: the number of the element at hand in row-major order, and whether
 * it is one of the operand's own. */
static MlirValue locate(kw_importer *im, const windows *w, kw_values sizes, MlirType type,
                        MlirValue *is_inside) {
    kw_builder *b = &im->b;
    MlirValue number = kw_build_int(b, type, 0);
    *is_inside = kw_build_int(b, kw_int_type(b, 1), true);
    for (size_t i = 0, reduction = w->rank; i < w->rank; i++) {
        MlirValue size = kw_convert(b, "arith.index_cast", type, sizes.items[i]),
                  at = kw_convert(b, "arith.index_cast", type, kw_generic_index(im, i));
        at = kw_with_number(b, "arith.muli", at, w->strides[i]);
        if (w->sizes[i] != 1)
            at = KW_OP(b, "arith.addi", at,
                       kw_convert(b, "arith.index_cast", type, kw_generic_index(im, reduction++)));
        if (w->padding[2 * i] || w->padding[2 * i + 1]) {
            at = kw_with_number(b, "arith.subi", at, w->padding[2 * i]);
            *is_inside = KW_OP(b, "arith.andi", *is_inside, kw_build_compare(b, "ult", at, size));
        }
        number = KW_OP(b, "arith.addi", KW_OP(b, "arith.muli", number, size), at);
    }
    return number;
}

/* Gives the number of each window's selected element, or -1 for a window of nothing but padding. */
static kw_tensor select_in_windows(kw_importer *im, const windows *w, kw_tensor operand,
                                   MlirValue filler) {
    kw_builder *b = &im->b;
    kw_tensor padded = pad(im, w, operand, filler);
    kw_values counts = count_windows(im, w, padded);
    int64_t total;
    bool is_small = kw_constant_int(kw_hlo_product(im, operand.sizes, 0, w->rank), &total) &&
                    total <= INT32_MAX;
    MlirType type = kw_int_type(b, is_small ? 32 : 64);
    kw_generic g = {.inputs = {{padded}}};
    g.outputs[0].tensor = kw_tensor_fill(im, kw_build_int(b, type, -1), counts);
    g.outputs[1].tensor = kw_tensor_fill(im, filler, counts);
    if (kw_hlo_is_empty(counts))
        return g.outputs->tensor;

    begin_windows(im, w, &g, 1);
    MlirValue is_inside, number = locate(im, w, operand.sizes, type, &is_inside);
    MlirValue stays = *kw_hlo_apply(im, 0, KW_VALUES(g.out[1]), KW_VALUES(*g.in)).items;
    stays = KW_OP(b, "arith.andi", stays, kw_compare_to(b, "sge", g.out[0], 0));
    MlirValue takes = kw_build_compare(b, "ugt", is_inside, stays);
    number = kw_select(b, takes, number, g.out[0]);
    return kw_end_generic(im, &g, KW_VALUES(number, kw_select(b, takes, *g.in, g.out[1])));
}

void kw_hlo_select_and_scatter(kw_importer *im) {
    if (!kw_hlo_expect_counts(im, 3, 1))
        return;
    kw_tensor operand = kw_tensor_operand(im, 0), source = kw_tensor_operand(im, 1);
    MlirValue initial = read_initial(im, 2, source);
    windows w = read_windows(im, operand.sizes.count);
    kw_hlo_expect(im, mlirTypeEqual(operand.element, source.element),
                  "needs a source with its operand's type of element");
    kw_hlo_expect(im,
                  !kw_attribute(im->op, "window_dilations").ptr &&
                      !kw_attribute(im->op, "base_dilations").ptr,
                  "takes no dilations");
    if (!kw_hlo_read_region(im, 0, KW_TYPES(operand.element, operand.element),
                            KW_TYPES(kw_int_type(&im->b, 1))) ||
        !kw_hlo_read_combiner(im, 1, (kw_tensors){&source, 1}))
        return;
    kw_tensor selected = select_in_windows(im, &w, operand, initial);
    kw_hlo_expect_sizes(im, "the source", source.sizes, selected.sizes);
    if (im->error)
        return;
    kw_tensor flat =
        kw_tensor_fill(im, initial, KW_VALUES(kw_hlo_product(im, operand.sizes, 0, w.rank)));
    flat = kw_hlo_scatter_elements(im, 1, flat, selected, source);
    kw_tensor_replace(im, 0, kw_tensor_reshape(im, flat, operand.sizes));
}
