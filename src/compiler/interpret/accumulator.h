/* Reductions whose terms a compiler may take in any order. An accumulator takes them in the
 * source's order, and bounds what every other order could give. */
#ifndef KW_COMPILER_INTERPRET_ACCUMULATOR_H
#define KW_COMPILER_INTERPRET_ACCUMULATOR_H

#include "compiler/interpret/program.h"

/* A zeroed one has no terms. */
typedef struct kwi_accumulator {
    kwi_cell value;
    int64_t count;

    /* Of a floating-point sum or product. */
    double low,
        high; /* the finite terms' ends, added; or the magnitudes below and above 1, multiplied */
    double magnitude; /* the finite terms', added */
    double quantum;   /* a power of two that divides every term; 0 if one is loose */
    bool is_wild;     /* a term may or may not be infinite */
} kwi_accumulator;

typedef struct kwi_reduction {
    const kwi_instr *in;
    const kwi_operation *step; /* such as arith.addf */
    const kwi_format *format;
    bool is_sum, is_product; /* of floating point */
    bool is_widened;         /* f16 or bf16, summed in f32 */
} kwi_reduction;

kwi_reduction kwi_reduction_by(const kwi_instr *in, const char *step, const kwi_format *format);

/* The operation that one of MLIR's `AtomicRMWKind`s stands for; NULL for `assign`. */
const char *kwi_atomic_step(int64_t kind);

/* What changes nothing. */
kwi_cell kwi_identity(const kwi_reduction *reduction);

/* The initial value is the first term. */
void kwi_accumulate(const kwi_reduction *reduction, kwi_accumulator *accumulator,
                    const kwi_cell *term);

kwi_cell kwi_total(const kwi_reduction *reduction, const kwi_accumulator *accumulator);

#endif
