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

enum { ALL_TAPS = KW_TAPS * KW_TAPS };

static void load_taps(const step *s, MlirValue *taps) {
    MlirValue first = kw_address(s->b, &s->from, s->at);
    for (int i = 0; i < ALL_TAPS; i++) {
        MlirValue row = kw_stride(s->b, first, s->from.element, kw_known(i / KW_TAPS),
                                  s->from.strides[s->w->taps[0]]);
        taps[i] = kw_peek(s->b,
                          kw_stride(s->b, row, s->from.element, kw_known(i % KW_TAPS),
                                    s->from.strides[s->w->taps[1]]),
                          s->from.element, sizeof(float));
    }
}

/* Puts the values in the same place of so many planes, from `plane` on. */
static void store(const step *s, kw_index plane, kw_index row, kw_index lane,
                  const MlirValue *values, int count) {
    kw_builder *b = s->b;
    MlirType f32 = s->from.element;
    MlirValue at = kw_stride(b, s->to, f32, plane, kw_known(s->w->filter_plane));
    at = kw_advance(b, kw_stride(b, at, f32, row, kw_known(s->w->width)), f32, lane);
    for (int i = 0; i < count; i++)
        kw_poke(b, kw_advance(b, at, f32, kw_known(i * s->w->filter_plane)), values[i],
                sizeof(float));
}

/* Opens a loop over the features of a panel that exist. */
static kw_scope open_lanes(step *s, kw_index panel) {
    kw_index width = kw_known(s->w->width);
    kw_index first = kw_multiply(s->b, panel, width);
    kw_index left = kw_subtract(s->b, s->nest->extents[s->w->feature], first);
    kw_scope loop = kw_open_steps(s->b, kw_min(s->b, left, width), 1, KW_NOTHING);
    s->at[s->w->feature] = kw_add(s->b, first, loop.index);
    return loop;
}

static kw_scope open_channels(step *s, kw_carried carried) {
    kw_scope loop = kw_open_steps(s->b, s->nest->extents[s->w->channel], 1, carried);
    s->at[s->w->channel] = loop.index;
    return loop;
}

static void write_planes(step *s, kw_index panel) {
    kw_builder *b = s->b;
    kw_scope channels = open_channels(s, KW_NOTHING), lanes = open_lanes(s, panel);
    MlirValue taps[ALL_TAPS], planes[KW_PLANES + 1] = {0}, *square = planes + 1;
    load_taps(s, taps);
    planes[0] = kw_guard_taps(b, taps, s->w->spread);
    for (int i = 0; i < ALL_TAPS; i++)
        square[i / KW_TAPS * KW_PATCH + i % KW_TAPS] = taps[i];
    kw_winograd_of_filter(b, square);
    store(s, kw_first_plane(b, panel), channels.index, lanes.index, planes, KW_PLANES + 1);
    store(s, kw_first_plain_plane(b, s->w, panel), channels.index, lanes.index, taps, ALL_TAPS);
    kw_close(b, &lanes);
    kw_close(b, &channels);
}

/* Each is divided by 2 n. The squares of f32s cannot underflow in f64. */
static void write_norms(step *s, kw_index panel) {
    kw_builder *b = s->b;
    MlirType f32 = s->from.element, f64 = mlirF64TypeGet(b->context);
    kw_scope lanes = open_lanes(s, panel);
    MlirValue squares = kw_zeros(b, f64), taps[ALL_TAPS];
    kw_scope channels = open_channels(s, (kw_carried){&squares, 1});
    MlirValue own = kw_zeros(b, f64);
    load_taps(s, taps);
    for (int i = 0; i < ALL_TAPS; i++) {
        MlirValue tap = kw_convert(b, "arith.extf", f64, taps[i]);
        own = kw_multiply_add(b, tap, tap, own);
    }
    squares = kw_apply(b, "arith.addf", squares, own);
    kw_close(b, &channels);
    MlirValue norm = kw_guard_norm(b, kw_convert(b, "arith.truncf", f32, squares),
                                   kw_build_compare(b, "une", squares, kw_zeros(b, f64)));
    double share = 0.5 / kw_nest_volume(s->nest, s->nest->reductions);
    norm = kw_apply(b, "arith.mulf", norm, kw_build_float(b, f32, share));
    store(s, kw_first_plane(b, panel), kw_known(s->w->depth), lanes.index, &norm, 1);
    kw_close(b, &lanes);
}

MlirValue kw_transform_filter(MlirSymbolTable symbols, kw_builder *site, const kw_nest *nest,
                              const kw_winograd *w) {
    const kw_memref_view *view = w->filter->view;
    int64_t count = w->panels * (KW_PLANES + 1 + ALL_TAPS) * w->filter_plane;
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

    kw_scope panels = kw_open_steps(b, kw_known(w->panels), 1, KW_NOTHING);
    write_planes(&s, panels.index);
    write_norms(&s, panels.index);
    kw_close(b, &panels);
    return kw_once_end(&once);
}
