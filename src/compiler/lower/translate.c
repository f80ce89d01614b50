#include "compiler/lower/translate.h"

#include "compiler/ir/build.h"
#include "compiler/ir/passes.h"
#include "compiler/lower/refusals.h"

#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Target/LLVMIR.h>

/* The pass below crashes on a call site that has no line on one of its sides, and takes a range of
 * columns, such as JAX writes, for no line. */
static MlirLocation without_blanks(MlirLocation location) {
    if (mlirLocationIsAName(location))
        return without_blanks(mlirLocationNameGetChildLoc(location));
    if (mlirLocationIsAFileLineColRange(location)) {
        kw_location at = kw_location_of(location);
        return at.line ? mlirLocationFileLineColGet(mlirLocationGetContext(location),
                                                    kw_ref(at.file), at.line, at.column)
                       : location;
    }
    if (!mlirLocationIsACallSite(location))
        return location;
    MlirLocation callee = without_blanks(mlirLocationCallSiteGetCallee(location));
    MlirLocation caller = without_blanks(mlirLocationCallSiteGetCaller(location));
    if (!kw_location_of(callee).line)
        return caller;
    return kw_location_of(caller).line ? mlirLocationCallSiteGet(callee, caller) : callee;
}

/* It also crashes on a call site outside any function, which the global for an inlined constant
 * has. */
static MlirWalkResult mend_location(MlirOperation op, void *file) {
    MlirLocation location = without_blanks(mlirOperationGetLocation(op));
    while (mlirLocationIsACallSite(location) && !kw_op_is(op, "llvm.func") &&
           !kw_enclosing(op, "llvm.func").ptr)
        location = mlirLocationCallSiteGetCallee(location);
    /* LLVM wants a place for each call, if only line 0. */
    if (kw_op_is(op, "llvm.call") && !kw_location_of(location).line &&
        !mlirLocationIsAFused(location))
        location = mlirLocationFileLineColGet(mlirLocationGetContext(location), kw_ref(file), 0, 0);
    mlirOperationSetLocation(op, location);
    return MlirWalkResultAdvance;
}

/* The pass that describes functions takes the compile unit from the module's location. Ours names
 * the caller's folder, so that a debugger finds the source from anywhere. */
static kw_error *describe_lines(kw_unit *unit) {
    enum { DW_LANG_C = 2 };
    MlirContext context = unit->context;
    MlirAttribute file =
        mlirLLVMDIFileAttrGet(context, mlirStringAttrGet(context, kw_ref(unit->name)),
                              mlirStringAttrGet(context, kw_ref(unit->folder)));
    MlirAttribute compile_unit = mlirLLVMDICompileUnitAttrGet(
        context, mlirDisctinctAttrCreate(mlirUnitAttrGet(context)), DW_LANG_C, file,
        mlirStringAttrGet(context, kw_ref("Kernwright")), unit->options->level != KW_O0,
        MlirLLVMDIEmissionKindLineTablesOnly, MlirLLVMDINameTableKindDefault,
        mlirStringAttrGet(context, kw_ref("")));
    mlirOperationWalk(unit->module, mend_location, (void *)unit->name, MlirWalkPreOrder);
    MlirLocation location = mlirOperationGetLocation(unit->module);
    mlirOperationSetLocation(unit->module,
                             mlirLocationFusedGet(context, 1, &location, compile_unit));
    return kw_run_passes(unit, unit->module, "ensure-debug-info-scope-on-llvm-func");
}

static bool may_be_constant(MlirValue value, int depth) {
    MlirOperation op = kw_definer(value);
    if (!op.ptr || kw_op_is(op, "llvm.load llvm.call"))
        return false;
    for (intptr_t i = 0; depth > 0 && i < mlirOperationGetNumOperands(op); i++)
        if (!may_be_constant(kw_operand(op, i), depth - 1))
            return false;
    return true;
}

/* Translation folds a division of constants, and one by zero to poison, before it can be guarded.
 */
static void keep_divisions(kw_unit *unit) {
    enum { DEPTH = 8 };
    KW_EACH_UNDER (op, unit->module, "llvm.sdiv llvm.udiv llvm.srem llvm.urem") {
        MlirValue dividend = kw_operand(*op, 0);
        if (!kw_enclosing(*op, "llvm.func").ptr || !may_be_constant(dividend, DEPTH) ||
            !may_be_constant(kw_operand(*op, 1), DEPTH))
            continue;
        kw_builder b = kw_build_before(*op);
        mlirOperationSetOperand(*op, 0, kw_build_same(&b, "llvm.freeze", KW_VALUES(dividend)));
    }
}

static kw_error *explain_rejection(kw_unit *unit) {
    if (!unit->diagnostic)
        KW_TRY(kw_verify(unit, unit->module));
    kw_error *error = kw_take_diagnostic(unit, "the module cannot be translated to LLVM IR");
    if (strcmp(error->message, "resource does not exist") != 0)
        return error;
    return kw_error_create_at(error->kind, error->location,
                              "the file lacks the data of this dense_resource; was it printed "
                              "with large constants elided?");
}

/* Translation complains of the first thing that it cannot take, often a cast that only shows the
 * trouble. The operation that was left behind is the cause. */
static kw_error *explain_failure(kw_unit *unit) {
    kw_op_list ops = kw_collect(unit->module, NULL);
    MlirOperation culprit = {0};
    KW_EACH (op, &ops) {
        if (kw_op_is(*op, "llvm. omp. builtin. arm_neon.intr. arm_sve.intr."))
            continue;
        if (!culprit.ptr || (kw_op_is(culprit, "func. arith.constant") && !kw_op_is(*op, "func.")))
            culprit = *op;
    }
    kw_vec_destroy(&ops);
    if (!culprit.ptr)
        return explain_rejection(unit);

    const char *name = kw_op_name(culprit);
    kw_location at = kw_op_location(culprit);
    if (kw_op_is(culprit, "gpu.") || kw_enclosing(culprit, "gpu.").ptr)
        return kw_error_create_at(KW_ERROR_UNSUPPORTED, at, "%s needs a GPU (--device vulkan)",
                                  name);
    return kw_refuse_operation(culprit);
}

kw_error *kw_translate(kw_unit *unit, LLVMContextRef context, LLVMModuleRef *module) {
    keep_divisions(unit);
    KW_TRY(describe_lines(unit));
    *module = mlirTranslateModuleToLLVMIR(unit->module, context);
    return *module ? NULL : explain_failure(unit);
}
