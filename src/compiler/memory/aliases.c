#include "compiler/memory/aliases.h"

#define ALTERNATIVES "scf.if scf.index_switch"
#define RUN_ONCE ALTERNATIVES " scf.execute_region memref.alloca_scope vector.mask"

static kw_tensor_info *put(kw_aliases *aliases, MlirValue tensor, kw_tensor_info info) {
    kw_tensor_info *stored = kw_arena_alloc(aliases->arena, 1, sizeof *stored);
    *stored = info;
    kw_vec_push(&info.set->members, tensor);
    kw_map_put(&aliases->tensors, tensor.ptr, stored);
    return stored;
}

kw_tensor_info *kw_aliases_add(kw_aliases *aliases, MlirValue tensor) {
    kw_alias_set *set = kw_arena_alloc(aliases->arena, 1, sizeof *set);
    *set = (kw_alias_set){.birth = aliases->set_count++};
    return put(aliases, tensor, (kw_tensor_info){set, tensor});
}

kw_tensor_info *kw_tensor_info_of(kw_aliases *aliases, MlirValue tensor) {
    kw_tensor_info *info = kw_map_get(&aliases->tensors, tensor.ptr);
    if (!info) {
        info = kw_aliases_add(aliases, tensor);
        info->set->read_only = true;
    }
    return info;
}

kw_alias_set *kw_alias_set_of(kw_aliases *aliases, MlirValue tensor) {
    kw_tensor_info *info = kw_tensor_info_of(aliases, tensor);
    while (info->set->parent)
        info->set = info->set->parent;
    return info->set;
}

kw_tensor_info *kw_aliases_add_same(kw_aliases *aliases, MlirValue tensor, MlirValue other) {
    kw_alias_set *set = kw_alias_set_of(aliases, other);
    return put(aliases, tensor, (kw_tensor_info){set, kw_tensor_info_of(aliases, other)->storage});
}

void kw_aliases_merge(kw_aliases *aliases, MlirValue x, MlirValue y) {
    kw_alias_set *one = kw_alias_set_of(aliases, x), *other = kw_alias_set_of(aliases, y);
    if (one == other)
        return;
    kw_alias_set *older = one->birth < other->birth ? one : other;
    kw_alias_set *newer = older == one ? other : one;
    KW_EACH (member, &newer->members)
        kw_vec_push(&older->members, *member);
    kw_vec_destroy(&newer->members);
    older->read_only |= newer->read_only;
    older->escaped |= newer->escaped;
    older->written |= newer->written;
    newer->parent = older;
}

bool kw_same_storage(kw_aliases *aliases, MlirValue x, MlirValue y) {
    return mlirValueEqual(kw_tensor_info_of(aliases, x)->storage,
                          kw_tensor_info_of(aliases, y)->storage);
}

/* When a use of a tensor happens, seen from some operation. */
typedef enum timing {
    EARLIER,
    INSTEAD, /* in another arm of a branch */
    NOW,     /* it is an operand of the operation */
    INSIDE,  /* in its regions */
    LATER,
    NEXT_ROUND, /* of a loop around both, which leaves the tensor as it is */
} timing;

/* Whether the block that holds `op` can run again without `tensor` being defined anew. */
static bool repeats_without(MlirValue tensor, MlirOperation op) {
    MlirOperation definer = kw_definer(tensor), owner = kw_owner(tensor);
    MlirBlock home =
        definer.ptr ? mlirOperationGetBlock(definer) : mlirBlockArgumentGetOwner(tensor);
    for (;; op = mlirOperationGetParentOperation(op)) {
        MlirBlock block = mlirOperationGetBlock(op);
        if (block.ptr == home.ptr || kw_ancestor_in(owner, block).ptr)
            return false;
        if (mlirBlockGetNumPredecessors(block) ||
            !kw_op_is(mlirBlockGetParentOperation(block), RUN_ONCE))
            return true;
    }
}

