/* A vector loop's loops, from the outside in: the outer parallel dimensions, a few rows at a time,
 * and then one of two forms.
 *
 *     lanes along a parallel dimension        lanes along a reduction
 *
 *     for each vector                         partial = identity
 *         running = start                     for each other reduction
 *         for each reduction                      for each vector
 *             running = step(running)                 partial = step(partial)
 *         store running                       store join(start, all lanes of partial)
 *
 * The first keeps the order of the terms, and so suits any reduction, or none. */
#include "compiler/cpu/vector/loop.h"

enum { UNROLLED_WINDOW = 5 };

/* The running values of the reductions, row by row. */
typedef MlirValue running_values[KW_MAX_LOOP_ROWS * KW_MAX_OUTPUTS];

/* Opens a loop for each of `dims`, in their order. Returns how many. */
static int open_reductions(const kw_loop_emitter *s, kw_rows *r, kw_dims dims, kw_carried running,
                           kw_scope *loops) {
    int count = 0;
    KW_EACH_DIM (dim, dims) {
        const kw_loop_range *range = &s->frame.ranges[dim];
        loops[count] = kw_open_loop(s->frame.b, range->start, range->count, kw_known(1), running);
        bool innermost = dims >> dim == 1 && !(s->plan->reductions & ~dims);
        if (innermost && kw_is_known(range->count) && range->count.constant <= UNROLLED_WINDOW)
            kw_unroll(&loops[count], range->count.constant);
        kw_move_rows(s, r, dim, loops[count++].index);
    }
    return count;
}

static MlirValue first_value(const kw_loop_emitter *s, const kw_point *point, int output) {
    const struct kw_loop_result *result = &s->plan->results[output];
    kw_point copy = *point;
    if (kw_is(s->first_block, 1))
        return kw_evaluate(&s->frame, &copy, result->start);
    MlirValue value;
    kw_scope choice =
        kw_open_choice(s->frame.b, s->first_block,
                       kw_vector_of(kw_result_place(s, output)->element, point->lanes.width),
                       (kw_carried){&value, 1});
    value = kw_evaluate(&s->frame, &copy, result->start);
    kw_otherwise(s->frame.b, &choice);
    value = kw_load_at(&s->frame, point, kw_result_place(s, output));
    kw_close(s->frame.b, &choice);
    return value;
}

/* Runs all the reductions of the rows' points, in order. */
static void reduce_in_order(const kw_loop_emitter *s, kw_rows *r) {
    int reductions = s->plan->reduction_count, total = r->count * reductions;
    running_values running = {0};
    for (int i = 0; i < total; i++)
        running[i] = first_value(s, &r->points[i / reductions], i % reductions);
    kw_rows inner = *r;
    kw_scope loops[KW_MAX_DIMS];
    kw_dims unrolled = s->plan->slides ? KW_DIM(s->frame.nest->window.tap) : 0;
    int depth = open_reductions(s, &inner, s->plan->reductions & ~unrolled,
                                (kw_carried){running, total}, loops);
    (s->plan->slides ? kw_step_windows : kw_step_rows)(s, &inner, running);
    kw_close_all(s->frame.b, loops, depth);
    if (s->plan->finishes) {
        kw_store_finished(&s->frame, r->points, running, r->count);
        return;
    }
    for (int i = 0; i < total; i++)
        kw_store_at(&s->frame, &r->points[i / reductions], kw_result_place(s, i % reductions),
                    running[i]);
}

static void emit_lanes(const kw_loop_emitter *s, const kw_rows *r) {
    kw_stretches stretches =
        kw_split_range(&s->frame, s->plan->along, s->plan->wide, s->plan->narrow);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(&s->frame, stretch, KW_NOTHING);
        kw_rows inner = *r;
        kw_spread_rows(s, &inner, stretch, loop.index);
        reduce_in_order(s, &inner);
        kw_close(s->frame.b, &loop);
    }
}

static MlirValue identity(kw_builder *b, const kw_combiner *combiner, MlirValue start, int width) {
    if (!combiner->idempotent)
        start = kw_constant(b, kw_identity(combiner, mlirValueGetType(start)));
    return kw_splat(b, start, width);
}

