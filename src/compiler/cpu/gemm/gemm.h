/* The code of a GEMM (plan/gemm.h), over a frame. */
#ifndef KW_COMPILER_CPU_GEMM_GEMM_H
#define KW_COMPILER_CPU_GEMM_GEMM_H

#include "compiler/cpu/gemm/microkernel.h"
#include "compiler/cpu/vector/loop.h"

/* `scratch` is aligned to a cache line. */
void kw_emit_gemm(kw_frame frame, const kw_gemm *g, MlirValue scratch);

/* Runs an epilogue over the frame, if there is one and `due` holds. */
void kw_emit_epilogue(const kw_frame *frame, const kw_vector_loop *epilogue, kw_predicate due);

/* matvec.c */
void kw_emit_matvec(kw_frame frame, const kw_matvec *m, MlirValue scratch);

/* thin.c: runs one batch as dot products if it is thin, and tells whether it is. */
kw_predicate kw_emit_thin_gemm(const kw_frame *batch, const kw_gemm *g, MlirValue scratch);

/* packing.c: a block of the RHS: a pointer, and the lanes from each panel to the next. */
typedef struct kw_panels {
    MlirValue first;
    kw_index stride;
} kw_panels;

kw_panels kw_packed_panels(const kw_gemm *g, MlirValue scratch);
MlirValue kw_panel_at(const kw_frame *block, const kw_gemm *g, kw_panels panels, kw_index column);

void kw_pack_rhs(const kw_frame *block, const kw_gemm *g, MlirValue scratch);

/* Packs the LHS's strip if need be, and says how the microkernel walks both operands.
 * `in_place` is whether the RHS is read where it lies. */
kw_microkernel kw_prepare_strip(const kw_frame *strip, const kw_gemm *g, MlirValue scratch,
                                kw_predicate in_place);

#endif
