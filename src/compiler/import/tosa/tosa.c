/* Finds each operation's rule, and sees that its operands suit it. */
#include "compiler/import/tosa/tosa.h"

#include "compiler/import/dialects.h"
#include "compiler/ir/passes.h"

#include <inttypes.h>

size_t kw_tosa_axis(kw_importer *im, kw_tensor tensor) {
    int64_t axis = kw_import_number(im, "axis");
    if (axis >= 0 && axis < (int64_t)tensor.sizes.count)
        return axis;
    kw_import_refuse(im, "has axis %" PRId64 ", but its operand has rank %zu", axis,
                     tensor.sizes.count);
    return 0;
}

static const kw_tosa_rule *find_rule(MlirOperation op) {
    static const kw_tosa_rule *const tables[] = {kw_tosa_layout_rules,    kw_tosa_elementwise_rules,
                                                 kw_tosa_shape_rules,     kw_tosa_window_rules,
                                                 kw_tosa_reduction_rules, kw_tosa_control_rules};
    for (size_t i = 0; i < KW_COUNT(tables); i++)
        for (const kw_tosa_rule *rule = tables[i]; rule->names; rule++)
            if (kw_op_is(op, rule->names))
                return rule;
    return NULL;
}

static void check_elements(kw_importer *im, const kw_tosa_rule *rule, MlirType type, bool first) {
    MlirType element = kw_element_of(type);
    bool is_float = mlirTypeIsAFloat(element);
    if (kw_is_unsigned_type(element) && !(rule->elements & KW_TOSA_UNSIGNED))
        kw_import_refuse(im, "cannot compute on unsigned elements; put a tosa.cast or "
                             "tosa.rescale before it");
    else if (mlirTypeIsATensor(type) && !is_float && !mlirTypeIsAInteger(element))
        kw_import_refuse(im, "has elements that are neither integers nor floats");
    else if (first && !(rule->elements & (is_float ? KW_TOSA_FLOATS : KW_TOSA_INTEGERS)))
        kw_import_refuse(im, "is not defined on %s; put a tosa.cast before it",
                         is_float ? "floats" : "integers");
}

static void check_operands(kw_importer *im, const kw_tosa_rule *rule) {
    bool only_forwards = kw_op_is(im->op, "tosa.while_loop tosa.yield");
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(im->op); i++) {
        MlirType type = kw_operand_type(im->op, i);
        check_elements(im, rule, type, i == 0);
        if (mlirTypeIsATensor(type) && !only_forwards && !kw_rank_is_known(kw_operand(im->op, i)))
            kw_import_refuse(im, "needs the rank of operand %td; put a tensor.cast before it",
                             i + 1);
    }
    for (intptr_t i = 0; i < mlirOperationGetNumResults(im->op); i++)
        check_elements(im, rule, kw_result_type(im->op, i), false);

    /* MLIR's verifier has not seen the ranks that were inferred. */
    for (intptr_t i = 0; rule->ranks && rule->ranks[i] && !im->error; i++) {
        size_t rank = kw_tensor_operand(im, i).sizes.count;
        if (rank != (size_t)(rule->ranks[i] - '0'))
            kw_import_refuse(im, "needs rank %c for operand %td, which has rank %zu",
                             rule->ranks[i], i + 1, rank);
    }
}

/* What holds an operation and what defines its operands go first, wherever their blocks stand. */
static void lower(kw_importer *im, kw_map *seen, MlirOperation op) {
    if (!kw_op_is(op, "tosa.") || !kw_map_add(seen, op.ptr))
        return;
    lower(im, seen, kw_enclosing(op, "tosa."));
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        lower(im, seen, kw_definer(kw_operand(op, i)));

    im->op = op;
    im->b = kw_build_before(op);
    const kw_tosa_rule *rule = find_rule(op);
    if (!rule) {
        kw_import_refuse(im, "is not supported");
        return;
    }
    check_operands(im, rule);
    if (im->error)
        return;
    if (rule->lower)
        rule->lower(im);
    else
        kw_tensor_replace(im, 0, rule->result ? rule->result(im) : kw_tosa_map(im, rule));
}

/* Ranks are inferred as operations are lowered, but a region's results are needed before that. */
static bool has_unranked_control_flow(const kw_op_list *ops) {
    KW_EACH (op, ops)
        for (intptr_t i = 0; mlirOperationGetNumRegions(*op) && i < mlirOperationGetNumResults(*op);
             i++)
            if (mlirTypeIsAUnrankedTensor(kw_result_type(*op, i)))
                return true;
    return false;
}

/* They stay until the end, since the importer's maps know their results. */
static void erase_lowered(kw_importer *im, const kw_op_list *ops) {
    KW_EACH (op, ops)
        mlirOperationSetOperands(*op, 0, NULL);
    KW_EACH (op, ops) {
        im->op = *op;
        if (mlirOperationGetNumResults(*op) &&
            mlirValueGetFirstUse(mlirOperationGetResult(*op, 0)).ptr)
            kw_import_refuse(im, "gives a shape, which only TOSA's operations can take");
        else
            mlirOperationDestroy(*op);
    }
}

static void erase_dead(const kw_op_list *ops) {
    for (size_t i = ops->count; i--;) {
        MlirOperation op = ops->items[i];
        if (mlirOperationGetNumResults(op) == 1 && !mlirOperationGetNumRegions(op) &&
            !mlirValueGetFirstUse(mlirOperationGetResult(op, 0)).ptr)
            mlirOperationDestroy(op);
    }
}

void kw_import_tosa(kw_importer *im) {
    kw_op_list ops = kw_collect(im->unit->module, "tosa.");
    bool needs_ranks = has_unranked_control_flow(&ops);
    erase_dead(&ops);
    if (needs_ranks)
        im->error = kw_run_passes(im->unit, im->unit->module, "func.func(tosa-infer-shapes)");
    kw_vec_destroy(&ops);

    ops = kw_collect(im->unit->module, "tosa.");
    kw_map seen = {0};
    KW_EACH (op, &ops)
        if (!im->error)
            lower(im, &seen, *op);
    if (!im->error)
        erase_lowered(im, &ops);
    kw_map_destroy(&seen);
    kw_vec_destroy(&ops);
}
