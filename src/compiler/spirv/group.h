/* A group: nests (schedule/nest.h) that become one kernel.
 *
 * Its nests have their dimensions named alike. Each covers the same `rows`, and either all of the
 * same `columns` or none of them. Only the columns are ever reduced, and a row depends on no other,
 * so the threads of a row can pass values from nest to nest without going through memory. Softmax
 * is one group, and so is a product with its epilogue. */
#ifndef KW_COMPILER_SPIRV_GROUP_H
#define KW_COMPILER_SPIRV_GROUP_H

#include "compiler/graph/match.h"
#include "compiler/spirv/grid.h"
#include "compiler/spirv/spirv.h"

enum { KW_MAX_PHASES = 8 };

/* Some of a nest's outputs: those of its epilogue, or else the others. */
typedef struct kw_phase {
    const kw_nest *nest;
    const kw_output *outputs;
    int output_count;
    bool sweeps;                 /* it covers the columns */
    bool stored[KW_MAX_OUTPUTS]; /* something after the group may read that output */
} kw_phase;

typedef struct kw_group {
    const kw_nest *first; /* it has all the dimensions */
    kw_dims rows, columns;
    kw_phase phases[KW_MAX_PHASES];
    int phase_count;
} kw_group;

/* Takes nests from `*next` on: one, and if `extend` as many more as can join it. */
kw_group kw_gather_group(kw_arena *arena, const kw_nests *nests, size_t *next, bool extend);

/* Some dimensions, walked as one. The last changes fastest. */
typedef struct kw_line {
    const kw_nest *nest;
    int dims[KW_MAX_DIMS], count;
    kw_index length;
} kw_line;

/* In the order of `guide`'s strides, so that neighbouring threads touch neighbouring elements. */
kw_line kw_line_along(kw_builder *b, const kw_nest *nest, kw_dims dims, const kw_access *guide);

/* The load with the most elements among those that `node` needs, or NULL. */
const kw_access *kw_largest_load(const kw_nest *nest, int node);

/* The dimension along which the access has the shortest stride. */
int kw_fastest_dim(const kw_access *access);

/* A point of the group's box, with the values that have been computed there. */
typedef struct kw_spot {
    const struct kw_spot *row; /* the same point without its column, or NULL if this is that */
    MlirValue at[KW_MAX_DIMS];
    kw_predicate inside;
    MlirValue running[KW_MAX_OUTPUTS];
    MlirValue finished[KW_MAX_PHASES][KW_MAX_OUTPUTS]; /* a row's outputs */
    MlirValue nodes[KW_MAX_PHASES][KW_MAX_NODES];
} kw_spot;

/* A new spot with the place of `from`, which may be NULL, and none of its values. */
kw_spot *kw_spot_like(kw_arena *arena, const kw_spot *from);

void kw_spot_move(kw_builder *b, kw_spot *spot, const kw_line *line, kw_bounded position);

/* A node's value. What an earlier phase wrote is not loaded, but taken from that phase. */
MlirValue kw_spot_value(kw_builder *b, const kw_group *group, kw_spot *spot, int phase, int number);

/* Stores, if the spot is inside the box. */
void kw_spot_store(kw_builder *b, const kw_spot *spot, const kw_access *access, MlirValue value);

/* Computes the outputs of a phase that does not sweep. */
void kw_finish_phase(kw_builder *b, const kw_group *group, kw_spot *row, int phase);

/* Stores all that the row has finished. */
void kw_store_row(kw_builder *b, const kw_group *group, const kw_spot *row);

/* Generators: each makes the launches of a group. */
void kw_launch_pointwise(kw_arena *arena, kw_builder *b, const kw_group *group);
void kw_launch_reductions(kw_arena *arena, kw_builder *b, const kw_group *group);
void kw_launch_product(kw_arena *arena, kw_builder *b, const kw_group *group,
                       const kw_contraction *contraction);

/* Whether a contraction is better tiled than reduced row by row. */
bool kw_repays_tiles(const kw_nest *nest, const kw_contraction *contraction);

/* Whether a reduction has so few rows that each must be shared among workgroups. Nothing that
 * sweeps can then follow it in its kernel. */
bool kw_needs_splitting(const kw_nest *nest);

#endif
