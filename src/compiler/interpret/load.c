/* Reads a function into instructions, on its first call. */
#include "compiler/interpret/program.h"

#include <mlir-c/Dialect/Linalg.h>

static const kwi_operation *const tables[] = {
    kwi_integer_operations,   kwi_real_operations,    kwi_conversion_operations,
    kwi_complex_operations,   kwi_control_operations, kwi_call_operations,
    kwi_parallel_operations,  kwi_affine_operations,  kwi_memref_operations,
    kwi_view_operations,      kwi_tensor_operations,  kwi_constant_operations,
    kwi_linalg_operations,    kwi_vector_operations,  kwi_transfer_operations,
    kwi_reduction_operations, kwi_sparse_operations,  kwi_print_operations,
    kwi_async_operations,
};

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const kwi_operation *const *)a)->name,
                  (*(const kwi_operation *const *)b)->name);
}

const kwi_operation *kwi_find_operation(const char *name) {
    static KW_VEC(const kwi_operation *) sorted;
    if (!sorted.items) {
        for (size_t i = 0; i < KW_COUNT(tables); i++)
            for (const kwi_operation *row = tables[i]; row->name; row++)
                kw_vec_push(&sorted, row);
        qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_names);
    }
    const kwi_operation *key = &(kwi_operation){name};
    const kwi_operation *const *found =
        bsearch(&key, sorted.items, sorted.count, sizeof key, compare_names);
    return found ? *found : NULL;
}

MlirOperation kwi_find_symbol(kwi_run *run, MlirOperation user, const char *name) {
    MlirOperation module = kw_enclosing(user, "builtin.module");
    MlirSymbolTable table = {kw_map_get(&run->symbols, module.ptr)};
    if (!table.ptr) {
        table = mlirSymbolTableCreate(module);
        kw_map_put(&run->symbols, module.ptr, table.ptr);
    }
    return mlirSymbolTableLookup(table, kw_ref(name));
}

typedef struct loader {
    kwi_run *run;
    kwi_function *function;
} loader;

static kwi_value *slot_of(const loader *l, MlirValue value) {
    kwi_value *slot = kw_map_get(&l->run->values, value.ptr);
    if (!slot) {
        slot = KWI_NEW(l->run, 1, kwi_value);
        slot->type = kwi_load_type(l->run, mlirValueGetType(value));
        kw_map_put(&l->run->values, value.ptr, slot);
        kw_vec_push(&l->function->slots, slot);
    }
    return slot;
}

static kwi_block *block_of(kwi_run *run, MlirBlock mlir) {
    kwi_block *block = kw_map_get(&run->blocks, mlir.ptr);
    if (!block)
        kw_map_put(&run->blocks, mlir.ptr, block = KWI_NEW(run, 1, kwi_block));
    return block;
}

static MlirBlock home_of(MlirValue value) {
    return mlirValueIsABlockArgument(value) ? mlirBlockArgumentGetOwner(value)
                                            : mlirOperationGetBlock(kw_definer(value));
}

/* Whether `other` cannot run after `user` has, before the value in `home` is computed again. */
static bool is_over_by(MlirOperation other, MlirOperation user, MlirBlock home) {
    for (MlirOperation at = user;; at = mlirOperationGetParentOperation(at)) {
        MlirBlock block = mlirOperationGetBlock(at);
        MlirOperation sibling = kw_ancestor_in(other, block);
        if (sibling.ptr) /* the same `if` holds it in another branch */
            return sibling.ptr == at.ptr ? at.ptr != user.ptr
                                         : mlirOperationIsBeforeInBlock(sibling, at);
        if (block.ptr == home.ptr)
            return false;
    }
}

static bool is_last_use(MlirOperation user, intptr_t operand) {
    MlirValue value = kw_operand(user, operand);
    MlirBlock home = home_of(value);
    for (MlirOperation at = user; mlirOperationGetBlock(at).ptr != home.ptr;)
        if (!kw_op_is(at = mlirOperationGetParentOperation(at),
                      "scf.if scf.index_switch affine.if"))
            return false;
    KW_EACH_USE (use, value) {
        MlirOperation other = mlirOpOperandGetOwner(use);
        if ((other.ptr != user.ptr || mlirOpOperandGetOperandNumber(use) != operand) &&
            !is_over_by(other, user, home))
            return false;
    }
    return true;
}

