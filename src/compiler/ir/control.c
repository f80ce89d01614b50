#include "compiler/ir/control.h"

#include "compiler/ir/ops.h"

static void annotate(MlirOperation loop, const char *unrolling) {
    MlirAttribute annotation = kw_parse_attribute(
        mlirOperationGetContext(loop),
        "#llvm.loop_annotation<vectorize = <disable = true>, unroll = <%s>>", unrolling);
    kw_set_attribute(loop, "loop_annotation", annotation);
}

kw_scope kw_open_for(kw_builder *b, MlirValue end, MlirValue step, kw_carried carried) {
    kw_value_list operands = {0};
    KW_VEC(MlirType) types = {0};
    kw_vec_push(&types, mlirValueGetType(end));
    kw_vec_push(&operands, kw_build_int(b, types.items[0], 0));
    kw_vec_push(&operands, end);
    kw_vec_push(&operands, step);
    KW_EACH (value, &carried) {
        kw_vec_push(&operands, *value);
        kw_vec_push(&types, mlirValueGetType(*value));
    }
    kw_scope loop = {.outside = *b, .carried = carried};
    loop.op = KW_BUILD(b, "scf.for", {operands.items, operands.count},
                       {types.items + 1, carried.count}, .regions = 1);
    MlirBlock body = kw_add_block(loop.op, 0, (kw_types){types.items, types.count});
    kw_vec_destroy(&operands);
    kw_vec_destroy(&types);

    *b = kw_build_at_end(body, b->location);
    loop.index.value = mlirBlockGetArgument(body, 0);
    for (size_t i = 0; i < carried.count; i++)
        carried.items[i] = mlirBlockGetArgument(body, i + 1);
    return loop;
}

kw_scope kw_open_loop(kw_builder *b, kw_index start, kw_index count, kw_index step,
                      kw_carried carried) {
    if (kw_is_known(count) && kw_is_known(step) && count.constant > 0 &&
        count.constant <= step.constant)
        return (kw_scope){.outside = *b, .carried = carried, .index = start};
    MlirValue end = kw_value_of(b, count);
    kw_scope loop = kw_open_for(b, end, kw_value_of(b, step), carried);
    annotate(loop.op, "disable = true");
    loop.index = kw_add(b, start, loop.index);
    return loop;
}

void kw_unroll(const kw_scope *loop, int times) {
    if (!loop->op.ptr)
        return;
    char *count = kw_format("count = %d : i32", times);
    annotate(loop->op, count);
    free(count);
}

kw_scope kw_open_choice(kw_builder *b, kw_predicate condition, MlirType type, kw_carried results) {
    MlirType *types = kw_alloc(results.count, sizeof *types);
    for (size_t i = 0; i < results.count; i++)
        types[i] = type;
    kw_scope choice = {.outside = *b, .carried = results};
    choice.op = KW_BUILD(b, "scf.if", KW_VALUES(kw_predicate_value(b, condition)),
                         {types, results.count}, .regions = 2);
    free(types);
    *b = kw_build_at_end(kw_add_block(choice.op, 0, (kw_types){0}), b->location);
    return choice;
}

kw_scope kw_open_if(kw_builder *b, kw_predicate condition) {
    return kw_is(condition, 1) ? (kw_scope){0}
                               : kw_open_choice(b, condition, (MlirType){0}, KW_NOTHING);
}

static void yield(kw_builder *b, const kw_scope *scope) {
    KW_BUILD(b, "scf.yield", {scope->carried.items, scope->carried.count});
}

void kw_otherwise(kw_builder *b, const kw_scope *choice) {
    yield(b, choice);
    *b = kw_build_at_end(kw_add_block(choice->op, 1, (kw_types){0}), b->location);
}

void kw_close(kw_builder *b, const kw_scope *scope) {
    if (!scope->op.ptr)
        return;
    yield(b, scope);
    *b = scope->outside;
    for (size_t i = 0; i < scope->carried.count; i++)
        scope->carried.items[i] = mlirOperationGetResult(scope->op, i);
}

void kw_close_all(kw_builder *b, const kw_scope *scopes, int count) {
    while (count-- > 0)
        kw_close(b, &scopes[count]);
}
