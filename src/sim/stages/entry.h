/* The entry stage: the block's instructions, over and over. */
#ifndef KW_SIM_STAGES_ENTRY_H
#define KW_SIM_STAGES_ENTRY_H

#include "sim/plan.h"

/* A place in that stream. */
typedef struct kw_cursor {
    const kw_sim_op *op;
    int64_t sequence;
} kw_cursor;

static inline kw_cursor kw_entry_start(const kw_sim_plan *plan) {
    return (kw_cursor){plan->ops, 0};
}

static inline void kw_entry_advance(kw_cursor *cursor) {
    *cursor = (kw_cursor){cursor->op->next, cursor->sequence + 1};
}

#endif