static void reduce_stretch(const kw_loop_emitter *s, const kw_rows *r, const kw_stretch *stretch,
                           kw_carried partial) {
    kw_builder *b = s->frame.b;
    kw_scope loop = kw_open_stretch(&s->frame, stretch, partial);
    running_values before;
    memcpy(before, partial.items, partial.count * sizeof *before);
    kw_rows inner = *r;
    kw_spread_rows(s, &inner, stretch, loop.index);
    kw_step_rows(s, &inner, partial.items);
    kw_lane_span lanes = inner.points[0].lanes;
    for (size_t i = 0; i < partial.count && !kw_is_full(lanes); i++)
        partial.items[i] = kw_select(b, kw_lane_mask(b, lanes), partial.items[i], before[i]);
    kw_close(b, &loop);
}

/* Joins the lanes of each row's partial results, one or two vectors of them, with its start. */
static void finish(const kw_loop_emitter *s, const kw_rows *r, int output, const MlirValue *starts,
                   const MlirValue *partial) {
    kw_builder *b = s->frame.b;
    const kw_combiner *combiner = s->frame.nest->outputs[output].combiner;
    int reductions = s->plan->reduction_count, total = r->count * reductions;
    MlirValue values[KW_MAX_LOOP_ROWS] = {0};
    for (int row = 0, i = output; row < r->count; row++, i += reductions) {
        values[row] = kw_fold_lanes(b, combiner->name, partial[i], s->plan->narrow);
        if (partial[total + i].ptr)
            values[row] = kw_apply(b, combiner->name, values[row], partial[total + i]);
    }
    kw_reduce_each(b, combiner->name, values, r->count);
    for (int row = 0, i = output; row < r->count; row++, i += reductions) {
        if (!combiner->idempotent)
            values[row] = kw_apply(b, combiner->name, starts[i], values[row]);
        kw_store_at(&s->frame, &r->points[row], kw_result_place(s, output), values[row]);
    }
}

/* The wide and the narrow steps each have partial results of their own, which meet at the end. */
static void reduce_across_lanes(const kw_loop_emitter *s, kw_rows *r) {
    const kw_vector_loop *plan = s->plan;
    kw_stretches stretches = kw_split_range(&s->frame, plan->along, plan->wide, plan->narrow);
    size_t reductions = plan->reduction_count, total = r->count * reductions;
    size_t kinds = stretches.items[0].step == stretches.items[stretches.count - 1].step ? 1 : 2;

    running_values starts = {0}, partial = {0};
    for (size_t i = 0; i < total; i++) {
        const kw_combiner *combiner = s->frame.nest->outputs[i % reductions].combiner;
        starts[i] = first_value(s, &r->points[i / reductions], i % reductions);
        for (size_t kind = 0; kind < kinds; kind++)
            partial[kind * total + i] =
                identity(s->frame.b, combiner, starts[i], stretches.items[kind].step);
    }

    kw_rows inner = *r;
    kw_scope loops[KW_MAX_DIMS];
    int depth = open_reductions(s, &inner, plan->reductions & ~KW_DIM(plan->along),
                                (kw_carried){partial, kinds * total}, loops);
    KW_EACH (stretch, &stretches)
        reduce_stretch(
            s, &inner, stretch,
            (kw_carried){partial + (kinds == 2 && stretch > stretches.items ? total : 0), total});
    kw_close_all(s->frame.b, loops, depth);

    for (int output = 0; output < plan->reduction_count; output++)
        finish(s, r, output, starts, partial);
}