/* `instrs` maps the block's operations to their instructions. */
static void note_death(const loader *l, MlirValue value, const kw_map *instrs) {
    kwi_value *slot = slot_of(l, value);
    if (slot->type->kind != KWI_TENSOR)
        return;
    kwi_instr *last = NULL;
    KW_EACH_USE (use, value) {
        MlirOperation user = kw_ancestor_in(mlirOpOperandGetOwner(use), home_of(value));
        if (!user.ptr || user.ptr == mlirBlockGetTerminator(home_of(value)).ptr)
            return;
        kwi_instr *in = kw_map_get(instrs, user.ptr);
        last = !last || in > last ? in : last;
    }
    if (last)
        kw_vec_push(&last->dying, slot);
}

static bool is_used_before(MlirValue value, MlirOperation op) {
    KW_EACH_USE (use, value) {
        MlirOperation user = kw_ancestor_in(mlirOpOperandGetOwner(use), mlirOperationGetBlock(op));
        if (!user.ptr || mlirOperationIsBeforeInBlock(user, op))
            return true;
    }
    return false;
}

static MlirOperation first_use_after(MlirValue value, MlirOperation op, MlirOperation first) {
    KW_EACH_USE (use, value) {
        MlirOperation owner = mlirOpOperandGetOwner(use);
        MlirOperation user = kw_ancestor_in(owner, mlirOperationGetBlock(op));
        bool counts = kw_is_memref(mlirValueGetType(value)) ? kw_op_is(owner, "memref.dealloc")
                                                            : !kw_op_is(owner, "tensor.dim");
        if (counts && user.ptr && mlirOperationIsBeforeInBlock(op, user) &&
            mlirOperationIsBeforeInBlock(user, first))
            first = user;
    }
    return first;
}

/* The manual: a tensor of a buffer that is `restrict`, or new, has the elements that the buffer
 * holds at the tensor's first use. */
static void defer_snapshot(MlirOperation op, const kw_map *instrs) {
    MlirValue buffer = kw_operand(op, 0);
    bool is_new =
        kw_op_is(kw_definer(buffer), "memref.alloc memref.alloca") && !is_used_before(buffer, op);
    if (!is_new && !kw_attribute(op, "restrict").ptr)
        return;
    MlirOperation user = mlirBlockGetTerminator(mlirOperationGetBlock(op));
    user = first_use_after(buffer, op, first_use_after(mlirOperationGetResult(op, 0), op, user));
    kwi_instr *before_user = (kwi_instr *)kw_map_get(instrs, user.ptr) - 1;
    kw_vec_push(&before_user->snapshots, kw_map_get(instrs, op.ptr));
}

static unsigned flags_of(kwi_run *run, MlirOperation op) {
    static const struct {
        const char *attribute, *word;
        unsigned flags;
    } words[] = {
        {"overflowFlags", "nsw", KWI_NSW},         {"overflowFlags", "nuw", KWI_NUW},
        {"isExact", "unit", KWI_IS_EXACT},         {"fastmath", "<fast>", KWI_FAST_MATH},
        {"fastmath", "nnan", KWI_NO_NANS},         {"fastmath", "ninf", KWI_NO_INFINITIES},
        {"fastmath", "nsz", KWI_NO_SIGNED_ZEROS},  {"fastmath", "reassoc", KWI_APPROXIMATE},
        {"fastmath", "contract", KWI_APPROXIMATE}, {"fastmath", "arcp", KWI_APPROXIMATE},
        {"fastmath", "afn", KWI_APPROXIMATE},
    };
    unsigned flags = run->allowed.fast_math ? KWI_FAST_MATH : 0;
    for (size_t i = 0; i < KW_COUNT(words); i++) {
        const char *text = kwi_load_attribute(run, kw_attribute(op, words[i].attribute))->text;
        flags |= text && strstr(text, words[i].word) ? words[i].flags : 0;
    }
    /* Fast math only allows things, which matter to bounds and not to the answer. */
    return run->allowed.reorders ? flags : flags & ~KWI_FAST_MATH;
}

static void refuse_operation(const kwi_instr *in) {
    kwi_stop(in, KW_NOT_INTERPRETED, "the interpreter has no %s", kw_op_name(in->op));
}

static const kwi_type *unknown_type(const kwi_instr *in) {
    for (size_t i = 0; i < in->result_count; i++)
        if (!in->results[i]->type->is_known)
            return in->results[i]->type;
    return NULL;
}

static void refuse_type(const kwi_instr *in) {
    kw_text name = {0};
    mlirTypePrint(unknown_type(in)->mlir, kw_append_ref, &name);
    kwi_stop(in, KW_NOT_INTERPRETED, "the interpreter has no values of type %s", name.data);
}

