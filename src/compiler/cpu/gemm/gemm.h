/* Products: contractions as blocked, packed loops around a microkernel. */
#ifndef KW_COMPILER_CPU_GEMM_GEMM_H
#define KW_COMPILER_CPU_GEMM_GEMM_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/graph/contraction.h"

enum {
    KW_BLOCK_COLUMNS = 1024,

    /* A left factor this large comes from main memory on every pass, so fewer passes are worth a
     * block that spills from the second cache. */
    KW_FAR_BYTES = 4 << 20,
};

typedef struct kw_product {
    kw_contraction contraction;

    /* The reductions, outermost first. Those before `first` go one index at a time. Of the others,
     * `split` goes in blocks of up to `steps`, a multiple of `grain`, and the rest, of `inner`
     * points in all, go whole. */
    int depths[KW_MAX_DIMS], depth_count, first, split;
    int64_t steps, grain, inner;
    int64_t columns, far_columns; /* at most, in one block; the latter for a huge left factor */

    bool packs_left, left_by_columns, may_skip_packing;
    bool left_streams; /* its rows are read in place, and may come from beyond the second cache */
    int64_t prepacked_panel; /* its lanes, if the right factor is a constant that is in panels */

    int64_t panel_lanes;                /* in a block of the depth, padded */
    int64_t panel_size, strip_row_size; /* in packed elements, each with a spare line */
    int64_t right_bytes, scratch_bytes; /* the packed left factor follows the right */
} kw_product;

/* False if the nest is not a contraction. */
bool kw_plan_product(const kw_machine *machine, const kw_nest *nest, kw_product *product);

/* The least distance along `dim` in what a factor loads; 0 if it stays the same. */
int64_t kw_factor_stride(const kw_nest *nest, int factor, int dim);

/* If the right factor is a constant, packs it now, into a new global that is fetched at `b`. */
void kw_prepack_weights(kw_arena *arena, MlirSymbolTable symbols, kw_builder *b, kw_nest *nest,
                        kw_product *product);

/* The offset, in lanes, of the prepacked block that holds the point `at`. */
kw_index kw_prepacked_block(kw_builder *b, const kw_nest *nest, const kw_product *p,
                            const kw_index *at);

/* Runs the nest's epilogue over the frame, if it has one and `due` holds. */
void kw_emit_epilogue(const kw_frame *frame, kw_predicate due);

/* `scratch` is aligned to a cache line. */
void kw_emit_product(const kw_frame *box, const kw_product *p, MlirValue scratch);

#endif
