/* Choosing a vector loop's loops from the strides of what it loads and stores. */
#include "compiler/plan/vector.h"

#include <math.h>

enum {
    SHORT_REDUCTION = 32, /* terms that can be read at once, each from a stream of its own */
    STREAMS = 8,
    TRANSPOSE_BLOCK = 16, /* streams to read from, which together fill a line of each row written */
    TRANSPOSED_ROWS = 384, /* each is a page of its own, which the TLB must hold */
    LIGHT_BODY = 12,
    LONG_ROW = 512,
    MOST_ROWS = 4,
    MOST_INTERLEAVED = 6,
    MOST_WINDOWS = 8,
    WINDOW_BYTES = 16 << 10, /* of the first cache */
    LIGHT_EPILOGUE = 12,
};

typedef struct traffic {
    const kw_addressing *array;
    bool store;
    double share; /* how often it happens, as a share of all the points */
    bool table;
    kw_dims scattered; /* those along which a gather's indexes change */
} traffic;

typedef struct analysis {
    const kw_domain *domain;
    kw_vector_loop *plan;
    KW_VEC(traffic) moves;
    int work;  /* instructions at each point */
    int lanes; /* of the widest type, in one register */
    bool reorderable;
} analysis;

static int64_t length(const analysis *s, int dim) {
    return s->domain->ranges[dim].likely;
}

static double volume(const analysis *s, kw_dims dims) {
    double product = 1;
    KW_EACH_DIM (dim, dims)
        product *= (double)length(s, dim);
    return product;
}

static void note_move(analysis *s, const kw_addressing *array, bool store) {
    bool inside = false;
    KW_EACH_DIM (dim, s->plan->reductions)
        inside |= array->likely[dim] != 0;
    kw_vec_push(&s->moves,
                (traffic){array, store, inside ? 1 : 1 / volume(s, s->plan->reductions)});
}

static void note_gather(analysis *s, const kw_node *node, const kw_addressing *array) {
    traffic move = {array, .share = 1, .table = true};
    for (int i = 0; i < node->operand_count; i++)
        move.scattered |= s->domain->nest->nodes.items[node->operands[i]].dims;
    kw_vec_push(&s->moves, move);
}

static void analyze_loop(analysis *s) {
    const kw_domain *domain = s->domain;
    kw_vector_loop *plan = s->plan;
    s->reorderable = true;
    for (int i = 0; i < plan->count; i++) {
        const struct kw_loop_result *result = &plan->results[i];
        kw_nest_mark(domain->nest, result->value, plan->needed);
        kw_nest_mark(domain->nest, result->start, plan->needed);
        if (result->start != KW_NONE) {
            plan->reduction_count++;
            plan->reductions = domain->nest->reductions & plan->dims;
            s->reorderable &= domain->nest->outputs[i].combiner != NULL;
        }
        note_move(s, &domain->stores[result->store], true);
    }
    int widest = 1;
    for (size_t i = 0; i < domain->nest->nodes.count; i++) {
        const kw_node *node = &domain->nest->nodes.items[i];
        if (!plan->needed[i])
            continue;
        s->work += kw_node_cost(node);
        if (node->access)
            note_move(s, &domain->loads[i], false);
        if (node->table)
            note_gather(s, node, &domain->loads[i]);
        if (node->dims && !mlirTypeIsAIndex(node->type))
            widest = KW_MAX(widest, kw_bytes_of(node->type));
        if (node->op.ptr && mlirTypeIsAFloat(node->type))
            widest = KW_MAX(widest, 4); /* narrower floats are mostly computed as f32 */
    }
    for (int i = 0; i < plan->count; i++)
        widest = KW_MAX(widest, kw_bytes_of(domain->stores[plan->results[i].store].element));
    s->lanes = domain->machine->vector_bits / 8 / widest;
    while (s->lanes & (s->lanes - 1))
        s->lanes &= s->lanes - 1;
}

/* The dimension along which a load that is scattered `along` is contiguous, or KW_NONE. */
static int transposable(const analysis *s, const traffic *move, int along) {
    if (move->store || move->table || s->plan->reductions || llabs(move->array->likely[along]) <= 2)
        return KW_NONE;
    KW_EACH_DIM (dim, s->plan->dims)
        if (move->array->likely[dim] == 1 && length(s, dim) >= 4 && length(s, along) >= 4)
            return dim;
    return KW_NONE;
}

