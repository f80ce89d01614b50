/* Takes requirements out of loops, by giving a loop two versions:
 *
 *     if (the guards hold)
 *         the loop, without the requirements that the guards imply
 *     else
 *         the loop as it was
 *
 * The guards allow for every round and branch that might run. So they may fail for a loop that
 * stays in bounds, which is then slower, and they never decide whether a call fails. */
#include "compiler/checks/checks.h"
#include "compiler/checks/loops.h"
#include "compiler/checks/prover.h"
#include "compiler/ir/control.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

/* A loop of more operations leaves the versions to the loops inside it. */
enum { LONGEST_COPY = 1500 };

enum { LONGEST_UNROLLED = 16 /* operations */, UNROLLED_ROUNDS = 4 };

/* Guards are computed in 128 bits, in which their forms cannot overflow. */
typedef struct emitter {
    kw_builder b;
    MlirOperation loop;
    MlirType narrow, wide;
    kw_map made; /* from an atom, or a value inside the loop, to its value before the loop */
} emitter;

static MlirValue emit_form(emitter *e, const kw_linear *form);

/* Repeats an invariant computation before the loop. */
static MlirValue repeat(emitter *e, MlirValue value) {
    MlirOperation op = kw_owner(value);
    if (!kw_is_inside(value, e->loop))
        return value;
    if (!kw_map_get(&e->made, value.ptr)) {
        MlirOperation copy = mlirOperationClone(op);
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
            mlirOperationSetOperand(copy, i, repeat(e, kw_operand(op, i)));
        kw_build_insert(&e->b, copy);
        for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
            kw_map_put(&e->made, mlirOperationGetResult(op, i).ptr,
                       (void *)mlirOperationGetResult(copy, i).ptr);
    }
    return (MlirValue){kw_map_get(&e->made, value.ptr)};
}

static MlirValue convert(emitter *e, const char *name, MlirType type, MlirValue value) {
    return kw_build_typed(&e->b, name, type, KW_VALUES(value));
}

/* A value that the loop would not have used may be poison, which must not spread to the branch. */
static MlirValue widen(emitter *e, MlirValue value) {
    if (mlirTypeIsAIndex(mlirValueGetType(value)))
        value = convert(e, "arith.index_cast", e->narrow, value);
    return convert(e, "arith.extsi", e->wide,
                   kw_build_same(&e->b, "llvm.freeze", KW_VALUES(value)));
}

static MlirValue emit_constant(emitter *e, kw_int128 constant) {
    MlirValue low =
        convert(e, "arith.extui", e->wide, kw_build_int(&e->b, e->narrow, (int64_t)constant));
    if (constant >= 0 && constant <= UINT64_MAX)
        return low;
    MlirValue high = kw_build_int(&e->b, e->narrow, (int64_t)(constant >> 64));
    high = kw_build_same(&e->b, "arith.shli",
                         KW_VALUES(convert(e, "arith.extui", e->wide, high), emit_constant(e, 64)));
    return kw_apply(&e->b, "arith.ori", high, low);
}

/* Where an operand is out of its range, another guard fails, so any harmless result will do. */
static MlirValue emit_operation(emitter *e, kw_atom_kind kind, MlirValue x, MlirValue y) {
    kw_builder *b = &e->b;
    if (kind == KW_ATOM_WRAPPED)
        return x;
    if (kind == KW_ATOM_POWER) {
        x = kw_apply(b, "arith.andi", x, emit_constant(e, 63));
        return kw_apply(b, "arith.shli", emit_constant(e, 1), x);
    }
    if (kind == KW_ATOM_QUOTIENT) {
        x = convert(e, "arith.trunci", e->narrow, x);
        y = convert(e, "arith.trunci", e->narrow, y);
        y = kw_apply(b, "arith.maxsi", y, kw_build_int(b, e->narrow, 1));
        return widen(e, kw_apply(b, "arith.floordivsi", x, y));
    }
    const char *name = kind == KW_ATOM_PRODUCT ? "arith.muli"
                       : kind == KW_ATOM_MIN   ? "arith.minsi"
                                               : "arith.maxsi";
    return kw_apply(b, name, x, y);
}

static MlirValue emit_atom(emitter *e, const kw_atom *atom) {
    MlirValue value = {kw_map_get(&e->made, atom)};
    if (value.ptr)
        return value;
    if (atom->kind == KW_ATOM_VALUE) {
        value = widen(e, repeat(e, atom->value));
    } else if (atom->kind == KW_ATOM_SIZE) {
        value = widen(e, kw_build_dim(&e->b, repeat(e, atom->value), atom->dimension));
    } else {
        MlirValue x = emit_form(e, &atom->x);
        value = emit_operation(e, atom->kind, x, emit_form(e, &atom->y));
    }
    kw_map_put(&e->made, atom, (void *)value.ptr);
    return value;
}

static MlirValue emit_form(emitter *e, const kw_linear *form) {
    MlirValue sum = emit_constant(e, form->constant);
    for (const struct kw_linear_term *term = form->terms; term < form->terms + form->count;
         term++) {
        MlirValue part = emit_atom(e, term->atom);
        if (llabs(term->factor) != 1)
            part = kw_apply(&e->b, "arith.muli", part, emit_constant(e, llabs(term->factor)));
        sum = kw_apply(&e->b, term->factor < 0 ? "arith.subi" : "arith.addi", sum, part);
    }
    return sum;
}

/* Of guards that differ by a constant, the least implies the others. */
static void drop_implied(kw_linear_list *guards) {
    size_t kept = 0;
    KW_EACH (guard, guards) {
        kw_linear *like = guards->items;
        while (like < guards->items + kept && !kw_linear_same_terms(like, guard))
            like++;
        if (like == guards->items + kept)
            guards->items[kept++] = *guard;
        else
            like->constant = KW_MIN(like->constant, guard->constant);
    }
    guards->count = kept;
}

