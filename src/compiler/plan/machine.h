/* What a plan needs to know of its target. */
#ifndef KW_COMPILER_PLAN_MACHINE_H
#define KW_COMPILER_PLAN_MACHINE_H

#include "compiler/unit.h"

/* The types that dot products multiply, as members of a set. */
typedef enum kw_narrow {
    KW_AS_S8 = 1,
    KW_AS_U8 = 2,
    KW_AS_S16 = 4,
    KW_AS_BF16 = 8,
    KW_AS_F16 = 16
} kw_narrow;

#define KW_AS_BYTES (KW_AS_S8 | KW_AS_U8)

/* An instruction that multiplies narrow numbers and sums each 32 bits' worth of the products. */
typedef struct kw_dot {
    const char *feature, *intrinsic;
    int vector_bits;
    kw_narrow lhs, rhs;
    enum {
        KW_DOT_ALONE,
        KW_DOT_ACCUMULATES, /* its first operand is the running sum */
        KW_DOT_AMX,         /* the same on whole matrices; see cpu/gemm/amx.c */
    } form;
    const char *fast_with; /* a feature that marks the CPUs where it gains; NULL for all */
} kw_dot;

typedef struct kw_machine {
    const kw_target *target;
    int vector_bits, registers;
    bool lopsided_maximum; /* its instruction gives the second operand for NaNs and for zeros */
    int masked_bytes;      /* the smallest element that loads and stores can mask, or 0 */
    bool slow_division;    /* of vectors, beside their fused multiply-adds */
    bool masks_stores;     /* as fast as it stores whole vectors */
    const char *vector_register; /* as a constraint in inline assembly, or NULL */
    const char *table_lookup;    /* the intrinsic that picks among 16 f32 by low bits, or NULL */
    int narrow_bytes;            /* as for kw_is_gemm: half a vector */
    int64_t block_bytes;         /* what may be kept in the second-level cache */

    /* kw_machine_of leaves these false. */
    bool allows_bf16;
    bool outgrows_caches; /* the weights and the arguments are so large that they stream */
} kw_machine;

kw_machine kw_machine_of(const kw_target *target);

/* The same, with what depends on the unit and on the function that holds `site`. */
kw_machine kw_machine_at(const kw_unit *unit, MlirBlock site);

/* The best instruction for operands whose values fit these sets of types, or NULL. One for vectors
 * may want the RHS's bytes in the other signedness. */
const kw_dot *kw_find_dot(const kw_machine *machine, unsigned lhs, unsigned rhs, bool amx);

#endif
