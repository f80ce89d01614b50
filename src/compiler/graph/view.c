#include "compiler/graph/view.h"

#include "compiler/ir/flow.h"

#define RESHAPES "memref.expand_shape memref.collapse_shape"

static int count_axes(MlirType type) {
    int count = 0;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        count += mlirShapedTypeGetDimSize(type, i) != 1;
    return count;
}

static bool keeps_axes(MlirOperation op) {
    return kw_op_is(op, RESHAPES) &&
           count_axes(kw_operand_type(op, 0)) == count_axes(kw_result_type(op, 0));
}

MlirValue kw_view_key(MlirValue memref) {
    while (keeps_axes(kw_definer(memref)))
        memref = kw_operand(kw_definer(memref), 0);
    return memref;
}

static MlirAttribute constant_behind(MlirSymbolTable symbols, MlirValue memref) {
    MlirOperation use = kw_definer(memref);
    if (!kw_op_is(use, "memref.get_global"))
        return (MlirAttribute){0};
    MlirOperation global = kw_named_by(symbols, use, "name");
    if (!global.ptr || !kw_attribute(global, "constant").ptr)
        return (MlirAttribute){0};
    MlirAttribute elements = kw_attribute(global, "initial_value");
    return elements.ptr && mlirAttributeIsAElements(elements) ? elements : (MlirAttribute){0};
}

/* An allocation's sizes come from its operands, since fusion may do away with it. */
static kw_index size_of(kw_builder *b, MlirValue memref, int position) {
    MlirType type = mlirValueGetType(memref);
    if (mlirShapedTypeIsStaticDim(type, position))
        return kw_known(mlirShapedTypeGetDimSize(type, position));
    if (!kw_op_is(kw_definer(memref), "memref.alloc"))
        return (kw_index){.value = kw_build_dim(b, memref, position)};
    int operand = 0;
    for (int i = 0; i < position; i++)
        operand += mlirShapedTypeIsDynamicDim(type, i);
    return (kw_index){.value = kw_operand(kw_definer(memref), operand)};
}

bool kw_view_describe(kw_builder *b, MlirSymbolTable symbols, MlirValue key, kw_memref_view *view) {
    MlirType type = mlirValueGetType(key);
    if (!mlirTypeIsAMemRef(type) || mlirShapedTypeGetRank(type) > KW_MAX_DIMS ||
        mlirMemRefTypeGetMemorySpace(type).ptr)
        return false;
    int64_t strides[KW_MAX_DIMS], offset;
    if (mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type, strides, &offset)))
        return false;

    *view = (kw_memref_view){.memref = key, .root = key, .element = kw_element_of(type)};
    view->constant = constant_behind(symbols, key);
    view->dense = kw_has_plain_layout(type);
    while (kw_op_is(kw_definer(view->root), KW_VIEW_OPS))
        view->root = kw_operand(kw_definer(view->root), 0);
    for (int i = 0; i < mlirShapedTypeGetRank(type); i++) {
        int64_t stride = mlirShapedTypeIsDynamicStrideOrOffset(strides[i]) ? 0 : strides[i];
        if (mlirShapedTypeGetDimSize(type, i) != 1)
            view->axes[view->rank++] = (kw_axis){i, size_of(b, key, i), stride};
    }
    return true;
}

static bool used_only_by(MlirValue memref, const kw_op_list *ops, bool through_subviews) {
    KW_EACH_USE (use, memref) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        bool harmless = keeps_axes(user) || (through_subviews && kw_op_is(user, "memref.subview"))
                            ? used_only_by(mlirOperationGetResult(user, 0), ops, through_subviews)
                            : kw_op_is(user, "memref.dim memref.dealloc");
        KW_EACH (op, ops)
            harmless |= op->ptr == user.ptr || op->ptr == mlirOperationGetParentOperation(user).ptr;
        if (!harmless)
            return false;
    }
    return true;
}

