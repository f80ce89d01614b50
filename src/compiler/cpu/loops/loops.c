/* The step that schedules the source's own loops. It takes the longest runs of loops that it can,
 * then single loops, and then looks inside those that gain nothing as a whole. */
#include "compiler/cpu/loops/loops.h"

#include "compiler/cpu/launch/outline.h"
#include "compiler/cpu/loops/emit.h"
#include "compiler/ir/passes.h"

enum { LONGEST_RUN = 8 };

typedef struct scheduler {
    kw_unit *unit;
    MlirSymbolTable symbols;
    isl_ctx *isl;         /* NULL until a loop is hot */
    int64_t dynamic_size; /* 0 until it matters */
} scheduler;

static kw_error *schedule_inside(scheduler *s, MlirOperation op);
static kw_error *schedule_run(scheduler *s, kw_op_list run);

static bool is_hot(scheduler *s, MlirOperation loop) {
    if (!kw_is_hot_loop(loop, KW_DYNAMIC_TRIPS))
        return false;
    if (!s->dynamic_size)
        s->dynamic_size = kw_guess_dynamic_size(s->unit);
    return kw_is_hot_loop(loop, s->dynamic_size);
}

/* A loop may be analyzed again as part of a smaller region, or of a copy. An obstacle that it
 * `shares` with the loops around it is said for the outermost alone. */
static void remark_once(scheduler *s, kw_location at, const char *text, bool shares) {
    KW_EACH (remark, &s->unit->remarks)
        if ((shares || remark->location.line == at.line) && strcmp(remark->text, text) == 0)
            return;
    kw_remark(s->unit, at, "%s", text);
}

static void report_obstacle(scheduler *s, MlirOperation loop, const char *obstacle) {
    remark_once(s, kw_op_location(loop),
                kw_arena_format(&s->unit->arena, "these loops keep their order: %s", obstacle),
                kw_enclosing(loop, KW_COUNTED_LOOPS).ptr);
}

static bool is_candidate(scheduler *s, MlirOperation op) {
    if (!kw_op_is(op, KW_COUNTED_LOOPS) || mlirOperationGetNumResults(op))
        return false;
    MlirOperation foreign = kw_find_foreign_op(s->symbols, op);
    if (foreign.ptr && !kw_is_speculable(foreign) && kw_op_is(op, "affine.for scf.for") &&
        !kw_contains(op, "linalg.") && kw_contains(op, "memref.store affine.store") &&
        is_hot(s, op))
        report_obstacle(s, op,
                        kw_arena_format(&s->unit->arena, "they hold the %s at line %u",
                                        kw_op_name(foreign), kw_op_location(foreign).line));
    return !foreign.ptr;
}

/* The function is called only with arrays that are apart, or that it does not write. */
static void declare_apart(MlirOperation function) {
    MlirBlock body = kw_body(function);
    MlirContext context = mlirOperationGetContext(function);
    intptr_t count = mlirBlockGetNumArguments(body);
    MlirAttribute *lists = kw_alloc(count, sizeof *lists);
    for (intptr_t i = 0; i < count; i++)
        lists[i] = kw_parse_attribute(
            context, "{%s}",
            kw_is_memref(mlirValueGetType(mlirBlockGetArgument(body, i))) ? "llvm.noalias" : "");
    kw_set_attribute(function, "arg_attrs", mlirArrayAttrGet(context, count, lists));
    free(lists);
}

static void report(scheduler *s, const kw_region_plan *plan) {
    KW_EACH (note, &plan->notes)
        remark_once(s, note->location, note->text, false);
}

/* Reads, plans and writes the region's function. Unless that is `done`, it is of no use. */
static kw_error *compile_region(scheduler *s, kw_loop_region *region, bool *done) {
    kw_fill_region(region);
    KW_TRY(kw_normalize_region(region));
    kw_loop_model model;
    kw_machine machine = kw_machine_of(s->unit->target);
    kw_region_plan plan = {0};
    kw_op_list carried = {0};
    const char *obstacle = kw_read_loop_model(region, s->isl, &model);
    if (!obstacle)
        plan = kw_plan_region(&model, &machine);
    if (plan.gains && !kw_isl_gave_up(s->isl))
        carried = kw_emit_region(&plan);
    if (kw_isl_gave_up(s->isl))
        obstacle = "their bounds and subscripts are too intricate to analyze";
    *done = plan.gains && !obstacle;
    if (!obstacle && (*done || region->sources.count == 1))
        report(s, &plan);
    else if (region->sources.count == 1)
        report_obstacle(s, region->sources.items[0], obstacle);
    kw_error *error = NULL;
    if (*done) {
        declare_apart(region->function);
        for (size_t i = 0; i < carried.count && !error; i++)
            error = is_candidate(s, carried.items[i])
                        ? schedule_run(s, (kw_op_list){carried.items + i, 1})
                        : schedule_inside(s, carried.items[i]);
    }
    kw_vec_destroy(&carried);
    kw_vec_destroy(&plan.notes);
    return error || !*done ? error : kw_run_passes(s->unit, region->function, "cse");
}

