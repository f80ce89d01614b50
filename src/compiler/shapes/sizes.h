/* What is known of a function's sizes, after each operation of its first block in turn. A failed
 * assertion ends the call, so all that follows one may count on it. */
#ifndef KW_COMPILER_SHAPES_SIZES_H
#define KW_COMPILER_SHAPES_SIZES_H

#include "compiler/ir/build.h"
#include "compiler/ir/map.h"
#include "compiler/shapes/monomial.h"
#include "compiler/unit.h"

/* Zeroed but for its first two fields, it is ready. It remembers values by their address, so none
 * may be erased while it is in use. */
typedef struct kw_sizes {
    kw_unit *unit;
    bool may_require; /* it may add requirements to the function, in order to conclude more */
    kw_builder b;     /* before the operation that is being read */
    kw_map integers, shapes;    /* from a value to its monomial, or one for each axis */
    kw_map unknowns, built;     /* by the bytes of what they stand for */
    KW_VEC(kw_monomial) counts; /* of the tensors' elements */
    size_t age;
} kw_sizes;

void kw_sizes_read(kw_sizes *s, MlirOperation op);
void kw_sizes_destroy(kw_sizes *s);

/* An `index`, an i64 or an i1, which is 0 or 1. */
bool kw_is_size_type(MlirType type);

kw_monomial kw_integer_of(kw_sizes *s, MlirValue integer);
kw_monomial kw_size_of(kw_sizes *s, MlirValue shaped, intptr_t axis);

/* The size along `axis` that a `tensor.reshape` asks for. False if that is not plain to see. */
bool kw_requested_size(kw_sizes *s, MlirOperation reshape, intptr_t axis, kw_monomial *size);

/* A number that `x` is not below, without wrapping; INT64_MIN if there is none. */
int64_t kw_least_of(kw_sizes *s, kw_monomial x);

/* Equal monomials get one value, built at `s->b` the first time. */
MlirValue kw_build_monomial(kw_sizes *s, kw_monomial x, MlirType type);

/* Between the files of this folder. */

kw_monomial kw_new_unknown(kw_sizes *s, MlirValue value, intptr_t axis, int64_t least);
void kw_note_equal(kw_sizes *s, kw_monomial x, kw_monomial y);
void kw_read_integer(kw_sizes *s, MlirOperation op);
void kw_note_true(kw_sizes *s, MlirValue condition);

/* Each builds a better form of the operation at `s->b`, and returns its result; or else null. */
MlirValue kw_regroup_reshape(kw_sizes *s, MlirOperation reshape);
MlirValue kw_map_broadcast(kw_sizes *s, MlirOperation generic);

#endif
