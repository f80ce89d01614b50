/* Attention in one pass over the keys, with no more scores at a time than the first cache holds:
 *
 *     for each block of keys
 *         pack its keys and values
 *         for each panel of queries, unless the mask hides the block from it
 *             scores = keys x queries, and the greatest so far
 *             exponentials of the scores less the greatest, and their total
 *             sums = sums, scaled to the new greatest, + values x exponentials
 *     result = sums / total
 *
 * That gives a finite result only for an ordinary row. A panel with any other, such as one that is
 * fully masked, goes through the keys again: once for each statistic, and once for the weights, all
 * computed as the source says. */
#include "compiler/cpu/attention/attention.h"

#include <float.h>

typedef struct tile {
    kw_attention_step step;
    kw_loop_range queries;
    kw_index pass; /* 0, then 1 more than a statistic's number, and then that of the weights */
    MlirValue key_bound; /* on the products, for queries of magnitude 1 */
    kw_predicate finite_values;
} tile;

static const kw_frame *result_frame(const kw_attention_step *s) {
    return &s->frames[s->plan->match.statistic_count + 2];
}

static kw_frame narrowed(const kw_attention_step *s, const kw_frame *frame) {
    kw_frame part = *frame;
    part.ranges[s->plan->match.q] = s->queries;
    part.ranges[s->plan->match.k] = s->keys;
    return part;
}

static kw_scope open_panels(tile *t, kw_carried carried) {
    kw_attention_step *s = &t->step;
    kw_builder *b = s->b;
    int width = kw_panel_queries(s->plan);
    kw_scope loop = kw_open_loop(b, t->queries.start, t->queries.count, kw_known(width), carried);
    s->queries = t->queries;
    kw_narrow_to_block(b, &s->queries, s->frames->nest->extents[s->plan->match.q], loop.index,
                       kw_known(width), width, false);
    kw_index number = kw_divide(b, kw_subtract(b, loop.index, t->queries.start), kw_known(width));
    s->panel = kw_bytes_after(
        b, s->scratch, kw_add(b, s->memory.panels, kw_multiply(b, number, s->memory.panel_bytes)));
    return loop;
}

static kw_packed_matrix panel_matrix(const kw_attention_step *s, MlirValue base, kw_index offset,
                                     kw_index rows) {
    kw_index width = kw_known(kw_panel_queries(s->plan));
    return (kw_packed_matrix){kw_bytes_after(s->b, base, offset), rows, width, width};
}

static kw_index depth_of(const kw_attention_step *s, const kw_frame *frame) {
    return frame->nest->extents[s->plan->match.inner];
}

static void clear_sums(const kw_attention_step *s) {
    kw_clear_bytes(s->b, kw_bytes_after(s->b, s->panel, s->memory.sums),
                   kw_subtract(s->b, s->memory.state, s->memory.sums));
}

static void set_state(const kw_attention_step *s, int which, MlirValue scalar) {
    kw_store_lanes(s, kw_state_address(s, which), kw_known(0), kw_uniform_row(s, scalar));
}

static MlirValue get_state(const kw_attention_step *s, int which, MlirType type) {
    return kw_peek(s->b, kw_state_address(s, which), type, 1);
}

/* The greatest starts finite, so that a masked score less the greatest is no NaN. */
static void begin_panel(const kw_attention_step *s) {
    kw_builder *b = s->b;
    const kw_attention_plan *plan = s->plan;
    kw_packed_matrix queries = panel_matrix(s, s->panel, s->memory.queries, depth_of(s, s->frames));
    if (plan->ragged)
        kw_clear_bytes(b, queries.first, s->memory.sums);
    kw_emit_packing(narrowed(s, s->frames), &plan->queries, queries.first);
    if (plan->skips_blocks)
        set_state(s, KW_MAGNITUDE, kw_greatest_magnitude(s, queries));
    if (plan->dot)
        kw_pair_rows(s, queries);
    clear_sums(s);
    set_state(s, KW_GREATEST,
              kw_build_float(b, plan->type, mlirTypeIsAF32(plan->type) ? -FLT_MAX : -DBL_MAX));
    set_state(s, KW_TOTAL, kw_zeros(b, plan->type));
    set_state(s, KW_DUE, kw_build_int(b, kw_int_type(b, 8), 1));
}

static kw_packed_matrix pack_rows(const kw_attention_step *s, const kw_frame *frame,
                                  kw_packing packing, kw_index offset, kw_index stride) {
    MlirValue first = kw_bytes_after(s->b, s->scratch, offset);
    packing.to.strides[s->plan->match.k] = stride;
    kw_emit_packing(narrowed(s, frame), &packing, first);
    return (kw_packed_matrix){first, s->keys.count, depth_of(s, frame), stride};
}

static kw_predicate is_finite(kw_builder *b, MlirValue x) {
    MlirValue difference = kw_apply(b, "arith.subf", x, x);
    return kw_when(kw_build_compare(b, "ord", difference, difference));
}

