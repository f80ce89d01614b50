/* A `tensor.reshape` whose two shapes fall into groups of equal size is a collapse of the source's
 * groups, and then an expansion into the result's. Fusion can see through those. */
#include "bridge/enums.h"
#include "compiler/ir/ops.h"
#include "compiler/shapes/sizes.h"

#include <kernwright/type.h>

typedef struct side {
    MlirType type;
    intptr_t rank;
    kw_monomial sizes[KW_MAX_RANK];
    intptr_t ends[KW_MAX_RANK]; /* of each group */
    intptr_t groups, next;
} side;

/* Axes of size 1 go with the group before them. */
static void end_group(side *x) {
    while (x->next < x->rank && kw_monomial_is(x->sizes[x->next], 1))
        x->next++;
    x->ends[x->groups++] = x->next;
}

/* The side that has the smaller product so far takes its next axis. */
static bool find_groups(kw_sizes *s, side *from, side *to) {
    while (from->next < from->rank && to->next < to->rank) {
        kw_monomial x = from->sizes[from->next++], y = to->sizes[to->next++];
        while (!kw_monomials_equal(x, y)) {
            bool grows = to->next == to->rank ||
                         (from->next < from->rank && !kw_monomial_divide(x, y, &(kw_monomial){0}) &&
                          (x.degree != y.degree ? x.degree < y.degree : x.factor < y.factor));
            side *behind = grows ? from : to;
            kw_monomial *product = grows ? &x : &y;
            if (behind->next == behind->rank ||
                !kw_monomial_multiply(*product, behind->sizes[behind->next], product))
                return false;
            behind->next++;
        }
        if (kw_least_of(s, x) < 0)
            return false;
        end_group(from);
        end_group(to);
    }
    return from->next == from->rank && to->next == to->rank;
}

/* With one axis for each group. */
static MlirType grouped_type(const side *x) {
    int64_t shape[KW_MAX_RANK];
    for (intptr_t group = 0, axis = 0; group < x->groups; group++)
        for (shape[group] = 1; axis < x->ends[group]; axis++)
            shape[group] = shape[group] == KW_DYNAMIC || mlirShapedTypeIsDynamicDim(x->type, axis)
                               ? KW_DYNAMIC
                               : shape[group] * mlirShapedTypeGetDimSize(x->type, axis);
    return mlirRankedTensorTypeGet(x->groups, shape, kw_element_of(x->type), (MlirAttribute){0});
}

static MlirAttribute reassociation_of(const kw_builder *b, const side *x) {
    MlirAttribute groups[KW_MAX_RANK], axes[KW_MAX_RANK];
    for (intptr_t axis = 0; axis < x->rank; axis++)
        axes[axis] = kw_integer(b, 64, axis);
    for (intptr_t group = 0, start = 0; group < x->groups; start = x->ends[group++])
        groups[group] = mlirArrayAttrGet(b->context, x->ends[group] - start, axes + start);
    return mlirArrayAttrGet(b->context, x->groups, groups);
}

static MlirValue expand(kw_sizes *s, MlirValue tensor, const side *to) {
    kw_builder *b = &s->b;
    MlirValue operands[KW_MAX_RANK + 1] = {tensor};
    int64_t shape[KW_MAX_RANK];
    size_t count = 1;
    for (intptr_t axis = 0; axis < to->rank; axis++)
        if ((shape[axis] = mlirShapedTypeGetDimSize(to->type, axis)) == KW_DYNAMIC)
            operands[count++] = kw_build_monomial(s, to->sizes[axis], mlirIndexTypeGet(b->context));
    return KW_BUILD_VALUE(
        b, "tensor.expand_shape", {operands, count}, KW_TYPES(to->type),
        {{"reassociation", reassociation_of(b, to)},
         {"static_output_shape", mlirDenseI64ArrayGet(b->context, to->rank, shape)}});
}

static bool read_side(MlirType type, side *x) {
    *x = (side){type};
    if (mlirTypeIsARankedTensor(type) && !mlirRankedTensorTypeGetEncoding(type).ptr)
        x->rank = mlirShapedTypeGetRank(type);
    return x->rank > 0 && x->rank <= KW_MAX_RANK;
}

MlirValue kw_regroup_reshape(kw_sizes *s, MlirOperation reshape) {
    MlirValue tensor = kw_operand(reshape, 0), none = {0};
    side from, to;
    if (!read_side(mlirValueGetType(tensor), &from) || !read_side(kw_result_type(reshape, 0), &to))
        return none;
    for (intptr_t axis = 0; axis < from.rank; axis++)
        if ((from.sizes[axis] = kw_size_of(s, tensor, axis)).factor <= 0)
            return none;
    for (intptr_t axis = 0; axis < to.rank; axis++) {
        kw_monomial *size = &to.sizes[axis];
        if (!kw_requested_size(s, reshape, axis, size) || size->factor <= 0 ||
            size->factor > INT32_MAX || kw_least_of(s, *size) < 0 ||
            (mlirShapedTypeIsStaticDim(to.type, axis) &&
             !kw_monomial_is(*size, mlirShapedTypeGetDimSize(to.type, axis))))
            return none;
    }
    if (!find_groups(s, &from, &to))
        return none;
    if (from.groups < from.rank)
        tensor = KW_BUILD_VALUE(&s->b, "tensor.collapse_shape", KW_VALUES(tensor),
                                KW_TYPES(grouped_type(&from)),
                                {{"reassociation", reassociation_of(&s->b, &from)}});
    tensor = kw_convert(&s->b, "tensor.cast", grouped_type(&to), tensor);
    return to.groups < to.rank ? expand(s, tensor, &to) : tensor;
}
