/* Pairs of instructions that a CPU runs as one, for CPUs that have only LLVM's tables. Those tables
 * time each instruction alone, but the CPU's features name the pairs, for LLVM's scheduler. */
#ifndef KW_HARDWARE_PASSES_FUSION_H
#define KW_HARDWARE_PASSES_FUSION_H

#include "hardware/passes/micro_ops.h"

/* A mask of the kinds of pair. */
typedef uint32_t kw_fusions;

kw_fusions kw_fusions_of(const kw_target *target);

/* Lets the first of each pair do the work of both. */
void kw_fuse_pairs(kw_fusions fusions, kw_micro_ops *parts, kw_arena *arena);

#endif
