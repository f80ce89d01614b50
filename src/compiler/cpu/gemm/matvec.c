/* The loops of a matvec (plan/products/matvec.h):
 *
 *     for each batch
 *         pack the vectors
 *         for each block of rows
 *             for each row, group, stretch along it, and piece: a multiply-add for each vector
 *             for each row: join the lanes
 *
 * Joining is a long chain of steps, which would hold up the next row's loads. */
#include "compiler/cpu/gemm/gemm.h"

enum { LOOKAHEAD = 8 << 10 /* bytes */, TABLE = 16 };

typedef struct emitter {
    const kw_matvec *plan;
    kw_frame frame;
    MlirValue scratch;
    kw_place vector, scales[KW_MOST_SCALES];
    int vectors, sums_each;
    MlirValue sums[KW_MOST_MATVEC_VECTORS * KW_MATVEC_SUMS];
    int turn;      /* of the sums, which hide each other's latency */
    int unfetched; /* bytes of the stream since the last prefetch */
} emitter;

static kw_carried all_sums(emitter *e) {
    return (kw_carried){e->sums, (size_t)e->vectors * e->sums_each};
}

static MlirValue scratch_after(const emitter *e, int scales) {
    return kw_advance(e->frame.b, e->scratch, kw_int_type(e->frame.b, 8),
                      kw_known(scales * e->plan->scale_bytes));
}

static MlirValue to_words(kw_builder *b, MlirValue x, bool is_signed) {
    const char *cast = kw_bits_of(kw_lane_type(x)) > 32 ? "arith.trunci"
                       : is_signed                      ? "arith.extsi"
                                                        : "arith.extui";
    return kw_convert(b, cast, kw_integers_like(mlirValueGetType(x), 32), x);
}

/* Words whose low four bits are the node's. A lookup ignores the others, and so needs no mask, and
 * both halves of a byte can share one widening. */
static MlirValue low_bits(const emitter *e, kw_point *point, int number) {
    kw_builder *b = e->frame.b;
    const kw_node *nodes = e->frame.nest->nodes.items, *node = &nodes[number];
    const int *operands = node->operands;
    if (kw_op_is(node->op, "arith.select")) {
        MlirValue condition = kw_evaluate(&e->frame, point, operands[0]);
        MlirValue yes = low_bits(e, point, operands[1]), no = low_bits(e, point, operands[2]);
        return kw_select(b, condition, yes, no);
    }
    if (kw_op_is(node->op, "arith.trunci") ||
        (kw_op_is(node->op, "arith.andi") && nodes[operands[1]].kind == KW_NODE_CONSTANT &&
         mlirIntegerAttrGetValueInt(nodes[operands[1]].constant) == TABLE - 1))
        return low_bits(e, point, operands[0]);
    if (!kw_op_is(node->op, "arith.shrui arith.shrsi") || kw_bits_of(node->type) > 32)
        return to_words(b, kw_evaluate(&e->frame, point, number), false);
    MlirValue x =
        to_words(b, kw_evaluate(&e->frame, point, operands[0]), kw_op_is(node->op, "arith.shrsi"));
    MlirValue count = to_words(b, kw_evaluate(&e->frame, point, operands[1]), false);
    return kw_apply(b, kw_op_name(node->op), x, count);
}

/* The table is the source's own formula at each of the codes, so its elements round the same. */
static MlirValue look_up(const emitter *e, kw_point *point) {
    kw_builder *b = e->frame.b;
    const kw_matvec *m = e->plan;
    MlirValue codes = kw_lane_numbers(b, kw_int_type(b, 32), TABLE);
    if (m->signed_code)
        codes = kw_with_number(b, "arith.subi", kw_with_number(b, "arith.xori", codes, TABLE / 2),
                               TABLE / 2);
    MlirType type = kw_vector_of(e->frame.nest->nodes.items[m->code].type, TABLE);
    kw_point all = *point;
    kw_spread(&e->frame, &all, kw_full_lanes(m->along, TABLE));
    all.vectors[m->code] =
        kw_convert(b, kw_element_bits(type) < 32 ? "arith.trunci" : "arith.extsi", type, codes);
    MlirValue table = kw_evaluate(&e->frame, &all, m->matrix), picks = low_bits(e, point, m->code);
    return mlirOperationGetResult(kw_build_intrinsic(b, e->frame.machine->table_lookup,
                                                     KW_VALUES(table, picks),
                                                     KW_TYPES(mlirValueGetType(table))),
                                  0);
}

