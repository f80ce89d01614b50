#include "compiler/ir/census.h"

#include "compiler/ir/map.h"

typedef struct counter {
    kw_census *census;
    kw_map seen; /* names and types */
} counter;

bool kw_is_huge_vector(MlirType type) {
    double lanes = 1;
    for (intptr_t i = 0; mlirTypeIsAVector(type) && i < mlirShapedTypeGetRank(type); i++)
        lanes *= mlirShapedTypeGetDimSize(type, i);
    return lanes > KW_MOST_LANES;
}

static void count_type(counter *c, MlirType type) {
    if (!kw_map_add(&c->seen, type.ptr))
        return;
    c->census->traits |= (mlirTypeIsATensor(type) ? KW_HAS_TENSORS : 0) |
                         (kw_lacks_strides(type) ? KW_HAS_MAPPED_LAYOUTS : 0) |
                         (kw_is_huge_vector(type) ? KW_HAS_HUGE_VECTORS : 0) |
                         (kw_is_sparse(type) ? KW_HAS_SPARSE_TENSORS : 0) |
                         (kw_is_tiny_float(type) ? KW_HAS_TINY_FLOATS : 0);
}

static MlirWalkResult count_op(MlirOperation op, void *context) {
    counter *c = context;
    if (kw_map_add(&c->seen, mlirOperationGetName(op).ptr)) {
        kw_vec_push(&c->census->samples, op);
        c->census->traits |= kw_op_is(op, "sparse_tensor.") ? KW_HAS_SPARSE_TENSORS : 0;
    }
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        count_type(c, kw_result_type(op, i));
    if (kw_op_is(op, "func.func") && kw_body(op).ptr)
        for (intptr_t i = 0; i < mlirBlockGetNumArguments(kw_body(op)); i++)
            count_type(c, mlirValueGetType(mlirBlockGetArgument(kw_body(op), i)));
    return MlirWalkResultAdvance;
}

void kw_census_take(MlirOperation module, kw_census *census) {
    census->samples.count = census->traits = 0;
    counter c = {census};
    mlirOperationWalk(module, count_op, &c, MlirWalkPostOrder);
    kw_map_destroy(&c.seen);
}

bool kw_census_has(const kw_census *census, const char *names) {
    KW_EACH (sample, &census->samples)
        if (kw_op_is(*sample, names))
            return true;
    return false;
}
