/* Random arguments. Each call has a style, from tame numbers that any kernel takes to the edges of
 * their types. */
#ifndef KW_VERIFY_DRAW_H
#define KW_VERIFY_DRAW_H

#include "format/interpretation.h"

#include <kernwright/verify.h>

enum { KW_STYLE_COUNT = 12 };

typedef struct kw_draw {
    const kw_signature *entry;
    const kw_verify_options *options;
    kw_dense_list given;
    kw_arena *arena;
} kw_draw;

/* Whether each call would get the same arguments. */
bool kw_draws_nothing(const kw_draw *draw);

/* Whether some size is neither in the signature nor given. */
bool kw_draws_sizes(const kw_draw *draw);

kw_error *kw_draw_arguments(const kw_draw *draw, size_t call, kw_dense_list *arguments);

/* Two sizes had to be equal. Makes every drawn size that is one of them the other, or else tells
 * that none is. */
bool kw_unify_sizes(const kw_draw *draw, size_t call, const int64_t *mismatch,
                    kw_dense_list *arguments);

#endif
