/* A launcher names its task, so the tasks are compared first. */
#include "compiler/layers/share.h"

#include "bridge/rewrites.h"
#include "compiler/ir/flow.h"
#include "compiler/ir/index.h"
#include "compiler/ir/ops.h"

#define REFERENCES "func.call func.constant"

static const char *symbol_attribute(MlirOperation reference) {
    return kw_op_is(reference, "func.call") ? "callee" : "value";
}

/* MLIR keeps one copy of each string, so its address serves as a key. */
static const void *name_in(MlirOperation op, const char *attribute) {
    return kw_string_attribute(op, attribute).data;
}

static void redirect_references(MlirOperation root, const kw_map *copies) {
    KW_EACH_UNDER (reference, root, REFERENCES) {
        MlirOperation first = {
            kw_map_get(copies, name_in(*reference, symbol_attribute(*reference)))};
        if (first.ptr)
            kw_set_attribute(
                *reference, symbol_attribute(*reference),
                mlirFlatSymbolRefAttrGet(mlirOperationGetContext(root),
                                         mlirStringAttrGetValue(kw_attribute(first, "sym_name"))));
    }
}

/* Such a failure is reported at the operation's own line, which a copy does not share. */
static bool fails_by_location(MlirOperation op) {
    int64_t divisor;
    if (!kw_op_is(op, KW_DIVISIONS))
        return kw_op_is(op, "cf.assert");
    MlirAttribute lanes = kw_constant_element(kw_operand(op, 1));
    divisor = lanes.ptr && mlirAttributeIsAInteger(lanes) ? mlirIntegerAttrGetValueInt(lanes) : 0;
    return divisor <= 0 && !kw_attribute(op, KW_POSITIVE_DIVISOR).ptr;
}

/* Equal functions have the same, and few others. NULL for one that cannot be shared. */
static const void *fingerprint(MlirOperation function) {
    uintptr_t hash = 0;
    bool fails = false;
    KW_EACH_UNDER (op, function, NULL) {
        hash = hash * 31 + (uintptr_t)kw_op_name(*op);
        fails |= fails_by_location(*op);
    }
    return fails ? NULL : (const void *)(hash | 1);
}

static bool are_equal(MlirOperation x, MlirOperation y) {
    bool equal = mlirOperationGetNumAttributes(x) == mlirOperationGetNumAttributes(y);
    for (intptr_t i = 0; equal && i < mlirOperationGetNumAttributes(x); i++) {
        MlirNamedAttribute own = mlirOperationGetAttribute(x, i);
        MlirStringRef name = mlirIdentifierStr(own.name);
        equal = kw_span_is(kw_span_of_ref(name), "sym_name") ||
                own.attribute.ptr == mlirOperationGetAttributeByName(y, name).ptr;
    }
    return equal && kw_bridge_regions_are_equivalent(mlirOperationGetRegion(x, 0),
                                                     mlirOperationGetRegion(y, 0));
}

/* `firsts` has by fingerprint the latest of them; and by each, the one before it. */
MlirOperation kw_first_equal(kw_map *firsts, MlirOperation function) {
    const void *key = fingerprint(function);
    if (!key)
        return function;
    MlirOperation first = {kw_map_get(firsts, key)};
    while (first.ptr && !are_equal(first, function))
        first.ptr = kw_map_get(firsts, first.ptr);
    if (first.ptr)
        return first;
    kw_map_put(firsts, function.ptr, kw_map_get(firsts, key));
    kw_map_put(firsts, key, function.ptr);
    return function;
}

typedef struct search {
    kw_map pending; /* the functions that are yet to be seen, by name */
    kw_map firsts, copies;
} search;

static void visit(search *s, const void *name) {
    MlirOperation function = {kw_map_get(&s->pending, name)};
    if (!function.ptr)
        return;
    kw_map_put(&s->pending, name, NULL);
    KW_EACH_UNDER (reference, function, REFERENCES)
        visit(s, name_in(*reference, symbol_attribute(*reference)));
    redirect_references(function, &s->copies);
    MlirOperation first = kw_first_equal(&s->firsts, function);
    if (first.ptr != function.ptr)
        kw_map_put(&s->copies, name, first.ptr);
}

kw_map kw_find_copies(MlirOperation module) {
    search s = {0};
    KW_EACH_OP (op, kw_body(module))
        if (kw_attribute(op, KW_BORROWS).ptr && kw_body(op).ptr)
            kw_map_put(&s.pending, name_in(op, "sym_name"), op.ptr);
    KW_EACH_OP (op, kw_body(module))
        if (kw_attribute(op, KW_BORROWS).ptr)
            visit(&s, name_in(op, "sym_name"));
    kw_map_destroy(&s.pending);
    kw_map_destroy(&s.firsts);
    return s.copies;
}

void kw_erase_copies(MlirOperation module, const kw_map *copies) {
    KW_EACH_OP (op, kw_body(module))
        if (kw_op_is(op, "func.func") && kw_map_get(copies, name_in(op, "sym_name")))
            mlirOperationDestroy(op);
    redirect_references(module, copies);
}
