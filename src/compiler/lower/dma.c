/* A CPU has no engine for `memref.dma_start`, so the copy is a loop, and over before its wait. */
#include "compiler/ir/control.h"
#include "compiler/ir/ops.h"
#include "compiler/lower/steps.h"

/* One end of a transfer, as `memref.load` takes it: a buffer, then an index for each dimension. */
typedef struct end {
    MlirValue *access;
    intptr_t rank;
} end;

static end take_end(kw_unit *unit, MlirOperation op, intptr_t *next) {
    end taken = {.rank = mlirShapedTypeGetRank(kw_operand_type(op, *next))};
    /* A store puts its value before these. */
    taken.access = 1 + (MlirValue *)kw_arena_alloc(&unit->arena, taken.rank + 2, sizeof(MlirValue));
    for (intptr_t i = 0; i <= taken.rank; i++)
        taken.access[i] = kw_operand(op, (*next)++);
    return taken;
}

static int64_t memory_space_of(end at) {
    MlirAttribute space = mlirMemRefTypeGetMemorySpace(mlirValueGetType(at.access[0]));
    return space.ptr && mlirAttributeIsAInteger(space) ? mlirIntegerAttrGetValueInt(space) : 0;
}

/* Moves on by `count` elements, in row-major order. */
static void advance(kw_builder *b, end at, MlirValue count) {
    for (intptr_t i = at.rank; i > 0; i--) {
        at.access[i] = kw_apply(b, "arith.addi", at.access[i], count);
        if (i == 1)
            break;
        MlirValue size = kw_build_dim(b, at.access[0], i - 1);
        count = kw_apply(b, "arith.divui", at.access[i], size);
        at.access[i] = kw_apply(b, "arith.remui", at.access[i], size);
    }
}

/* Where element `i` is, when each run of `run` elements starts `stride` after the last. */
static MlirValue spread(kw_builder *b, MlirValue i, MlirValue stride, MlirValue run) {
    MlirValue runs = kw_apply(b, "arith.divui", i, run);
    MlirValue rest = kw_apply(b, "arith.remui", i, run);
    MlirValue start = kw_apply(b, "arith.muli", runs, stride);
    return kw_apply(b, "arith.addi", start, rest);
}

static void copy(kw_unit *unit, MlirOperation op) {
    intptr_t next = 0;
    end from = take_end(unit, op, &next), to = take_end(unit, op, &next);
    MlirValue count = kw_operand(op, next++);
    take_end(unit, op, &next); /* the tag */

    kw_builder b = kw_build_before(op);
    kw_scope loop = kw_open_for(&b, count, kw_build_index(&b, 1), KW_NOTHING);
    MlirValue near = mlirBlockGetArgument(kw_body(loop.op), 0), far = near;
    if (next < mlirOperationGetNumOperands(op))
        far = spread(&b, near, kw_operand(op, next), kw_operand(op, next + 1));
    /* The stride is that of the slower memory, which has the lower number. */
    bool fetches = memory_space_of(from) <= memory_space_of(to);
    advance(&b, from, fetches ? far : near);
    advance(&b, to, fetches ? near : far);
    to.access[-1] = kw_build_typed(&b, "memref.load", kw_element_of(kw_operand_type(op, 0)),
                                   (kw_values){from.access, from.rank + 1});
    KW_BUILD(&b, "memref.store", {to.access - 1, to.rank + 2});
    kw_close(&b, &loop);
}

kw_error *kw_lower_dma(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "memref.dma_start memref.dma_wait") {
        if (kw_op_is(*op, "memref.dma_start"))
            copy(unit, *op);
        mlirOperationDestroy(*op);
    }
    return NULL;
}