static void move(const emitter *e, kw_point *point, int dim, kw_index index) {
    if (dim != KW_NONE)
        kw_move(&e->frame, point, dim, index);
}

static void prefetch(emitter *e, const kw_point *point) {
    kw_builder *b = e->frame.b;
    const kw_place *stream = &e->frame.loads[e->plan->stream];
    if (e->unfetched % KW_LINE == 0)
        kw_prefetch(b, kw_advance(b, kw_address(b, stream, point->at), kw_int_type(b, 8),
                                  kw_known(LOOKAHEAD)));
    e->unfetched += e->plan->lanes * kw_bytes_of(stream->element);
}

/* One vector's worth of the stream. */
static void step(emitter *e, kw_point *point, kw_index index, int used) {
    kw_builder *b = e->frame.b;
    const kw_matvec *m = e->plan;
    move(e, point, m->along, index);
    kw_spread(&e->frame, point, (kw_lane_span){m->along, m->lanes, kw_known(used)});
    prefetch(e, point);
    for (int piece = 0; piece < kw_extent_or_one(e->frame.nest, m->pieces); piece++, e->turn++) {
        move(e, point, m->pieces, kw_known(piece));
        MlirValue row =
            m->code == KW_NONE ? kw_evaluate(&e->frame, point, m->matrix) : look_up(e, point);
        for (int i = 0; i < e->vectors; i++) {
            move(e, point, m->vectors, kw_known(i));
            MlirValue *sum = &e->sums[i * e->sums_each + e->turn % e->sums_each];
            MlirValue more =
                kw_multiply_add(b, row, kw_load_at(&e->frame, point, &e->vector), *sum);
            *sum =
                used == m->lanes ? more : kw_select(b, kw_lane_mask(b, point->lanes), more, *sum);
        }
    }
}

static void cross_group(emitter *e, kw_point point) {
    const kw_matvec *m = e->plan;
    int length = kw_extent_or_one(e->frame.nest, m->along), wide = KW_MATVEC_SUMS * m->lanes;
    for (int i = 0; i < m->scale_count; i++)
        point.scalars[m->scale_nodes[i]] = kw_load_at(&e->frame, &point, &e->scales[i]);
    int done = m->unrolls ? 0 : length / wide * wide;
    if (done) {
        kw_scope loop = kw_open_steps(e->frame.b, kw_known(done), wide, all_sums(e));
        kw_point inner = point;
        for (int lane = 0; lane < wide; lane += m->lanes)
            step(e, &inner, kw_add(e->frame.b, loop.index, kw_known(lane)), m->lanes);
        kw_close(e->frame.b, &loop);
    }
    for (; done < length; done += m->lanes)
        step(e, &point, kw_known(done), KW_MIN(m->lanes, length - done));
}

/* Where a row's sums for one vector wait to be joined. */
static MlirValue waiting_sums(const emitter *e, kw_index row, int vector) {
    kw_builder *b = e->frame.b;
    MlirValue first = kw_advance(b, e->scratch, kw_int_type(b, 8), kw_known(e->plan->sums_start));
    kw_index number = kw_add(b, kw_multiply(b, row, kw_known(e->vectors)), kw_known(vector));
    return kw_stride(b, first, e->frame.stores->element, number, kw_known(e->plan->lanes));
}

