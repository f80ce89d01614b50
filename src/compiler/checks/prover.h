/* Proves that a condition holds where it is tested, from the loops, branches and requirements
 * around it. Given a loop, it may also assume guards: conditions that can be tested before that
 * loop. It is sound and incomplete. */
#ifndef KW_COMPILER_CHECKS_PROVER_H
#define KW_COMPILER_CHECKS_PROVER_H

#include "compiler/checks/symbolic.h"

typedef KW_VEC(kw_linear) kw_linear_list;

/* Zeroed but for `symbolic.loop`, it is ready. */
typedef struct kw_prover {
    kw_symbolic symbolic;
    kw_map requirements;   /* from a block to those noted in it */
    kw_linear_list facts;  /* forms that are not negative at the place in question */
    kw_linear_list guards; /* invariant forms that the proofs so far take not to be negative */
    bool loose;            /* the last proof may have allowed for values that never occur */
    int steps;             /* left for this proof */
} kw_prover;

void kw_prover_destroy(kw_prover *p);

/* Later proofs in `block` may count on `condition`, so they must come in the program's order. */
void kw_prover_note_requirement(kw_prover *p, MlirValue condition, MlirBlock block);

/* Whether `condition` is true whenever control is in `block`. */
bool kw_prove(kw_prover *p, MlirValue condition, MlirBlock block);

#endif