/* The short dimension that fills the gaps between an array's elements `along`, or KW_NONE. */
static int interleaved(const analysis *s, const traffic *move, int along) {
    if (move->table || s->plan->reductions)
        return KW_NONE;
    KW_EACH_DIM (dim, s->plan->dims & ~KW_DIM(along)) {
        kw_index count = s->domain->ranges[dim].count;
        if (kw_is_known(count) && count.constant <= MOST_INTERLEAVED &&
            kw_interleaves(move->array, dim, along, (int)count.constant))
            return dim;
    }
    return KW_NONE;
}

/* Instructions for each point, were the lanes to lie along `dim`. */
static double cost_along(const analysis *s, int dim) {
    double used = (double)length(s, dim) / ceil((double)length(s, dim) / s->lanes);
    double cost = (s->work + 1) / used;
    bool reduces = s->plan->reductions & KW_DIM(dim);
    KW_EACH (move, &s->moves) {
        int64_t stride = move->array->likely[dim];
        if (move->scattered & KW_DIM(dim))
            cost += 1;
        if (stride == 0 || stride == 1)
            continue;
        if (interleaved(s, move, dim) != KW_NONE) {
            cost += (double)stride / used;
            continue;
        }
        bool shuffled = (stride == 2 && !move->store) || transposable(s, move, dim) != KW_NONE;
        cost += move->share * (shuffled ? 4 / used : 2);
    }
    return cost + (reduces ? 8 * s->plan->reduction_count / volume(s, s->plan->reductions) : 0);
}

static void choose_lanes(analysis *s) {
    kw_vector_loop *plan = s->plan;
    double best = INFINITY;
    bool may_reduce = s->reorderable && !plan->finishes;
    KW_EACH_DIM (dim, may_reduce ? plan->dims : plan->dims & ~plan->reductions)
        if (cost_along(s, dim) <= best) {
            best = cost_along(s, dim);
            plan->along = dim;
        }
    if (plan->along == KW_NONE)
        return;
    plan->narrow = s->lanes;
    while (plan->narrow / 2 >= length(s, plan->along) && plan->narrow > 2)
        plan->narrow /= 2;
}

static bool choose_interleaving(analysis *s) {
    kw_vector_loop *plan = s->plan;
    KW_EACH (move, &s->moves) {
        if ((plan->across = interleaved(s, move, plan->along)) == KW_NONE)
            continue;
        plan->interleaves = true;
        plan->rows = (int)s->domain->ranges[plan->across].count.constant;
        plan->wide = plan->narrow;
        return true;
    }
    return false;
}

static bool choose_square(analysis *s) {
    kw_vector_loop *plan = s->plan;
    KW_EACH (move, &s->moves) {
        if ((plan->across = transposable(s, move, plan->along)) == KW_NONE)
            continue;
        while (plan->narrow > KW_MIN(KW_MAX_SQUARE, length(s, plan->across)) ||
               plan->narrow > length(s, plan->along))
            plan->narrow /= 2;
        plan->transposes = true;
        plan->rows = plan->wide = plan->narrow;
        if (2 * plan->narrow <= KW_MIN(KW_MAX_SQUARE, length(s, plan->along)))
            plan->wide *= 2;
        plan->blocked = plan->along;
        plan->block =
            s->domain->stores[plan->results->store].streams ? 2 * TRANSPOSE_BLOCK : TRANSPOSE_BLOCK;
        plan->row_block = TRANSPOSED_ROWS;
        return true;
    }
    return false;
}

/* Each row of the image serves several rows of windows, so some of its channels go at a time.
 * Not if they end within a vector: two blocks would then fetch each line between them. */
static void choose_channel_blocks(analysis *s) {
    kw_vector_loop *plan = s->plan;
    const kw_window *w = &s->domain->nest->window;
    double pixels = volume(s, KW_DIM(w->slide) | (plan->reductions & ~KW_DIM(w->tap))) * w->stride;
    int vectors = (int)fmax(WINDOW_BYTES / (pixels * s->domain->machine->vector_bits / 8), 2);
    int64_t channels = (int64_t)length(s, plan->along);
    if (plan->reductions != KW_DIM(w->tap) && vectors * plan->narrow < channels &&
        channels % plan->narrow == 0) {
        plan->blocked = plan->along;
        plan->block = vectors * plan->narrow;
    }
}

