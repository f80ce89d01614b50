#include "compiler/lower/refusals.h"

#include "compiler/ir/inspect.h"

static bool has_several_dimensions(MlirType type) {
    return mlirTypeIsAVector(type) && mlirShapedTypeGetRank(type) > 1;
}

static bool is_rare_float(MlirType type) {
    MlirType element = kw_element_of(type);
    if (mlirTypeIsAComplex(element))
        element = mlirComplexTypeGetElementType(element);
    return mlirTypeIsAFloat(element) && !mlirTypeIsAF16(element) && !mlirTypeIsABF16(element) &&
           !mlirTypeIsAF32(element) && !mlirTypeIsAF64(element);
}

static bool has_named_memory_space(MlirType type) {
    MlirAttribute space =
        mlirTypeIsAMemRef(type) ? mlirMemRefTypeGetMemorySpace(type) : (MlirAttribute){0};
    return space.ptr && !mlirAttributeIsAInteger(space);
}

static bool has_own_layout(MlirType type) {
    return mlirTypeIsAMemRef(type) && !kw_has_plain_layout(type);
}

static bool is_unranked(MlirType type) {
    return mlirTypeIsAShaped(type) && !mlirShapedTypeHasRank(type);
}

/* The types that lowerings commonly lack, the likeliest cause first. */
static const struct {
    bool (*holds)(MlirType type);
    const char *advice;
} causes[] = {
    {has_named_memory_space, "leave out the memory space, or give it as a number"},
    {is_rare_float, "compute in f32 or f64, between arith.extf and arith.truncf"},
    {kw_is_scalable, "use a vector of fixed size"},
    {is_unranked, "cast it to a known rank first"},
    {has_several_dimensions, "use vectors of one dimension, with vector.shape_cast"},
    {has_own_layout, "use a buffer with the plain layout, or one with static strides"},
};

/* The operands' types, and then the results'. */
static MlirType type_at(MlirOperation op, intptr_t i) {
    intptr_t operands = mlirOperationGetNumOperands(op);
    return i < operands ? kw_operand_type(op, i) : kw_result_type(op, i - operands);
}

kw_error *kw_refuse_operation(MlirOperation op) {
    intptr_t count = mlirOperationGetNumOperands(op) + mlirOperationGetNumResults(op);
    kw_text cause = {0};
    for (size_t c = 0; c < KW_COUNT(causes); c++) {
        for (intptr_t i = 0; i < count && !cause.size; i++) {
            if (!causes[c].holds(type_at(op, i)))
                continue;
            kw_text_printf(&cause, " on ");
            mlirTypePrint(type_at(op, i), kw_append_ref, &cause);
            kw_text_printf(&cause, "; %s", causes[c].advice);
        }
    }
    return kw_error_create_at(
        KW_ERROR_UNSUPPORTED, kw_op_location(op), "there is no lowering for this %s%s",
        kw_op_name(op), cause.size ? kw_text_string(&cause) : "; write it with other operations");
}

/* The outermost operation at the error's place; of those, one that the message names. */
static MlirOperation find_culprit(const kw_unit *unit, const kw_error *error) {
    kw_op_list ops = kw_collect(unit->module, NULL);
    MlirOperation culprit = {0};
    KW_EACH (op, &ops) {
        kw_location at = kw_op_location(*op);
        if (at.line != error->location.line || at.column != error->location.column ||
            kw_op_is(*op, "bufferization.to_tensor bufferization.to_buffer"))
            continue;
        culprit = *op;
        if (strstr(error->message, kw_op_name(*op)))
            break;
    }
    kw_vec_destroy(&ops);
    return culprit;
}

kw_error *kw_explain_refusal(const kw_unit *unit, kw_error *error) {
    if (!error || !error->location.line)
        return error;
    /* Some passes say "op was not bufferized", and leave the reader to guess which. */
    bool nameless = kw_span_starts_with(kw_span_of(error->message), "op ");
    if (!nameless && (unit->options->passes || !strstr(error->message, "failed to legalize")))
        return error;
    MlirOperation culprit = find_culprit(unit, error);
    if (!nameless || (culprit.ptr && mlirOperationGetNumResults(culprit) &&
                      is_unranked(kw_result_type(culprit, 0))))
        return culprit.ptr ? kw_refuse_operation(culprit) : error;
    return kw_error_create_at(error->kind, error->location, "%s%s",
                              culprit.ptr ? kw_op_name(culprit) : "an operation",
                              error->message + strlen("op"));
}
