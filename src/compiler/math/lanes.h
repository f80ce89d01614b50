/* Arithmetic in LLVM IR on one type: f32 or f64, or a vector of either. */
#ifndef KW_COMPILER_MATH_LANES_H
#define KW_COMPILER_MATH_LANES_H

#include "base/text.h"

#include <llvm-c/Core.h>

typedef LLVMValueRef kw_lanes;

typedef struct kw_lane_builder {
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef real, whole; /* the type, and integers of the same width */
    bool wide;               /* f64 */
    bool avx512, has_fma;
    bool on_device; /* there is no libm, no branch, no other type, and no promise of an FMA */
} kw_lane_builder;

/* A builder for as many lanes as `like` has. */
kw_lane_builder kw_lane_builder_for(LLVMModuleRef module, LLVMBuilderRef builder, LLVMTypeRef like,
                                    bool wide);

/* `element`, or a vector of it as long as `like`. */
LLVMTypeRef kw_lanes_of(LLVMTypeRef like, LLVMTypeRef element);

/* The same constant in every lane. */
kw_lanes kw_real(const kw_lane_builder *m, double value);
kw_lanes kw_whole(const kw_lane_builder *m, uint64_t value);

/* Calls an intrinsic that is overloaded on the type of its first operand. */
kw_lanes kw_intrinsic(const kw_lane_builder *m, const char *name, kw_lanes *operands);

/* Whether the lanes fill whole registers of AVX-512, which these three need. */
bool kw_fills_avx512(const kw_lane_builder *m);

/* x 2^n, for a whole n. */
kw_lanes kw_scale(const kw_lane_builder *m, kw_lanes x, kw_lanes n);

/* The floor of log2 |x|, infinite for zeros and infinities. */
kw_lanes kw_exponent(const kw_lane_builder *m, kw_lanes x);

/* From 1 up to 2; 1 for zeros and infinity, and NaN for a negative x. */
kw_lanes kw_significand(const kw_lane_builder *m, kw_lanes x);

#endif
