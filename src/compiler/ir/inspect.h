/* Reading MLIR: short ways to ask the questions that every step asks. */
#ifndef KW_COMPILER_IR_INSPECT_H
#define KW_COMPILER_IR_INSPECT_H

#include "base/text.h"
#include "base/vec.h"

#include <kernwright/error.h>

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/IR.h>

typedef KW_VEC(MlirOperation) kw_op_list;
typedef KW_VEC(MlirValue) kw_value_list;

/* The loop's body may erase or move `op`, but not the operation after it. */
#define KW_EACH_OP(op, block)                                                                      \
    for (MlirOperation(op) = mlirBlockGetFirstOperation(block), next_##op;                         \
         (op).ptr && (next_##op = mlirOperationGetNextInBlock(op), true); (op) = next_##op)

/* As KW_EACH, over what kw_collect gives. */
#define KW_EACH_UNDER(op, root, names) KW_EACH_OF (op, kw_collect(root, names))

#define KW_EACH_BLOCK(block, op)                                                                   \
    for (intptr_t block##_region = 0; block##_region < mlirOperationGetNumRegions(op);             \
         block##_region++)                                                                         \
        for (MlirBlock(block) = kw_first_block(op, block##_region); (block).ptr;                   \
             (block) = mlirBlockGetNextInRegion(block))

#define KW_EACH_USE(use, value)                                                                    \
    for (MlirOpOperand(use) = mlirValueGetFirstUse(value); (use).ptr;                              \
         (use) = mlirOpOperandGetNextUse(use))

static inline MlirStringRef kw_ref(const char *string) {
    return (MlirStringRef){string, strlen(string)};
}

static inline kw_span kw_span_of_ref(MlirStringRef string) {
    return (kw_span){string.data, string.length};
}

/* An MlirStringCallback that appends to a kw_text. */
void kw_append_ref(MlirStringRef string, void *text);

/* Whether `word` is one of `list`, which has spaces between its words. */
bool kw_is_listed(kw_span word, const char *list);

/* "arith.addi". It lives as long as the context. */
const char *kw_op_name(MlirOperation op);

/* `names` is a list with spaces between, in which "linalg." stands for the whole dialect. A null
 * operation is none of them. */
bool kw_op_is(MlirOperation op, const char *names);

/* The operations under `root` that have one of `names`, or all for NULL. Inner operations come
 * before the one that holds them, so they can be replaced in order. */
kw_op_list kw_collect(MlirOperation root, const char *names);
bool kw_contains(MlirOperation root, const char *names);

/* The nearest operation around `op` that has one of `names`, or null. */
MlirOperation kw_enclosing(MlirOperation op, const char *names);

/* The operation of `block` that is or holds `op`, or null. */
MlirOperation kw_ancestor_in(MlirOperation op, MlirBlock block);

/* The first block of the first region; null for a function that is only declared. */
MlirBlock kw_body(MlirOperation op);

static inline MlirBlock kw_first_block(MlirOperation op, intptr_t region) {
    return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}

static inline bool kw_is_terminator(MlirOperation op) {
    return mlirBlockGetTerminator(mlirOperationGetBlock(op)).ptr == op.ptr;
}

/* Null for a block's argument. */
MlirOperation kw_definer(MlirValue value);

/* The same, but for a block's argument the operation that holds the block. */
MlirOperation kw_owner(MlirValue value);

/* Steps back from a result to the first operand, for as long as the operation has one of `names`.
 */
static inline MlirValue kw_look_through(MlirValue value, const char *names) {
    while (kw_op_is(kw_definer(value), names))
        value = mlirOperationGetOperand(kw_definer(value), 0);
    return value;
}

/* Whether the value is a scalar integer constant, and which. */
bool kw_constant_int(MlirValue value, int64_t *number);

/* Whether two integers are one value, or equal constants. */
bool kw_same_int(MlirValue x, MlirValue y);

/* A constant's attribute, and for a splat that of its element; null for any other value. */
MlirAttribute kw_constant_element(MlirValue value);

/* Null when the operation has none of that name. */
MlirAttribute kw_attribute(MlirOperation op, const char *name);

/* The text of a string or symbol attribute, such as "sym_name" or "callee"; empty when absent. */
kw_span kw_string_attribute(MlirOperation op, const char *name);

/* The values of attributes that are present. */
static inline int64_t kw_int_attribute(MlirOperation op, const char *name) {
    return mlirIntegerAttrGetValueInt(kw_attribute(op, name));
}

static inline MlirAffineMap kw_map_attribute(MlirOperation op, const char *name) {
    return mlirAffineMapAttrGetValue(kw_attribute(op, name));
}

/* How many operands are in one of `op`'s groups of them. */
static inline int32_t kw_segment_size(MlirOperation op, intptr_t group) {
    return mlirDenseI32ArrayGetElement(kw_attribute(op, "operandSegmentSizes"), group);
}

static inline MlirValue kw_operand(MlirOperation op, intptr_t index) {
    return mlirOperationGetOperand(op, index);
}

static inline MlirType kw_operand_type(MlirOperation op, intptr_t index) {
    return mlirValueGetType(mlirOperationGetOperand(op, index));
}

static inline MlirType kw_result_type(MlirOperation op, intptr_t index) {
    return mlirValueGetType(mlirOperationGetResult(op, index));
}

static inline intptr_t kw_rank_of(MlirValue shaped) {
    return mlirShapedTypeGetRank(mlirValueGetType(shaped));
}

/* Whether the type of any operand, or of any result, passes a test. */
bool kw_any_operand(MlirOperation op, bool (*test)(MlirType));
bool kw_any_result(MlirOperation op, bool (*test)(MlirType));

/* The results of `op`, and the arguments of its blocks. */
kw_value_list kw_defined_values(MlirOperation op);

/* A shaped type's element, or else the type itself. */
MlirType kw_element_of(MlirType type);

/* Ranked or not. */
bool kw_is_memref(MlirType type);

/* Whether a ranked memref is dense and row-major by its type alone. */
bool kw_has_plain_layout(MlirType memref);

/* Whether the type is a ranked memref with a layout that strides cannot describe. */
bool kw_lacks_strides(MlirType type);

/* Whether the type or its element is a float of less than 16 bits, which LLVM has no type for. */
bool kw_is_tiny_float(MlirType type);

bool kw_is_sparse(MlirType type);

/* A token, value or group of the async dialect. */
bool kw_is_future(MlirType type);

static inline bool kw_is_scalable(MlirType type) {
    return mlirTypeIsAVector(type) && mlirVectorTypeIsScalable(type);
}

/* Null for any but a linalg operation that has indexing maps. */
MlirAffineMap kw_indexing_map(MlirOperation op, intptr_t operand);

/* Whether a linalg operation writes all of this output and reads none of it. */
bool kw_linalg_overwrites(MlirOperation op, intptr_t operand);

/* The file and line behind a location, however it is wrapped. */
kw_location kw_location_of(MlirLocation location);

/* The same for an operation, or else for the nearest one around it that has a line. */
kw_location kw_op_location(MlirOperation op);

#endif
