/* Sends the module's own threads through the runtime (runtime/parallel/spawn.h and
 * runtime/parallel/openmp.h), so that a failure on one of them is the call's. */
#include "compiler/llvm/prepare.h"

#include "compiler/llvm/values.h"

#include <limits.h>

/* What a thread of OpenMP's may leave halfway, with the runtime's help. */
static const char abandonable[] =
    "__kmpc_fork_call* __kmpc_global_thread_num __kmpc_push_* __kmpc_for_static_* __kmpc_barrier "
    "__kmpc_reduce* __kmpc_end_reduce* __kmpc_master __kmpc_end_master __kmpc_masked "
    "__kmpc_end_masked __kmpc_single __kmpc_end_single __kmpc_flush omp_get_* omp_in_* "
    "omp_set_num_threads __kmpc_critical* __kmpc_end_critical __kmpc_taskgroup "
    "__kmpc_end_taskgroup __kmpc_omp_task_alloc __kmpc_omp_task __kmpc_omp_task_with_deps "
    "__kmpc_omp_taskwait* __kmpc_omp_taskyield __kmpc_taskloop* __kmpc_omp_task_begin_if0 "
    "__kmpc_omp_task_complete_if0 __kmpc_omp_wait_deps "
    "__kmpc_dispatch_init_* __kmpc_dispatch_next_* __kmpc_dispatch_deinit omp_init_lock "
    "omp_destroy_lock omp_set_lock omp_unset_lock";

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

/* Calls the runtime where the builder stands. Of the arguments, those past `fixed` are variadic. */
static LLVMValueRef call_runtime(const kw_codegen *g, const char *name, LLVMTypeRef result,
                                 LLVMValueRef *arguments, unsigned count, unsigned fixed) {
    LLVMTypeRef *types = kw_arena_alloc(&g->unit->arena, count, sizeof *types);
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type = LLVMFunctionType(result, types, KW_MIN(fixed, count), fixed <= count);
    LLVMValueRef function = LLVMGetNamedFunction(g->module, name);
    return LLVMBuildCall2(g->builder, type,
                          function ? function : LLVMAddFunction(g->module, name, type), arguments,
                          count, "");
}

static void notify(const kw_codegen *g, const char *name, LLVMValueRef *arguments, unsigned count) {
    call_runtime(g, name, LLVMVoidTypeInContext(g->context), arguments, count, UINT_MAX);
}

static LLVMValueRef i32(const kw_codegen *g, unsigned value) {
    return LLVMConstInt(LLVMInt32TypeInContext(g->context), value, false);
}

static LLVMValueRef operand_or(LLVMValueRef call, unsigned index, LLVMValueRef absent) {
    return index < LLVMGetNumArgOperands(call) ? LLVMGetOperand(call, index) : absent;
}

static LLVMValueRef lock_of(const kw_codegen *g, LLVMValueRef call) {
    return operand_or(call, 2, LLVMConstNull(LLVMPointerTypeInContext(g->context, 0)));
}

static bool calls(LLVMValueRef call, const char *names) {
    return kw_is_among(kw_value_name(LLVMGetCalledValue(call)).data, names);
}

static void insert_after(const kw_codegen *g, LLVMValueRef call) {
    LLVMPositionBuilderBefore(g->builder, LLVMGetNextInstruction(call));
}

/* Each of these starts with the builder before a call of the library's. */
typedef void rewrite(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call);

static void rewrite_fork(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    unsigned count = 1 + LLVMGetNumArgOperands(call);
    LLVMValueRef *arguments = kw_arena_alloc(&g->unit->arena, count, sizeof *arguments);
    for (unsigned i = 0; i < count; i++)
        arguments[i] = i ? LLVMGetOperand(call, i - 1) : library;
    if (calls(call, "__kmpc_fork_call_if"))
        notify(g, "kw_rt_omp_fork_if", arguments, count);
    else
        call_runtime(g, "kw_rt_omp_fork", LLVMVoidTypeInContext(g->context), arguments, count, 4);
    LLVMInstructionEraseFromParent(call);
}