/* As many neighbouring windows as the registers hold, with their results and what they load. */
static bool choose_sliding(analysis *s) {
    const kw_nest *nest = s->domain->nest;
    const kw_window *w = &nest->window;
    kw_vector_loop *plan = s->plan;
    if (!w->found || !plan->reduction_count || !(plan->dims & KW_DIM(w->slide)) ||
        plan->along != kw_access_last_dim(nest->outputs[0].access))
        return false;
    int64_t taps = length(s, w->tap), most = MOST_WINDOWS;
    while (most > 1 && most + KW_MIN(most * taps, (most - 1) * w->stride + taps) + 2 >
                           s->domain->machine->registers)
        most--;
    plan->slides = true;
    plan->across = w->slide;
    plan->rows =
        (int)kw_even_piece(NULL, kw_known(length(s, w->slide)), kw_known(most), 1).constant;
    plan->wide = plan->narrow;
    choose_channel_blocks(s);
    return true;
}

/* Long rows come from memory faster side by side. Rows gain more if they share a vector that each
 * would load inside a reduction, and most if that is of the largest array. */
static void choose_rows(analysis *s) {
    kw_vector_loop *plan = s->plan;
    if (!plan->reductions || s->work > LIGHT_BODY || plan->reduction_count > 1)
        return;
    bool long_rows = (plan->reductions & KW_DIM(plan->along)) && length(s, plan->along) >= LONG_ROW;
    KW_EACH_DIM (dim, long_rows ? plan->dims & ~plan->reductions : 0)
        if (length(s, dim) >= STREAMS * MOST_ROWS)
            plan->across = dim;
    double largest = 0;
    KW_EACH (move, &s->moves) {
        kw_dims used = 0;
        KW_EACH_DIM (dim, plan->dims)
            used |= move->array->likely[dim] ? KW_DIM(dim) : 0;
        if (!(used & plan->reductions) || !(used & KW_DIM(plan->along)) ||
            volume(s, used) < largest)
            continue;
        KW_EACH_DIM (dim, plan->dims & ~plan->reductions & ~used) {
            plan->across = dim;
            largest = volume(s, used);
        }
    }
    if (plan->across != KW_NONE)
        plan->rows = (int)KW_MIN(MOST_ROWS, length(s, plan->across));
}

/* Where the rows share one operand and each has its own of the other, a second dimension that
 * shares those makes a tile of dot products, which loads little for each multiplication. */
static void choose_columns(analysis *s) {
    kw_vector_loop *plan = s->plan;
    if (plan->across == KW_NONE || !(plan->reductions & KW_DIM(plan->along)))
        return;
    KW_EACH (move, &s->moves)
        if (move->array->likely[plan->along] && move->array->likely[plan->across])
            KW_EACH_DIM (dim, plan->dims & ~plan->reductions)
                if (!move->array->likely[dim] && length(s, dim) >= MOST_ROWS)
                    plan->beside = dim;
    if (plan->beside == KW_NONE)
        return;
    int registers = s->domain->machine->registers;
    kw_index most = kw_known(registers < 32 ? MOST_ROWS : KW_MAX_LOOP_ROWS / MOST_ROWS);
    plan->rows = (int)kw_even_piece(NULL, kw_known(length(s, plan->across)), most, 1).constant;
    plan->columns = (plan->rows + 1) * MOST_ROWS + plan->rows <= registers ? MOST_ROWS : 2;
}

/* Several registers at once hide the latency of sums and of long formulas. */
static void choose_width(analysis *s) {
    kw_vector_loop *plan = s->plan;
    int registers = plan->columns > 1 ? 1 : plan->rows > 2 || plan->reduction_count > 2 ? 2 : 4;
    KW_EACH (move, &s->moves) {
        kw_index stride = move->array->strides[plan->along];
        if (!kw_is_known(stride) || stride.constant < 0 || stride.constant > (move->store ? 1 : 2))
            registers = 1;
    }
    while (registers > 1 && registers * plan->narrow > length(s, plan->along))
        registers /= 2;
    plan->wide = registers * plan->narrow;
}

