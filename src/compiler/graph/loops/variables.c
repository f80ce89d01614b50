/* Simple front ends keep each local variable in a `memref.alloca`, and write every loop as a
 * `while`. A variable that all rounds share would tie them together, so variables become values
 * here, and loops that count become `scf.for`. */
#include "compiler/graph/loops/region.h"

#include "compiler/ir/require.h"

#define LOADS "memref.load affine.load"
#define STORES "memref.store affine.store"
#define LOOPS "scf.for affine.for scf.while"
#define BRANCHES "scf.if affine.if"

typedef struct variable {
    kw_arena *arena;
    MlirValue memref;
    kw_map users, writers; /* the operations that are or hold its accesses, and its stores */
} variable;

typedef enum first_use { UNTOUCHED, READ, OVERWRITTEN } first_use;

/* What may happen to the variable first, from `op` to the end of its block. */
static first_use find_first_use(const variable *v, MlirOperation op) {
    for (; op.ptr; op = mlirOperationGetNextInBlock(op)) {
        if (!kw_map_get(&v->users, op.ptr))
            continue;
        if (kw_op_is(op, LOADS " " STORES))
            return kw_op_is(op, LOADS) ? READ : OVERWRITTEN;
        int overwriting = 0;
        KW_EACH_BLOCK (block, op) {
            first_use use = find_first_use(v, mlirBlockGetFirstOperation(block));
            if (use == READ)
                return READ;
            overwriting += use == OVERWRITTEN;
        }
        if (overwriting == 2 && kw_op_is(op, BRANCHES))
            return OVERWRITTEN;
    }
    return UNTOUCHED;
}

/* Replaces a loop or a branch with one that has a last result of this type too. */
static MlirOperation add_result(kw_arena *arena, MlirOperation op, MlirType type) {
    size_t count = mlirOperationGetNumResults(op), regions = mlirOperationGetNumRegions(op);
    MlirType *types = kw_arena_alloc(arena, count + 1, sizeof *types);
    for (size_t i = 0; i <= count; i++)
        types[i] = i < count ? kw_result_type(op, (intptr_t)i) : type;
    kw_builder b = kw_build_before(op);
    MlirOperation wider =
        KW_BUILD(&b, kw_op_name(op), .results = {types, count + 1}, .regions = regions);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        kw_add_operand(wider, kw_operand(op, i));
    for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
        MlirNamedAttribute named = mlirOperationGetAttribute(op, i);
        mlirOperationSetAttributeByName(wider, mlirIdentifierStr(named.name), named.attribute);
    }
    for (intptr_t i = 0; i < (intptr_t)regions; i++)
        mlirRegionTakeBody(mlirOperationGetRegion(wider, i), mlirOperationGetRegion(op, i));
    for (intptr_t i = 0; i < (intptr_t)count; i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, i),
                                      mlirOperationGetResult(wider, i));
    mlirOperationDestroy(op);
    return wider;
}

static MlirValue promote_in(variable *v, MlirBlock block, MlirValue value, bool read_later);

/* Passes the variable's value through a loop or a branch, and gives what it is afterwards. */
static MlirValue carry(variable *v, MlirOperation op, MlirValue value) {
    MlirType type = mlirValueGetType(value);
    op = add_result(v->arena, op, type);
    kw_builder b = kw_build_before(op);
    bool loops = kw_op_is(op, LOOPS);
    if (loops)
        kw_add_operand(op, value);
    if (kw_op_is(op, "affine.for")) {
        int32_t groups[] = {kw_segment_size(op, 0), kw_segment_size(op, 1),
                            kw_segment_size(op, 2) + 1};
        kw_set_attribute(op, "operandSegmentSizes", mlirDenseI32ArrayGet(b.context, 3, groups));
    }
    if (!loops && !kw_first_block(op, 1).ptr) {
        b = kw_build_at_end(kw_add_block(op, 1, (kw_types){0}), b.location);
        KW_BUILD(&b, kw_op_is(op, "scf.if") ? "scf.yield" : "affine.yield");
    }
    KW_EACH_BLOCK (block, op) {
        MlirValue first = loops ? mlirBlockAddArgument(block, type, b.location) : value;
        MlirValue last = promote_in(v, block, first, true);
        kw_add_operand(mlirBlockGetTerminator(block), last);
    }
    return mlirOperationGetResult(op, mlirOperationGetNumResults(op) - 1);
}