static void add_barrier(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    notify(g, "kw_rt_omp_barrier",
           (LLVMValueRef[]){library, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1)}, 3);
}

static void rewrite_barrier(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    add_barrier(g, library, call);
    LLVMInstructionEraseFromParent(call);
}

/* A reduction has barriers inside, where no thread can be told to leave. */
static void rewrite_reduce(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    notify(g, "kw_rt_omp_pin", NULL, 0);
    add_barrier(g, library, call);
    insert_after(g, call);
    notify(g, "kw_rt_omp_after_reduce",
           (LLVMValueRef[]){call, i32(g, calls(call, "__kmpc_reduce"))}, 2);
}

static void rewrite_end_reduce(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)library;
    insert_after(g, call);
    notify(g, "kw_rt_omp_after_reduce", (LLVMValueRef[]){i32(g, 0), i32(g, 0)}, 2);
}

static void rewrite_begin(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)library;
    const char *end = calls(call, "__kmpc_taskgroup")   ? "__kmpc_end_taskgroup"
                      : calls(call, "__kmpc_critical*") ? "__kmpc_end_critical"
                                                        : "__kmpc_omp_task_complete_if0";
    LLVMValueRef arguments[] = {LLVMGetCalledValue(call), address_of(g, end),
                                LLVMGetOperand(call, 0),  LLVMGetOperand(call, 1),
                                lock_of(g, call),         operand_or(call, 3, i32(g, 0))};
    notify(g, "kw_rt_omp_begin", arguments, KW_COUNT(arguments));
    LLVMInstructionEraseFromParent(call);
}

static void rewrite_end(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)library;
    LLVMValueRef arguments[] = {LLVMGetCalledValue(call), LLVMGetOperand(call, 0),
                                LLVMGetOperand(call, 1), lock_of(g, call)};
    notify(g, "kw_rt_omp_end", arguments, KW_COUNT(arguments));
    LLVMInstructionEraseFromParent(call);
}

static void rewrite_set_lock(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)library;
    LLVMValueRef arguments[] = {LLVMGetCalledValue(call), address_of(g, "omp_unset_lock"),
                                LLVMGetOperand(call, 0)};
    notify(g, "kw_rt_omp_lock", arguments, KW_COUNT(arguments));
    LLVMInstructionEraseFromParent(call);
}

static void rewrite_unset_lock(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)library;
    notify(g, "kw_rt_omp_unlock",
           (LLVMValueRef[]){LLVMGetCalledValue(call), LLVMGetOperand(call, 0)}, 2);
    LLVMInstructionEraseFromParent(call);
}

/* The library reuses a dynamic loop's state only once the whole team has been through the loop, so
 * the team enters it together or not at all. */
static void rewrite_dispatch(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    const char *width =
        kw_value_name(LLVMGetCalledValue(call)).data + strlen("__kmpc_dispatch_init_");
    LLVMValueRef next =
        address_of(g, kw_arena_format(&g->unit->arena, "__kmpc_dispatch_next_%s", width));
    notify(g, "kw_rt_omp_pin", NULL, 0);
    add_barrier(g, library, call);
    insert_after(g, call);
    notify(g, "kw_rt_omp_begin_loop",
           (LLVMValueRef[]){next, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1)}, 3);
}

static void rewrite_next_chunk(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)library;
    LLVMValueRef arguments[7] = {LLVMGetCalledValue(call)};
    for (unsigned i = 1; i < KW_COUNT(arguments); i++)
        arguments[i] = LLVMGetOperand(call, i - 1);
    LLVMReplaceAllUsesWith(call, call_runtime(g, "kw_rt_omp_next_chunk", LLVMTypeOf(call),
                                              arguments, KW_COUNT(arguments), UINT_MAX));
    LLVMInstructionEraseFromParent(call);
}

/* It does nothing on a CPU, and older libraries lack it. */
static void drop_call(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)g;
    (void)library;
    LLVMInstructionEraseFromParent(call);
}

