/* Compiles a large module in parts, one process each.
 *
 * A fork copies the module for nearly nothing. Each process then keeps its share of the functions,
 * turns the rest into declarations, and makes an object; the linker joins them again. A model, or a
 * module of many functions, is split before the optimizer. Any other is optimized whole, so that no
 * inlining is lost, and split for the code generator alone. */
#include "compiler/llvm/module.h"

#include "bridge/codegen.h"
#include "compiler/answer.h"
#include "compiler/llvm/lines.h"
#include "compiler/llvm/values.h"
#include "compiler/weights/records.h"

#include <sched.h>

/* Weights are counts of instructions. */
enum {
    MOST_PARTS = 16,
    LIGHTEST_PART = 300,        /* that repays a fork when optimizing... */
    LIGHTEST_PART_AT_O0 = 3000, /* ...and when not */
    HEAVIEST_INLINED = 100,     /* function that every part keeps a copy of */
    MANY_FUNCTIONS = 64,
};

typedef struct share {
    LLVMValueRef function;
    size_t weight, part;
} share;

typedef struct plan {
    KW_VEC(share) shares;
    size_t parts;
} plan;

static int heaviest_first(const void *a, const void *b) {
    const share *x = a, *y = b;
    return (x->weight < y->weight) - (x->weight > y->weight);
}

static size_t usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/* False if something ties the functions to one object: an alias, assembly, a block's address. */
static bool weigh(LLVMModuleRef module, plan *p) {
    size_t assembly;
    LLVMGetModuleInlineAsm(module, &assembly);
    bool divisible =
        !assembly && !LLVMGetFirstGlobalAlias(module) && !LLVMGetFirstGlobalIFunc(module);
    KW_EACH_OF (function, kw_definitions_of(module)) {
        kw_llvm_values instructions = kw_instructions_of(*function);
        KW_EACH (instruction, &instructions)
            divisible &= !LLVMIsAIndirectBrInst(*instruction);
        if (LLVMGetLinkage(*function) != LLVMAvailableExternallyLinkage)
            kw_vec_push(&p->shares, (share){*function, instructions.count});
        kw_vec_destroy(&instructions);
    }
    return divisible;
}

/* Gives each function to the part that is lightest so far. Part 0 gets the heaviest. */
static plan make_plan(const kw_codegen *g) {
    plan p = {.parts = 1};
    if (!weigh(g->module, &p) || p.shares.count < 2)
        return p;
    qsort(p.shares.items, p.shares.count, sizeof(share), heaviest_first);
    size_t rest = 0, loads[MOST_PARTS] = {0};
    for (size_t i = 1; i < p.shares.count; i++)
        rest += p.shares.items[i].weight;
    size_t lightest = g->unit->options->level == KW_O0 ? LIGHTEST_PART_AT_O0 : LIGHTEST_PART;
    size_t cores = usable_cores(), worthwhile = KW_MIN(1 + rest / lightest, p.shares.count);
    p.parts = KW_MIN(KW_MIN(cores, MOST_PARTS), worthwhile);

    KW_EACH (next, &p.shares) {
        for (size_t part = 1; part < p.parts; part++)
            if (loads[part] < loads[next->part])
                next->part = part;
        loads[next->part] += next->weight;
    }
    return p;
}

/* Lets the parts see each other's symbols, and the object's users still not. */
static void share_symbols(LLVMModuleRef module) {
    KW_EACH_OF (global, kw_globals_of(module)) {
        if (!kw_is_local(*global))
            continue;
        if (kw_value_name(*global).size == 0)
            LLVMSetValueName2(*global, "kw.unnamed", strlen("kw.unnamed"));
        LLVMSetLinkage(*global, LLVMExternalLinkage);
        LLVMSetVisibility(*global, LLVMHiddenVisibility);
    }
}

/* What another part defines stays readable here only where the optimizer can use it. */
static void disown(LLVMValueRef global, bool keep_copy) {
    if (keep_copy)
        LLVMSetLinkage(global, LLVMAvailableExternallyLinkage);
    else
        kw_bridge_drop_definition(global);
}

static bool is_inlined(const share *s) {
    return (s->weight <= HEAVIEST_INLINED && !kw_has_attribute(s->function, "noinline")) ||
           kw_has_attribute(s->function, "alwaysinline");
}

/* Part 0 defines the variables. */
static void keep_share(LLVMModuleRef module, const plan *p, size_t part, bool optimize) {
    KW_EACH (next, &p->shares)
        if (next->part != part)
            disown(next->function, optimize && is_inlined(next));
    for (LLVMValueRef v = LLVMGetFirstGlobal(module), after; v && part != 0; v = after) {
        after = LLVMGetNextGlobal(v);
        if (LLVMGetLinkage(v) == LLVMAppendingLinkage)
            LLVMDeleteGlobal(v);
        else if (!LLVMIsDeclaration(v))
            disown(v, optimize && LLVMIsGlobalConstant(v));
    }
}

typedef struct part_job {
    kw_codegen *g;
    const plan *plan;
    size_t part;
    bool optimize;
} part_job;

static kw_error *emit_part(void *context, kw_text *object) {
    const part_job *job = context;
    if (job->plan->parts > 1)
        keep_share(job->g->module, job->plan, job->part, job->optimize);
    if (job->optimize)
        KW_TRY(kw_optimize_code(job->g));
    kw_space_functions(job->g->module);
    return kw_emit_code(job->g, LLVMObjectFile, object);
}

kw_error *kw_emit_objects(kw_codegen *g, kw_objects *objects) {
    plan p = make_plan(g);
    bool optimize_parts = (p.shares.count >= MANY_FUNCTIONS || kw_weights_of(g->unit)->is_model) &&
                          g->unit->options->level != KW_O0;
    if (!optimize_parts) {
        KW_TRY(kw_optimize_code(g));
        kw_vec_destroy(&p.shares);
        p = make_plan(g);
    }
    if (p.parts > 1)
        share_symbols(g->module);

    int answers[MOST_PARTS];
    for (size_t part = 1; part < p.parts; part++)
        KW_TRY(kw_start_child_job(emit_part, &(part_job){g, &p, part, optimize_parts},
                                  &answers[part]));
    kw_text own = {0};
    KW_TRY(emit_part(&(part_job){g, &p, 0, optimize_parts}, &own));
    kw_vec_push(objects, kw_text_span(&own));

    for (size_t part = 1; part < p.parts; part++) {
        kw_span object;
        KW_TRY(kw_finish_child_job(answers[part], &(kw_text){0}, &object));
        kw_vec_push(objects, object);
    }
    return NULL;
}