static void pack_block(tile *t) {
    const kw_attention_step *s = &t->step;
    const kw_attention_plan *plan = s->plan;
    kw_builder *b = s->b;
    if (plan->dot && plan->ragged)
        kw_clear_bytes(b, kw_bytes_after(b, s->scratch, s->memory.keys),
                       kw_subtract(b, s->memory.values, s->memory.keys));
    kw_packed_matrix keys =
        pack_rows(s, s->frames, plan->keys, s->memory.keys, s->memory.key_stride);
    kw_packed_matrix values =
        pack_rows(s, result_frame(s), plan->values, s->memory.values, s->memory.value_stride);
    if (plan->skips_blocks) {
        /* Twice the terms allows for all rounding. */
        MlirValue terms = kw_convert(b, "arith.sitofp", plan->type,
                                     kw_value_of(b, kw_add(b, keys.columns, keys.columns)));
        t->key_bound = kw_apply(b, "arith.mulf", terms, kw_greatest_magnitude(s, keys));
        /* One that rounds to an infinite bf16 is not. */
        MlirValue most = kw_greatest_magnitude(s, values);
        t->finite_values = is_finite(b, kw_apply(b, "arith.addf", most, most));
    }
    if (plan->dot) {
        kw_pair_columns(s, keys);
        kw_pair_rows(s, values);
    }
}

/* Zero times a value that is not finite would be NaN, and so might products that overflow. */
static kw_predicate may_skip(const tile *t) {
    const kw_attention_step *s = &t->step;
    kw_builder *b = s->b;
    if (!s->plan->skips_blocks)
        return kw_known(0);
    MlirValue bound = kw_multiply_add(b, t->key_bound, get_state(s, KW_MAGNITUDE, s->plan->type),
                                      kw_build_float(b, s->plan->type, FLT_MIN));
    kw_predicate safe = kw_both(b, t->finite_values, is_finite(b, bound));
    return kw_both(b, kw_both(b, safe, kw_equal(b, t->pass, kw_known(0))),
                   kw_is_masked_out(s, bound));
}

static kw_predicate is_last_pass(const tile *t) {
    return kw_less(t->step.b, kw_known(t->step.plan->match.statistic_count), t->pass);
}

static void follow_source(const tile *t) {
    kw_builder *b = t->step.b;
    for (int i = 0; i < t->step.plan->match.statistic_count; i++) {
        kw_scope branch = kw_open_if(b, kw_equal(b, t->pass, kw_known(i + 1)));
        kw_update_statistic(&t->step, i);
        kw_close(b, &branch);
    }
    kw_scope branch = kw_open_if(b, is_last_pass(t));
    kw_make_weights(&t->step);
    kw_close(b, &branch);
}

static void attend(const tile *t) {
    const kw_attention_step *s = &t->step;
    const kw_attention_memory *m = &s->memory;
    kw_builder *b = s->b;
    kw_packed_matrix scores = panel_matrix(s, s->scratch, m->scores, s->keys.count);
    kw_multiply_panel(s, (kw_panel_product){kw_bytes_after(b, s->scratch, m->keys),
                                            kw_bytes_after(b, s->panel, m->queries), scores.first,
                                            s->keys.count, depth_of(s, s->frames), m->key_stride,
                                            kw_known(1)});
    kw_panel_row greatest = kw_make_scores(s), kept;
    kw_predicate first_pass = kw_equal(b, t->pass, kw_known(0));
    kw_scope choice = kw_open_choice(b, first_pass, mlirValueGetType(greatest.vectors[0]),
                                     kw_carry_row(s, &kept));
    kept = kw_make_exponentials(s, greatest);
    kw_otherwise(b, &choice);
    follow_source(t);
    kept = kw_uniform_row(s, kw_build_float(b, s->plan->type, 1));
    kw_close(b, &choice);

    kw_scope weighted = kw_open_if(b, kw_either(b, first_pass, is_last_pass(t)));
    if (s->plan->dot)
        kw_pair_rows(s, scores);
    kw_multiply_panel(s, (kw_panel_product){kw_bytes_after(b, s->scratch, m->values), scores.first,
                                            kw_bytes_after(b, s->panel, m->sums),
                                            depth_of(s, result_frame(s)), s->keys.count,
                                            kw_known(1), m->value_stride, &kept});
    kw_close(b, &weighted);
}

static void run_pass(tile *t) {
    kw_attention_step *s = &t->step;
    const kw_attention_plan *plan = s->plan;
    kw_builder *b = s->b;
    kw_frame frame = *s->frames;
    kw_scope scopes[4];
    scopes[0] =
        kw_open_blocks(&frame, plan->match.k, kw_known(plan->key_block), plan->key_block, false);
    s->keys = frame.ranges[plan->match.k];
    pack_block(t);
    scopes[1] = open_panels(t, KW_NOTHING);
    scopes[2] =
        kw_open_if(b, kw_when(kw_compare_to(b, "ne", get_state(s, KW_DUE, kw_int_type(b, 8)), 0)));
    for (int i = 0; i < plan->mask_count; i++)
        kw_emit_packing(narrowed(s, &s->frames[1]), &plan->masks[i],
                        kw_bytes_after(b, s->scratch, s->memory.masks[i]));
    scopes[3] = kw_open_if(b, kw_not(b, may_skip(t)));
    attend(t);
    kw_close_all(b, scopes, KW_COUNT(scopes));
}