/* The library gets a routine that hands the task's own to the runtime. */
static void rewrite_task(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    enum { ROUTINE = 5 };
    (void)library;
    LLVMValueRef routine = LLVMGetOperand(call, ROUTINE);
    if (!LLVMIsAConstant(routine))
        return;
    LLVMTypeRef parameters[] = {LLVMInt32TypeInContext(g->context), LLVMTypeOf(routine)};
    LLVMValueRef wrapper = LLVMAddFunction(g->module, "kw.task",
                                           LLVMFunctionType(parameters[0], parameters, 2, false));
    LLVMSetLinkage(wrapper, LLVMInternalLinkage);
    LLVMSetOperand(call, ROUTINE, wrapper);
    LLVMPositionBuilderAtEnd(g->builder, LLVMAppendBasicBlockInContext(g->context, wrapper, ""));
    LLVMSetCurrentDebugLocation2(g->builder, NULL);
    LLVMValueRef arguments[] = {routine, address_of(g, "__kmpc_omp_taskwait"),
                                LLVMGetParam(wrapper, 0), LLVMGetParam(wrapper, 1)};
    LLVMBuildRet(g->builder, call_runtime(g, "kw_rt_omp_task", parameters[0], arguments,
                                          KW_COUNT(arguments), UINT_MAX));
}

static void rewrite_task_wait(const kw_codegen *g, LLVMValueRef library, LLVMValueRef call) {
    (void)library;
    insert_after(g, call);
    notify(g, "kw_rt_omp_poll", NULL, 0);
}

static const struct rule {
    const char *callees;
    unsigned arguments; /* the fewest that such a call has */
    rewrite *apply;
} rules[] = {
    {"__kmpc_fork_call", 3, rewrite_fork},
    {"__kmpc_fork_call_if", 5, rewrite_fork},
    {"__kmpc_barrier", 2, rewrite_barrier},
    {"__kmpc_reduce __kmpc_reduce_nowait", 2, rewrite_reduce},
    {"__kmpc_end_reduce*", 0, rewrite_end_reduce},
    {"__kmpc_critical* __kmpc_taskgroup __kmpc_omp_task_begin_if0", 2, rewrite_begin},
    {"__kmpc_end_critical __kmpc_end_taskgroup __kmpc_omp_task_complete_if0", 2, rewrite_end},
    {"omp_set_lock", 1, rewrite_set_lock},
    {"omp_unset_lock", 1, rewrite_unset_lock},
    {"__kmpc_dispatch_init_*", 2, rewrite_dispatch},
    {"__kmpc_dispatch_next_*", 6, rewrite_next_chunk},
    {"__kmpc_dispatch_deinit", 0, drop_call},
    {"__kmpc_omp_task_alloc", 6, rewrite_task},
    {"__kmpc_omp_task* __kmpc_taskloop* __kmpc_omp_wait_deps", 0, rewrite_task_wait},
};

static const struct rule *rule_for(LLVMValueRef function) {
    for (size_t i = 0; LLVMIsDeclaration(function) && i < KW_COUNT(rules); i++)
        if (kw_is_among(kw_value_name(function).data, rules[i].callees))
            return &rules[i];
    return NULL;
}

static void apply_rule(const kw_codegen *g, const struct rule *rule, LLVMValueRef library,
                       LLVMValueRef function) {
    KW_EACH_OF (user, kw_users_of(function)) {
        if (!LLVMIsACallInst(*user) || LLVMGetCalledValue(*user) != function ||
            LLVMGetNumArgOperands(*user) < rule->arguments)
            continue;
        kw_insert_before(g->builder, *user);
        rule->apply(g, library, *user);
    }
}

void kw_adopt_threads(kw_codegen *g) {
    rename_import(g, "pthread_create", "kw_rt_thread_create");
    rename_import(g, "pthread_join", "kw_rt_thread_join");
    if (!import_named(g, "__kmpc_fork_call") && !import_named(g, "__kmpc_fork_call_if"))
        return;
    bool recovers = may_abandon_regions(g);
    LLVMValueRef library = describe_library(g, recovers);
    for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f)) {
        const struct rule *rule = rule_for(f);
        if (rule && (recovers || rule->apply == rewrite_fork || rule->apply == drop_call))
            apply_rule(g, rule, library, f);
    }
}
