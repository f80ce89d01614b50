/* Two functions are equal if they print alike. A launcher names its task, so the tasks go first. */
#include "compiler/layers/share.h"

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

/* NULL for a function that cannot be shared. */
static const void *fingerprint(MlirOperation function) {
    bool fails = false;
    KW_EACH_UNDER (op, function, "cf.assert " KW_DIVISIONS)
        fails |= fails_by_location(*op);
    if (fails)
        return NULL;
    MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
    mlirOpPrintingFlagsPrintGenericOpForm(flags);
    mlirOpPrintingFlagsUseLocalScope(flags);
    mlirOpPrintingFlagsAssumeVerified(flags);
    MlirContext context = mlirOperationGetContext(function);
    MlirAttribute name = kw_attribute(function, "sym_name");
    kw_text text = {0};
    kw_set_attribute(function, "sym_name", mlirStringAttrGet(context, kw_ref("")));
    mlirOperationPrintWithFlags(function, flags, kw_append_ref, &text);
    kw_set_attribute(function, "sym_name", name);
    const void *key = mlirStringAttrGet(context, (MlirStringRef){text.data, text.size}).ptr;
    kw_text_destroy(&text);
    mlirOpPrintingFlagsDestroy(flags);
    return key;
}

typedef struct search {
    kw_map pending; /* the functions that are yet to be seen, by name */
    kw_map firsts;  /* by fingerprint */
    kw_map copies;
} search;

static void visit(search *s, const void *name) {
    MlirOperation function = {kw_map_get(&s->pending, name)};
    if (!function.ptr)
        return;
    kw_map_put(&s->pending, name, NULL);
    KW_EACH_UNDER (reference, function, REFERENCES)
        visit(s, name_in(*reference, symbol_attribute(*reference)));
    redirect_references(function, &s->copies);
    const void *key = fingerprint(function);
    void *first = key ? kw_map_get(&s->firsts, key) : NULL;
    if (first)
        kw_map_put(&s->copies, name, first);
    else if (key)
        kw_map_put(&s->firsts, key, function.ptr);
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
