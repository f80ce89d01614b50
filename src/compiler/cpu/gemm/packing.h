/* The factors of a product, laid out for its microkernel.
 *
 * A block of the right factor becomes panels as wide as a tile, each of which holds the steps of
 * the depth one after another. For a dot product, a lane holds several steps side by side. */
#ifndef KW_COMPILER_CPU_GEMM_PACKING_H
#define KW_COMPILER_CPU_GEMM_PACKING_H

#include "compiler/cpu/gemm/gemm.h"
#include "compiler/cpu/gemm/microkernel.h"

enum { KW_PACKED_AT_ONCE = 16 }; /* rows of the right factor, each a stream to prefetch */

/* A block of the right factor: a pointer, and the lanes from each panel to the next. */
typedef struct kw_panels {
    MlirValue first;
    kw_index stride;
} kw_panels;

kw_panels kw_packed_panels(const kw_product *p, MlirValue scratch);
MlirValue kw_panel_at(const kw_frame *block, const kw_product *p, kw_panels panels,
                      kw_index column);

void kw_pack_right(const kw_frame *block, const kw_product *p, MlirValue scratch);

/* Packs the left factor's strip if need be, and says how the microkernel walks both factors.
 * `in_place` is whether the right factor is read where it lies. */
kw_microkernel kw_prepare_strip(const kw_frame *strip, const kw_product *p, MlirValue scratch,
                                kw_predicate in_place);

#endif
