/* Inline code for math functions, which vectorizes where calls to libm cannot.
 *
 * It takes two steps. In MLIR, chosen `math` operations become calls to "kw.math.NAME.N". In LLVM
 * IR those get their bodies, once for each type, and after --fast-math has marked the user's
 * arithmetic, since the bodies depend on exact rounding. */
#ifndef KW_COMPILER_MATH_MATH_H
#define KW_COMPILER_MATH_MATH_H

#include "compiler/unit.h"

#include <llvm-c/Types.h>

#define KW_MATH_PREFIX "kw.math."

kw_error *kw_choose_inline_math(kw_unit *unit);
void kw_define_inline_math(LLVMModuleRef module, const kw_target *target);

/* Builds a faster form of an instruction that divides vectors of integers; NULL for any other. It
 * comes after the optimizer, which knows more of the plain one. */
LLVMValueRef kw_divide_in_floats(LLVMBuilderRef builder, LLVMValueRef division);

/* Whether a fused multiply-add is one instruction. */
bool kw_has_fma(const kw_target *target);

#endif
