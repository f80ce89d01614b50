/* Winograd's filter, transformed once. */
#include "compiler/cpu/conv/conv.h"

#include "compiler/weights/once.h"

typedef struct step {
    kw_builder *b;
    const kw_nest *nest;
    const kw_winograd *w;
    kw_place from;
    MlirValue to;
    kw_index at[KW_MAX_DIMS];
} step;

static void load_taps(const step *s, MlirValue *taps) {
    MlirValue first = kw_address(s->b, &s->from, s->at);
    for (int i = 0; i < KW_ALL_TAPS; i++) {
        MlirValue row = kw_stride(s->b, first, s->from.element, kw_known(i / KW_TAPS),
                                  s->from.strides[s->w->taps[0]]);
        taps[i] = kw_peek(s->b,
                          kw_stride(s->b, row, s->from.element, kw_known(i % KW_TAPS),
                                    s->from.strides[s->w->taps[1]]),
                          s->from.element, sizeof(float));
    }
}

static MlirValue ahead(const step *s, MlirValue pointer, kw_index count, int64_t length) {
    return kw_stride(s->b, pointer, s->from.element, count, kw_known(length));
}

static void put(const step *s, MlirValue pointer, int64_t offset, MlirValue value) {
    kw_poke(s->b, ahead(s, pointer, kw_known(offset), 1), value, sizeof(float));
}

static MlirValue magnitude(kw_builder *b, MlirValue x) {
    return kw_build_same(b, "math.absf", KW_VALUES(x));
}

/* In f64, where it loses nothing that counts, and where no square of it underflows. */
static void transform(kw_builder *b, const MlirValue *taps, bool magnitudes, MlirValue *square) {
    for (int i = 0; i < KW_ALL_TAPS; i++) {
        MlirValue tap = kw_convert(b, "arith.extf", mlirF64TypeGet(b->context), taps[i]);
        square[i / KW_TAPS * KW_PATCH + i % KW_TAPS] = magnitudes ? magnitude(b, tap) : tap;
    }
    kw_winograd_of_filter(b, square);
}

/* Adds the squares of `r |U| + m W` (conv.h) to those of each result. `in_sum` is the part of `r`
 * that the group's sum has. An inner row or column of U is added twice on its way to a result. */
static void add_squares(const step *s, const MlirValue *taps, const MlirValue *square,
                        kw_index in_sum, MlirValue *squares) {
    static const int unsigned_line[KW_PATCH] = {0, 1, 1, 3}, additions[KW_PATCH] = {1, 2, 2, 1};
    enum { IN_OPERANDS = 2 };
    kw_builder *b = s->b;
    MlirType f64 = mlirValueGetType(square[0]);
    MlirValue sizes[KW_PLANES] = {0};
    transform(b, taps, true, sizes);
    MlirValue common = kw_convert(b, "arith.sitofp", f64, kw_value_of(b, in_sum));
    for (int i = 0; i < KW_PLANES; i++) {
        int y = i / KW_PATCH, x = i % KW_PATCH;
        MlirValue own = kw_build_float(b, f64, IN_OPERANDS + additions[y] + additions[x]);
        MlirValue size = sizes[unsigned_line[y] * KW_PATCH + unsigned_line[x]];
        if (s->w->is_late) /* an inner row or column of U is then rounded twice */
            size = kw_apply(b, "arith.mulf", size,
                            kw_build_float(b, f64, 2 * (additions[y] + additions[x]) - 3));
        MlirValue weight = kw_multiply_add(b, kw_apply(b, "arith.addf", common, own),
                                           magnitude(b, square[i]), size);
        for (int r = 0; r < KW_RESULTS; r++)
            if (kw_plane_reaches(i, r))
                squares[r] = kw_multiply_add(b, weight, weight, squares[r]);
    }
}

static void note_witness(const step *s, const MlirValue *taps, MlirValue words) {
    kw_builder *b = s->b;
    MlirType i32 = kw_int_type(b, 32);
    MlirValue all = kw_is_long_tap(b, taps[0]);
    for (int i = 1; i < KW_ALL_TAPS; i++)
        all = kw_apply(b, "arith.andi", all, kw_is_long_tap(b, taps[i]));
    kw_index channel = s->at[s->w->channel];
    kw_index lane = kw_subtract(b, channel, kw_align_down(b, channel, s->w->lanes));
    MlirValue bit = kw_apply(b, "arith.shli", kw_convert(b, "arith.extui", i32, all),
                             kw_convert(b, "arith.trunci", i32, kw_value_of(b, lane)));
    MlirValue word = ahead(s, words, kw_divide(b, channel, kw_known(s->w->lanes)), s->w->width);
    put(s, word, 0, kw_apply(b, "arith.ori", kw_peek(b, word, i32, sizeof(float)), bit));
}

