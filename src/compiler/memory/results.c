#include "compiler/memory/results.h"

#include "compiler/ir/build.h"

typedef struct bypass {
    const kw_unit *unit;
    const kw_call_graph *graph;
    kw_map visited;
    kw_map address_taken; /* names, which MLIR keeps one copy of */
} bypass;

static void bypass_result(const bypass *p, MlirOperation function, MlirOperation ret,
                          intptr_t position) {
    MlirValue argument = kw_operand(ret, position);
    const kw_op_list *calls = kw_callers(p->graph, function);
    if (!kw_is_memref(mlirValueGetType(argument)) || !kw_is_argument(argument))
        return;
    KW_EACH (call, calls)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(*call, position),
                                      kw_operand(*call, mlirBlockArgumentGetArgNumber(argument)));
    kw_span name = kw_string_attribute(function, "sym_name");
    /* A descriptor of unknown rank is copied as it is returned. */
    if (!mlirTypeIsAMemRef(mlirValueGetType(argument)) || kw_is_exported(p->unit, name) ||
        kw_map_get(&p->address_taken, name.data))
        return;
    kw_builder b = kw_build_before(ret);
    mlirOperationSetOperand(
        ret, position,
        KW_BUILD_VALUE(&b, "ub.poison", .results = KW_TYPES(mlirValueGetType(argument)),
                       .attributes = {{"value", kw_parse_attribute(b.context, "#ub.poison")}}));
}

/* Callees come first, since a caller may return what they do. */
static void visit(bypass *p, MlirOperation function) {
    if (!kw_op_is(function, "func.func") || !kw_map_add(&p->visited, function.ptr))
        return;
    KW_EACH_UNDER (call, function, "func.call")
        visit(p, kw_callee(p->graph, *call));
    MlirBlock body = kw_body(function);
    if (!body.ptr || mlirBlockGetNextInRegion(body).ptr || !kw_callers(p->graph, function)->count)
        return;
    MlirOperation ret = mlirBlockGetTerminator(body);
    for (intptr_t i = 0; kw_op_is(ret, "func.return") && i < mlirOperationGetNumOperands(ret); i++)
        bypass_result(p, function, ret, i);
}

void kw_bypass_returned_arguments(const kw_unit *unit, const kw_call_graph *graph) {
    bypass p = {unit, graph};
    KW_EACH_UNDER (op, unit->module, "func.constant")
        kw_map_add(&p.address_taken, kw_string_attribute(*op, "value").data);
    KW_EACH_OP (op, kw_body(unit->module))
        visit(&p, op);
    kw_map_destroy(&p.address_taken);
    kw_map_destroy(&p.visited);
}
