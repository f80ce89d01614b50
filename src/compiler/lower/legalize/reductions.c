/* Reductions of vectors. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

/* The attribute of a vector::CombiningKind has no reader in the C API, so it is told by its text.
 */
static kw_reduction_kind kind_of(MlirOperation op) {
    static const struct {
        const char *name;
        kw_reduction_kind kind;
    } kinds[] = {
        {"mul", KW_COMBINE_MULI},
        {"minui", KW_COMBINE_MINUI},
        {"minsi", KW_COMBINE_MINSI},
        {"minnumf", KW_COMBINE_MINNUMF},
        {"maxui", KW_COMBINE_MAXUI},
        {"maxsi", KW_COMBINE_MAXSI},
        {"maxnumf", KW_COMBINE_MAXNUMF},
        {"and", KW_COMBINE_ANDI},
        {"or", KW_COMBINE_ORI},
        {"xor", KW_COMBINE_XORI},
        {"minimumf", KW_COMBINE_MINIMUMF},
        {"maximumf", KW_COMBINE_MAXIMUMF},
    };
    MlirAttribute given = kw_attribute(op, "kind");
    kw_reduction_kind kind = KW_COMBINE_ADDI;
    for (size_t i = 0; i < KW_COUNT(kinds); i++)
        if (mlirAttributeEqual(given, kw_parse_attribute(mlirOperationGetContext(op),
                                                         "#vector.kind<%s>", kinds[i].name)))
            kind = kinds[i].kind;
    if (!mlirTypeIsAFloat(kw_element_of(kw_result_type(op, 0))))
        return kind;
    return kind == KW_COMBINE_ADDI   ? KW_COMBINE_ADDF
           : kind == KW_COMBINE_MULI ? KW_COMBINE_MULF
                                     : kind;
}

/* A lane that is masked off takes the identity, and the reduction leaves its mask. */
void kw_legalize_masked_reduction(kw_builder *b, kw_arena *, MlirOperation op) {
    MlirOperation reduction = mlirBlockGetFirstOperation(kw_body(op));
    if (!kw_op_is(reduction, "vector.reduction vector.multi_reduction"))
        return;
    MlirValue identity = kw_emit_identity(b, kind_of(reduction), kw_operand_type(reduction, 0));
    mlirOperationSetOperand(
        reduction, 0, kw_emit_select(b, kw_operand(op, 0), kw_operand(reduction, 0), identity));
    mlirOperationMoveBefore(reduction, op);
    kw_replace(op, KW_VALUES(mlirOperationGetResult(reduction, 0)));
}

/* With no dimension to reduce, each element still meets its accumulator. */
void kw_legalize_empty_reduction(kw_builder *b, kw_arena *, MlirOperation op) {
    if (mlirDenseArrayGetNumElements(kw_attribute(op, "reduction_dims")) == 0)
        kw_replace(
            op, KW_VALUES(kw_emit_combine(b, kind_of(op), kw_operand(op, 1), kw_operand(op, 0))));
}
