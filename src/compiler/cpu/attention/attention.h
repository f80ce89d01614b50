/* The code of an attention (plan/products/attention.h). */
#ifndef KW_COMPILER_CPU_ATTENTION_ATTENTION_H
#define KW_COMPILER_CPU_ATTENTION_ATTENTION_H

#include "compiler/cpu/vector/loop.h"
#include "compiler/plan/products/attention.h"

/* Runs one tile. `frames` has one for each of the band's stages. */
void kw_emit_attention(const kw_frame *frames, const kw_attention_plan *plan, MlirValue scratch);

/* A number for each query of a panel. */
typedef struct kw_panel_row {
    MlirValue vectors[KW_PANEL_VECTORS];
} kw_panel_row;

/* A panel of queries against a block of keys. */
typedef struct kw_attention_step {
    kw_builder *b;
    const kw_attention_plan *plan;
    const kw_frame *frames;
    kw_attention_memory memory;
    MlirValue scratch, panel;
    kw_loop_range queries, keys;
} kw_attention_step;

#define KW_EACH_VECTOR(i, step) for (int(i) = 0; (i) < (step)->plan->vectors; (i)++)

static inline kw_carried kw_carry_row(const kw_attention_step *s, kw_panel_row *row) {
    return (kw_carried){row->vectors, s->plan->vectors};
}

static inline MlirValue kw_bytes_after(kw_builder *b, MlirValue pointer, kw_index bytes) {
    return kw_advance(b, pointer, kw_int_type(b, 8), bytes);
}

/* panels.c: rows, which lie end to end from `first`. */
kw_panel_row kw_load_lanes(const kw_attention_step *s, MlirValue first, MlirType element,
                           kw_index row);
void kw_store_lanes(const kw_attention_step *s, MlirValue first, kw_index row, kw_panel_row values);
kw_panel_row kw_uniform_row(const kw_attention_step *s, MlirValue scalar);

/* One of the rows of the panel's state. */
MlirValue kw_state_address(const kw_attention_step *s, int which);

void kw_clear_bytes(kw_builder *b, MlirValue first, kw_index count);

/* Whether a condition holds for all of the panel's queries. */
kw_predicate kw_all_queries(const kw_attention_step *s, kw_panel_row holds);

/* A matrix in scratch memory. Its rows can be read in whole vectors. */
typedef struct kw_packed_matrix {
    MlirValue first;
    kw_index rows, columns, stride;
} kw_packed_matrix;

/* NaN if any element is. */
MlirValue kw_greatest_magnitude(const kw_attention_step *s, kw_packed_matrix matrix);

/* For a dot product: rounds to bf16 in place, with two rows, or two columns, in each lane. */
void kw_pair_rows(const kw_attention_step *s, kw_packed_matrix matrix);
void kw_pair_columns(const kw_attention_step *s, kw_packed_matrix matrix);

/* result[row] = result[row] * kept + the sum over `steps` of lhs[row, step] * rhs[step], where
 * those are rows of a panel. Rows go in whole strips. Null `kept` stands for a result that starts
 * afresh. */
typedef struct kw_panel_product {
    MlirValue lhs, rhs, result;
    kw_index rows, steps, lhs_row, lhs_step;
    const kw_panel_row *kept;
} kw_panel_product;

void kw_multiply_panel(const kw_attention_step *s, kw_panel_product product);

/* softmax.c: each of these goes through the block's keys, and replaces one kind of number by the
 * next. The first makes scores of products, and gives the greatest so far. */
kw_panel_row kw_make_scores(const kw_attention_step *s);

/* Makes exponentials of scores, and gives the factor that brings the earlier ones into line. */
kw_panel_row kw_make_exponentials(const kw_attention_step *s, kw_panel_row greatest);

/* These two compute just what the source says. */
void kw_update_statistic(const kw_attention_step *s, int number);
void kw_make_weights(const kw_attention_step *s);

/* Whether all exponentials would be zero, for any products up to `bound` in magnitude. */
kw_predicate kw_is_masked_out(const kw_attention_step *s, MlirValue bound);

#endif
