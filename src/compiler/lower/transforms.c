/* Transform-dialect scripts: the schedule that a source carries, and our own rewrites.mlir. */
#include "compiler/ir/inspect.h"
#include "compiler/ir/passes.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/workarounds.h"

extern const char kw_embedded_rewrites_mlir[];

kw_error *kw_apply_own_schedule(kw_unit *unit) {
    const char *passes = unit->options->passes;
    if (passes && strstr(passes, "transform-interpreter"))
        return NULL;
    bool has_entry = false;
    KW_EACH_UNDER (sequence, unit->module, "transform.named_sequence")
        has_entry |= kw_span_is(kw_string_attribute(*sequence, "sym_name"), "__transform_main");
    if (!has_entry) {
        kw_remark(unit, (kw_location){unit->name},
                  "the schedule has no @__transform_main, so it was not applied");
        return NULL;
    }
    KW_TRY(kw_run_stock_passes(unit, "transform-interpreter"));
    return kw_verify(unit, unit->module);
}

kw_error *kw_erase_schedules(kw_unit *unit) {
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "transform.") ||
            (kw_op_is(op, "builtin.module") && kw_contains(op, "transform.")))
            mlirOperationDestroy(op);
    mlirOperationRemoveAttributeByName(unit->module, kw_ref("transform.with_named_sequence"));
    return NULL;
}

static kw_error *rewrite(kw_unit *unit, const char *sequence) {
    kw_source source = {"rewrites.mlir", kw_span_of(kw_embedded_rewrites_mlir)};
    MlirOperation script;
    KW_TRY(kw_parse_module(unit, source, &script));
    return kw_run_transform(unit, unit->module, script, sequence);
}

kw_error *kw_decompose_softmax(kw_unit *unit) {
    return rewrite(unit, "decompose_softmax");
}

kw_error *kw_decompose_packs(kw_unit *unit) {
    return rewrite(unit, "decompose_packs");
}

kw_error *kw_decompose_winograd(kw_unit *unit) {
    return rewrite(unit, "decompose_winograd");
}

kw_error *kw_lower_scans(kw_unit *unit) {
    return rewrite(unit, "lower_scans");
}
