#include "compiler/ir/passes.h"

#include "bridge/mlir.h"
#include "bridge/rewrites.h"
#include "compiler/answer.h"
#include "compiler/ir/inspect.h"

#include <mlir-c/Diagnostics.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Transform/Interpreter.h>
#include <mlir-c/RegisterEverything.h>
#include <mlir-c/Transforms.h>

/* MLIR's notes mostly dump an operation in its generic form; those with a line of their own, such
 * as "prior use here", are the ones that help. */
static void append_notes(MlirDiagnostic diagnostic, kw_location main, kw_text *message) {
    for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(diagnostic); i++) {
        MlirDiagnostic note = mlirDiagnosticGetNote(diagnostic, i);
        kw_location at = kw_location_of(mlirDiagnosticGetLocation(note));
        if (at.line && at.line != main.line) {
            kw_text_printf(message, "\n%s:%u:%u: note: ", at.file, at.line, at.column);
            mlirDiagnosticPrint(note, kw_append_ref, message);
        }
    }
}

static MlirLogicalResult on_diagnostic(MlirDiagnostic diagnostic, void *context) {
    kw_unit *unit = context;
    kw_location at = kw_location_of(mlirDiagnosticGetLocation(diagnostic));
    kw_text message = {0};
    mlirDiagnosticPrint(diagnostic, kw_append_ref, &message);
    if (mlirDiagnosticGetSeverity(diagnostic) != MlirDiagnosticError) {
        kw_remark(unit, at, "%s", kw_text_string(&message));
    } else if (!unit->diagnostic) {
        append_notes(diagnostic, at, &message);
        unit->diagnostic = kw_error_create_at(KW_ERROR_INPUT, at, "%s", kw_text_string(&message));
    }
    kw_text_destroy(&message);
    return mlirLogicalResultSuccess();
}

kw_error *kw_take_diagnostic(kw_unit *unit, const char *what) {
    kw_error *error = unit->diagnostic;
    unit->diagnostic = NULL;
    return error ? error : kw_error_create(KW_ERROR_INPUT, "%s", what);
}

/* Some passes report an error and go on to succeed; it must not stand for a later failure. */
static kw_error *outcome(kw_unit *unit, bool succeeded, const char *what) {
    if (!succeeded)
        return kw_take_diagnostic(unit, what);
    kw_error_destroy(unit->diagnostic);
    unit->diagnostic = NULL;
    return NULL;
}

void kw_open_context(kw_unit *unit) {
    MlirDialectRegistry registry = mlirDialectRegistryCreate();
    mlirRegisterAllDialects(registry);
    /* No threads, since code generation forks. */
    unit->context = mlirContextCreateWithRegistry(registry, false);
    mlirRegisterAllLLVMTranslations(unit->context);
    mlirContextAttachDiagnosticHandler(unit->context, on_diagnostic, unit, NULL);
    kw_register_simplify();

    /* A module that is already lowered needs only these. */
    mlirRegisterTransformsSymbolDCE();
    mlirRegisterLLVMDIScopeForLLVMFuncOpPass();
}

kw_error *kw_parse_module(kw_unit *unit, kw_source source, MlirOperation *module) {
    MlirStringRef bytes = {source.bytes.data, source.bytes.size};
    *module = kw_bridge_parse_module(unit->context, bytes, kw_ref(source.name));
    return outcome(unit, module->ptr, "this is not valid MLIR");
}

static MlirPassManager create_manager(const kw_unit *unit, MlirOperation op) {
    MlirPassManager manager =
        mlirPassManagerCreateOnOperation(unit->context, kw_ref(kw_op_name(op)));
    mlirPassManagerEnableVerifier(manager, false);
    return manager;
}

/* What a crash outside any pass is blamed on. */
static const char *step_activity = "lowering";

void kw_begin_step(kw_unit *unit, const char *name) {
    step_activity = kw_arena_format(&unit->arena, "running the step '%s'", name);
    kw_set_activity(step_activity);
}

static void on_pass(MlirStringRef pass, bool finished, void *context) {
    kw_unit *unit = context;
    const char *name = kw_arena_string(&unit->arena, kw_span_of_ref(pass));
    if (finished && unit->observer)
        unit->observer(unit, name);
    kw_set_activity(finished ? step_activity
                             : kw_arena_format(&unit->arena, "running the pass '%s'", name));
}

static kw_error *run_manager(kw_unit *unit, MlirOperation op, MlirPassManager manager) {
    kw_bridge_listen_to_passes(manager, on_pass, unit);
    bool succeeded = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, op));
    mlirPassManagerDestroy(manager);
    return outcome(unit, succeeded, "a lowering pass failed without saying why");
}

static kw_error *parse_pipeline(const kw_unit *unit, MlirOperation op, const char *pipeline,
                                MlirPassManager *manager) {
    *manager = create_manager(unit, op);
    kw_text complaint = {0};
    if (mlirLogicalResultIsSuccess(
            mlirOpPassManagerAddPipeline(mlirPassManagerGetAsOpPassManager(*manager),
                                         kw_ref(pipeline), kw_append_ref, &complaint)))
        return NULL;

    /* The complaint opens with a made-up place, and ends with an excerpt and a caret. */
    const char *text = kw_text_string(&complaint), *cause = strstr(text, "error: ");
    cause = cause ? cause + strlen("error: ") : text;
    return kw_error_create(KW_ERROR_USAGE, "bad pass pipeline: %.*s", (int)strcspn(cause, "\n"),
                           cause);
}

kw_error *kw_run_passes(kw_unit *unit, MlirOperation op, const char *pipeline) {
    MlirPassManager manager;
    kw_error *unknown = parse_pipeline(unit, op, pipeline, &manager);
    if (unknown) {
        /* Registering every pass takes a millisecond, so it waits until one is missed. */
        kw_error_destroy(unknown);
        mlirRegisterAllPasses();
        KW_TRY(parse_pipeline(unit, op, pipeline, &manager));
    }
    return run_manager(unit, op, manager);
}

kw_error *kw_run_transform(kw_unit *unit, MlirOperation op, MlirOperation script,
                           const char *sequence) {
    MlirSymbolTable symbols = mlirSymbolTableCreate(script);
    MlirOperation entry = mlirSymbolTableLookup(symbols, kw_ref(sequence));
    mlirSymbolTableDestroy(symbols);
    MlirTransformOptions options = mlirTransformOptionsCreate();
    MlirLogicalResult result = mlirTransformApplyNamedSequence(op, entry, script, options);
    mlirTransformOptionsDestroy(options);
    return outcome(unit, mlirLogicalResultIsSuccess(result), "the transform schedule failed");
}

kw_error *kw_verify(kw_unit *unit, MlirOperation op) {
    return outcome(unit, mlirOperationVerify(op), "the module is not valid");
}
