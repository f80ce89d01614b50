/* One row of taps, for a few neighbouring windows. Each column of the image is loaded once for all
 * of them. With padding, the row is tested once, and only those columns that can be in a margin. */
#include "compiler/cpu/vector/loop.h"

/* A column, by the first of the windows that has it and its tap there. */
typedef struct column {
    int row, tap;
} column;

typedef struct columns {
    KW_VEC(column) all;
    MlirValue *values;
} columns;

static int64_t distance_of(const kw_window *w, column c) {
    return (int64_t)c.row * w->stride + (int64_t)c.tap * w->dilation;
}

/* Adds the column if it is new. */
static size_t find_column(const kw_window *w, columns *c, column wanted) {
    KW_EACH (known, &c->all)
        if (distance_of(w, *known) == distance_of(w, wanted))
            return known - c->all.items;
    kw_vec_push(&c->all, wanted);
    return c->all.count - 1;
}

/* Whether, for some place of the rows, the column is beyond either end of `axis`. */
static bool may_be_outside(const kw_nest *nest, int rows, column c, int axis) {
    const kw_window *w = &nest->window;
    const kw_access *image = nest->nodes.items[w->image].table;
    kw_index places = nest->extents[w->slide], size = image->view->axes[axis].size;
    int64_t first = image->subscripts[axis].offset + distance_of(w, c);
    return first < 0 || !kw_is_known(places) || !kw_is_known(size) ||
           first + (places.constant - rows) * w->stride >= size.constant;
}

static void load_columns(const kw_loop_emitter *s, const kw_rows *r, columns *c, kw_dims sliding,
                         MlirValue filler) {
    const kw_nest *nest = s->frame.nest;
    const kw_window *w = &nest->window;
    KW_EACH (each, &c->all) {
        kw_index at[KW_MAX_DIMS];
        memcpy(at, r->points[each->row].at, sizeof at);
        at[w->tap] = kw_known(each->tap);
        kw_lookup lookup = {s->frame.b, &nest->nodes.items[w->image], &s->frame.loads[w->image], at,
                            r->points->lanes};
        c->values[each - c->all.items] =
            sliding && may_be_outside(nest, r->count, *each, __builtin_ctz(sliding))
                ? kw_load_padded(&lookup, sliding, filler)
                : kw_load(lookup.b, lookup.place, kw_address(lookup.b, lookup.place, at),
                          lookup.lanes);
    }
}

static void load_padded_columns(const kw_loop_emitter *s, const kw_rows *r, columns *c) {
    kw_builder *b = s->frame.b;
    const kw_window *w = &s->frame.nest->window;
    const kw_node *image = &s->frame.nest->nodes.items[w->image];
    kw_dims sliding = 0;
    KW_EACH_DIM (axis, image->padded_axes)
        sliding |= image->table->subscripts[axis].steps[w->slide] ? KW_DIM(axis) : 0;
    kw_point corner = kw_corner(&s->frame);
    MlirValue filler = kw_evaluate(&s->frame, &corner, image->operands[0]);
    if (image->padded_axes == sliding) {
        load_columns(s, r, c, sliding, filler);
        return;
    }
    kw_lookup row = {b, image, &s->frame.loads[w->image], r->points->at};
    MlirValue fillers = kw_splat(b, filler, r->points->lanes.width);
    kw_scope choice =
        kw_open_choice(b, kw_is_inside_padding(&row, image->padded_axes & ~sliding),
                       mlirValueGetType(fillers), (kw_carried){c->values, c->all.count});
    load_columns(s, r, c, sliding, filler);
    kw_otherwise(b, &choice);
    for (size_t i = 0; i < c->all.count; i++)
        c->values[i] = fillers;
    kw_close(b, &choice);
}

void kw_step_windows(const kw_loop_emitter *s, kw_rows *r, MlirValue *running) {
    const kw_nest *nest = s->frame.nest;
    const kw_window *w = &nest->window;
    int taps = (int)nest->extents[w->tap].constant;
    columns c = {.values = kw_alloc((size_t)taps * r->count, sizeof *c.values)};
    for (int row = 0; row < r->count; row++)
        for (int tap = 0; tap < taps; tap++)
            find_column(w, &c, (column){row, tap});
    if (nest->nodes.items[w->image].kind == KW_NODE_PADDED)
        load_padded_columns(s, r, &c);
    else
        load_columns(s, r, &c, 0, (MlirValue){0});
    for (int tap = 0; tap < taps; tap++) {
        kw_move_rows(s, r, w->tap, kw_known(tap));
        for (int row = 0; row < r->count; row++)
            r->points[row].vectors[w->image] = c.values[find_column(w, &c, (column){row, tap})];
        kw_step_rows(s, r, running);
    }
    kw_vec_destroy(&c.all);
    free(c.values);
}
