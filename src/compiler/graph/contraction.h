/* Contractions: nests that sum the products of two factors, where each factor is reused along
 * some dimension of the result. Products of matrices are, and so are most convolutions. */
#ifndef KW_COMPILER_GRAPH_CONTRACTION_H
#define KW_COMPILER_GRAPH_CONTRACTION_H

#include "compiler/graph/nest.h"
#include "compiler/plan/machine.h"

enum {
    KW_FEWEST_ROWS = 4,
    KW_LONG_DEPTH = 64, /* enough to repay joining the lanes of a dot product */
    KW_MAX_ROWS = 8,
    KW_MAX_VECTORS = 4,
    KW_AMX_SIDE = 16, /* lanes */
};

/* result[row, column] += left[row, depth] * right[depth, column] */
typedef struct kw_contraction {
    int left, right;  /* nodes: loads, or anything computed from them */
    int row, column;  /* the result is contiguous along `column` */
    kw_dims row_dims; /* `row`, and all others along which `right` stays the same */
    MlirType type;    /* of the sums */

    /* With `dot`, both factors are packed as narrow numbers, `group` of them to a lane. */
    const kw_dot *dot;
    MlirType packed_type;
    int group;
    bool flips_right; /* its bytes are packed with their top bits flipped, and so 128 off */

    bool narrow; /* it is no contraction only for having too few columns; see rewrite.h */

    /* The tile that stays in registers: `rows` by `vectors` of `lanes`. */
    int rows, vectors, lanes;
} kw_contraction;

/* False also for one that reuses too little to repay packing, which is better swept. */
bool kw_as_contraction(const kw_machine *machine, const kw_nest *nest, kw_contraction *found);

/* Sets `left` and `right` from `column`. False if the nest is no sum of two such factors. */
bool kw_find_factors(const kw_nest *nest, kw_contraction *c);

static inline bool kw_uses_amx(const kw_contraction *contraction) {
    return contraction->dot && contraction->dot->form == KW_DOT_AMX;
}

/* The points of the depth that one instruction takes. */
static inline int kw_depth_unit(const kw_contraction *contraction) {
    return contraction->group * (kw_uses_amx(contraction) ? KW_AMX_SIDE : 1);
}

/* The columns of a tile, and so of a panel of the packed right factor. */
static inline int kw_panel_width(const kw_contraction *contraction) {
    return contraction->vectors * contraction->lanes;
}

#endif
