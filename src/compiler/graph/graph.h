/* What a function computes, apart from how any target runs it.
 *
 *     linalg on memrefs ──read──> nests ──match──> patterns ──fuse──> fewer nests ──> plan/
 *
 * A nest (nest.h) is a box of loops around a graph of scalar operations. Each run of them (runs.h)
 * goes to a back end. What cannot be read stays linalg, and later becomes plain loops. */
#ifndef KW_COMPILER_GRAPH_GRAPH_H
#define KW_COMPILER_GRAPH_GRAPH_H

#include "compiler/unit.h"

/* The steps before bufferization, in order. The first moves slices towards the arguments. */
kw_error *kw_hoist_slices(kw_unit *unit);

/* Moves concatenations towards the results, and interleaves those of a few columns. */
kw_error *kw_sink_concatenations(kw_unit *unit);

/* Puts the channels of images last, for as long as that pays. */
kw_error *kw_choose_layouts(kw_unit *unit);

/* Gives costly work on a broadcast operand an operation of its own. */
kw_error *kw_lift_invariants(kw_unit *unit);

/* Takes away the reshapes that would keep operations from fusing. */
kw_error *kw_schedule_reshapes(kw_unit *unit);

/* Gives each result a buffer of its own, for fusion to take away. */
kw_error *kw_schedule_tensors(kw_unit *unit);

/* After bufferization, for any device: makes sums of f16 and bf16 accumulate in f32. */
kw_error *kw_widen_half_sums(kw_unit *unit);

#endif
