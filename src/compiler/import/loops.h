/* Loops over tensors. Each `begin` moves the importer's builder into the new body, and its `end`
 * moves it out again. */
#ifndef KW_COMPILER_IMPORT_LOOPS_H
#define KW_COMPILER_IMPORT_LOOPS_H

#include "compiler/import/tensors.h"

/* An `scf.for`. It gives the number of the round, and `*carried` becomes that round's tensor. */
MlirValue kw_begin_for(kw_importer *im, MlirValue rounds, kw_tensor *carried);
kw_tensor kw_end_for(kw_importer *im, kw_tensor next);

/* An operand of a `linalg.generic`, with its subscripts as in "d0, d1 * 2 + d3". With none, they
 * are the parallel loops in order. */
typedef struct kw_subscripted {
    kw_tensor tensor;
    const char *subscripts;
} kw_subscripted;

enum { KW_MOST_GENERIC_INPUTS = 9, KW_MOST_GENERIC_OUTPUTS = 8 };

typedef struct kw_generic {
    const char *loops; /* 'p' for parallel, 'r' for a reduction; NULL for a 'p' a dimension */
    kw_subscripted inputs[KW_MOST_GENERIC_INPUTS], outputs[KW_MOST_GENERIC_OUTPUTS];

    /* kw_begin_generic sets these: the elements, as signless scalars. */
    MlirValue in[KW_MOST_GENERIC_INPUTS], out[KW_MOST_GENERIC_OUTPUTS];
} kw_generic;

/* At the end the outputs hold the results, and the first is returned. */
void kw_begin_generic(kw_importer *im, kw_generic *generic);
kw_tensor kw_end_generic(kw_importer *im, kw_generic *generic, kw_values yielded);

/* In a body, the position in a loop. */
MlirValue kw_generic_index(kw_importer *im, size_t loop);

/* Gives an operand the `wanted` sizes, but for those that are statically one. Subscripts cannot say
 * that a dynamic size may be one, so the elements are then repeated, in the runs that need it. */
kw_tensor kw_tensor_broadcast(kw_importer *im, kw_tensor tensor, const MlirValue *wanted,
                              size_t operand);

/* Begins a generic over `inputs`, which are broadcast to one shape as in NumPy. */
kw_generic kw_begin_elementwise(kw_importer *im, const kw_tensor *inputs, size_t count,
                                MlirType result);

#endif
