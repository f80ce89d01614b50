/* GEMMs: contractions as blocked, packed loops around a microkernel. cpu/gemm/gemm.c shows the
 * loops. K is all the reductions together. */
#ifndef KW_COMPILER_PLAN_GEMM_H
#define KW_COMPILER_PLAN_GEMM_H

#include "compiler/graph/runs.h"
#include "compiler/plan/vector.h"

enum { KW_MAX_ROWS = 8, KW_MAX_VECTORS = 4 };
enum { KW_AMX_SIDE = 16 /* lanes */, KW_AMX_SUMS_BYTES = 4 * KW_AMX_SIDE * KW_LINE };

typedef struct kw_gemm_blocks {
    kw_predicate in_place; /* the RHS is read where it lies */
    kw_index columns, steps;
} kw_gemm_blocks;

/* A GEMM of dynamic size may turn out to have only a few columns, or rows. It then runs as dot
 * products, as it would have had its size been static. */
typedef struct kw_thin_gemm {
    int dim, most; /* `most` is 0 if it never does */
    int copied_k;  /* if not 0, the RHS's columns are first made contiguous, so much at a time */
    kw_addressing source; /* of that copy */
    kw_packing copy;
    kw_vector_loop dots;
} kw_thin_gemm;

typedef struct kw_gemm {
    int lhs, rhs, row, column; /* these six are the kw_contraction's */
    kw_dims row_dims;
    MlirType type;
    bool unfused; /* each product of floats is rounded before it is added */

    /* With `dot`, both operands are packed as narrow numbers, `group` of them to a lane. */
    const kw_dot *dot;
    MlirType packed_type;
    int group;
    bool may_flush; /* subnormals, as the precision allows */
    bool flips_rhs; /* its bytes are packed with their top bits flipped, and so 128 off */

    int rows, vectors, lanes; /* the tile that stays in registers: `rows` by `vectors` of `lanes` */
    int tail_rows;            /* of a short last strip that has code of its own, or 0 */
    bool tail_in_pairs;       /* a strip that turns out short goes two rows at a time */

    /* The reductions, outermost first. Those before `first` go one index at a time. Of the others,
     * `split` goes in blocks of up to `steps`, a multiple of `grain`, and the rest, of `inner`
     * points in all, go whole. */
    int k_dims[KW_MAX_DIMS], k_rank, first, split;
    int64_t steps, grain, inner;
    int64_t columns, far_columns; /* at most, in one block; the latter for a huge LHS */
    kw_gemm_blocks blocks;        /* what kw_choose_blocks gives, as far as that is static */

    bool packs_lhs, lhs_by_columns, may_skip_packing;
    bool lhs_streams; /* its rows are read in place, and may come from beyond the second cache */
    int rhs_chunk;    /* how much of `split` is packed at a time, or 0 for all */
    int64_t prepacked_panel; /* its lanes, if the RHS is a constant that is in panels */
    bool rhs_streams; /* those panels may come from memory, so each block asks for the next */

    int64_t panel_lanes;                /* in a block of K, padded */
    int64_t panel_size, strip_row_size; /* in packed elements, each with a spare line */
    int64_t rhs_bytes, scratch_bytes;   /* the packed LHS follows the RHS */

    kw_packing strip, panel, last_panel;
    bool finishes; /* the microkernel runs the epilogue, on sums that are still in registers */
    kw_vector_loop epilogue, thin_epilogue;
    kw_thin_gemm thin[2]; /* for few columns, and for few rows */
} kw_gemm;

/* NULL if the nest is not to be a GEMM. Once its tile is known, kw_plan_gemm_loops completes it. */
kw_gemm *kw_plan_gemm(kw_arena *arena, const kw_machine *machine, const kw_nest *nest);
void kw_plan_gemm_loops(kw_domain domain, kw_gemm *g);

/* microkernel.c: chooses the instruction and the tile in registers. */
void kw_plan_microkernel(const kw_machine *machine, const kw_nest *nest, kw_gemm *g);

/* Whether the nest is a GEMM of f32 that may run, and would run faster, on operands of bf16. */
bool kw_gains_from_bf16(const kw_machine *machine, const kw_nest *nest);

/* products/precision.c: makes such a nest round them. It leaves unused operations at `b`. */
void kw_round_operands(kw_builder *b, const kw_machine *machine, kw_nest *nest);

static inline bool kw_is_even(kw_index extent) {
    return kw_is_known(extent) && extent.constant % 2 == 0;
}

/* Whether an access runs through its last axis with a reduction of even extent, and never
 * backwards. */
bool kw_lies_in_pairs(const kw_nest *nest, const kw_access *access);

/* weights.c: if the RHS is a constant, packs it now, into a new global that the run fetches. */
void kw_prepack_weights(const kw_nest_run *run, kw_nest *nest, kw_gemm *g);

/* The offset, in lanes, of the prepacked block that holds the point `at`. */
kw_index kw_prepacked_block(kw_builder *b, const kw_nest *nest, const kw_gemm *g,
                            const kw_index *at);

/* The two choices that dynamic sizes put off until the code runs, as formulas at `b`. The first
 * also sees to it that an empty K is empty along `split` alone. */
kw_gemm_blocks kw_choose_blocks(kw_builder *b, const kw_nest *nest, const kw_gemm *g,
                                kw_loop_range *ranges, const kw_index *rhs_strides);
kw_predicate kw_is_thin(kw_builder *b, const kw_nest *nest, const kw_gemm *g,
                        const kw_thin_gemm *thin);

static inline bool kw_uses_amx(const kw_gemm *g) {
    return g->dot && g->dot->form == KW_DOT_AMX;
}

/* The points of K that one instruction takes. */
static inline int kw_k_unit(const kw_gemm *g) {
    return g->group * (kw_uses_amx(g) ? KW_AMX_SIDE : 1);
}

/* The columns of a tile, and so of a panel of the packed RHS. */
static inline int kw_panel_width(const kw_gemm *g) {
    return g->vectors * g->lanes;
}

static inline kw_dims kw_batch_dims(const kw_nest *nest, const kw_gemm *g) {
    return kw_nest_dims(nest) & ~(nest->reductions | g->row_dims | KW_DIM(g->column));
}

/* Whether its instruction takes subnormals for zero, and must not; see cpu/gemm/subnormals.c. */
static inline bool kw_dot_flushes(const kw_gemm *g) {
    return g->dot && g->dot->lhs == KW_AS_BF16 && !g->may_flush;
}

#endif
