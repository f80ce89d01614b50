/* Nests that run better in another form. Each function changes a nest so that it uses a temporary,
 * allocated at `b`, and returns the nest that fills or empties that; or NULL if it changes nothing.
 */
#ifndef KW_COMPILER_PLAN_REWRITE_H
#define KW_COMPILER_PLAN_REWRITE_H

#include "compiler/graph/contraction.h"

typedef kw_nest *kw_rewrite(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                            kw_nest *nest);

/* A product whose rows make better vectors than its columns gives its result transposed, and a nest
 * after it turns that back. */
kw_rewrite kw_turn_result;

/* A product with so few columns that a tile's vectors would be mostly empty sweeps as dot products,
 * for which a nest before it makes the right factor contiguous along the depth. */
kw_rewrite kw_turn_narrow_factor;

#endif
