#include "compiler/ir/inspect.h"

#include <mlir-c/Dialect/Linalg.h>

#include <mlir-c/Dialect/SparseTensor.h>

void kw_append_ref(MlirStringRef string, void *text) {
    kw_text_append(text, string.data, string.length);
}

bool kw_is_listed(kw_span word, const char *list) {
    while (*list) {
        size_t size = strcspn(list, " ");
        if (size == word.size && memcmp(list, word.data, size) == 0)
            return true;
        list += size + (list[size] == ' ');
    }
    return false;
}

/* MLIR stores an identifier with a NUL after it. */
static const char *identifier_text(MlirIdentifier identifier) {
    MlirStringRef text = mlirIdentifierStr(identifier);
    return text.length ? text.data : "";
}

const char *kw_op_name(MlirOperation op) {
    return identifier_text(mlirOperationGetName(op));
}

bool kw_op_is(MlirOperation op, const char *names) {
    if (mlirOperationIsNull(op))
        return false;
    const char *name = kw_op_name(op);
    for (const char *wanted = names; *wanted;) {
        size_t same = 0;
        while (name[same] && name[same] == wanted[same])
            same++;
        bool used_up = wanted[same] == ' ' || wanted[same] == '\0';
        if (same && used_up && (name[same] == '\0' || wanted[same - 1] == '.'))
            return true;
        wanted = strchrnul(wanted + same, ' ');
        wanted += *wanted == ' ';
    }
    return false;
}

typedef struct search {
    MlirOperation root;
    const char *names;
    size_t enough;
    kw_op_list found;
} search;

static MlirWalkResult visit(MlirOperation op, void *context) {
    search *state = context;
    if (op.ptr != state->root.ptr && (!state->names || kw_op_is(op, state->names)))
        kw_vec_push(&state->found, op);
    return state->found.count < state->enough ? MlirWalkResultAdvance : MlirWalkResultInterrupt;
}

static kw_op_list find(MlirOperation root, const char *names, size_t enough) {
    search state = {root, names, enough};
    mlirOperationWalk(root, visit, &state, MlirWalkPostOrder);
    return state.found;
}

kw_op_list kw_collect(MlirOperation root, const char *names) {
    return find(root, names, SIZE_MAX);
}

bool kw_contains(MlirOperation root, const char *names) {
    kw_op_list found = find(root, names, 1);
    free(found.items);
    return found.count > 0;
}

MlirOperation kw_enclosing(MlirOperation op, const char *names) {
    do
        op = mlirOperationGetParentOperation(op);
    while (op.ptr && !kw_op_is(op, names));
    return op;
}

MlirOperation kw_ancestor_in(MlirOperation op, MlirBlock block) {
    while (op.ptr && mlirOperationGetBlock(op).ptr != block.ptr)
        op = mlirOperationGetParentOperation(op);
    return op;
}

MlirBlock kw_body(MlirOperation op) {
    return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 0));
}

MlirOperation kw_definer(MlirValue value) {
    return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){0};
}

MlirOperation kw_owner(MlirValue value) {
    MlirOperation op = kw_definer(value);
    return op.ptr ? op : mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
}

bool kw_constant_int(MlirValue value, int64_t *number) {
    MlirOperation op = kw_definer(value);
    if (!kw_op_is(op, "arith.constant index.constant llvm.mlir.constant"))
        return false;
    MlirAttribute constant = kw_attribute(op, "value");
    if (!mlirAttributeIsAInteger(constant))
        return false;
    *number = mlirIntegerAttrGetValueInt(constant);
    return true;
}

bool kw_same_int(MlirValue x, MlirValue y) {
    int64_t left, right;
    return x.ptr == y.ptr ||
           (kw_constant_int(x, &left) && kw_constant_int(y, &right) && left == right);
}

MlirAttribute kw_constant_element(MlirValue value) {
    if (!kw_op_is(kw_definer(value), "arith.constant"))
        return (MlirAttribute){0};
    MlirAttribute constant = kw_attribute(kw_definer(value), "value");
    bool splat = mlirAttributeIsADenseElements(constant) && mlirDenseElementsAttrIsSplat(constant);
    return splat ? mlirDenseElementsAttrGetSplatValue(constant) : constant;
}

bool kw_any_operand(MlirOperation op, bool (*test)(MlirType)) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (test(kw_operand_type(op, i)))
            return true;
    return false;
}

bool kw_any_result(MlirOperation op, bool (*test)(MlirType)) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (test(kw_result_type(op, i)))
            return true;
    return false;
}

kw_value_list kw_defined_values(MlirOperation op) {
    kw_value_list values = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        kw_vec_push(&values, mlirOperationGetResult(op, i));
    KW_EACH_BLOCK (block, op)
        for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++)
            kw_vec_push(&values, mlirBlockGetArgument(block, i));
    return values;
}