static void choose_execution(kwi_instr *in) {
    const char *name = kw_op_name(in->op);
    in->operation = kwi_find_operation(name);
    if (!in->operation && mlirLinalgGetIndexingMapsAttribute(in->op).ptr)
        in->operation = kwi_find_operation("linalg.generic");
    if (!in->operation || unknown_type(in)) {
        in->execute = in->operation ? refuse_type : refuse_operation;
        return;
    }
    in->execute = in->operation->execute;
    if (!in->execute)
        in->execute =
            in->results[0]->type->kind == KWI_SCALAR ? kwi_execute_scalar : kwi_execute_elementwise;

    kw_span names = kw_span_of(in->operation->attributes ? in->operation->attributes : ""), one;
    for (size_t i = 0; kw_span_next(&names, ' ', &one); i++)
        in->attributes[i] = kwi_load_attribute(
            in->run, mlirOperationGetAttributeByName(in->op, (MlirStringRef){one.data, one.size}));
    in->flags = flags_of(in->run, in->op);
}

static void enrol(kwi_run *run, MlirOperation op, kwi_instr *in) {
    kw_vec_push(&run->instrs, in);
    *in = (kwi_instr){.run = run, .id = run->instrs.count, .op = op};
}

const kwi_instr *kwi_stand_in(kwi_run *run, MlirOperation op) {
    kwi_instr *in = KWI_NEW(run, 1, kwi_instr);
    enrol(run, op, in);
    return in;
}

static kwi_block *load_region(const loader *l, MlirRegion region);

static void load_instr(const loader *l, MlirOperation op, kwi_instr *in) {
    kwi_run *run = l->run;
    enrol(run, op, in);
    in->operand_count = mlirOperationGetNumOperands(op);
    in->operands = KWI_NEW(run, in->operand_count, kwi_value *);
    in->is_last_use = KWI_NEW(run, in->operand_count, bool);
    for (size_t i = 0; i < in->operand_count; i++) {
        in->operands[i] = slot_of(l, kw_operand(op, i));
        in->is_last_use[i] = in->operands[i]->type->kind == KWI_TENSOR && is_last_use(op, i);
    }
    in->result_count = mlirOperationGetNumResults(op);
    in->results = KWI_NEW(run, in->result_count, kwi_value *);
    for (size_t i = 0; i < in->result_count; i++)
        in->results[i] = slot_of(l, mlirOperationGetResult(op, i));
    in->regions = KWI_NEW(run, mlirOperationGetNumRegions(op), kwi_block *);
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
        in->regions[i] = load_region(l, mlirOperationGetRegion(op, i));
    in->successors = KWI_NEW(run, mlirOperationGetNumSuccessors(op), kwi_block *);
    for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(op); i++)
        in->successors[i] = block_of(run, mlirOperationGetSuccessor(op, i));
    choose_execution(in);
}

static void load_block(const loader *l, MlirBlock mlir) {
    kwi_block *block = block_of(l->run, mlir);
    block->argument_count = mlirBlockGetNumArguments(mlir);
    block->arguments = KWI_NEW(l->run, block->argument_count, kwi_value *);
    for (size_t i = 0; i < block->argument_count; i++)
        block->arguments[i] = slot_of(l, mlirBlockGetArgument(mlir, i));
    KW_EACH_OP (op, mlir)
        block->count++;
    kwi_instr *next = block->instrs = KWI_NEW(l->run, block->count, kwi_instr);
    kw_map instrs = {0};
    KW_EACH_OP (op, mlir) {
        kw_map_put(&instrs, op.ptr, next);
        load_instr(l, op, next++);
    }
    for (size_t i = 0; i < block->argument_count; i++)
        note_death(l, mlirBlockGetArgument(mlir, i), &instrs);
    KW_EACH_OP (op, mlir) {
        for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
            note_death(l, mlirOperationGetResult(op, i), &instrs);
        if (kw_op_is(op, "bufferization.to_tensor"))
            defer_snapshot(op, &instrs);
    }
    kw_map_destroy(&instrs);
}

static kwi_block *load_region(const loader *l, MlirRegion region) {
    MlirBlock first = mlirRegionGetFirstBlock(region);
    for (MlirBlock block = first; block.ptr; block = mlirBlockGetNextInRegion(block))
        load_block(l, block);
    return first.ptr ? block_of(l->run, first) : NULL;
}

kwi_function *kwi_load_function(kwi_run *run, MlirOperation op) {
    kwi_function *function = kw_map_get(&run->functions, op.ptr);
    if (function)
        return function;
    function = KWI_NEW(run, 1, kwi_function);
    function->op = op;
    function->body = load_region(&(loader){run, function}, mlirOperationGetRegion(op, 0));
    kw_map_put(&run->functions, op.ptr, function);
    return function;
}