static void emit_rows(const kw_loop_emitter *outer, kw_rows *r) {
    kw_loop_emitter s = *outer;
    const kw_vector_loop *plan = s.plan;
    if (plan->along == KW_NONE) {
        reduce_in_order(&s, r);
        return;
    }
    for (int row = 0; row < r->count; row++)
        kw_hoist(&s.frame, &r->points[row], plan->needed, plan->reductions | KW_DIM(plan->along));
    if (plan->reductions & KW_DIM(plan->along)) {
        reduce_across_lanes(&s, r);
        return;
    }
    kw_scope blocks = {0};
    if (plan->blocked != KW_NONE && plan->blocked != plan->along) {
        blocks = kw_open_blocks(&s.frame, plan->blocked, kw_known(plan->block), 1, true);
        kw_predicate first = kw_is_first(s.frame.b, s.frame.ranges[plan->blocked],
                                         outer->frame.ranges[plan->blocked]);
        s.first_block = kw_both(s.frame.b, s.first_block, first);
    }
    emit_lanes(&s, r);
    kw_close(s.frame.b, &blocks);
}

/* `columns` indexes from the corner's go `beside`. */
static void emit_across(const kw_loop_emitter *s, const kw_point *corner, int columns) {
    kw_builder *b = s->frame.b;
    int across = s->plan->across, beside = s->plan->beside;
    if (across == KW_NONE) {
        emit_rows(s, &(kw_rows){1, 1, {*corner}});
        return;
    }
    int rows = s->plan->rows;
    bool short_last = s->plan->slides && kw_is_known(s->frame.ranges[across].count);
    kw_stretches stretches = kw_split_range(&s->frame, across, rows, short_last ? rows : 1);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(&s->frame, stretch, KW_NOTHING);
        kw_rows r = {(int)stretch->used.constant * columns, (int)stretch->used.constant};
        for (int row = 0; row < r.count; row++) {
            kw_point *point = &r.points[row];
            *point = *corner;
            kw_move(&s->frame, point, across, kw_add(b, loop.index, kw_known(row % r.abreast)));
            if (beside != KW_NONE)
                kw_move(&s->frame, point, beside,
                        kw_add(b, corner->at[beside], kw_known(row / r.abreast)));
        }
        emit_rows(s, &r);
        kw_close(b, &loop);
    }
}

static void emit_beside(const kw_loop_emitter *s) {
    kw_point corner = kw_corner(&s->frame);
    if (s->plan->beside == KW_NONE) {
        emit_across(s, &corner, 1);
        return;
    }
    kw_stretches stretches = kw_split_range(&s->frame, s->plan->beside, s->plan->columns, 1);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(&s->frame, stretch, KW_NOTHING);
        kw_move(&s->frame, &corner, s->plan->beside, loop.index);
        emit_across(s, &corner, stretch->step);
        kw_close(s->frame.b, &loop);
    }
}

void kw_emit_vector_loop(const kw_frame *frame, const kw_vector_loop *plan, kw_predicate resumes) {
    kw_loop_emitter s = {plan, *frame, kw_not(frame->b, resumes)};
    kw_scope loops[KW_MAX_DIMS + 2];
    int depth = 0;
    if (plan->slides && plan->blocked != KW_NONE)
        loops[depth++] =
            kw_open_blocks(&s.frame, plan->blocked, kw_known(plan->block), plan->block, false);
    for (int i = 0; i < plan->outer_count; i++)
        loops[depth++] = kw_open_each(&s.frame, plan->outer[i]);
    if (plan->transposes) {
        loops[depth++] = kw_open_blocks(&s.frame, plan->across, kw_known(plan->row_block),
                                        plan->row_block, false);
        loops[depth++] =
            kw_open_blocks(&s.frame, plan->blocked, kw_known(plan->block), plan->block, false);
    }
    emit_beside(&s);
    kw_close_all(s.frame.b, loops, depth);
}

kw_place kw_emit_packing(kw_frame frame, const kw_packing *packing, MlirValue buffer) {
    kw_place place = {buffer, packing->to.element, .plan = &packing->to, frame.machine};
    kw_index back[KW_MAX_DIMS] = {0};
    KW_EACH_DIM (dim, packing->dims) {
        place.strides[dim] = packing->to.strides[dim];
        back[dim] = kw_subtract(frame.b, kw_known(0), frame.ranges[dim].start);
    }
    place.origin = kw_address(frame.b, &place, back);
    frame.stores = &place;
    kw_emit_vector_loop(&frame, &packing->loop, kw_known(0));
    return place;
}
