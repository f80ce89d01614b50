#include "compiler/ir/require.h"

#include "compiler/ir/passes.h"

void kw_build_require(kw_unit *unit, kw_builder *b, MlirValue condition, kw_rt_failure failure,
                      const char *text, kw_values details) {
    kw_location at = kw_location_of(b->location);
    MlirValue arguments[] = {condition, kw_build_index(b, unit->sites.count), {0}, {0}};
    for (size_t i = 0; i < 2; i++)
        arguments[2 + i] = i < details.count ? details.items[i] : kw_build_index(b, 0);
    kw_build_call(b, KW_REQUIRE, (kw_values){arguments, KW_COUNT(arguments)}, (kw_types){0});
    kw_vec_push(&unit->sites, (kw_rt_site){at.file, text, at.line, at.column, failure});
}

bool kw_is_requirement(MlirOperation op) {
    return kw_op_is(op, "func.call") && kw_span_is(kw_string_attribute(op, "callee"), KW_REQUIRE);
}

bool kw_is_index_check(MlirOperation op) {
    if (!kw_is_requirement(op))
        return false;
    MlirOperation test = kw_definer(kw_operand(op, KW_REQUIRE_CONDITION));
    MlirValue a = kw_operand(op, KW_REQUIRE_A), b = kw_operand(op, KW_REQUIRE_B);
    return kw_op_is(test, "arith.cmpi") && kw_cmpi_predicate_of(test) == KW_ULT &&
           kw_operand(test, 0).ptr == a.ptr && kw_operand(test, 1).ptr == b.ptr;
}

kw_builder kw_build_before_statement(MlirOperation op) {
    MlirOperation parent = mlirOperationGetParentOperation(op);
    kw_builder b =
        kw_build_before(kw_op_is(parent, "vector.mask scf.forall.in_parallel") ? parent : op);
    b.location = mlirOperationGetLocation(op);
    return b;
}

static kw_values operands_of(MlirOperation op, MlirValue operands[static KW_REQUIRE_B + 1]) {
    for (intptr_t i = 0; i <= KW_REQUIRE_B; i++)
        operands[i] = kw_operand(op, i);
    return (kw_values){operands, KW_REQUIRE_B + 1};
}

/* Meanwhile each is a cast with no results, which MLIR knows to have no effects. */
kw_error *kw_run_passes_past_requirements(kw_unit *unit, const char *pipeline) {
    static const char cast[] = "builtin.unrealized_conversion_cast";
    MlirValue operands[KW_REQUIRE_B + 1];
    kw_op_list ops = kw_collect(unit->module, "func.call");
    KW_EACH (op, &ops) {
        if (!kw_is_requirement(*op))
            continue;
        kw_builder b = kw_build_before(*op);
        KW_BUILD(&b, cast, operands_of(*op, operands),
                 .attributes = {{KW_REQUIRE, mlirUnitAttrGet(b.context)}});
        mlirOperationDestroy(*op);
    }
    kw_vec_destroy(&ops);
    KW_TRY(kw_run_passes(unit, unit->module, pipeline));
    ops = kw_collect(unit->module, cast);
    KW_EACH (op, &ops) {
        if (!kw_attribute(*op, KW_REQUIRE).ptr)
            continue;
        kw_builder b = kw_build_before(*op);
        kw_build_call(&b, KW_REQUIRE, operands_of(*op, operands), (kw_types){0});
        mlirOperationDestroy(*op);
    }
    kw_vec_destroy(&ops);
    return NULL;
}

bool kw_runs_on_device(MlirOperation op) {
    return kw_enclosing(op, "gpu.module gpu.launch").ptr;
}
