/* MLIR takes the frames of async tasks from libc, and a call that fails never resumes them to their
 * end. Here they come from the runtime instead, which frees them with the call. */
#include "compiler/ir/ops.h"
#include "compiler/memory/memory.h"

typedef struct callee {
    const char *name, *type;
    bool declared;
} callee;

static void redirect(kw_unit *unit, MlirOperation call, callee *to) {
    kw_set_attribute(call, "callee", mlirFlatSymbolRefAttrGet(unit->context, kw_ref(to->name)));
    if (to->declared)
        return;
    to->declared = true;
    kw_builder b = kw_build_at_start(kw_body(unit->module), mlirOperationGetLocation(call));
    KW_BUILD(&b, "llvm.func", .regions = 1,
             .attributes = {
                 {"sym_name", mlirStringAttrGet(b.context, kw_ref(to->name))},
                 {"function_type", mlirTypeAttrGet(kw_parse_type(b.context, "%s", to->type))}});
}

static bool calls(MlirOperation op, const char *name) {
    return kw_op_is(op, "llvm.call") && kw_span_is(kw_string_attribute(op, "callee"), name);
}

kw_error *kw_track_coroutine_frames(kw_unit *unit) {
    callee allocate = {"kw_rt_alloc_frame", "!llvm.func<ptr (i64, i64)>"};
    callee deallocate = {"kw_rt_free_frame", "!llvm.func<void (ptr)>"};
    kw_op_list ops = kw_collect(unit->module, "llvm.intr.coro.begin llvm.call");
    KW_EACH (op, &ops) {
        if (kw_op_is(*op, "llvm.intr.coro.begin") &&
            calls(kw_definer(kw_operand(*op, 1)), "aligned_alloc"))
            redirect(unit, kw_definer(kw_operand(*op, 1)), &allocate);
    }
    KW_EACH (op, &ops) {
        if (allocate.declared && calls(*op, "free") &&
            kw_op_is(kw_definer(kw_operand(*op, 0)), "llvm.intr.coro.free"))
            redirect(unit, *op, &deallocate);
    }
    kw_vec_destroy(&ops);
    return NULL;
}