void kw_view_note_users(kw_memref_view *view, const kw_op_list *ops) {
    /* One from outside the block could carry values from one pass through it to the next. */
    MlirOperation allocation = kw_definer(view->memref);
    view->confined =
        view->dense && kw_op_is(allocation, "memref.alloc memref.alloca") &&
        mlirOperationGetBlock(allocation).ptr == mlirOperationGetBlock(ops->items[0]).ptr &&
        used_only_by(view->memref, ops, true);
    view->temporary = view->confined && used_only_by(view->memref, ops, false);
}

/* Whether `root` is memory that `other` cannot have known of. Both are in scope at one place. */
static bool is_newer(MlirValue root, MlirValue other) {
    MlirOperation allocation = kw_definer(root), earlier = kw_definer(other);
    if (!kw_op_is(allocation, "memref.alloc memref.alloca"))
        return false;
    if (kw_op_is(earlier, "memref.alloc memref.alloca memref.get_global"))
        return true;
    MlirBlock block =
        earlier.ptr ? mlirOperationGetBlock(earlier) : mlirBlockArgumentGetOwner(other);
    MlirOperation later = kw_ancestor_in(allocation, block);
    if (!later.ptr)
        return block.ptr == kw_body(kw_enclosing(allocation, "func.func")).ptr;
    return !earlier.ptr || mlirOperationIsBeforeInBlock(earlier, later);
}

bool kw_is_noalias(MlirValue memref) {
    MlirAttribute lists =
        kw_is_argument(memref) ? kw_attribute(kw_owner(memref), "arg_attrs") : (MlirAttribute){0};
    return lists.ptr && mlirDictionaryAttrGetElementByName(
                            mlirArrayAttrGetElement(lists, mlirBlockArgumentGetArgNumber(memref)),
                            kw_ref("llvm.noalias"))
                            .ptr;
}

/* Any root but an argument or a global may have been derived from `root`. */
static bool excludes(MlirValue root, MlirValue other) {
    return kw_is_noalias(root) &&
           (kw_is_argument(other) || kw_op_is(kw_definer(other), "memref.get_global"));
}

bool kw_views_may_alias(const kw_memref_view *x, const kw_memref_view *y) {
    if (excludes(x->root, y->root) || excludes(y->root, x->root))
        return false;
    return !x->constant.ptr && !y->constant.ptr && !is_newer(x->root, y->root) &&
           !is_newer(y->root, x->root);
}

kw_index kw_aligned_address(kw_builder *b, MlirValue memref) {
    return kw_index_from(b, kw_build_typed(b, "memref.extract_aligned_pointer_as_index",
                                           mlirIndexTypeGet(b->context), KW_VALUES(memref)));
}

kw_layout kw_view_layout(kw_builder *b, const kw_memref_view *view, MlirValue memref) {
    intptr_t rank = kw_rank_of(memref);
    MlirOperation descriptor = kw_build_metadata(b, memref);

    kw_index start = kw_aligned_address(b, memref);
    kw_index offset =
        view->dense ? kw_known(0) : kw_index_from(b, mlirOperationGetResult(descriptor, 1));
    kw_layout layout = {
        kw_add(b, start, kw_multiply(b, offset, kw_known(kw_bytes_of(view->element))))};
    for (int i = 0; i < view->rank; i++) {
        const kw_axis *axis = &view->axes[i];
        MlirValue stride = mlirOperationGetResult(descriptor, 2 + rank + axis->position);
        layout.strides[i] = axis->stride ? kw_known(axis->stride) : kw_index_from(b, stride);
    }
    return layout;
}

bool kw_is_scalar(MlirType type) {
    if (mlirTypeIsAInteger(type))
        return mlirIntegerTypeIsSignless(type) && kw_bits_of(type) <= 64;
    return mlirTypeIsAIndex(type) || kw_is_half(type) || mlirTypeIsAF32(type) ||
           mlirTypeIsAF64(type);
}
