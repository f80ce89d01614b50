/* A tensor that is read from a buffer, changed in a few places and stored back, as a decoder's
 * cache is, would be copied whole twice. Each change is instead stored at once, where it is made.
 */
#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"
#include "compiler/memory/bufferize.h"

#define INSERTIONS "tensor.insert_slice tensor.insert"

enum { DEEPEST_CALL = 4 };

/* With a null buffer, whether it may touch any. */
static bool may_touch(MlirSymbolTable symbols, MlirOperation op, MlirValue buffer, bool restricted,
                      int depth) {
    if (kw_is_requirement(op) || kw_op_is(op, "memref.dim"))
        return false;
    if (kw_op_is(op, "func.call_indirect async. llvm. ptr. omp. gpu."))
        return true;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        if (!kw_is_memref(kw_operand_type(op, i)))
            continue;
        if (!buffer.ptr)
            return true;
        MlirValue x = kw_view_root(kw_operand(op, i)), y = kw_view_root(buffer);
        if (restricted && kw_is_argument(x) && kw_is_argument(y) ? x.ptr == y.ptr
                                                                 : kw_may_overlap(x, y))
            return true;
    }
    if (kw_op_is(op, "func.call")) {
        op = kw_named_by(symbols, op, "callee");
        buffer = (MlirValue){0};
        if (!op.ptr || !kw_body(op).ptr || ++depth > DEEPEST_CALL)
            return true;
    }
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            if (may_touch(symbols, inner, buffer, restricted, depth))
                return true;
    return false;
}

static MlirValue before_insertion(MlirValue tensor) {
    return kw_operand(kw_definer(tensor), 1);
}

/* The read that the stored tensor is made from, if nothing sees the buffer in between; or null. */
static MlirOperation find_read(MlirSymbolTable symbols, MlirOperation store) {
    MlirValue tensor = kw_operand(store, 0), buffer = kw_operand(store, 1);
    while (kw_op_is(kw_definer(tensor), INSERTIONS))
        tensor = before_insertion(tensor);
    MlirOperation read = kw_definer(tensor);
    if (tensor.ptr == kw_operand(store, 0).ptr || !kw_op_is(read, "bufferization.to_tensor") ||
        kw_attribute(read, "writable").ptr || !kw_is_same_buffer(kw_operand(read, 0), buffer) ||
        mlirOperationGetBlock(read).ptr != mlirOperationGetBlock(store).ptr)
        return (MlirOperation){0};
    for (MlirOperation op = read; (op = mlirOperationGetNextInBlock(op)).ptr != store.ptr;)
        if (may_touch(symbols, op, buffer, kw_attribute(read, "restrict").ptr, 0))
            return (MlirOperation){0};
    return read;
}

static void store_at_once(MlirOperation insertion, MlirOperation read) {
    MlirValue buffer = kw_operand(read, 0), changed = mlirOperationGetResult(insertion, 0);
    kw_builder b = kw_build_before(insertion);
    MlirAttribute yes = mlirUnitAttrGet(b.context);
    MlirOperation open = mlirOperationClone(read), again = mlirOperationClone(read);
    kw_set_attribute(open, "writable", yes);
    kw_build_insert(&b, open);
    mlirOperationSetOperand(insertion, 1, mlirOperationGetResult(open, 0));

    b = kw_build_after(insertion);
    mlirValueReplaceAllUsesOfWith(changed, mlirOperationGetResult(again, 0));
    KW_BUILD(&b, "bufferization.materialize_in_destination", KW_VALUES(changed, buffer),
             .attributes = {{"writable", yes}});
    kw_build_insert(&b, again);
}

void kw_update_buffers_in_place(MlirOperation module) {
    MlirSymbolTable symbols = mlirSymbolTableCreate(module);
    KW_EACH_UNDER (store, module, "bufferization.materialize_in_destination") {
        MlirOperation read = kw_is_memref(kw_operand_type(*store, 1)) ? find_read(symbols, *store)
                                                                      : (MlirOperation){0};
        if (!read.ptr)
            continue;
        MlirValue tensor = kw_operand(*store, 0);
        mlirOperationDestroy(*store);
        while (kw_definer(tensor).ptr != read.ptr) {
            MlirOperation insertion = kw_definer(tensor);
            tensor = before_insertion(tensor);
            store_at_once(insertion, read);
        }
    }
    mlirSymbolTableDestroy(symbols);
}
