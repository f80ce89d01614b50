/* What lies between attention's two products, for one block of scores. */
#include "compiler/cpu/attention/attention.h"

enum { SCORES = 1, FIRST_STATISTIC }; /* among the stages */

static MlirValue block_of(const kw_attention_step *s) {
    return kw_bytes_after(s->b, s->scratch, s->memory.scores);
}

static kw_scope open_keys(const kw_attention_step *s, kw_panel_row *carried) {
    return kw_open_steps(s->b, s->keys.count, 1, carried ? kw_carry_row(s, carried) : KW_NOTHING);
}

/* The loads of a stage that scratch memory answers. `own` is the block's row for this key. */
static kw_panel_row recall(const kw_attention_step *s, const kw_node *node, kw_index key,
                           kw_panel_row own) {
    const kw_attention_plan *plan = s->plan;
    for (int i = 0; i < plan->match.statistic_count; i++)
        if (node->access->view == plan->match.statistics[i]->outputs[0].access->view)
            return kw_load_lanes(s, kw_state_address(s, KW_STATISTICS + i), node->type,
                                 kw_known(0));
    for (int i = 0; i < plan->mask_count; i++)
        if (node == &plan->match.scores->nodes.items[plan->masks[i].loop.results[0].value])
            return kw_load_lanes(s, kw_bytes_after(s->b, s->scratch, s->memory.masks[i]),
                                 node->type,
                                 node->dims & KW_DIM(plan->match.k) ? key : kw_known(0));
    return own;
}

/* A node of a stage, at the block's `key`. */
static kw_panel_row evaluate(const kw_attention_step *s, int stage, int node, kw_index key,
                             kw_panel_row own, kw_panel_row running) {
    const kw_frame *frame = &s->frames[stage];
    int q = s->plan->match.q, lanes = s->plan->lanes;
    bool needed[KW_MAX_NODES] = {0};
    kw_nest_mark(frame->nest, node, needed);
    kw_point points[KW_PANEL_VECTORS] = {0};
    KW_EACH_VECTOR(i, s) {
        points[i] = kw_corner(frame);
        points[i].at[q] = kw_add(s->b, s->queries.start, kw_known(i * lanes));
        points[i].at[s->plan->match.k] = kw_add(s->b, s->keys.start, key);
        points[i].lanes = kw_full_lanes(q, lanes);
        points[i].running[0] = running.vectors[i];
    }
    for (size_t n = 0; n < frame->nest->nodes.count; n++) {
        const kw_node *load = &frame->nest->nodes.items[n];
        if (!needed[n] || !load->access || !(load->dims & KW_DIM(q)))
            continue;
        kw_panel_row values = recall(s, load, key, own);
        KW_EACH_VECTOR(i, s)
        points[i].vectors[n] = values.vectors[i];
    }
    kw_panel_row values = {0};
    KW_EACH_VECTOR(i, s)
    values.vectors[i] = kw_evaluate(frame, &points[i], node);
    return values;
}

static kw_panel_row score(const kw_attention_step *s, kw_index key, kw_panel_row products) {
    return evaluate(s, SCORES, s->plan->match.scores->outputs[0].value, key, products,
                    (kw_panel_row){0});
}

static kw_panel_row load_state(const kw_attention_step *s, int which) {
    return kw_load_lanes(s, kw_state_address(s, which), s->plan->type, kw_known(0));
}

/* A NaN is passed over here, and shows in the total. */
kw_panel_row kw_make_scores(const kw_attention_step *s) {
    kw_builder *b = s->b;
    kw_panel_row greatest = load_state(s, KW_GREATEST);
    kw_scope keys = open_keys(s, &greatest);
    kw_panel_row scores =
        score(s, keys.index, kw_load_lanes(s, block_of(s), s->plan->type, keys.index));
    kw_store_lanes(s, block_of(s), keys.index, scores);
    KW_EACH_VECTOR(i, s) {
        MlirValue beats = kw_build_compare(b, "ogt", scores.vectors[i], greatest.vectors[i]);
        greatest.vectors[i] = kw_select(b, beats, scores.vectors[i], greatest.vectors[i]);
    }
    kw_close(b, &keys);
    return greatest;
}

static kw_panel_row exp_of_difference(const kw_attention_step *s, kw_panel_row x, kw_panel_row y) {
    KW_EACH_VECTOR(i, s)
    x.vectors[i] = kw_build_same(
        s->b, "math.exp", KW_VALUES(kw_apply(s->b, "arith.subf", x.vectors[i], y.vectors[i])));
    return x;
}