/* Gives the variable's value at the block's end, which matters only if it is `read_later`. */
static MlirValue promote_in(variable *v, MlirBlock block, MlirValue value, bool read_later) {
    KW_EACH_OP (op, block) {
        if (op.ptr == mlirBlockGetTerminator(block).ptr || !kw_map_get(&v->users, op.ptr))
            continue;
        if (kw_op_is(op, LOADS)) {
            kw_replace(op, KW_VALUES(value));
            continue;
        }
        if (kw_op_is(op, STORES)) {
            value = kw_operand(op, 0);
            mlirOperationDestroy(op);
            continue;
        }
        first_use next = find_first_use(v, mlirOperationGetNextInBlock(op));
        bool live = next == READ || (next == UNTOUCHED && read_later);
        KW_EACH_BLOCK (inner, op)
            live |=
                kw_op_is(op, LOOPS) && find_first_use(v, mlirBlockGetFirstOperation(inner)) == READ;
        if (live && kw_map_get(&v->writers, op.ptr)) {
            value = carry(v, op, value);
            continue;
        }
        KW_EACH_BLOCK (inner, op)
            promote_in(v, inner, value, false);
    }
    return value;
}

/* Whether only loads and stores use it, under structured control, and some of them in a loop. */
static bool note_users(variable *v) {
    MlirBlock home = mlirOperationGetBlock(kw_definer(v->memref));
    bool repeated = kw_enclosing(kw_definer(v->memref), LOOPS " " KW_COUNTED_LOOPS).ptr;
    KW_EACH_USE (use, v->memref) {
        MlirOperation op = mlirOpOperandGetOwner(use);
        bool writes = kw_op_is(op, STORES);
        if (!kw_op_is(op, LOADS " " STORES) || mlirOpOperandGetOperandNumber(use) != writes)
            return false;
        for (;; op = mlirOperationGetParentOperation(op)) {
            if (!kw_op_is(op, LOADS " " STORES " " LOOPS " " BRANCHES))
                return false;
            repeated |= kw_op_is(op, LOOPS);
            kw_map_add(&v->users, op.ptr);
            if (writes)
                kw_map_add(&v->writers, op.ptr);
            if (mlirOperationGetBlock(op).ptr == home.ptr)
                break;
        }
    }
    return repeated;
}

static void promote(kw_arena *arena, MlirOperation allocation) {
    variable v = {arena, mlirOperationGetResult(allocation, 0)};
    MlirType type = mlirValueGetType(v.memref);
    bool single = kw_is_scalar(kw_element_of(type));
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        single &= mlirShapedTypeGetDimSize(type, i) == 1;
    if (single && note_users(&v)) {
        kw_builder b = kw_build_before(allocation);
        promote_in(&v, b.block, kw_zeros(&b, kw_element_of(type)), false);
        mlirOperationDestroy(allocation);
    }
    kw_map_destroy(&v.users);
    kw_map_destroy(&v.writers);
}

/* In `while (i < n) { ...; i += 1 }`, the position of `i`; else KW_NONE. */
static intptr_t find_counter(MlirOperation loop) {
    MlirBlock before = kw_first_block(loop, 0), after = kw_first_block(loop, 1);
    MlirOperation exit = mlirBlockGetTerminator(before), test = kw_definer(kw_operand(exit, 0));
    if (!kw_op_is(test, "arith.cmpi") || kw_cmpi_predicate_of(test) != KW_SLT ||
        mlirBlockGetNumArguments(before) != mlirBlockGetNumArguments(after))
        return KW_NONE;
    intptr_t counter = KW_NONE;
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(before); i++) {
        if (kw_operand(exit, 1 + i).ptr != mlirBlockGetArgument(before, i).ptr)
            return KW_NONE;
        counter = kw_operand(test, 0).ptr == kw_operand(exit, 1 + i).ptr ? i : counter;
    }
    int64_t constant;
    KW_EACH_OP (op, before)
        if (op.ptr != exit.ptr && !kw_is_speculable(op) &&
            !(kw_is_requirement(op) && kw_constant_int(kw_operand(op, 0), &constant) && constant))
            return KW_NONE;
    if (counter == KW_NONE || kw_bits_of(kw_operand_type(test, 0)) < 8)
        return KW_NONE;
    MlirOperation step = kw_definer(kw_operand(mlirBlockGetTerminator(after), counter));
    bool counts = kw_op_is(step, "arith.addi") &&
                  kw_operand(step, 0).ptr == mlirBlockGetArgument(after, counter).ptr &&
                  kw_constant_int(kw_operand(step, 1), &constant) && constant == 1;
    return counts && kw_move_before(kw_operand(test, 1), loop) ? counter : KW_NONE;
}

