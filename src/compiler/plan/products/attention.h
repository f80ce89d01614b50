/* The plan of an attention (graph/products/attention.h), whose loops cpu/attention/attention.c
 * shows. Vectors lie along the queries, so a row's statistics need no sums across lanes. */
#ifndef KW_COMPILER_PLAN_PRODUCTS_ATTENTION_H
#define KW_COMPILER_PLAN_PRODUCTS_ATTENTION_H

#include "compiler/graph/products/attention.h"
#include "compiler/plan/cpu.h"

enum { KW_PANEL_VECTORS = 2, KW_MAX_MASKS = 4 };

/* The rows of a panel's state. Those of the statistics serve only rows that are not ordinary. */
enum { KW_GREATEST, KW_TOTAL, KW_MAGNITUDE, KW_DUE, KW_STATISTICS };

/* A worker's memory, as offsets in bytes. The first three are within each panel of queries. */
typedef struct kw_attention_memory {
    kw_index queries, sums, state, panel_bytes;
    kw_index scores, keys, values, masks[KW_MAX_MASKS], panels;
    kw_index key_stride, value_stride; /* in elements */
} kw_attention_memory;

typedef struct kw_attention_plan {
    kw_attention match;
    MlirType type;
    const kw_dot *dot; /* if the products are of bf16 */

    int rows, vectors, lanes; /* the tile in registers, of either product */
    int key_block;
    bool skips_blocks; /* whose weights turn out to be all zero */
    bool ragged;       /* some of what is packed may be followed by lanes that must be zero */

    kw_packing queries, keys, values;
    kw_packing masks[KW_MAX_MASKS]; /* what the scores load that changes from query to query */
    int mask_count;

    kw_nest *store; /* moves a panel's sums to the result */
    kw_addressing sums;
    kw_vector_loop store_loop;
} kw_attention_plan;

static inline int kw_panel_queries(const kw_attention_plan *a) {
    return a->vectors * a->lanes;
}

/* False unless the run is an attention, which is then one band with a stage for each nest. */
bool kw_gather_attention_band(const kw_nest_run *run, const kw_machine *machine, kw_band *band);

/* As kw_plan_band. */
kw_band_plan kw_plan_attention(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                               kw_band band);

/* From the nests' extents, which are values at `b`. */
kw_attention_memory kw_lay_out_attention(kw_builder *b, const kw_attention_plan *a);

#endif
