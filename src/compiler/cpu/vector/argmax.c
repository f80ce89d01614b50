/* Vectors find the term that an argmax would keep, and the body then runs on it alone. */
#include "compiler/cpu/vector/loop.h"

/* Each lane's best term so far and its position, and a NaN if the lane has had one. */
enum { BEST, POSITION, UNORDERED, STATE_SIZE };

static void search_stretch(const kw_frame *frame, const kw_argmax *s, const kw_stretch *stretch,
                           MlirValue *state) {
    kw_builder *b = frame->b;
    kw_scope loop = kw_open_stretch(frame, stretch, (kw_carried){state, STATE_SIZE});
    kw_point point = kw_corner(frame);
    kw_move(frame, &point, s->dim, loop.index);
    kw_spread(frame, &point, (kw_lane_span){s->dim, stretch->step, stretch->used});
    MlirValue term = kw_evaluate(frame, &point, s->term), used = kw_lane_mask(b, point.lanes);
    MlirValue wins = kw_build_compare(b, s->ordering->predicate, term, state[BEST]);
    wins = kw_apply(b, "arith.andi", wins, used);
    MlirValue here = kw_convert(b, "arith.trunci", kw_int_type(b, 32), kw_value_of(b, loop.index));
    state[BEST] = kw_select(b, wins, term, state[BEST]);
    state[POSITION] = kw_select(b, wins, kw_splat(b, here, stretch->step), state[POSITION]);
    if (mlirTypeIsAFloat(frame->nest->nodes.items[s->term].type)) {
        MlirValue is_nan = kw_build_compare(b, "uno", term, term);
        is_nan = kw_apply(b, "arith.andi", is_nan, used);
        state[UNORDERED] = kw_select(b, is_nan, term, state[UNORDERED]);
    }
    kw_close(b, &loop);
}

/* The winning term's position, or else that of any term if none beat the start. */
static kw_index position_of(kw_builder *b, const kw_argmax *s, const MlirValue *state,
                            MlirValue top, int width) {
    MlirType i32 = kw_int_type(b, 32);
    MlirValue ties = kw_build_compare(b, mlirTypeIsAFloat(mlirValueGetType(top)) ? "oeq" : "eq",
                                      state[BEST], kw_splat(b, top, width));
    MlirValue places = kw_apply(b, "arith.addi", state[POSITION], kw_lane_numbers(b, i32, width));
    bool last = s->ordering->last;
    places =
        kw_select(b, ties, places, kw_build_int(b, kw_vector_of(i32, width), last ? 0 : INT32_MAX));
    MlirValue place = kw_reduce_lanes(b, last ? "arith.maxsi" : "arith.minsi", places);
    place = kw_convert(b, "arith.extsi", kw_int_type(b, 64), place);
    return kw_max(b, (kw_index){.value = place}, kw_known(0));
}

static kw_predicate needs_order(kw_builder *b, const kw_argmax *s, const MlirValue *state,
                                MlirValue top) {
    if (!mlirTypeIsAFloat(mlirValueGetType(top)))
        return kw_known(0);
    MlirValue ordered = kw_build_compare(b, "ord", state[UNORDERED], state[UNORDERED]);
    kw_predicate any = kw_not(b, kw_all_lanes(b, ordered));
    kw_predicate zero = {.value =
                             kw_build_compare(b, "oeq", top, kw_zeros(b, mlirValueGetType(top)))};
    return kw_either(b, any, s->tells_zeros || s->keeps_last_zero ? zero : kw_known(0));
}

/* Narrows the frame, which is one row, to the terms that the body must see. */
static void narrow_to_winner(kw_frame *frame, const kw_argmax *s, int width) {
    kw_builder *b = frame->b;
    kw_loop_range *row = &frame->ranges[s->dim];
    kw_point corner = kw_corner(frame);
    MlirValue start =
        kw_splat(b, kw_evaluate(frame, &corner, frame->nest->outputs[s->best].start), width);
    MlirType i32s = kw_vector_of(kw_int_type(b, 32), width);
    MlirValue state[STATE_SIZE] = {start, kw_build_int(b, i32s, -width), start};
    kw_stretches stretches = kw_split_range(frame, s->dim, width, width);
    KW_EACH (stretch, &stretches)
        search_stretch(frame, s, stretch, state);

    MlirValue top = kw_reduce_lanes(b, s->ordering->join, state[BEST]);
    kw_predicate uncounted = kw_argmax_gives_up(b, row->count, width);
    kw_predicate whole = kw_either(b, uncounted, needs_order(b, s, state, top));
    *row = (kw_loop_range){kw_choose(b, whole, row->start, position_of(b, s, state, top, width)),
                           kw_choose(b, whole, row->count, kw_known(1)), 1, 1};
}

void kw_emit_argmax(kw_frame frame, int lanes, const kw_vector_loop *plan) {
    const kw_argmax *s = &frame.nest->argmax;
    kw_scope loops[KW_MAX_DIMS];
    int depth = kw_open_all(&frame, kw_nest_dims(frame.nest) & ~KW_DIM(s->dim), loops);
    narrow_to_winner(&frame, s, lanes);
    kw_emit_vector_loop(&frame, plan, kw_known(0));
    kw_close_all(frame.b, loops, depth);
}