static timing timing_of(MlirValue tensor, MlirOperation user, MlirOperation op) {
    MlirOperation here = op, there;
    while (!(there = kw_ancestor_in(user, mlirOperationGetBlock(here))).ptr)
        here = mlirOperationGetParentOperation(here);
    if (there.ptr == here.ptr && here.ptr != op.ptr && user.ptr != here.ptr &&
        !kw_op_is(here, ALTERNATIVES))
        return LATER;
    if (repeats_without(tensor, here))
        return NEXT_ROUND;
    if (there.ptr != here.ptr)
        return mlirOperationIsBeforeInBlock(here, there) ? LATER : EARLIER;
    if (here.ptr == op.ptr)
        return user.ptr == op.ptr ? NOW : INSIDE;
    return user.ptr == here.ptr ? EARLIER : INSTEAD;
}

/* Whether `insertion` replaces a slice that holds all of `written`, so has no need of that part. */
static bool replaces(kw_aliases *aliases, MlirOperation insertion, MlirValue written) {
    for (;;) {
        MlirOperation slice = kw_definer(kw_tensor_info_of(aliases, written)->storage);
        if (!kw_op_is(slice, "tensor.extract_slice"))
            return false;
        if (kw_restores_slice(insertion, slice))
            return true;
        written = kw_operand(slice, 0);
    }
}

/* Whether `op`, writing operand `written`, clobbers its own operand `other` in the same buffer. */
static bool clobbers_operand(kw_aliases *aliases, MlirOperation op, intptr_t written,
                             intptr_t other) {
    if (other == written)
        return false;
    if (kw_result_over(op, other).ptr || kw_op_is(op, KW_TENSOR_LOOPS))
        return other < written;
    if (kw_op_is(op, "func.call"))
        return true;
    return !kw_tensor_info_of(aliases, kw_operand(op, other))->undefined &&
           !(kw_is_elementwise(op, other, written) &&
             kw_same_storage(aliases, kw_operand(op, other), kw_operand(op, written)));
}

typedef enum verdict { DEAD, UNHARMED, SPOILED } verdict;

static verdict judge(kw_aliases *aliases, MlirValue tensor, MlirOperation op, intptr_t operand) {
    bool defined = !kw_tensor_info_of(aliases, tensor)->undefined, replaced = false, dead = true;
    KW_EACH_USE (use, tensor) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        intptr_t position = mlirOpOperandGetOperandNumber(use);
        timing when = kw_op_is(user, "tensor.dim") ? EARLIER : timing_of(tensor, user, op);
        dead &= when == EARLIER;
        if (when == EARLIER || when == INSTEAD)
            continue;
        if (user.ptr == op.ptr && clobbers_operand(aliases, op, operand, position))
            return SPOILED;
        /* A loop has the buffers that it carries to itself. */
        if (user.ptr != op.ptr && kw_ancestor_in(user, mlirOperationGetBlock(op)).ptr == op.ptr)
            return SPOILED;
        if (when == LATER && position == 1 && replaces(aliases, user, kw_operand(op, operand)))
            replaced = true;
        else if (when != NOW && defined && kw_reads_elements(user, position))
            return SPOILED;
    }
    /* What `scf.forall` shares is its result, apart from the slices that its rounds replace. */
    if (!kw_definer(tensor).ptr && kw_op_is(kw_owner(tensor), "scf.forall") &&
        kw_ancestor_in(op, mlirBlockArgumentGetOwner(tensor)).ptr)
        return replaced ? UNHARMED : SPOILED;
    return dead ? DEAD : UNHARMED;
}

kw_value_list kw_find_conflicts(kw_aliases *aliases, MlirOperation op, intptr_t operand) {
    kw_value_list conflicts = {0};
    kw_value_list *members = &kw_alias_set_of(aliases, kw_operand(op, operand))->members;
    size_t alive = 0;
    KW_EACH (member, members) {
        verdict fate = judge(aliases, *member, op, operand);
        if (fate == SPOILED)
            kw_vec_push(&conflicts, *member);
        if (fate != DEAD)
            members->items[alive++] = *member;
    }
    members->count = alive;
    return conflicts;
}

bool kw_is_buffer_live(kw_aliases *aliases, MlirValue tensor, MlirOperation op) {
    const kw_alias_set *set = kw_alias_set_of(aliases, tensor);
    KW_EACH (member, &set->members) {
        KW_EACH_USE (use, *member) {
            MlirOperation user = mlirOpOperandGetOwner(use);
            if (timing_of(*member, user, op) >= NOW &&
                kw_reads_elements(user, mlirOpOperandGetOperandNumber(use)))
                return true;
        }
    }
    return set->escaped;
}
