/* Loops and branches. Opening one moves the builder inside it, and closing it moves it back.
 *
 *     MlirValue sum = zero;
 *     kw_scope loop = kw_open_loop(b, start, count, kw_known(1), (kw_carried){&sum, 1});
 *     sum = ...sum...loop.index...;
 *     kw_close(b, &loop);                    `sum` is now the loop's result
 */
#ifndef KW_COMPILER_IR_CONTROL_H
#define KW_COMPILER_IR_CONTROL_H

#include "compiler/ir/index.h"

/* Variables of the caller that hold what a scope yields. */
typedef struct kw_carried {
    MlirValue *items;
    size_t count;
} kw_carried;

#define KW_NOTHING ((kw_carried){0})

typedef struct kw_scope {
    MlirOperation op; /* null for what is known to run once, and so needs none */
    kw_builder outside;
    kw_carried carried;
    kw_index index;
} kw_scope;

/* A plain `scf.for` from 0, over any type of integer. */
kw_scope kw_open_for(kw_builder *b, MlirValue end, MlirValue step, kw_carried carried);

/* LLVM will neither unroll nor vectorize the loop of its own accord. */
kw_scope kw_open_loop(kw_builder *b, kw_index start, kw_index count, kw_index step,
                      kw_carried carried);

static inline kw_scope kw_open_steps(kw_builder *b, kw_index end, int64_t step,
                                     kw_carried carried) {
    return kw_open_loop(b, kw_known(0), end, kw_known(step), carried);
}

void kw_unroll(const kw_scope *loop, int times);

/* A branch that yields nothing. */
kw_scope kw_open_if(kw_builder *b, kw_predicate condition);

/* A branch whose two arms each set all of `results` to values of `type`. */
kw_scope kw_open_choice(kw_builder *b, kw_predicate condition, MlirType type, kw_carried results);
void kw_otherwise(kw_builder *b, const kw_scope *choice);

void kw_close(kw_builder *b, const kw_scope *scope);

/* Closes nested scopes, the last first. */
void kw_close_all(kw_builder *b, const kw_scope *scopes, int count);

#endif
