/* Tensors become buffers. */
#include "bridge/mlir.h"
#include "compiler/ir/census.h"
#include "compiler/ir/passes.h"
#include "compiler/memory/memory.h"

static kw_error *sparsify(kw_unit *unit) {
    KW_TRY(kw_run_passes(unit, unit->module,
                         "func.func(linalg-generalize-named-ops, linalg-fuse-elementwise-ops)"));
    bool with_iterators = kw_contains(unit->module, "sparse_tensor.extract_iteration_space");
    return kw_run_pass(unit, unit->module, kw_bridge_create_sparsifier(with_iterators));
}

kw_error *kw_bufferize(kw_unit *unit) {
    kw_census census = {0};
    kw_census_take(unit->module, &census);
    if (census.traits & KW_HAS_SPARSE_TENSORS)
        KW_TRY(sparsify(unit));
    if (kw_contains(unit->module, "sparse_tensor."))
        KW_TRY(kw_run_passes(unit, unit->module, "sparse-storage-specifier-to-llvm, simplify"));
    kw_census_take(unit->module, &census);
    if (!(census.traits & KW_HAS_TENSORS))
        return NULL;
    return kw_run_passes(
        unit, unit->module,
        "eliminate-empty-tensors,"
        "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops"
        "  function-boundary-type-conversion=identity-layout-map"
        "  unknown-type-conversion=identity-layout-map}");
}
