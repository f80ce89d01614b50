/* The steps of the lowering that are ours. pipeline.c puts them in order among MLIR's passes. */
#ifndef KW_COMPILER_LOWER_STEPS_H
#define KW_COMPILER_LOWER_STEPS_H

#include "compiler/unit.h"

/* awaits.c */
kw_step kw_await_dependencies;
kw_step kw_group_values_as_tokens;
kw_step kw_outline_nested_awaits;

/* signatures.c */
kw_step kw_read_entries;
kw_step kw_drop_unreached;

/* transforms.c */
kw_step kw_apply_own_schedule;
kw_step kw_erase_schedules;
kw_step kw_decompose_softmax;
kw_step kw_decompose_packs;
kw_step kw_decompose_winograd;
kw_step kw_lower_scans;

/* Each of these has a file to itself. */
kw_step kw_rename_clashing_symbols;
kw_step kw_keep_endless_loops;
kw_step kw_drop_mapped_layouts;
kw_step kw_lower_dma;
kw_step kw_lower_indexing;
kw_step kw_split_functions;

#endif
