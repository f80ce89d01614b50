/* Finds each operation's rule, and refuses what a converter should have lowered. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/dialects.h"
#include "compiler/import/import.h"
#include "compiler/import/scalars.h"

#define ENDS "stablehlo.return tm_tensor.yield"

enum { ANY = -1 };

typedef struct rule {
    const char *name; /* of an operation, or of what a `stablehlo.custom_call` calls */
    void (*lower)(kw_importer *im);
    int regions;
} rule;

static const rule rules[] = {
    {"stablehlo.while", kw_hlo_while, 2},
    {"stablehlo.case", kw_hlo_case, ANY},
    {"stablehlo.if", kw_hlo_if, 2},
    {"stablehlo.optimization_barrier", kw_hlo_barrier},
    {"stablehlo.concatenate", kw_hlo_concatenate},
    {"stablehlo.sort", kw_hlo_sort, 1},
    {"stablehlo.scatter", kw_hlo_scatter, 1},
    {"stablehlo.reduce_window", kw_hlo_reduce_window, 1},
    {"stablehlo.select_and_scatter", kw_hlo_select_and_scatter, 2},
    {"stablehlo.fft", kw_hlo_fft},
    {"stablehlo.cholesky", kw_hlo_cholesky},
    {"stablehlo.triangular_solve", kw_hlo_triangular_solve},
    {"LuDecomposition", kw_hlo_lu},
    {"tm_tensor.sort", kw_tm_sort, 1},
    {"tm_tensor.topk", kw_tm_topk, 1},
    {"tm_tensor.scan", kw_tm_scan, 1},
    {"tm_tensor.scatter", kw_tm_scatter, 1},
    {"tm_tensor.attention", kw_tm_attention},
};

static const rule *find_rule(kw_span name) {
    for (size_t i = 0; i < KW_COUNT(rules); i++)
        if (kw_span_is(name, rules[i].name))
            return &rules[i];
    return NULL;
}

static const rule *rule_for(MlirOperation op) {
    if (!kw_op_is(op, "stablehlo.custom_call"))
        return kw_op_is(op, KW_GENERIC_DIALECTS) ? find_rule(kw_span_of(kw_op_name(op))) : NULL;
    kw_span target = kw_string_attribute(op, "call_target_name");
    return kw_span_find(target, ".") ? NULL : find_rule(target);
}

static bool is_of_jax(kw_span name) {
    return kw_span_starts_with(name, "stablehlo.") || kw_span_starts_with(name, "chlo.") ||
           kw_span_starts_with(name, "vhlo.") || kw_span_starts_with(name, "sdy.");
}

const char *kw_advice_on_generic_form(kw_span name) {
    if (is_of_jax(name))
        return "most of StableHLO must be converted first, by `python -m kernwright.jax IN -o "
               "OUT.mlir` or by kernwright.jax.compile";
    if (find_rule(name))
        return "tm_tensor is read in MLIR's generic form, so print the module with "
               "--mlir-print-op-generic or get_asm(print_generic_op_form=True)";
    return NULL;
}

bool kw_has_generic_forms(kw_span source) {
    return kw_span_find(source, "\"stablehlo.") || kw_span_find(source, "\"tm_tensor.");
}

static void refuse_unknown(kw_importer *im) {
    kw_span target = kw_string_attribute(im->op, "call_target_name"),
            name = kw_span_of(kw_op_name(im->op));
    if (target.size)
        kw_import_refuse(im, "calls @%.*s, which is another runtime's and is not supported",
                         KW_SPAN_ARGS(target));
    else if (is_of_jax(name))
        kw_import_refuse(im, "is not supported as it is; %s", kw_advice_on_generic_form(name));
    else
        kw_import_refuse(im, "is not supported");
}

static bool is_unfit(MlirType type) {
    if (!mlirTypeIsARankedTensor(type) || mlirRankedTensorTypeGetEncoding(type).ptr)
        return true;
    MlirType element = kw_element_of(type);
    if (mlirTypeIsAComplex(element))
        return !mlirTypeIsAFloat(mlirComplexTypeGetElementType(element));
    return kw_is_unsigned_type(element) || !kw_bits_of(element);
}

static void lower(kw_importer *im, const rule *r) {
    intptr_t regions = mlirOperationGetNumRegions(im->op);
    if (r->regions == ANY ? regions == 0 : regions != r->regions)
        kw_import_refuse(im, "cannot have %td regions", regions);
    if (kw_hlo_expect(im, !kw_any_operand(im->op, is_unfit) && !kw_any_result(im->op, is_unfit),
                      "is supported only on dense tensors of numbers, of known rank"))
        r->lower(im);
}

/* The parser has let every unknown operation through. */
static void refuse_unconverted(kw_importer *im) {
    KW_EACH_UNDER (op, im->unit->module, NULL) {
        im->op = *op;
        if (mlirTypeIDIsNull(mlirOperationGetTypeID(*op)) && !kw_op_is(*op, ENDS) && !rule_for(*op))
            refuse_unknown(im);
    }
}

void kw_import_hlo(kw_importer *im) {
    MlirOperation module = im->unit->module;
    refuse_unconverted(im);
    if (im->error)
        return;
    KW_EACH_UNDER (op, module, "stablehlo.scatter") {
        intptr_t operands = mlirOperationGetNumOperands(*op);
        if (operands && kw_is_unsigned_type(kw_operand_type(*op, operands / 2)))
            kw_set_attribute(*op, KW_UNSIGNED_INDICES, mlirUnitAttrGet(im->unit->context));
    }
    kw_drop_signs(module);

    kw_op_list ops = kw_collect(module, KW_GENERIC_DIALECTS);
    size_t count = 0;
    KW_EACH (op, &ops)
        if (!kw_op_is(*op, ENDS))
            ops.items[count++] = *op;
    for (size_t i = 0; i < count && !im->error; i++) {
        im->op = ops.items[i];
        im->b = kw_build_before(im->op);
        lower(im, rule_for(im->op));
        kw_map_destroy(&im->tensors);
        if (!im->error)
            mlirOperationDestroy(im->op);
    }
    kw_vec_destroy(&ops);
    KW_EACH_UNDER (end, module, ENDS) {
        im->op = *end;
        kw_import_refuse(im, "ends no region of its own dialect");
    }
}
