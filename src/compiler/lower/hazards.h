/* The cases in which one of MLIR's rewrites is wrong, as tests on the operation that it would
 * rewrite. workarounds.c pairs each with its rewrite. */
#ifndef KW_COMPILER_LOWER_HAZARDS_H
#define KW_COMPILER_LOWER_HAZARDS_H

#include "compiler/ir/inspect.h"

typedef bool kw_hazard(MlirOperation op);

kw_hazard kw_has_dynamic_result;
kw_hazard kw_has_odd_width;
kw_hazard kw_resizes_buffer_elements;
kw_hazard kw_has_unreachable_block;
kw_hazard kw_has_overflow_flags;
kw_hazard kw_has_variable_divisor;
kw_hazard kw_has_scalable_vector;
kw_hazard kw_has_unsafe_affine_map;
kw_hazard kw_holds_back_other_steps;
kw_hazard kw_has_computed_size;
kw_hazard kw_visits_part_of_operand;
kw_hazard kw_keeps_unit_size;
kw_hazard kw_measures_ambiguous_view;
kw_hazard kw_has_negative_offset;
kw_hazard kw_restates_dynamic_layout;
kw_hazard kw_reads_inserted_slice;
kw_hazard kw_is_irregular_transfer;
kw_hazard kw_reads_unfusable_sum;
kw_hazard kw_reads_update;
kw_hazard kw_feeds_later_insert;

#endif