static void make_counted(kw_arena *arena, MlirOperation loop, intptr_t counter) {
    MlirValue first = kw_operand(loop, counter),
              end = kw_operand(kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(loop)), 0)), 1);
    size_t count = mlirOperationGetNumResults(loop);
    MlirValue *carried = kw_arena_alloc(arena, count, sizeof *carried),
              *all = kw_arena_alloc(arena, count, sizeof *all);
    for (intptr_t i = 0; i + 1 < (intptr_t)count; i++)
        carried[i] = kw_operand(loop, i + (i >= counter));
    kw_builder b = kw_build_before(loop);
    kw_scope counted = kw_open_for(&b, end, kw_build_int(&b, mlirValueGetType(end), 1),
                                   (kw_carried){carried, count - 1});
    mlirOperationSetOperand(counted.op, 0, first);
    for (intptr_t i = 0; i < (intptr_t)count; i++)
        all[i] = i == counter ? counted.index.value : carried[i - (i > counter)];
    MlirOperation yield = kw_inline_block(&b, kw_first_block(loop, 1), (kw_values){all, count});
    for (intptr_t i = 0; i + 1 < (intptr_t)count; i++)
        carried[i] = kw_operand(yield, i + (i >= counter));
    kw_close(&b, &counted);
    for (intptr_t i = 0; i < (intptr_t)count; i++)
        all[i] =
            i == counter ? kw_apply(&b, "arith.maxsi", first, end) : carried[i - (i > counter)];
    kw_replace(loop, (kw_values){all, count});
}

void kw_promote_variables(kw_arena *arena, MlirOperation function) {
    KW_EACH_UNDER (allocation, function, "memref.alloca")
        promote(arena, *allocation);
    KW_EACH_UNDER (loop, function, "scf.while") {
        intptr_t counter = kw_contains(*loop, "affine.") ? KW_NONE : find_counter(*loop);
        if (counter != KW_NONE)
            make_counted(arena, *loop, counter);
    }
}

static bool sums_in_any_order(const kw_unit *unit, MlirOperation loop) {
    if (mlirOperationGetNumResults(loop) != 1 || !kw_op_is(loop, KW_COUNTED_LOOPS))
        return false;
    if (!kw_op_is(loop, "scf.for affine.for"))
        return true;
    MlirOperation step = kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(loop)), 0));
    return kw_op_is(step, KW_COUNTED_LOOPS) ? sums_in_any_order(unit, step)
                                            : !kw_keeps_order(unit, step);
}

MlirOperation kw_wrap_reduction(const kw_unit *unit, MlirOperation loop) {
    if (!kw_op_is(mlirOperationGetParentOperation(loop), "func.func") ||
        mlirOperationGetBlock(loop).ptr != kw_body(mlirOperationGetParentOperation(loop)).ptr ||
        !sums_in_any_order(unit, loop) || kw_contains(loop, STORES) ||
        (kw_bits_of(kw_result_type(loop, 0)) != 32 && kw_bits_of(kw_result_type(loop, 0)) != 64))
        return (MlirOperation){0};
    kw_builder b = kw_build_before(loop), after = kw_build_after(loop);
    MlirValue sum = mlirOperationGetResult(loop, 0);
    MlirType type = mlirValueGetType(sum);
    MlirValue cell = kw_build_alloc(&b, "memref.alloca",
                                    mlirMemRefTypeContiguousGet(type, 0, NULL, (MlirAttribute){0}));
    mlirValueReplaceAllUsesOfWith(sum,
                                  kw_build_typed(&after, "memref.load", type, KW_VALUES(cell)));
    MlirValue one = kw_build_index(&b, 1);
    kw_scope once = kw_open_for(&b, one, one, KW_NOTHING);
    mlirOperationRemoveFromParent(loop);
    kw_build_insert(&b, loop);
    KW_BUILD(&b, "memref.store", KW_VALUES(sum, cell));
    kw_close(&b, &once);
    return once.op;
}
