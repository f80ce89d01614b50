#include "compiler/lower/workarounds.h"

#include "bridge/rewrites.h"
#include "compiler/ir/inspect.h"
#include "compiler/ir/passes.h"

typedef struct workaround {
    const char *name;
    const char *ops;
    const char *blocks;
} workaround;

static const workaround workarounds[] = {
    {"complex_add_sub", "complex.add complex.sub", KW_FOLDER},
    {"complex_log_exp", "complex.log complex.exp", KW_FOLDER},
};

static bool is_sound(MlirOperation op, MlirStringRef pattern) {
    for (const workaround *w = workarounds; w < workarounds + KW_COUNT(workarounds); w++)
        if (kw_op_is(op, w->ops) && kw_is_listed(kw_span_of_ref(pattern), w->blocks))
            return false;
    return true;
}

void kw_block_faulty_rewrites(void) {
    kw_bridge_filter_rewrites(is_sound);
}

kw_error *kw_run_stock_passes(kw_unit *unit, const char *pipeline) {
    kw_bridge_filter_rewrites(NULL);
    kw_error *error = kw_run_passes(unit, unit->module, pipeline);
    kw_block_faulty_rewrites();
    return error;
}