/* `guard` and `plain` are the feature's first elements in its two panels. */
static void write_channel(const step *s, MlirValue guard, MlirValue plain, MlirValue *squares) {
    kw_builder *b = s->b;
    const kw_winograd *w = s->w;
    MlirValue taps[KW_ALL_TAPS], square[KW_PLANES] = {0};
    load_taps(s, taps);
    kw_index channel = s->at[w->channel], first = kw_align_down(b, channel, w->group);
    kw_index in_group = kw_subtract(b, channel, first);
    for (int i = 0; i < KW_ALL_TAPS; i++)
        put(s, ahead(s, plain, channel, KW_ALL_TAPS * w->width), i * w->width, taps[i]);
    note_witness(s, taps, ahead(s, guard, kw_known(KW_RESULTS), w->width));

    transform(b, taps, false, square);
    MlirValue to = ahead(s, ahead(s, guard, first, KW_PLANES * w->width), in_group, w->width);
    for (int i = 0; i < KW_PLANES && !w->is_late; i++)
        put(s, to, w->guard_size + kw_plane_place(i) * w->group * w->width,
            kw_convert(b, "arith.truncf", s->from.element, square[i]));
    /* A product is itself rounded where the target cannot fuse it, but the first is not added. */
    kw_index before = kw_subtract(b, in_group, kw_known(!w->fuses));
    kw_index left = kw_subtract(b, kw_known(w->group), kw_max(b, before, kw_known(0)));
    add_squares(s, taps, square, left, squares);
}

/* It is divided by `0.99 (9 K - J)`. */
static MlirValue guard_norm(const step *s, MlirValue squares) {
    kw_builder *b = s->b;
    MlirType f32 = s->from.element;
    MlirValue is_nonzero =
        kw_build_compare(b, "une", squares, kw_zeros(b, mlirValueGetType(squares)));
    MlirValue norm = kw_guard_norm(b, kw_convert(b, "arith.truncf", f32, squares), is_nonzero);
    int64_t groups = (s->w->channels - 1) / s->w->group + 1;
    double allowed = 0.99 * (double)(KW_ALL_TAPS * s->w->channels - groups);
    return kw_apply(b, "arith.mulf", norm, kw_build_float(b, f32, 1 / allowed));
}

static void write_feature(step *s) {
    kw_builder *b = s->b;
    const kw_winograd *w = s->w;
    kw_index panel = kw_divide(b, s->at[w->feature], kw_known(w->width));
    kw_index lane = kw_subtract(b, s->at[w->feature], kw_multiply(b, panel, kw_known(w->width)));
    MlirValue first = ahead(s, s->to, lane, 1), guard = ahead(s, first, panel, w->panel_size);
    MlirValue plain =
        ahead(s, ahead(s, first, kw_known(w->taps_table.start), 1), panel, w->taps_table.row);
    MlirValue squares[KW_RESULTS];
    for (int r = 0; r < KW_RESULTS; r++)
        squares[r] = kw_zeros(b, mlirF64TypeGet(b->context));
    kw_scope channels =
        kw_open_steps(b, kw_known(w->channels), 1, (kw_carried){squares, KW_RESULTS});
    s->at[w->channel] = channels.index;
    write_channel(s, guard, plain, squares);
    kw_close(b, &channels);
    for (int r = 0; r < KW_RESULTS; r++)
        put(s, guard, r * w->width, guard_norm(s, squares[r]));
}

MlirValue kw_transform_filter(MlirSymbolTable symbols, kw_builder *site, const kw_nest *nest,
                              const kw_winograd *w) {
    const kw_memref_view *view = w->filter->view;
    int64_t count = w->filter_size;
    kw_once once = kw_once_begin(
        symbols, site, mlirMemRefTypeContiguousGet(view->element, 1, &count, (MlirAttribute){0}));
    kw_builder *b = &once.b;
    kw_layout layout = kw_view_layout(b, view, kw_once_input(&once, view->memref));
    step s = {b,
              nest,
              w,
              {kw_pointer_to(b, layout.address), view->element},
              kw_pointer_to(b, kw_aligned_address(b, once.result))};
    for (int axis = 0; axis < view->rank; axis++)
        s.from.origin =
            kw_stride(b, s.from.origin, view->element, kw_known(w->filter->subscripts[axis].offset),
                      layout.strides[axis]);
    kw_dim_strides(b, w->filter, &layout, s.from.strides);

    kw_scope features = kw_open_steps(b, nest->extents[w->feature], 1, KW_NOTHING);
    s.at[w->feature] = features.index;
    write_feature(&s);
    kw_close(b, &features);
    return kw_once_end(&once);
}
