#include "compiler/memory/tasks/futures.h"

#include "compiler/ir/passes.h"
#include "compiler/memory/memory.h"

#include <mlir-c/Dialect/LLVM.h>

static MlirType pointer_type(MlirContext context) {
    mlirContextGetOrLoadDialect(context, kw_ref("llvm"));
    return mlirLLVMPointerTypeGet(context, 0);
}

void kw_keep_alive(kw_builder *b, MlirValue future) {
    kw_build_typed(b, "async.runtime.is_error", mlirIntegerTypeGet(b->context, 1),
                   KW_VALUES(future));
}

void kw_build_adoptions(const kw_ownership *plan, kw_rt_content content) {
    KW_EACH (value, &plan->containers) {
        kw_builder b = kw_build_after(kw_definer(*value));
        MlirValue address = kw_build_typed(&b, "builtin.unrealized_conversion_cast",
                                           pointer_type(b.context), KW_VALUES(*value));
        kw_build_call(
            &b, "kw_rt_adopt_content",
            KW_VALUES(address, kw_build_int(&b, mlirIntegerTypeGet(b.context, 32), content)),
            (kw_types){0});
        kw_keep_alive(&b, *value);
    }
}

static void build_count(const char *name, kw_count_change reference) {
    kw_builder b = kw_build_before(reference.before);
    KW_BUILD(&b, name, KW_VALUES(reference.object),
             .attributes = {{"count", kw_integer(&b, 64, 1)}});
}

/* False if one is yielded to an operation that hands it on in a way of its own. */
static bool find_futures(MlirOperation module, const kw_call_graph *graph, kw_value_list *futures) {
    kw_value_list receivers = {0};
    bool is_followed = true;
    KW_EACH_UNDER (op, module, NULL) {
        KW_EACH_OF (value, kw_defined_values(*op))
            if (kw_is_future(mlirValueGetType(*value)))
                kw_vec_push(futures, *value);
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++)
            if (kw_is_future(kw_operand_type(*op, i)) && kw_is_terminator(*op))
                is_followed &= kw_find_receivers(graph, *op, i, &receivers);
    }
    kw_vec_destroy(&receivers);
    return is_followed;
}

/* By MLIR's convention a callee drops a reference to each of its arguments. */
static void retain_for_foreign_calls(MlirOperation module, const kw_call_graph *graph) {
    KW_EACH_UNDER (call, module, "func.call func.call_indirect async.call")
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*call); i++)
            if (kw_is_future(kw_operand_type(*call, i)) && kw_is_foreign_call(graph, *call))
                build_count("async.runtime.add_ref",
                            (kw_count_change){kw_operand(*call, i), *call});
}

kw_error *kw_free_futures(kw_unit *unit) {
    /* A source that spells out its coroutines has edges on which nothing ends. */
    if (kw_contains(unit->module, "async.coro.id async.runtime.create async.runtime.create_group "
                                  "async.runtime.add_ref async.runtime.drop_ref"))
        return kw_run_passes(
            unit, unit->module,
            "async-func-to-async-runtime, simplify, async-to-async-runtime,"
            "func.func(async-runtime-ref-counting, async-runtime-ref-counting-opt)");
    kw_call_graph graph = kw_call_graph_of(unit->module);
    kw_flow all = {0};
    if (find_futures(unit->module, &graph, &all.aliases)) {
        kw_flow_list flows = {.items = &all, .count = 1};
        kw_ownership plan = kw_plan_ownership(unit->module, &graph, &flows, kw_is_future);
        KW_EACH (retain, &plan.retains)
            build_count("async.runtime.add_ref", *retain);
        retain_for_foreign_calls(unit->module, &graph);
        KW_EACH (release, &plan.releases)
            build_count("async.runtime.drop_ref", *release);
        kw_build_adoptions(&plan, KW_RT_HOLDS_FUTURE);
    }
    kw_flow_destroy(&all);
    return NULL;
}

/* MLIR's lowering leaves them in the arguments and results of loops, branches and selects. */
kw_error *kw_retype_futures(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, NULL)
        KW_EACH_OF (value, kw_defined_values(*op))
            if (kw_is_future(mlirValueGetType(*value)))
                mlirValueSetType(*value, pointer_type(unit->context));
    return NULL;
}
