#include "compiler/cpu/launch/functions.h"

#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"

/* Operations that follow each other in a block, and the function that they move to. */
typedef struct part {
    MlirOperation function;
    MlirBlock body;
    kw_value_list arguments, results;
    kw_map imports; /* from a value outside to what stands for it inside */
} part;

MlirOperation kw_add_function(MlirSymbolTable symbols, const kw_builder *site, const char *role,
                              kw_types parameters) {
    MlirOperation source = mlirBlockGetParentOperation(site->block);
    if (!kw_op_is(source, KW_FUNCTIONS))
        source = kw_enclosing(source, KW_FUNCTIONS);
    char *name = kw_format("%.*s.%s", KW_SPAN_ARGS(kw_string_attribute(source, "sym_name")), role);
    MlirType type = mlirFunctionTypeGet(site->context, parameters.count, parameters.items, 0, NULL);
    kw_builder b = kw_build_at_end(mlirOperationGetBlock(source), site->location);
    MlirOperation function =
        KW_BUILD(&b, "func.func", .regions = 1,
                 .attributes = {{"sym_name", mlirStringAttrGet(b.context, kw_ref(name))},
                                {"sym_visibility", mlirStringAttrGet(b.context, kw_ref("private"))},
                                {"function_type", mlirTypeAttrGet(type)},
                                {KW_BORROWS, mlirUnitAttrGet(b.context)}});
    free(name);
    mlirSymbolTableInsert(symbols, function);
    kw_add_block(function, 0, parameters);
    return function;
}

static bool is_inside(const part *p, MlirOperation op) {
    return op.ptr == p->function.ptr || kw_ancestor_in(op, p->body).ptr;
}

/* Constants are copied, so that they stay constants. */
static MlirValue import(part *p, MlirValue value) {
    MlirValue inner = {kw_map_get(&p->imports, value.ptr)};
    if (inner.ptr)
        return inner;
    if (kw_op_is(kw_definer(value), KW_CONSTANTS)) {
        MlirOperation copy = mlirOperationClone(kw_definer(value));
        mlirBlockInsertOwnedOperation(p->body, 0, copy);
        inner = mlirOperationGetResult(copy, 0);
    } else {
        kw_vec_push(&p->arguments, value);
        inner = mlirBlockAddArgument(p->body, mlirValueGetType(value),
                                     mlirOperationGetLocation(p->function));
    }
    kw_map_put(&p->imports, value.ptr, (void *)inner.ptr);
    return inner;
}

static void find_arguments_and_results(part *p) {
    KW_EACH_UNDER (op, p->function, NULL) {
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++)
            if (!is_inside(p, kw_owner(kw_operand(*op, i))))
                mlirOperationSetOperand(*op, i, import(p, kw_operand(*op, i)));
        for (intptr_t i = 0; i < mlirOperationGetNumResults(*op); i++) {
            bool leaves = false;
            KW_EACH_USE (use, mlirOperationGetResult(*op, i))
                leaves |= !is_inside(p, mlirOpOperandGetOwner(use));
            if (leaves)
                kw_vec_push(&p->results, mlirOperationGetResult(*op, i));
        }
    }
}

static kw_types types_of(kw_arena *arena, const kw_value_list *values) {
    MlirType *types = kw_arena_alloc(arena, values->count, sizeof *types);
    for (size_t i = 0; i < values->count; i++)
        types[i] = mlirValueGetType(values->items[i]);
    return (kw_types){types, values->count};
}

static void call_part(const part *p, kw_builder *site) {
    kw_arena arena = {0};
    kw_types given = types_of(&arena, &p->arguments), got = types_of(&arena, &p->results);
    MlirType type =
        mlirFunctionTypeGet(site->context, given.count, given.items, got.count, got.items);
    kw_set_attribute(p->function, "function_type", mlirTypeAttrGet(type));
    MlirStringRef name = mlirStringAttrGetValue(kw_attribute(p->function, "sym_name"));
    MlirOperation call = KW_BUILD(site, "func.call", {p->arguments.items, p->arguments.count}, got,
                                  {{"callee", mlirFlatSymbolRefAttrGet(site->context, name)}});
    for (size_t i = 0; i < p->results.count; i++) {
        kw_op_list inner = {0};
        KW_EACH_USE (use, p->results.items[i])
            if (is_inside(p, mlirOpOperandGetOwner(use)))
                kw_vec_push(&inner, mlirOpOperandGetOwner(use));
        mlirValueReplaceAllUsesExcept(p->results.items[i], mlirOperationGetResult(call, i),
                                      inner.count, inner.items);
        kw_vec_destroy(&inner);
    }
    kw_builder end = kw_build_at_end(p->body, site->location);
    KW_BUILD(&end, "func.return", {p->results.items, p->results.count});
    kw_arena_destroy(&arena);
}

void kw_move_to_function(MlirSymbolTable symbols, const kw_op_list *ops) {
    kw_builder site = kw_build_after(ops->items[ops->count - 1]);
    part p = {kw_add_function(symbols, &site, "part", (kw_types){0})};
    p.body = kw_body(p.function);
    kw_set_attribute(p.function, "passthrough", kw_parse_attribute(site.context, "[\"noinline\"]"));
    KW_EACH (op, ops) {
        mlirOperationRemoveFromParent(*op);
        mlirBlockAppendOwnedOperation(p.body, *op);
    }
    find_arguments_and_results(&p);
    call_part(&p, &site);
    kw_vec_destroy(&p.arguments);
    kw_vec_destroy(&p.results);
    kw_map_destroy(&p.imports);
}