/* Divides the sums by their totals, or else makes the panel ready to go again. Tells which. */
static kw_predicate normalize(const kw_attention_step *s) {
    kw_builder *b = s->b;
    const kw_attention_plan *plan = s->plan;
    MlirValue sums = kw_bytes_after(b, s->panel, s->memory.sums);
    kw_panel_row inverse = kw_load_lanes(s, kw_state_address(s, KW_TOTAL), plan->type, kw_known(0));
    kw_panel_row one = kw_uniform_row(s, kw_build_float(b, plan->type, 1));
    kw_panel_row zero = kw_uniform_row(s, kw_zeros(b, plan->type)), check = zero;
    KW_EACH_VECTOR(i, s)
    inverse.vectors[i] = kw_apply(b, "arith.divf", one.vectors[i], inverse.vectors[i]);
    kw_scope loop = kw_open_steps(b, depth_of(s, result_frame(s)), 1, kw_carry_row(s, &check));
    kw_panel_row row = kw_load_lanes(s, sums, plan->type, loop.index);
    KW_EACH_VECTOR(i, s) {
        row.vectors[i] = kw_apply(b, "arith.mulf", row.vectors[i], inverse.vectors[i]);
        check.vectors[i] = kw_multiply_add(b, row.vectors[i], zero.vectors[i], check.vectors[i]);
    }
    kw_store_lanes(s, sums, loop.index, row);
    kw_close(b, &loop);
    KW_EACH_VECTOR(i, s)
    check.vectors[i] = kw_build_compare(b, "ord", check.vectors[i], check.vectors[i]);

    kw_predicate again = kw_not(b, kw_all_queries(s, check));
    set_state(s, KW_DUE, again.value);
    kw_scope branch = kw_open_if(b, again);
    clear_sums(s);
    for (int i = 0; i < plan->match.statistic_count; i++)
        set_state(s, KW_STATISTICS + i, kw_constant(b, plan->match.starts[i]));
    kw_close(b, &branch);
    return again;
}

static void store_panel(const kw_attention_step *s) {
    const kw_attention_plan *plan = s->plan;
    kw_frame frame = narrowed(s, result_frame(s));
    kw_place sums = {.element = plan->type, .plan = &plan->sums, frame.machine};
    memcpy(sums.strides, plan->sums.strides, sizeof sums.strides);
    sums.origin = kw_advance(s->b, kw_bytes_after(s->b, s->panel, s->memory.sums), plan->type,
                             kw_subtract(s->b, kw_known(0), s->queries.start));
    kw_nest store = *plan->store;
    memcpy(store.extents, frame.nest->extents, sizeof store.extents);
    frame.nest = &store;
    frame.loads = &sums;
    frame.ranges[plan->match.k] = kw_one_index(kw_known(0));
    kw_emit_vector_loop(&frame, &plan->store_loop, kw_known(0));
}

void kw_emit_attention(const kw_frame *frames, const kw_attention_plan *plan, MlirValue scratch) {
    kw_builder *b = frames->b;
    tile t = {{b, plan, frames, kw_lay_out_attention(b, plan), scratch},
              frames->ranges[plan->match.q]};
    t.step.keys = frames->ranges[plan->match.k];
    if (plan->ragged)
        kw_clear_bytes(b, scratch, t.step.memory.panels);
    kw_scope panels = open_panels(&t, KW_NOTHING);
    begin_panel(&t.step);
    kw_close(b, &panels);

    MlirValue due = kw_predicate_value(b, kw_known(1));
    kw_scope passes =
        kw_open_steps(b, kw_known(plan->match.statistic_count + 2), 1, (kw_carried){&due, 1});
    t.pass = passes.index;
    kw_scope branch = kw_open_if(b, kw_when(due));
    run_pass(&t);
    kw_close(b, &branch);
    MlirValue before = due;
    kw_scope choice = kw_open_choice(b, kw_equal(b, t.pass, kw_known(0)), mlirValueGetType(due),
                                     (kw_carried){&due, 1});
    due = kw_predicate_value(b, kw_known(0));
    panels = open_panels(&t, (kw_carried){&due, 1});
    due = kw_either(b, kw_when(due), normalize(&t.step)).value;
    kw_close(b, &panels);
    kw_otherwise(b, &choice);
    due = before;
    kw_close(b, &choice);
    kw_close(b, &passes);

    panels = open_panels(&t, KW_NOTHING);
    store_panel(&t.step);
    kw_close(b, &panels);
}
