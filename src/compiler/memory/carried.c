/* A buffer that reaches an iteration came either from before the loop or from an earlier iteration.
 * Its address tells which. One of the second kind that this iteration does not hand on is dead. */
#include "compiler/memory/carried.h"

#include "compiler/ir/build.h"

typedef struct search {
    MlirOperation loop;
    const kw_map *loose;
    kw_map seen;
    kw_value_list outer; /* the buffers from before the loop */
    bool makes;          /* the loop makes some itself */
    bool unknown;        /* or gets one from elsewhere */
} search;

static bool is_outside(MlirValue value, MlirOperation loop) {
    MlirOperation op = kw_owner(value);
    if (op.ptr == loop.ptr)
        return false;
    while (op.ptr && op.ptr != loop.ptr)
        op = mlirOperationGetParentOperation(op);
    return !op.ptr;
}

static void trace(search *s, MlirValue value);

static void trace_operands(search *s, MlirOperation op, MlirType type) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (mlirTypeEqual(kw_operand_type(op, i), type))
            trace(s, mlirOperationGetOperand(op, i));
}

/* Finds all that `value` may be. Control flow hands a value on with its type unchanged. */
static void trace(search *s, MlirValue value) {
    MlirOperation op = kw_owner(value);
    if (!kw_map_add(&s->seen, value.ptr))
        return;
    if (is_outside(value, s->loop)) {
        kw_vec_push(&s->outer, value);
    } else if (kw_map_get(s->loose, value.ptr)) {
        s->makes = true;
    } else if (kw_op_is(op, "memref.cast memref.expand_shape memref.collapse_shape")) {
        trace(s, mlirOperationGetOperand(op, 0));
    } else if (kw_op_is(op, "scf.for scf.while scf.if scf.index_switch arith.select")) {
        trace_operands(s, op, mlirValueGetType(value));
        for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
            trace_operands(
                s, mlirBlockGetTerminator(mlirRegionGetFirstBlock(mlirOperationGetRegion(op, i))),
                mlirValueGetType(value));
    } else {
        s->unknown = true;
    }
}

static MlirValue address_of(kw_builder *b, MlirValue buffer) {
    return kw_build_typed(b, "memref.extract_aligned_pointer_as_index",
                          mlirIndexTypeGet(b->context), KW_VALUES(buffer));
}

static void free_unless_among(kw_builder *b, MlirValue buffer, const kw_value_list *others) {
    MlirValue address = address_of(b, buffer);
    MlirValue dead = kw_build_int(b, mlirIntegerTypeGet(b->context, 1), true);
    KW_EACH (other, others) {
        MlirValue differs = kw_build_compare(b, "ne", address, address_of(b, *other));
        dead = kw_build_same(b, "arith.andi", KW_VALUES(dead, differs));
    }
    MlirOperation branch = KW_BUILD(b, "scf.if", KW_VALUES(dead), .regions = 2);
    kw_builder then = kw_build_at_end(kw_add_block(branch, 0, (kw_types){0}), b->location);
    KW_BUILD(&then, "memref.dealloc", KW_VALUES(buffer));
    KW_BUILD(&then, "scf.yield");
}

static void free_in_block(MlirOperation loop, MlirBlock block, const kw_map *loose) {
    MlirOperation end = mlirBlockGetTerminator(block);
    kw_value_list spared = {0}; /* what is handed on, or has had its turn */
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
        if (kw_is_memref(kw_operand_type(end, i)))
            kw_vec_push(&spared, mlirOperationGetOperand(end, i));

    for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++) {
        MlirValue carried = mlirBlockGetArgument(block, i);
        if (!mlirTypeIsAMemRef(mlirValueGetType(carried)))
            continue;
        search s = {loop, loose};
        trace(&s, carried);
        if (s.makes && !s.unknown) {
            KW_EACH (other, &spared)
                kw_vec_push(&s.outer, *other);
            free_unless_among((kw_builder[]){kw_build_before(end)}, carried, &s.outer);
            kw_vec_push(&spared, carried);
        }
        kw_map_destroy(&s.seen);
        kw_vec_destroy(&s.outer);
    }
    kw_vec_destroy(&spared);
}

void kw_free_carried_buffers(MlirOperation module, const kw_map *loose) {
    kw_op_list loops = kw_collect(module, "scf.for scf.while");
    KW_EACH (loop, &loops)
        for (intptr_t i = 0; i < mlirOperationGetNumRegions(*loop); i++)
            free_in_block(*loop, mlirRegionGetFirstBlock(mlirOperationGetRegion(*loop, i)), loose);
    kw_vec_destroy(&loops);
}
