/* Front ends' dialects become linalg on tensors. */
#include "compiler/import/import.h"
#include "compiler/ir/census.h"
#include "compiler/ir/passes.h"

static kw_error *import_tosa(kw_unit *unit) {
    KW_TRY(kw_lower_unsigned_tosa(unit));
    return kw_run_passes(unit, unit->module,
                         "tosa-to-scf, tosa-to-mlprogram,"
                         "func.func(tosa-optional-decompositions, canonicalize, tosa-infer-shapes,"
                         "  tosa-make-broadcastable, tosa-to-linalg-named, canonicalize,"
                         "  tosa-layerwise-constant-fold, tosa-make-broadcastable, tosa-to-linalg,"
                         "  tosa-to-arith{include-apply-rescale}),"
                         "tosa-to-tensor, canonicalize");
}

kw_error *kw_import_dialects(kw_unit *unit) {
    if (kw_contains(unit->module, "tosa."))
        KW_TRY(import_tosa(unit));
    kw_census census = {0};
    kw_census_take(unit->module, &census);
    if (census.traits & KW_HAS_TENSORS &&
        kw_census_has(&census, "builtin.unrealized_conversion_cast"))
        KW_TRY(kw_lower_unsigned_tosa(unit));
    if (kw_contains(unit->module, "quant."))
        KW_TRY(kw_run_passes(unit, unit->module,
                             "func.func(lower-quant-ops), strip-func-quant-types, canonicalize"));
    if (!kw_contains(unit->module, "shape."))
        return NULL;
    return kw_run_passes(
        unit, unit->module,
        "shape-to-shape-lowering, convert-shape-constraints, convert-shape-to-std");
}
