/* What a function computes, apart from how any target runs it.
 *
 *     linalg on memrefs ──read──> nests ──match──> patterns ──fuse──> fewer nests ──> plan/
 *
 * A nest (nest.h) is a box of loops around a graph of scalar operations. Each run of them (runs.h)
 * goes to a back end. What cannot be read stays linalg, and later becomes plain loops. */
#ifndef KW_COMPILER_GRAPH_GRAPH_H
#define KW_COMPILER_GRAPH_GRAPH_H

#include "compiler/unit.h"

/* Before bufferization: puts the channels of images last, for as long as that pays. */
kw_error *kw_choose_layouts(kw_unit *unit);

/* layouts/concat.c: its last act, for concatenations of a few columns. */
void kw_interleave_concatenations(kw_unit *unit);

/* Then: takes away the reshapes that would keep operations from fusing. */
kw_error *kw_schedule_reshapes(kw_unit *unit);

/* And then: gives each result a buffer of its own, for fusion to take away. */
kw_error *kw_schedule_tensors(kw_unit *unit);

/* After bufferization, for any device: makes sums of f16 and bf16 accumulate in f32. */
kw_error *kw_widen_half_sums(kw_unit *unit);

#endif
