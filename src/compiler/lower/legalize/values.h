/* Small steps on scalars and vectors that the legalizations share. */
#ifndef KW_COMPILER_LOWER_LEGALIZE_VALUES_H
#define KW_COMPILER_LOWER_LEGALIZE_VALUES_H

#include "compiler/ir/combiners.h"

/* For the short arrays that building takes. It lasts as long as the job. */
kw_arena *kw_scratch(void);

/* Converts each element with the operation `cast`, unless it is an `element` already. */
MlirValue kw_emit_cast(kw_builder *b, const char *cast, MlirType element, MlirValue value);

/* A vector's elements in another shape, or in one dimension. */
MlirValue kw_emit_reshape(kw_builder *b, MlirType type, MlirValue vector);
MlirValue kw_emit_flatten(kw_builder *b, MlirValue vector);

/* Dimension `i` of the result is dimension `permutation[i]` of the vector. */
MlirValue kw_emit_transpose(kw_builder *b, MlirValue vector, const int64_t *permutation);

int64_t kw_vector_lanes(MlirType vector);

/* Whether `bits` fill their place in an array: LLVM rounds that up to 1, 2, 4... bytes. */
static inline bool kw_fills_its_place(int64_t bits) {
    return bits >= 8 && (bits & (bits - 1)) == 0;
}

#endif