static kw_error *schedule_run(scheduler *s, kw_op_list run) {
    bool hot = false, done = false;
    KW_EACH (loop, &run)
        hot |= is_hot(s, *loop);
    if (!hot)
        return NULL;
    if (!s->isl)
        s->isl = kw_create_isl();
    kw_builder site = kw_build_before(run.items[0]);
    kw_loop_region region = {s->unit, s->symbols, run,
                             kw_add_function(s->symbols, &site, "loops", (kw_types){0})};
    KW_TRY(compile_region(s, &region, &done));
    if (done)
        kw_enter_region(&region);
    else
        mlirSymbolTableErase(s->symbols, region.function);
    kw_vec_destroy(&region.imports);
    for (size_t i = 0; i < run.count && !done; i++)
        KW_TRY(run.count > 1 ? schedule_run(s, (kw_op_list){run.items + i, 1})
                             : schedule_inside(s, run.items[i]));
    return NULL;
}

static void report_carried_value(scheduler *s, MlirOperation loop) {
    if (!kw_op_is(loop, "affine.for scf.for") || kw_enclosing(loop, KW_COUNTED_LOOPS).ptr)
        return;
    MlirOpOperand use = mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(loop), 1));
    MlirOperation source = kw_owner(kw_operand(mlirBlockGetTerminator(kw_body(loop)), 0));
    if (use.ptr)
        kw_remark(s->unit, kw_op_location(loop),
                  "this loop keeps its order: line %u uses the last round's value from line %u",
                  kw_op_location(mlirOpOperandGetOwner(use)).line, kw_op_location(source).line);
}

/* For a hot loop with results, a loop without any that a region can hold; else null. */
static MlirOperation wrap_results(scheduler *s, MlirOperation op) {
    MlirOperation wrapper = {0};
    if (!kw_op_is(op, KW_COUNTED_LOOPS) || !mlirOperationGetNumResults(op) || !is_hot(s, op) ||
        kw_find_foreign_op(s->symbols, op).ptr)
        return wrapper;
    if (!(wrapper = kw_wrap_reduction(s->unit, op)).ptr)
        report_carried_value(s, op);
    return wrapper;
}

static kw_error *schedule_block(scheduler *s, MlirBlock block) {
    MlirOperation loops[LONGEST_RUN];
    kw_op_list run = {loops};
    KW_EACH_OP (op, block) {
        MlirOperation wrapper = wrap_results(s, op);
        if (wrapper.ptr) {
            KW_TRY(schedule_run(s, run));
            KW_TRY(schedule_run(s, (kw_op_list){&wrapper, 1}));
            run.count = 0;
            continue;
        }
        bool joins = is_candidate(s, op);
        if (joins)
            loops[run.count++] = op;
        if (run.count == LONGEST_RUN || (run.count && !joins && !kw_is_speculable(op))) {
            KW_TRY(schedule_run(s, run));
            run.count = 0;
        }
        if (!joins && kw_op_is(op, "affine. scf. memref.alloca_scope async.execute"))
            KW_TRY(schedule_inside(s, op));
    }
    return NULL;
}

static kw_error *schedule_inside(scheduler *s, MlirOperation op) {
    KW_EACH_BLOCK (block, op)
        KW_TRY(schedule_block(s, block));
    return NULL;
}

kw_error *kw_schedule_loops(kw_unit *unit) {
    scheduler s = {unit, mlirSymbolTableCreate(unit->module)};
    kw_error *error = NULL;
    kw_op_list functions = {0};
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "func.func")) {
            kw_promote_variables(&unit->arena, op);
            kw_vec_push(&functions, op);
        }
    for (size_t i = 0; i < functions.count && !error; i++)
        error = schedule_inside(&s, functions.items[i]);
    kw_vec_destroy(&functions);
    mlirSymbolTableDestroy(s.symbols);
    return error;
}
