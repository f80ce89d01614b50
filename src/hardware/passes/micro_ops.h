/* A block whose instructions have been split into the parts that hardware runs apart. */
#ifndef KW_HARDWARE_PASSES_MICRO_OPS_H
#define KW_HARDWARE_PASSES_MICRO_OPS_H

#include "base/arena.h"

#include <kernwright/predict.h>

/* A write with no name is to memory, or stays within its instruction. */
typedef struct kw_micro_ops {
    kw_block block;
    uint32_t *origins; /* the instruction behind each, in order; NULL if nothing was split */
} kw_micro_ops;

/* For CPUs that have only LLVM's tables: parts an access from the update of its base register. */
kw_micro_ops kw_split_write_backs(const kw_block *block, kw_arena *arena);

/* Turns an analysis of the parts into one of the instructions that they came from. */
void kw_micro_ops_fold(const kw_micro_ops *parts, const kw_block *whole, kw_analysis *analysis);

/* The same for a chain, whose new length it returns. */
size_t kw_micro_ops_fold_chain(const kw_micro_ops *parts, kw_chain_link *links, size_t length);

#endif
