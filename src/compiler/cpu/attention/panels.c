/* Attention's matrices in scratch memory, and their products. */
#include "compiler/cpu/attention/attention.h"

#include "compiler/cpu/gemm/microkernel.h"

enum { UNROLLED_STEPS = 4 };

static kw_place row_place(const kw_attention_step *s, MlirType element) {
    static const kw_addressing plain;
    return (kw_place){.element = element, {kw_known(1)}, &plain, s->frames->machine};
}

static MlirValue vector_address(const kw_attention_step *s, MlirValue first, MlirType element,
                                kw_index row, int vector) {
    MlirValue start = kw_stride(s->b, first, element, row, kw_known(kw_panel_queries(s->plan)));
    return kw_advance(s->b, start, element, kw_known(vector * s->plan->lanes));
}

kw_panel_row kw_load_lanes(const kw_attention_step *s, MlirValue first, MlirType element,
                           kw_index row) {
    kw_place place = row_place(s, element);
    kw_panel_row values = {0};
    KW_EACH_VECTOR(i, s)
    values.vectors[i] = kw_load(s->b, &place, vector_address(s, first, element, row, i),
                                kw_full_lanes(0, s->plan->lanes));
    return values;
}

void kw_store_lanes(const kw_attention_step *s, MlirValue first, kw_index row,
                    kw_panel_row values) {
    kw_place place = row_place(s, kw_lane_type(values.vectors[0]));
    KW_EACH_VECTOR(i, s)
    kw_store(s->b, &place, vector_address(s, first, place.element, row, i),
             kw_full_lanes(0, s->plan->lanes), values.vectors[i]);
}

kw_panel_row kw_uniform_row(const kw_attention_step *s, MlirValue scalar) {
    MlirValue vector = kw_splat(s->b, scalar, s->plan->lanes);
    return (kw_panel_row){{vector, vector}};
}

MlirValue kw_state_address(const kw_attention_step *s, int which) {
    kw_index offset = kw_known((int64_t)sizeof(double) * which * kw_panel_queries(s->plan));
    return kw_bytes_after(s->b, s->panel, kw_add(s->b, s->memory.state, offset));
}

kw_predicate kw_all_queries(const kw_attention_step *s, kw_panel_row holds) {
    kw_builder *b = s->b;
    kw_predicate all = kw_known(1);
    KW_EACH_VECTOR(i, s) {
        kw_lane_span lanes = {.width = s->plan->lanes,
                              kw_subtract(b, s->queries.count, kw_known(i * s->plan->lanes))};
        MlirValue yes = kw_build_int(b, mlirValueGetType(holds.vectors[i]), 1);
        all = kw_both(b, all,
                      kw_all_lanes(b, kw_select(b, kw_lane_mask(b, lanes), holds.vectors[i], yes)));
    }
    return all;
}

static MlirValue element_address(const kw_attention_step *s, const kw_packed_matrix *matrix,
                                 kw_index row, kw_index column) {
    MlirValue start = kw_stride(s->b, matrix->first, s->plan->type, row, matrix->stride);
    return kw_advance(s->b, start, s->plan->type, column);
}

static MlirValue load_vector(const kw_attention_step *s, MlirValue pointer) {
    return kw_peek(s->b, pointer, kw_vector_of(s->plan->type, s->plan->lanes), 1);
}

/* Magnitudes are in the order of their bits, with NaNs last. */
MlirValue kw_greatest_magnitude(const kw_attention_step *s, kw_packed_matrix matrix) {
    kw_builder *b = s->b;
    MlirType bits = kw_integers_like(kw_vector_of(s->plan->type, s->plan->lanes), 0);
    MlirValue most = kw_zeros(b, bits);
    kw_scope down = kw_open_steps(b, matrix.rows, 1, (kw_carried){&most, 1});
    kw_scope along = kw_open_steps(b, matrix.columns, s->plan->lanes, (kw_carried){&most, 1});
    MlirValue x = load_vector(s, element_address(s, &matrix, down.index, along.index));
    x = kw_convert(b, "arith.bitcast", bits, kw_build_same(b, "math.absf", KW_VALUES(x)));
    most = kw_apply(b, "arith.maxsi", most, x);
    kw_close(b, &along);
    kw_close(b, &down);
    return kw_convert(b, "arith.bitcast", s->plan->type, kw_reduce_lanes(b, "arith.maxsi", most));
}