/* Going down a long column of a wide array defeats the prefetchers, so a few rows go at a time. */
static void choose_reduction_blocks(analysis *s) {
    kw_vector_loop *plan = s->plan;
    if ((plan->reductions & KW_DIM(plan->along)) || length(s, plan->along) <= plan->wide ||
        volume(s, plan->reductions) <= SHORT_REDUCTION || plan->finishes)
        return;
    int outermost = __builtin_ctz(plan->reductions);
    KW_EACH (move, &s->moves)
        if (move->array->likely[plan->along] == 1 && move->array->likely[outermost] > plan->wide) {
            plan->blocked = outermost;
            plan->block = (int)ceil(STREAMS / volume(s, plan->reductions & ~KW_DIM(outermost)));
        }
}

static double distance(const analysis *s, int dim) {
    double total = 0;
    KW_EACH (move, &s->moves)
        total += move->share * fabs((double)move->array->likely[dim]);
    return total;
}

static void order_outer_loops(analysis *s) {
    kw_vector_loop *plan = s->plan;
    KW_EACH_DIM (dim, plan->dims & ~plan->reductions) {
        if (dim == plan->along || dim == plan->across || dim == plan->beside)
            continue;
        int slot = plan->outer_count++;
        for (; slot > 0 && distance(s, plan->outer[slot - 1]) < distance(s, dim); slot--)
            plan->outer[slot] = plan->outer[slot - 1];
        plan->outer[slot] = dim;
    }
}

static void plan_loop(const kw_domain *domain, kw_dims dims, kw_vector_loop *plan) {
    plan->along = plan->across = plan->beside = plan->blocked = KW_NONE;
    plan->rows = plan->columns = 1;
    KW_EACH_DIM (dim, dims)
        plan->dims |= kw_is(domain->ranges[dim].count, 1) ? 0 : KW_DIM(dim);
    analysis s = {domain, plan};
    analyze_loop(&s);
    choose_lanes(&s);
    if (plan->along != KW_NONE && !choose_interleaving(&s) && !choose_square(&s) &&
        !choose_sliding(&s)) {
        choose_rows(&s);
        choose_columns(&s);
        choose_width(&s);
        choose_reduction_blocks(&s);
    }
    order_outer_loops(&s);
    kw_vec_destroy(&s.moves);
}

kw_vector_loop kw_plan_outputs(const kw_domain *domain, bool epilogue, int lookahead) {
    const kw_nest *nest = domain->nest;
    kw_vector_loop loop = {.lookahead = lookahead,
                           .finishes =
                               !epilogue && kw_has_epilogue(nest) && !nest->contraction.found};
    for (int i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].epilogue == epilogue)
            loop.results[loop.count++] =
                (struct kw_loop_result){nest->outputs[i].value, nest->outputs[i].start, i};
    if (loop.count)
        plan_loop(domain, epilogue ? ~nest->reductions : KW_ALL_DIMS, &loop);
    return loop;
}

/* Its code is repeated for each vector of the tile, so it must be short. */
bool kw_can_finish_in_registers(const kw_domain *domain, int column) {
    const kw_nest *nest = domain->nest;
    bool needed[KW_MAX_NODES] = {0}, contiguous = kw_has_epilogue(nest);
    int cost = 0;
    for (int i = 1; i < nest->output_count; i++) {
        kw_nest_mark(nest, nest->outputs[i].value, needed);
        contiguous &= kw_is(domain->stores[i].strides[column], 1);
    }
    for (size_t i = 0; i < nest->nodes.count; i++) {
        const kw_node *node = &nest->nodes.items[i];
        if (!needed[i])
            continue;
        cost += kw_node_cost(node);
        contiguous &= !node->table && (!node->access || !(node->dims & KW_DIM(column)) ||
                                       kw_is(domain->loads[i].strides[column], 1));
    }
    return contiguous && cost <= LIGHT_EPILOGUE;
}

void kw_plan_packing(const kw_domain *domain, int node, int lookahead, kw_packing *packing) {
    KW_EACH_DIM (dim, packing->dims)
        packing->to.strides[dim] = kw_known(packing->to.likely[dim]);
    kw_domain copy = *domain;
    copy.stores = &packing->to;
    packing->loop = (kw_vector_loop){1, {{node, KW_NONE}}, lookahead};
    plan_loop(&copy, packing->dims, &packing->loop);
}