kw_panel_row kw_make_exponentials(const kw_attention_step *s, kw_panel_row greatest) {
    kw_builder *b = s->b;
    kw_panel_row kept = exp_of_difference(s, load_state(s, KW_GREATEST), greatest);
    kw_panel_row sum = kw_uniform_row(s, kw_zeros(b, s->plan->type));
    kw_scope keys = open_keys(s, &sum);
    kw_panel_row terms =
        exp_of_difference(s, kw_load_lanes(s, block_of(s), s->plan->type, keys.index), greatest);
    kw_store_lanes(s, block_of(s), keys.index, terms);
    KW_EACH_VECTOR(i, s)
    sum.vectors[i] = kw_apply(b, "arith.addf", sum.vectors[i], terms.vectors[i]);
    kw_close(b, &keys);

    kw_panel_row total = load_state(s, KW_TOTAL);
    KW_EACH_VECTOR(i, s)
    total.vectors[i] = kw_multiply_add(b, total.vectors[i], kept.vectors[i], sum.vectors[i]);
    kw_store_lanes(s, kw_state_address(s, KW_TOTAL), kw_known(0), total);
    kw_store_lanes(s, kw_state_address(s, KW_GREATEST), kw_known(0), greatest);
    return kept;
}

void kw_update_statistic(const kw_attention_step *s, int number) {
    const kw_output *output = s->plan->match.statistics[number]->outputs;
    MlirValue place = kw_state_address(s, KW_STATISTICS + number);
    kw_panel_row running = kw_load_lanes(s, place, output->access->view->element, kw_known(0));
    kw_scope keys = open_keys(s, &running);
    running = evaluate(s, FIRST_STATISTIC + number, output->value, keys.index,
                       kw_load_lanes(s, block_of(s), s->plan->type, keys.index), running);
    kw_close(s->b, &keys);
    kw_store_lanes(s, place, kw_known(0), running);
}

void kw_make_weights(const kw_attention_step *s) {
    const kw_attention *match = &s->plan->match;
    kw_scope keys = open_keys(s, NULL);
    kw_panel_row scores = kw_load_lanes(s, block_of(s), s->plan->type, keys.index);
    kw_store_lanes(s, block_of(s), keys.index,
                   evaluate(s, FIRST_STATISTIC + match->statistic_count, match->weight, keys.index,
                            scores, (kw_panel_row){0}));
    kw_close(s->b, &keys);
}

/* A score is monotone in its product, and so lies between those of the two extremes. */
static kw_predicate are_negligible(const kw_attention_step *s, MlirValue bound, kw_index count) {
    kw_builder *b = s->b;
    MlirType type = kw_vector_of(s->plan->type, s->plan->lanes);
    MlirValue vanishing = kw_build_float(b, type, mlirTypeIsAF32(s->plan->type) ? -110 : -750);
    MlirValue extremes[] = {bound, kw_build_same(b, "arith.negf", KW_VALUES(bound))};
    kw_panel_row greatest = load_state(s, KW_GREATEST);
    kw_panel_row all = kw_uniform_row(s, kw_build_int(b, kw_int_type(b, 32), 1));
    kw_scope keys = kw_open_steps(b, count, 1, kw_carry_row(s, &all));
    for (size_t side = 0; side < KW_COUNT(extremes); side++) {
        kw_panel_row scores = score(s, keys.index, kw_uniform_row(s, extremes[side]));
        KW_EACH_VECTOR(i, s) {
            MlirValue gap = kw_apply(b, "arith.subf", scores.vectors[i], greatest.vectors[i]);
            all.vectors[i] =
                kw_select(b, kw_build_compare(b, "olt", gap, vanishing), all.vectors[i],
                          kw_zeros(b, mlirValueGetType(all.vectors[i])));
        }
    }
    kw_close(b, &keys);
    KW_EACH_VECTOR(i, s)
    all.vectors[i] = kw_compare_to(b, "ne", all.vectors[i], 0);
    return kw_all_queries(s, all);
}

/* The first key tells most blocks that are not. */
kw_predicate kw_is_masked_out(const kw_attention_step *s, MlirValue bound) {
    kw_predicate first = are_negligible(s, bound, kw_known(1));
    return kw_both(s->b, first,
                   are_negligible(s, bound, kw_choose(s->b, first, s->keys.count, kw_known(0))));
}