void kw_pair_rows(const kw_attention_step *s, kw_packed_matrix matrix) {
    kw_builder *b = s->b;
    int lanes = s->plan->lanes;
    int64_t picks[KW_WIDEST_VECTOR];
    for (int i = 0; i < 2 * lanes; i++)
        picks[i] = i % 2 * lanes + i / 2;
    kw_scope last = kw_open_if(b, kw_less(b, kw_align_down(b, matrix.rows, 2), matrix.rows));
    kw_clear_bytes(b, element_address(s, &matrix, matrix.rows, kw_known(0)),
                   kw_multiply(b, matrix.stride, kw_known(sizeof(float))));
    kw_close(b, &last);
    kw_scope down = kw_open_steps(b, kw_ceil_divide(b, matrix.rows, 2), 1, KW_NOTHING);
    kw_scope along = kw_open_steps(b, matrix.columns, lanes, KW_NOTHING);
    kw_unroll(&along, KW_PANEL_VECTORS);
    MlirValue even = element_address(s, &matrix, kw_add(b, down.index, down.index), along.index);
    MlirValue odd = kw_advance(b, even, s->plan->type, matrix.stride);
    MlirValue both = kw_round_two_to_bf16(b, load_vector(s, even), load_vector(s, odd));
    kw_poke(b, element_address(s, &matrix, down.index, along.index),
            kw_shuffle(b, both, both, picks, 2 * lanes), 1);
    kw_close(b, &along);
    kw_close(b, &down);
}

void kw_pair_columns(const kw_attention_step *s, kw_packed_matrix matrix) {
    kw_builder *b = s->b;
    int lanes = s->plan->lanes;
    kw_scope down = kw_open_steps(b, matrix.rows, 1, KW_NOTHING);
    kw_scope along = kw_open_steps(b, kw_ceil_divide(b, matrix.columns, 2), lanes, KW_NOTHING);
    MlirValue low = element_address(s, &matrix, down.index, kw_add(b, along.index, along.index));
    MlirValue high = kw_advance(b, low, s->plan->type, kw_known(lanes));
    kw_poke(b, element_address(s, &matrix, down.index, along.index),
            kw_round_two_to_bf16(b, load_vector(s, low), load_vector(s, high)), 1);
    kw_close(b, &along);
    kw_close(b, &down);
}

void kw_clear_bytes(kw_builder *b, MlirValue first, kw_index count) {
    KW_BUILD(b, "llvm.intr.memset",
             KW_VALUES(first, kw_build_int(b, kw_int_type(b, 8), 0), kw_value_of(b, count)),
             .attributes = {{"isVolatile", kw_integer(b, 1, 0)}});
}

static void multiply_step(const kw_attention_step *s, const kw_panel_product *p, MlirValue lhs,
                          kw_index step, MlirValue *sums) {
    kw_builder *b = s->b;
    const kw_attention_plan *plan = s->plan;
    kw_panel_row rhs = kw_load_lanes(s, p->rhs, plan->type, step);
    lhs = kw_stride(b, lhs, plan->type, step, p->lhs_step);
    for (int row = 0; row < plan->rows; row++, sums += plan->vectors) {
        MlirValue at = kw_stride(b, lhs, plan->type, kw_known(row), p->lhs_row);
        MlirValue element = kw_splat(b, kw_peek(b, at, plan->type, 1), plan->lanes);
        KW_EACH_VECTOR(i, s)
        sums[i] = plan->dot ? kw_dot_product(b, plan->dot, mlirBF16TypeGet(b->context), element,
                                             rhs.vectors[i], sums[i])
                            : kw_multiply_add(b, element, rhs.vectors[i], sums[i]);
        if ((plan->rows + 1) * (plan->vectors + 1) > s->frames->machine->registers)
            KW_EACH_VECTOR(i, s)
        sums[i] = kw_fence(b, s->frames->machine, sums[i]);
    }
}

void kw_multiply_panel(const kw_attention_step *s, kw_panel_product p) {
    kw_builder *b = s->b;
    const kw_attention_plan *plan = s->plan;
    MlirValue sums[KW_MAX_ROWS * KW_PANEL_VECTORS];
    size_t count = (size_t)plan->rows * plan->vectors;
    kw_scope strip = kw_open_steps(b, p.rows, plan->rows, KW_NOTHING);
    for (size_t i = 0; i < count; i++)
        sums[i] = kw_zeros(b, kw_vector_of(plan->type, plan->lanes));
    MlirValue lhs = kw_stride(b, p.lhs, plan->type, strip.index, p.lhs_row);
    kw_scope steps = kw_open_steps(b, plan->dot ? kw_ceil_divide(b, p.steps, 2) : p.steps, 1,
                                   (kw_carried){sums, count});
    if (kw_is_known(p.steps))
        kw_unroll(&steps, UNROLLED_STEPS);
    multiply_step(s, &p, lhs, steps.index, sums);
    kw_close(b, &steps);

    for (int row = 0; row < plan->rows; row++) {
        kw_index at = kw_add(b, strip.index, kw_known(row));
        kw_panel_row total =
            p.kept ? kw_load_lanes(s, p.result, plan->type, at) : (kw_panel_row){0};
        KW_EACH_VECTOR(i, s) {
            MlirValue sum = sums[row * plan->vectors + i];
            total.vectors[i] =
                p.kept ? kw_multiply_add(b, total.vectors[i], p.kept->vectors[i], sum) : sum;
        }
        kw_store_lanes(s, p.result, at, total);
    }
    kw_close(b, &strip);
}