MlirAttribute kw_attribute(MlirOperation op, const char *name) {
    return mlirOperationGetAttributeByName(op, kw_ref(name));
}

kw_span kw_string_attribute(MlirOperation op, const char *name) {
    MlirAttribute attribute = kw_attribute(op, name);
    if (attribute.ptr && mlirAttributeIsAString(attribute))
        return kw_span_of_ref(mlirStringAttrGetValue(attribute));
    if (attribute.ptr && mlirAttributeIsASymbolRef(attribute))
        return kw_span_of_ref(mlirSymbolRefAttrGetLeafReference(attribute));
    return kw_span_of("");
}

MlirType kw_element_of(MlirType type) {
    return mlirTypeIsAShaped(type) ? mlirShapedTypeGetElementType(type) : type;
}

bool kw_is_memref(MlirType type) {
    return mlirTypeIsAMemRef(type) || mlirTypeIsAUnrankedMemRef(type);
}

bool kw_has_plain_layout(MlirType memref) {
    return mlirAttributeIsAAffineMap(mlirMemRefTypeGetLayout(memref)) &&
           mlirAffineMapIsIdentity(mlirMemRefTypeGetAffineMap(memref));
}

bool kw_lacks_strides(MlirType type) {
    if (!mlirTypeIsAMemRef(type) || kw_has_plain_layout(type))
        return false;
    int64_t offset, *strides = kw_alloc(mlirShapedTypeGetRank(type), sizeof *strides);
    MlirLogicalResult found = mlirMemRefTypeGetStridesAndOffset(type, strides, &offset);
    free(strides);
    return mlirLogicalResultIsFailure(found);
}

bool kw_is_tiny_float(MlirType type) {
    return mlirTypeIsAFloat(kw_element_of(type)) && mlirFloatTypeGetWidth(kw_element_of(type)) < 16;
}

bool kw_is_future(MlirType type) {
    MlirStringRef dialect = mlirDialectGetNamespace(mlirTypeGetDialect(type));
    return kw_span_is(kw_span_of_ref(dialect), "async");
}

bool kw_is_sparse(MlirType type) {
    if (!mlirTypeIsARankedTensor(type))
        return false;
    MlirAttribute encoding = mlirRankedTensorTypeGetEncoding(type);
    return encoding.ptr && mlirAttributeIsASparseTensorEncodingAttr(encoding);
}

static kw_location first_of_fused(MlirLocation fused) {
    size_t count = mlirLocationFusedGetNumLocations(fused);
    MlirLocation *parts = kw_alloc(count, sizeof *parts);
    mlirLocationFusedGetLocations(fused, parts);
    kw_location found = {0};
    for (size_t i = 0; i < count && !found.line; i++)
        found = kw_location_of(parts[i]);
    free(parts);
    return found;
}

kw_location kw_location_of(MlirLocation location) {
    if (mlirLocationIsAFileLineColRange(location))
        return (kw_location){identifier_text(mlirLocationFileLineColRangeGetFilename(location)),
                             mlirLocationFileLineColRangeGetStartLine(location),
                             mlirLocationFileLineColRangeGetStartColumn(location)};
    if (mlirLocationIsAName(location))
        return kw_location_of(mlirLocationNameGetChildLoc(location));
    if (mlirLocationIsACallSite(location)) {
        kw_location callee = kw_location_of(mlirLocationCallSiteGetCallee(location));
        return callee.line ? callee : kw_location_of(mlirLocationCallSiteGetCaller(location));
    }
    return mlirLocationIsAFused(location) ? first_of_fused(location) : (kw_location){0};
}

kw_location kw_op_location(MlirOperation op) {
    kw_location found = {0};
    for (; op.ptr && !found.line; op = mlirOperationGetParentOperation(op))
        found = kw_location_of(mlirOperationGetLocation(op));
    return found;
}

MlirAffineMap kw_indexing_map(MlirOperation op, intptr_t operand) {
    MlirAttribute maps =
        kw_op_is(op, "linalg.") ? mlirLinalgGetIndexingMapsAttribute(op) : mlirAttributeGetNull();
    if (!maps.ptr || operand >= mlirArrayAttrGetNumElements(maps))
        return (MlirAffineMap){0};
    return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, operand));
}

/* An output that is indexed by anything but a permutation keeps the elements that no point writes:
 * all of them, if a reduction is empty. */
bool kw_linalg_overwrites(MlirOperation op, intptr_t operand) {
    MlirAffineMap map = kw_indexing_map(op, operand);
    if (!map.ptr || !mlirAffineMapIsPermutation(map))
        return false;
    MlirBlock body = kw_body(op);
    return operand >= mlirBlockGetNumArguments(body) ||
           !mlirValueGetFirstUse(mlirBlockGetArgument(body, operand)).ptr;
}
