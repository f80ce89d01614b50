/* Sends the module's own threads through the runtime (runtime/spawn.h and runtime/openmp.h), so
 * that a failure on one of them is the call's. */
#include "compiler/codegen/module.h"

#include "compiler/codegen/values.h"

/* What a thread of OpenMP's may leave halfway, with no harm to the library or the team. */
static const char abandonable[] =
    "__kmpc_fork_call* __kmpc_global_thread_num __kmpc_push_* __kmpc_for_static_* __kmpc_barrier "
    "__kmpc_reduce* __kmpc_end_reduce* __kmpc_master __kmpc_end_master __kmpc_masked "
    "__kmpc_end_masked __kmpc_single __kmpc_end_single __kmpc_flush omp_get_* omp_in_* "
    "omp_set_num_threads";

static LLVMValueRef import_named(const kw_codegen *g, const char *name) {
    LLVMValueRef function = LLVMGetNamedFunction(g->module, name);
    return function && LLVMIsDeclaration(function) ? function : NULL;
}

static void rename_import(const kw_codegen *g, const char *name, const char *ours) {
    if (import_named(g, name))
        LLVMSetValueName2(import_named(g, name), ours, strlen(ours));
}

/* For its address alone, so its type does not matter. */
static LLVMValueRef address_of(const kw_codegen *g, const char *name) {
    LLVMValueRef function = LLVMGetNamedFunction(g->module, name);
    return function ? function
                    : LLVMAddFunction(
                          g->module, name,
                          LLVMFunctionType(LLVMVoidTypeInContext(g->context), NULL, 0, true));
}

static bool may_abandon_regions(const kw_codegen *g) {
    bool may = true;
    for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f))
        if (LLVMGetFirstUse(f) && kw_is_among(kw_value_name(f).data, "__kmpc_* omp_*"))
            may &= kw_is_among(kw_value_name(f).data, abandonable);
    return may;
}

/* A kw_rt_openmp. */
static LLVMValueRef describe_library(const kw_codegen *g, bool with_barrier) {
    LLVMValueRef none = LLVMConstNull(LLVMPointerTypeInContext(g->context, 0));
    LLVMValueRef fields[] = {
        address_of(g, "__kmpc_fork_call"), address_of(g, "__kmpc_global_thread_num"),
        address_of(g, "__kmpc_push_num_threads"), address_of(g, "__kmp_invoke_microtask"),
        with_barrier ? address_of(g, "__kmpc_barrier") : none};
    return kw_add_constant(g->module, "kw.openmp",
                           LLVMConstStructInContext(g->context, fields, KW_COUNT(fields), false));
}

typedef struct detour {
    const char *theirs, *ours;
    unsigned fixed; /* how many of their arguments ours declares */
    bool variadic;  /* it takes the others too */
    bool precedes;  /* their call stays, after ours */
} detour;

static void take_detour(const kw_codegen *g, const detour *way, LLVMValueRef library,
                        LLVMValueRef call) {
    unsigned count = 1 + (way->variadic ? LLVMGetNumArgOperands(call) : way->fixed);
    LLVMValueRef *arguments = kw_arena_alloc(&g->unit->arena, count, sizeof *arguments);
    LLVMTypeRef *types = kw_arena_alloc(&g->unit->arena, count, sizeof *types);
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i] = i ? LLVMGetOperand(call, i - 1) : library);
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(g->context), types, 1 + way->fixed, way->variadic);
    LLVMValueRef ours = LLVMGetNamedFunction(g->module, way->ours);
    kw_insert_before(g->builder, call);
    LLVMBuildCall2(g->builder, type, ours ? ours : LLVMAddFunction(g->module, way->ours, type),
                   arguments, count, "");
    if (!way->precedes)
        LLVMInstructionEraseFromParent(call);
}

static void divert(const kw_codegen *g, const detour *way, LLVMValueRef library) {
    LLVMValueRef theirs = import_named(g, way->theirs);
    kw_llvm_values users = kw_users_of(theirs);
    KW_EACH (user, &users)
        if (LLVMIsACallInst(*user) && LLVMGetCalledValue(*user) == theirs &&
            LLVMGetNumArgOperands(*user) >= way->fixed &&
            (way->precedes || !LLVMGetFirstUse(*user)))
            take_detour(g, way, library, *user);
    kw_vec_destroy(&users);
}

void kw_adopt_threads(kw_codegen *g) {
    static const detour forks[] = {{"__kmpc_fork_call", "kw_rt_omp_fork", 3, .variadic = true},
                                   {"__kmpc_fork_call_if", "kw_rt_omp_fork_if", 5}};
    /* A reduction has barriers inside, where no thread can be told to leave. */
    static const detour barriers[] = {
        {"__kmpc_barrier", "kw_rt_omp_barrier", 2},
        {"__kmpc_reduce", "kw_rt_omp_barrier", 2, .precedes = true},
        {"__kmpc_reduce_nowait", "kw_rt_omp_barrier", 2, .precedes = true}};

    rename_import(g, "pthread_create", "kw_rt_thread_create");
    rename_import(g, "pthread_join", "kw_rt_thread_join");
    if (!import_named(g, forks[0].theirs) && !import_named(g, forks[1].theirs))
        return;
    bool recovers = may_abandon_regions(g);
    LLVMValueRef library = describe_library(g, recovers);
    for (size_t i = 0; i < KW_COUNT(forks); i++)
        divert(g, &forks[i], library);
    for (size_t i = 0; recovers && i < KW_COUNT(barriers); i++)
        divert(g, &barriers[i], library);
}