static void multiply_row(emitter *e, kw_index row) {
    kw_builder *b = e->frame.b;
    const kw_matvec *m = e->plan;
    const kw_output *output = e->frame.nest->outputs;
    MlirType type = e->frame.stores->element;
    kw_carried sums = all_sums(e);
    for (size_t i = 0; i < sums.count; i++)
        e->sums[i] = kw_splat(b, kw_constant(b, kw_identity(output->combiner, type)), m->lanes);

    for (int i = 0; i < m->scale_count; i++)
        e->scales[i] = kw_emit_packing(e->frame, &m->scales[i], scratch_after(e, i));

    kw_point point = kw_corner(&e->frame);
    int groups = kw_extent_or_one(e->frame.nest, m->groups);
    int done = groups / m->groups_at_once * m->groups_at_once;
    kw_scope loop = kw_open_steps(b, kw_known(done), m->groups_at_once, sums);
    for (int i = 0; i < m->groups_at_once; i++) {
        move(e, &point, m->groups, kw_add(b, loop.index, kw_known(i)));
        cross_group(e, point);
    }
    kw_close(b, &loop);
    for (; done < groups; done++) {
        move(e, &point, m->groups, kw_known(done));
        cross_group(e, point);
    }

    for (int i = 0; i < e->vectors; i++) {
        MlirValue *own = &e->sums[i * e->sums_each];
        for (int half = e->sums_each / 2; half > 0; half /= 2)
            for (int j = 0; j < half; j++)
                own[j] = kw_apply(b, "arith.addf", own[j], own[j + half]);
        kw_poke(b, waiting_sums(e, row, i), own[0], sizeof(float));
    }
}

static void join_lanes(emitter *e, kw_index row) {
    kw_builder *b = e->frame.b;
    MlirType type = kw_vector_of(e->frame.stores->element, e->plan->lanes);
    for (int i = 0; i < e->vectors; i++) {
        kw_point point = kw_corner(&e->frame);
        move(e, &point, e->plan->vectors, kw_known(i));
        MlirValue start = kw_evaluate(&e->frame, &point, e->frame.nest->outputs->start);
        MlirValue sums = kw_peek(b, waiting_sums(e, row, i), type, sizeof(float));
        kw_store_at(&e->frame, &point, e->frame.stores,
                    kw_apply(b, "arith.addf", start, kw_reduce_lanes(b, "arith.addf", sums)));
    }
}

static void each_row(emitter e, int dim, void (*action)(emitter *e, kw_index row)) {
    kw_index first = e.frame.ranges[dim].start;
    kw_scope loop = kw_open_each(&e.frame, dim);
    action(&e, kw_subtract(e.frame.b, e.frame.ranges[dim].start, first));
    kw_close(e.frame.b, &loop);
}

void kw_emit_matvec(kw_frame frame, const kw_matvec *m, MlirValue scratch) {
    emitter e = {m, frame, scratch, .vectors = kw_extent_or_one(frame.nest, m->vectors)};
    e.sums_each = e.vectors == 1 ? KW_MATVEC_SUMS : e.vectors < KW_MATVEC_SUMS ? 2 : 1;
    kw_dims batches = kw_nest_dims(frame.nest) & ~frame.nest->reductions & ~m->rows;
    kw_scope loops[KW_MAX_DIMS];
    int depth =
        kw_open_all(&e.frame, batches & ~(m->vectors == KW_NONE ? 0 : KW_DIM(m->vectors)), loops);
    e.vector = kw_emit_packing(e.frame, &m->packing, scratch_after(&e, m->scale_count));
    int last = 31 - __builtin_clz(m->rows);
    depth += kw_open_all(&e.frame, m->rows & ~KW_DIM(last), loops + depth);
    loops[depth++] = kw_open_blocks(&e.frame, last, kw_known(KW_MATVEC_ROWS), 1, false);
    each_row(e, last, multiply_row);
    each_row(e, last, join_lanes);
    kw_close_all(frame.b, loops, depth);
}
