/* Small steps on scalars and vectors that the legalizations share. */
#ifndef KW_COMPILER_LOWER_LEGALIZE_VALUES_H
#define KW_COMPILER_LOWER_LEGALIZE_VALUES_H

#include "compiler/ir/ops.h"

/* For the short arrays that building takes. It lasts as long as the job. */
kw_arena *kw_scratch(void);

/* As arith::AtomicRMWKind numbers them. */
typedef enum kw_reduction_kind {
    KW_COMBINE_ADDF,
    KW_COMBINE_ADDI,
    KW_COMBINE_ANDI,
    KW_COMBINE_ASSIGN,
    KW_COMBINE_MAXIMUMF,
    KW_COMBINE_MAXNUMF,
    KW_COMBINE_MAXSI,
    KW_COMBINE_MAXUI,
    KW_COMBINE_MINIMUMF,
    KW_COMBINE_MINNUMF,
    KW_COMBINE_MINSI,
    KW_COMBINE_MINUI,
    KW_COMBINE_MULF,
    KW_COMBINE_MULI,
    KW_COMBINE_ORI,
    KW_COMBINE_XORI,
} kw_reduction_kind;

MlirValue kw_emit_combine(kw_builder *b, kw_reduction_kind kind, MlirValue total, MlirValue term);

/* The value of `type` that `kind` combines with any other to give that other. */
MlirValue kw_emit_identity(kw_builder *b, kw_reduction_kind kind, MlirType type);

/* Converts each element with the operation `cast`, unless it is an `element` already. */
MlirValue kw_emit_cast(kw_builder *b, const char *cast, MlirType element, MlirValue value);

/* A vector's elements in another shape, or in one dimension. */
MlirValue kw_emit_reshape(kw_builder *b, MlirType type, MlirValue vector);
MlirValue kw_emit_flatten(kw_builder *b, MlirValue vector);

/* Dimension `i` of the result is dimension `permutation[i]` of the vector. */
MlirValue kw_emit_transpose(kw_builder *b, MlirValue vector, const int64_t *permutation);

/* Of a type's element; an index has 64. */
unsigned kw_element_bits(MlirType type);
int64_t kw_vector_lanes(MlirType vector);

/* Whether `bits` fill their place in an array: LLVM rounds that up to 1, 2, 4... bytes. */
static inline bool kw_fills_its_place(int64_t bits) {
    return bits >= 8 && (bits & (bits - 1)) == 0;
}

#endif
