/* The innermost step of a vector loop: a vector from each of a few rows. */
#include "compiler/cpu/vector/loop.h"

void kw_move_rows(const kw_loop_emitter *s, kw_rows *r, int dim, kw_index index) {
    for (int row = 0; row < r->count; row++)
        kw_move(&s->frame, &r->points[row], dim, index);
}

void kw_spread_rows(const kw_loop_emitter *s, kw_rows *r, const kw_stretch *stretch,
                    kw_index index) {
    kw_move_rows(s, r, s->plan->along, index);
    for (int row = 0; row < r->count; row++)
        kw_spread(&s->frame, &r->points[row],
                  (kw_lane_span){s->plan->along, stretch->step, stretch->used});
}

/* No hardware foresees the steps of a transposition. */
static void prefetch_beyond(const kw_loop_emitter *s, const kw_place *place, MlirValue pointer,
                            int dim, int steps) {
    kw_builder *b = s->frame.b;
    if (place->plan->streams && kw_result_place(s, 0)->plan->streams)
        kw_prefetch(b, kw_stride(b, pointer, place->element, place->strides[dim], kw_known(steps)));
}

/* Gives each row its vector of a load that is contiguous across the rows, by loading the columns
 * of one square, or of two side by side, and transposing them in registers. */
static void load_transposed(const kw_loop_emitter *s, kw_rows *r, size_t node) {
    kw_builder *b = s->frame.b;
    const kw_place *place = &s->frame.loads[node];
    int side = r->count, width = r->points[0].lanes.width;
    MlirValue columns[KW_MAX_SQUARE] = {0}, pointer = kw_address(b, place, r->points[0].at);
    int64_t both[KW_MAX_SQUARE];
    for (int i = 0; i < width; i++) {
        columns[i] = kw_load(b, place, pointer, kw_full_lanes(s->plan->across, side));
        prefetch_beyond(s, place, pointer, s->plan->along, s->plan->block);
        pointer = kw_advance(b, pointer, place->element, place->strides[s->plan->along]);
        both[i] = i;
    }
    for (int i = 0; i < width; i += side)
        kw_transpose(b, columns + i, side);
    for (int row = 0; row < side; row++)
        r->points[row].vectors[node] =
            width == side ? columns[row]
                          : kw_shuffle(b, columns[row], columns[side + row], both, width);
}

static bool transposes(const kw_loop_emitter *s, const kw_rows *r, const kw_place *place) {
    return s->plan->transposes && r->count == s->plan->narrow && kw_is_full(r->points[0].lanes) &&
           place->plan->likely[s->plan->across] == 1 &&
           llabs(place->plan->likely[s->plan->along]) > 1;
}

static bool interleaves(const kw_loop_emitter *s, const kw_rows *r, const kw_place *place) {
    return s->plan->interleaves && kw_is_full(r->points[0].lanes) &&
           kw_interleaves(place->plan, s->plan->across, s->plan->along, r->count);
}

static void load_interleaved(const kw_loop_emitter *s, kw_rows *r, size_t node) {
    kw_builder *b = s->frame.b;
    const kw_place *place = &s->frame.loads[node];
    int width = r->points[0].lanes.width;
    MlirValue all = kw_load(b, place, kw_address(b, place, r->points[0].at),
                            kw_full_lanes(s->plan->across, r->count * width));
    for (int row = 0; row < r->count; row++)
        r->points[row].vectors[node] = kw_deinterleave(b, all, row, r->count);
}

static void store_rows(const kw_loop_emitter *s, const kw_rows *r, const kw_place *place,
                       MlirValue *values) {
    kw_builder *b = s->frame.b;
    if (interleaves(s, r, place)) {
        kw_store(b, place, kw_address(b, place, r->points[0].at),
                 kw_full_lanes(s->plan->across, r->count * r->points[0].lanes.width),
                 kw_interleave(b, values, r->count));
        return;
    }
    for (int row = 0; row < r->count; row++) {
        MlirValue pointer = kw_address(b, place, r->points[row].at);
        kw_store(b, place, pointer, r->points[row].lanes, values[row]);
        if (s->plan->transposes && r->count > 1)
            prefetch_beyond(s, place, pointer, s->plan->across, KW_MAX_SQUARE);
    }
}

/* Asks for what lies ahead of a loop that runs straight through memory. */
static void prefetch_stream(const kw_loop_emitter *s, const kw_rows *r, const kw_place *place) {
    kw_builder *b = s->frame.b;
    const kw_vector_loop *plan = s->plan;
    if (!plan->lookahead || !place->plan->streams || plan->along == KW_NONE || plan->transposes ||
        (plan->reductions && !(plan->reductions & KW_DIM(plan->along))) ||
        r->points[0].lanes.width != plan->wide || !kw_is(place->strides[plan->along], 1))
        return;
    int bytes = kw_bytes_of(place->element);
    for (int row = 0; row < r->count; row++) {
        if ((row % r->abreast && !place->plan->likely[plan->across]) ||
            (row >= r->abreast && !place->plan->likely[plan->beside]))
            continue;
        MlirValue first = kw_address(b, place, r->points[row].at);
        for (int lane = 0; lane < plan->wide; lane += KW_LINE / bytes)
            kw_prefetch(
                b, kw_advance(b, first, place->element, kw_known(plan->lookahead / bytes + lane)));
    }
}

/* Any load that the rows do not make together, each makes for itself when it is needed. */
static void load_together(const kw_loop_emitter *s, kw_rows *r) {
    for (size_t i = 0; i < s->frame.nest->nodes.count; i++) {
        if (!s->plan->needed[i] || !s->frame.nest->nodes.items[i].access)
            continue;
        if (transposes(s, r, &s->frame.loads[i]))
            load_transposed(s, r, i);
        else if (interleaves(s, r, &s->frame.loads[i]))
            load_interleaved(s, r, i);
        else
            prefetch_stream(s, r, &s->frame.loads[i]);
    }
}

/* All loads come before the first store, since an array may be updated in place. */
void kw_step_rows(const kw_loop_emitter *s, kw_rows *r, MlirValue *running) {
    int reductions = s->plan->reduction_count;
    load_together(s, r);
    for (int row = 0; row < r->count; row++) {
        kw_point *point = &r->points[row];
        if (s->plan->slides)
            kw_share_values(&s->frame, r->points, point, KW_DIM(s->plan->across));
        for (int i = 0; i < reductions; i++)
            point->running[i] = running[row * reductions + i];
        for (int i = 0; i < s->plan->count; i++)
            kw_evaluate(&s->frame, point, s->plan->results[i].value);
    }
    for (int i = 0; i < s->plan->count; i++) {
        MlirValue values[KW_MAX_LOOP_ROWS];
        for (int row = 0; row < r->count; row++) {
            values[row] = kw_evaluate(&s->frame, &r->points[row], s->plan->results[i].value);
            if (i < reductions)
                running[row * reductions + i] = values[row];
        }
        if (i >= reductions) {
            prefetch_stream(s, r, kw_result_place(s, i));
            store_rows(s, r, kw_result_place(s, i), values);
        }
    }
}