static MlirValue emit_guards(MlirOperation loop, kw_linear_list *guards) {
    kw_builder b = kw_build_before(loop);
    emitter e = {b, loop, kw_int_type(&b, 64), kw_int_type(&b, 128)};
    MlirValue all = kw_build_int(&e.b, kw_int_type(&b, 1), 1), zero = emit_constant(&e, 0);
    drop_implied(guards);
    KW_EACH (guard, guards) {
        MlirValue holds = kw_build_compare(&e.b, "sge", emit_form(&e, guard), zero);
        all = kw_apply(&e.b, "arith.andi", all, holds);
    }
    kw_map_destroy(&e.made);
    /* The version without checks then has the first claim on registers. */
    return kw_apply(&e.b, "llvm.intr.expect", all, kw_build_int(&e.b, mlirValueGetType(all), 1));
}

/* Gives the copy that keeps the requirements. */
static MlirOperation make_versions(MlirOperation loop, MlirValue condition, kw_arena *arena) {
    intptr_t count = mlirOperationGetNumResults(loop);
    MlirType *types = kw_arena_alloc(arena, count, sizeof *types);
    MlirValue *results = kw_arena_alloc(arena, count, sizeof *results);
    for (intptr_t i = 0; i < count; i++)
        types[i] = kw_result_type(loop, i);
    kw_builder b = kw_build_before(loop);
    MlirOperation choice =
        KW_BUILD(&b, "scf.if", KW_VALUES(condition), {types, count}, .regions = 2);
    for (intptr_t i = 0; i < count; i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(loop, i),
                                      mlirOperationGetResult(choice, i));
    mlirOperationRemoveFromParent(loop);
    const MlirOperation versions[] = {loop, mlirOperationClone(loop)};
    for (intptr_t arm = 0; arm < 2; arm++) {
        b = kw_build_at_end(kw_add_block(choice, arm, (kw_types){0}), b.location);
        kw_build_insert(&b, versions[arm]);
        for (intptr_t i = 0; i < count; i++)
            results[i] = mlirOperationGetResult(versions[arm], i);
        KW_BUILD(&b, "scf.yield", {results, count});
    }
    return versions[1];
}

/* For a version that runs only on its way to a failure. LLVM spends little time on a loop of calls.
 */
static void keep_requirements_as_calls(MlirOperation loop) {
    KW_EACH_UNDER (call, loop, "func.call")
        if (kw_is_requirement(*call))
            kw_set_attribute(*call, "no_inline", mlirUnitAttrGet(mlirOperationGetContext(loop)));
}

static bool is_conditional(MlirOperation op, MlirOperation loop) {
    MlirOperation branch = kw_enclosing(op, "scf.if scf.index_switch scf.execute_region affine.if");
    return kw_ancestor_in(branch, mlirOperationGetBlock(loop)).ptr == loop.ptr;
}

/* Gives whether any requirement is left in the loop. */
static bool hoist_from(kw_unit *unit, MlirOperation loop) {
    kw_op_list ops = kw_collect(loop, NULL), implied = {0};
    kw_prover anywhere = {0}, guarded = {.symbolic.loop = loop};
    bool may_copy = ops.count <= LONGEST_COPY && unit->options->level != KW_O0, left = false;
    bool tight = true; /* a guard that fails foretells a requirement that does */
    KW_EACH (op, &ops) {
        if (!kw_is_requirement(*op))
            continue;
        MlirBlock block = mlirOperationGetBlock(*op);
        if (kw_prove(&anywhere, kw_operand(*op, 0), block)) {
            kw_vec_push(&implied, *op);
        } else if (may_copy && kw_prove(&guarded, kw_operand(*op, 0), block)) {
            kw_vec_push(&implied, *op);
            tight &= !guarded.loose && !is_conditional(*op, loop);
        } else {
            left = true;
        }
    }
    if (guarded.guards.count) {
        MlirOperation checked =
            make_versions(loop, emit_guards(loop, &guarded.guards), &unit->arena);
        if (tight)
            keep_requirements_as_calls(checked);
    }
    kw_prover_destroy(&anywhere);
    kw_prover_destroy(&guarded);
    KW_EACH (op, &implied)
        mlirOperationDestroy(*op);
    kw_vec_destroy(&implied);
    kw_vec_destroy(&ops);
    return left;
}

/* LLVM does not unroll a loop that may fail, unless it is asked to. */
static void unroll_if_short(MlirOperation loop) {
    kw_op_list ops = kw_collect(loop, NULL);
    if (kw_op_is(loop, "scf.for") && ops.count <= LONGEST_UNROLLED &&
        !kw_contains(loop, KW_LOOPS) && !kw_attribute(loop, "loop_annotation").ptr)
        kw_unroll(&(kw_scope){loop}, UNROLLED_ROUNDS);
    kw_vec_destroy(&ops);
}

static void visit(kw_unit *unit, MlirOperation op) {
    if (kw_op_is(op, "gpu.") || (kw_op_is(op, KW_LOOPS) && !hoist_from(unit, op)))
        return;
    if (kw_op_is(op, KW_LOOPS) && kw_enclosing(op, KW_LOOPS).ptr)
        unroll_if_short(op);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            if (mlirOperationGetNumRegions(inner))
                visit(unit, inner);
}

kw_error *kw_hoist_checks(kw_unit *unit) {
    if (unit->sites.count)
        visit(unit, unit->module);
    return NULL;
}
