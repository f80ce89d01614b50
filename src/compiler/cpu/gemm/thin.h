/* A product of dynamic size may turn out to have only a few rows or columns. It then sweeps as dot
 * products, as it would have had its size been static. */
#ifndef KW_COMPILER_CPU_GEMM_THIN_H
#define KW_COMPILER_CPU_GEMM_THIN_H

#include "compiler/cpu/gemm/gemm.h"

/* The scratch memory that kw_emit_thin_product needs. */
int64_t kw_thin_scratch_bytes(const kw_nest *nest, const kw_product *p);

/* Runs one batch of the product if it is thin, and tells whether it is. */
kw_predicate kw_emit_thin_product(const kw_frame *batch, const kw_product *p, MlirValue scratch);

#endif
