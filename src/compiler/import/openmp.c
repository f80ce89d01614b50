/* MLIR hands the bounds of an `omp.taskloop` to the runtime as they are, and the runtime takes the
 * last for inclusive. So each such loop counts its rounds from one, and works out its own index. */
#include "compiler/import/import.h"
#include "compiler/import/importer.h"

/* The runtime takes a range whose end comes just before its start for empty. */
static MlirValue count_rounds(kw_builder *b, MlirOperation nest) {
    MlirValue first = kw_operand(nest, 0), end = kw_operand(nest, 1), step = kw_operand(nest, 2);
    MlirType type = mlirValueGetType(first);
    MlirValue zero = kw_build_int(b, type, 0), one = kw_build_int(b, type, 1);
    MlirValue rises = kw_build_compare(b, "sge", step, zero);
    MlirValue low = KW_OP(b, "arith.select", rises, first, end),
              high = KW_OP(b, "arith.select", rises, end, first);
    MlirValue stride = KW_OP(b, "arith.select", rises, step, KW_OP(b, "arith.subi", zero, step));
    bool inclusive = kw_attribute(nest, "loop_inclusive").ptr;
    MlirValue span =
        KW_OP(b, "arith.subi", KW_OP(b, "arith.subi", high, low), inclusive ? zero : one);
    MlirValue rounds = KW_OP(b, "arith.addi", KW_OP(b, "arith.divui", span, stride), one);
    return KW_OP(b, "arith.select", kw_build_compare(b, inclusive ? "sle" : "slt", low, high),
                 rounds, zero);
}

static void normalize(MlirOperation taskloop, MlirOperation nest) {
    kw_builder b = kw_build_before(taskloop);
    MlirValue first = kw_operand(nest, 0), step = kw_operand(nest, 2);
    MlirValue one = kw_build_int(&b, mlirValueGetType(first), 1);
    mlirOperationSetOperands(nest, 3, (MlirValue[]){one, count_rounds(&b, nest), one});
    kw_set_attribute(nest, "loop_inclusive", mlirUnitAttrGet(b.context));

    b = kw_build_at_start(kw_body(nest), b.location);
    MlirValue round = mlirBlockGetArgument(b.block, 0);
    MlirValue done = KW_OP(&b, "arith.subi", round, kw_build_int(&b, mlirValueGetType(first), 1));
    MlirValue index = KW_OP(&b, "arith.addi", first, KW_OP(&b, "arith.muli", done, step));
    mlirValueReplaceAllUsesExcept(round, index, 1, (MlirOperation[]){kw_definer(done)});
}

kw_error *kw_normalize_taskloops(kw_unit *unit) {
    KW_EACH_UNDER (nest, unit->module, "omp.loop_nest") {
        MlirOperation wrapper = mlirOperationGetParentOperation(*nest);
        if (kw_op_is(wrapper, "omp.simd"))
            wrapper = mlirOperationGetParentOperation(wrapper);
        if (kw_op_is(wrapper, "omp.taskloop") && mlirOperationGetNumOperands(*nest) == 3)
            normalize(wrapper, *nest);
    }
    return NULL;
}
