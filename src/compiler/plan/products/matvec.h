/* A matrix times one vector, or a few: a decoder's step. It goes as fast as the matrix comes from
 * memory, which is fastest as one stream. So the rows go one at a time, and numbers that are stored
 * narrow are widened in registers. */
#ifndef KW_COMPILER_PLAN_PRODUCTS_MATVEC_H
#define KW_COMPILER_PLAN_PRODUCTS_MATVEC_H

#include "compiler/graph/runs.h"
#include "compiler/plan/vector.h"

enum { KW_MATVEC_SUMS = 4 /* for each vector */, KW_MOST_MATVEC_VECTORS = 8, KW_MOST_SCALES = 2 };
enum { KW_MATVEC_ROWS = 8 /* whose lanes are joined together */ };

/* In elements: what repays the joining of lanes, for a matrix that needs no widening. */
enum { KW_SHORTEST_PLAIN_ROW = 384 };

typedef struct kw_matvec {
    int matrix, vector; /* the nodes that are multiplied */
    int stream;         /* the matrix's largest load */
    int lanes;

    /* Dimensions; any but the first may be KW_NONE. */
    int along;   /* the reduction along which the stream is contiguous */
    int pieces;  /* a short reduction that takes the stream's elements apart */
    int groups;  /* the remaining reduction */
    int vectors; /* the few vectors, which share each row */
    kw_dims rows;

    int groups_at_once;
    bool unrolls; /* `along`, wholly */

    /* If not KW_NONE, an integer of four bits that picks the matrix's element from a table. */
    int code;
    bool signed_code;

    /* What is computed once for each group, as a scale of f16 is, is so for a whole row at once. */
    int scale_count, scale_nodes[KW_MOST_SCALES];
    kw_packing scales[KW_MOST_SCALES];
    int64_t scale_bytes; /* of each; the packed vector follows them */

    kw_packing packing; /* of the vectors, which then lie as the matrix does, and are aligned */
    int64_t sums_start, scratch_bytes;
} kw_matvec;

/* NULL if the nest is to run in another way. kw_plan_matvec_loops completes it. */
kw_matvec *kw_plan_matvec(kw_arena *arena, const kw_machine *machine, const kw_nest *nest);
void kw_plan_matvec_loops(kw_domain domain, kw_matvec *m);

/* matrices.c: before the nest is planned, gives it a better copy of a constant matrix. */
void kw_prepack_matrix(const kw_nest_run *run, const kw_machine *machine, kw_nest *nest);

static inline int kw_extent_or_one(const kw_nest *nest, int dim) {
    return dim == KW_NONE ? 1 : (int)nest->extents[dim].constant;
}

#endif
