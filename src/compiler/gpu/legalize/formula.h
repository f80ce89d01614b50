/* The formulas of compiler/math, in a kernel. Vulkan has no such functions for f64, and lets most
 * of those for f32 be wrong in half their digits, or entirely outside a small range. */
#ifndef KW_COMPILER_GPU_LEGALIZE_FORMULA_H
#define KW_COMPILER_GPU_LEGALIZE_FORMULA_H

#include "compiler/ir/build.h"

/* A function of scalars of f32 or f64, by its name in the `math` dialect: "exp". Null if there is
 * no such formula. */
MlirValue kw_build_formula(kw_builder *b, const char *name, kw_values operands);

/* One of SPIR-V's own operations, which no driver may regroup or fuse, even with --fast-math. */
MlirValue kw_build_exact(kw_builder *b, const char *name, kw_values operands);

/* Whether the sign bit of a float is set. */
MlirValue kw_build_sign_test(kw_builder *b, MlirValue x);

#endif
