#include "compiler/memory/snapshots.h"

#include "bridge/mlir.h"
#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

#define FREES "memref.dealloc memref.realloc"

static bool is_allocated_here(MlirValue root) {
    return kw_op_is(kw_definer(root), "memref.alloc memref.alloca");
}

/* Whether the buffer, or a view of it, may be read or written before `read` in that one's block. */
static bool is_touched_before(MlirValue buffer, MlirOperation read) {
    KW_EACH_USE (use, buffer) {
        MlirOperation user =
            kw_ancestor_in(mlirOpOperandGetOwner(use), mlirOperationGetBlock(read));
        if (!user.ptr || kw_op_is(user, "memref.dim bufferization.to_tensor") ||
            !mlirOperationIsBeforeInBlock(user, read))
            continue;
        if (!kw_is_view(user) || is_touched_before(mlirOperationGetResult(user, 0), read))
            return true;
    }
    return false;
}

static bool reads_fresh_buffer(MlirOperation read) {
    MlirValue root = kw_view_root(kw_operand(read, 0));
    return is_allocated_here(root) &&
           mlirOperationGetBlock(kw_definer(root)).ptr == mlirOperationGetBlock(read).ptr &&
           !is_touched_before(root, read);
}

/* Moves `*first` up to the operation of its block that is or holds `op`, if that is earlier. */
static void take_earlier(MlirOperation *first, MlirOperation op) {
    MlirOperation here = kw_ancestor_in(op, mlirOperationGetBlock(*first));
    if (here.ptr && mlirOperationIsBeforeInBlock(here, *first))
        *first = here;
}

static void sink(MlirOperation read) {
    MlirValue buffer = kw_operand(read, 0);
    kw_op_list users = {0};
    KW_EACH_USE (use, mlirOperationGetResult(read, 0))
        kw_vec_push(&users, mlirOpOperandGetOwner(use));
    MlirOperation first = mlirBlockGetTerminator(mlirOperationGetBlock(read));
    KW_EACH (user, &users) {
        if (!kw_op_is(*user, "tensor.dim")) {
            take_earlier(&first, *user);
            continue;
        }
        kw_builder b = kw_build_before(*user);
        kw_replace(*user, KW_VALUES(kw_apply(&b, "memref.dim", buffer, kw_operand(*user, 1))));
    }
    kw_vec_destroy(&users);
    MlirOperation next = mlirOperationGetNextInBlock(read);
    while (next.ptr != first.ptr && !kw_op_is(next, FREES) && !kw_contains(next, FREES))
        next = mlirOperationGetNextInBlock(next);
    mlirOperationMoveBefore(read, next);
}

void kw_sink_buffer_reads(MlirOperation module) {
    KW_EACH_UNDER (read, module, "bufferization.to_tensor")
        if (kw_attribute(*read, "restrict").ptr || reads_fresh_buffer(*read))
            sink(*read);
}

static bool may_change_operand(MlirOperation op, intptr_t position) {
    if (kw_op_is(op, "bufferization.to_tensor"))
        return kw_attribute(op, "writable").ptr;
    if (kw_op_is(op, "bufferization.materialize_in_destination"))
        return true;
    return kw_op_is(op, FREES " func.call func.call_indirect") ||
           kw_bridge_may_write(op, kw_operand(op, position));
}

/* After a return, so may the caller. */
static bool may_write_anything(MlirOperation op) {
    return kw_op_is(op,
                    "func.call func.call_indirect func.return async. llvm.call llvm.store ptr.") &&
           !kw_is_requirement(op);
}

/* `restrict` promises that the buffer is no other argument. A callee still reaches a global, and
 * the caller whatever is not the function's own. Whoever reads a `writable` buffer in a public
 * function returns it on purpose. */
static bool may_write_restricted(MlirOperation op, MlirOperation read) {
    MlirValue root = kw_view_root(kw_operand(read, 0));
    if (is_allocated_here(root))
        return false;
    if (!kw_op_is(op, "func.return"))
        return !kw_is_argument(root);
    kw_span visibility = kw_string_attribute(mlirOperationGetParentOperation(op), "sym_visibility");
    return !kw_attribute(read, "writable").ptr || kw_span_is(visibility, "private");
}

static bool may_clobber(kw_aliases *aliases, MlirOperation op, MlirOperation read) {
    bool is_restrict = kw_attribute(read, "restrict").ptr;
    MlirValue buffer = kw_operand(read, 0);
    if (kw_op_is(op, "bufferization.materialize_in_destination") &&
        mlirValueEqual(kw_operand(op, 1), buffer) &&
        kw_same_storage(aliases, kw_operand(op, 0), mlirOperationGetResult(read, 0)))
        return false;
    if (may_write_anything(op) && (!is_restrict || may_write_restricted(op, read)))
        return true;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        if (!kw_is_memref(kw_operand_type(op, i)) || !may_change_operand(op, i))
            continue;
        MlirValue x = kw_view_root(kw_operand(op, i)), y = kw_view_root(buffer);
        bool are_promised_apart = is_restrict && kw_is_argument(x) && kw_is_argument(y);
        if (are_promised_apart ? mlirValueEqual(x, y) : kw_may_overlap(x, y))
            return true;
    }
    return false;
}

/* The copy takes the tensor's place in its set, so all that was decided about it still holds. */
static void snapshot(kw_aliases *aliases, MlirOperation read) {
    MlirValue tensor = mlirOperationGetResult(read, 0);
    kw_builder b = kw_build_after(read);
    MlirValue copy = kw_build_tensor_copy(&b, tensor);
    if (!copy.ptr)
        return;
    mlirValueReplaceAllUsesExcept(tensor, copy, 1, (MlirOperation[]){kw_definer(copy)});
    kw_aliases_add_same(aliases, copy, tensor);
}

void kw_snapshot_before_write(kw_aliases *aliases, kw_op_list *shared, MlirOperation op) {
    if (!shared->count || (!kw_any_operand(op, kw_is_memref) && !may_write_anything(op)))
        return;
    size_t left = 0;
    KW_EACH (read, shared) {
        if (may_clobber(aliases, op, *read) &&
            kw_is_buffer_live(aliases, mlirOperationGetResult(*read, 0), op))
            snapshot(aliases, *read);
        else
            shared->items[left++] = *read;
    }
    shared->count = left;
}
