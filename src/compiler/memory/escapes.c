#include "compiler/memory/escapes.h"

#include "compiler/ir/ops.h"
#include "compiler/memory/memory.h"

#include <mlir-c/Dialect/LLVM.h>

/* Marks an operation that takes the address of one of the source's own buffers, or gives it to
 * foreign code, either of which may keep it for a later call. A tensor's buffer is only lent. */
#define KEEPS "kw.keeps"

static void mark_keepers(const kw_call_graph *graph, MlirValue buffer) {
    kw_flow flow = kw_follow(graph, buffer);
    KW_EACH (use, &flow.uses) {
        MlirOperation user = mlirOpOperandGetOwner(*use);
        if (kw_is_foreign_call(graph, user) || kw_takes_address(user))
            kw_set_attribute(user, KEEPS, mlirUnitAttrGet(mlirOperationGetContext(user)));
    }
    kw_flow_destroy(&flow);
}

kw_error *kw_mark_own_buffers(kw_unit *unit) {
    kw_call_graph graph = kw_call_graph_of(unit->module);
    KW_EACH_UNDER (op, unit->module,
                   "memref.alloc memref.realloc bufferization.dealloc_tensor ptr. "
                   "memref.extract_aligned_pointer_as_index "
                   "builtin.unrealized_conversion_cast") {
        /* Which buffer a tensor gets is our choice, and so is when that is freed. */
        if (kw_op_is(*op, "bufferization.dealloc_tensor"))
            mlirOperationDestroy(*op);
        else if (kw_op_is(*op, "memref.alloc memref.realloc"))
            mark_keepers(&graph, mlirOperationGetResult(*op, 0));
        else if (mlirOperationGetNumOperands(*op) && kw_is_memref(kw_operand_type(*op, 0)))
            unit->takes_addresses |= kw_takes_address(*op);
    }
    return NULL;
}

static bool may_be_kept(const kw_flow *flow) {
    bool kept = flow->stored;
    KW_EACH (use, &flow->uses)
        kept |= kw_attribute(mlirOpOperandGetOwner(*use), KEEPS).ptr != NULL;
    return kept;
}

/* Whether the block that allocates a buffer also frees it, or returns it to an entry's caller, who
 * then owns it. */
static bool ends_with_call(const kw_unit *unit, MlirValue buffer, const kw_flow *flow) {
    MlirBlock block = mlirOperationGetBlock(kw_definer(buffer));
    kw_span function = kw_string_attribute(mlirBlockGetParentOperation(block), "sym_name");
    KW_EACH (use, &flow->uses) {
        MlirOperation user = mlirOpOperandGetOwner(*use);
        if (mlirOperationGetBlock(user).ptr == block.ptr &&
            mlirValueEqual(kw_view_root(mlirOpOperandGetValue(*use)), buffer) &&
            (kw_op_is(user, "memref.dealloc") ||
             (kw_op_is(user, "func.return") && !flow->stored && kw_find_entry(unit, function))))
            return true;
    }
    return false;
}

MlirType kw_scalar_memref_like(MlirType unranked) {
    return mlirMemRefTypeContiguousGet(kw_element_of(unranked), 0, NULL,
                                       mlirUnrankedMemrefGetMemorySpace(unranked));
}

MlirType kw_descriptor_type(MlirType memref) {
    MlirContext context = mlirTypeGetContext(memref);
    mlirContextGetOrLoadDialect(context, kw_ref("llvm"));
    MlirAttribute space = mlirMemRefTypeGetMemorySpace(memref);
    MlirType pointer = mlirLLVMPointerTypeGet(context, space.ptr && mlirAttributeIsAInteger(space)
                                                           ? mlirIntegerAttrGetValueInt(space)
                                                           : 0);
    intptr_t rank = mlirShapedTypeGetRank(memref);
    MlirType i64 = mlirIntegerTypeGet(context, 64), list = mlirLLVMArrayTypeGet(i64, rank);
    return mlirLLVMStructTypeLiteralGet(context, rank ? 5 : 3,
                                        (MlirType[]){pointer, pointer, i64, list, list}, false);
}

/* It is the first field of a lowered memref of any rank, and no operation on memrefs gives it. */
MlirValue kw_build_allocated_pointer(kw_builder *b, MlirValue buffer) {
    MlirType type = mlirValueGetType(buffer);
    if (!mlirTypeIsAMemRef(type)) {
        type = kw_scalar_memref_like(type);
        buffer = kw_build_typed(b, "memref.cast", type, KW_VALUES(buffer));
    }
    MlirType lowered = kw_descriptor_type(type);
    MlirValue descriptor =
        kw_build_typed(b, "builtin.unrealized_conversion_cast", lowered, KW_VALUES(buffer));
    return KW_BUILD_VALUE(b, "llvm.extractvalue", KW_VALUES(descriptor),
                          KW_TYPES(mlirLLVMStructTypeGetElementType(lowered, 0)),
                          {{"position", mlirDenseI64ArrayGet(b->context, 1, &(int64_t){0})}});
}

static void build_keep(MlirValue buffer) {
    kw_builder b = kw_build_after(kw_definer(buffer));
    MlirValue memory = kw_build_allocated_pointer(&b, buffer);
    MlirType plain = mlirLLVMPointerTypeGet(b.context, 0);
    if (!mlirTypeEqual(mlirValueGetType(memory), plain))
        memory = kw_build_typed(&b, "llvm.addrspacecast", plain, KW_VALUES(memory));
    kw_build_call(&b, "kw_rt_keep", KW_VALUES(memory), (kw_types){0});
}

kw_flow_list kw_find_managed_buffers(kw_unit *unit, const kw_call_graph *graph) {
    kw_flow_list managed = {0};
    KW_EACH_UNDER (op, unit->module, "memref.alloc") {
        MlirOperation function = kw_enclosing(*op, KW_FUNCTIONS);
        if (!function.ptr || kw_attribute(function, KW_BORROWS).ptr)
            continue;
        MlirValue buffer = mlirOperationGetResult(*op, 0);
        kw_flow flow = kw_follow(graph, buffer);
        bool kept = may_be_kept(&flow);
        if (kept && !ends_with_call(unit, buffer, &flow) && !kw_enclosing(*op, "gpu.").ptr)
            build_keep(buffer);
        /* References are counted by address. */
        bool is_followed = !flow.lost && !(flow.forwarded && flow.rebased) &&
                           !(flow.addressed && unit->takes_addresses);
        if (kept || flow.freed || !is_followed)
            kw_flow_destroy(&flow);
        else
            kw_vec_push(&managed, flow);
    }
    return managed;
}
