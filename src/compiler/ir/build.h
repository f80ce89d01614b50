/* Writing MLIR. A builder is a place in a block and a source location; what it builds goes there.
 *
 *     kw_builder b = kw_build_before(op);
 *     MlirValue sum = kw_build_same(&b, "arith.addi", KW_VALUES(x, kw_build_index(&b, 1)));
 *     KW_BUILD(&b, "memref.store", .operands = KW_VALUES(sum, memref));
 */
#ifndef KW_COMPILER_IR_BUILD_H
#define KW_COMPILER_IR_BUILD_H

#include "base/arena.h"
#include "compiler/ir/inspect.h"

typedef struct kw_builder {
    MlirContext context;
    MlirBlock block;
    MlirOperation before; /* null for the end of the block */
    MlirLocation location;
} kw_builder;

/* These two take their location from `op`. */
kw_builder kw_build_before(MlirOperation op);
kw_builder kw_build_after(MlirOperation op);
kw_builder kw_build_at_start(MlirBlock block, MlirLocation location);
kw_builder kw_build_at_end(MlirBlock block, MlirLocation location);

typedef struct kw_values {
    const MlirValue *items;
    size_t count;
} kw_values;

typedef struct kw_types {
    const MlirType *items;
    size_t count;
} kw_types;

#define KW_LIST_OF(type, ...)                                                                      \
    (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)
#define KW_VALUES(...) ((kw_values){KW_LIST_OF(MlirValue, __VA_ARGS__)})
#define KW_TYPES(...) ((kw_types){KW_LIST_OF(MlirType, __VA_ARGS__)})

/* An operation in MLIR's generic form. */
typedef struct kw_op_form {
    const char *name;
    kw_values operands;
    kw_types results;
    struct {
        const char *name;
        MlirAttribute value;
    } attributes[6];
    size_t regions; /* each starts with no block */
} kw_op_form;

MlirOperation kw_build(kw_builder *b, const kw_op_form *form);
#define KW_BUILD(b, ...) kw_build((b), &(kw_op_form){.name = __VA_ARGS__})
#define KW_BUILD_VALUE(b, ...) mlirOperationGetResult(KW_BUILD(b, __VA_ARGS__), 0)

/* Among a form's attributes: how many operands are in each of its groups. */
#define KW_SEGMENTS(b, ...)                                                                        \
    {"operandSegmentSizes",                                                                        \
     mlirDenseI32ArrayGet((b)->context, KW_COUNT(((int32_t[]){__VA_ARGS__})),                      \
                          (int32_t[]){__VA_ARGS__})}

static inline MlirAttribute kw_integer(const kw_builder *b, unsigned bits, int64_t value) {
    return mlirIntegerAttrGet(mlirIntegerTypeGet(b->context, bits), value);
}

/* Places an operation that is in no block, such as a clone. */
void kw_build_insert(kw_builder *b, MlirOperation op);

/* Gives one of `op`'s regions a new last block. */
MlirBlock kw_add_block(MlirOperation op, intptr_t region, kw_types arguments);

/* An operation with one result: of `type`, or of the type of its last operand. */
MlirValue kw_build_typed(kw_builder *b, const char *name, MlirType type, kw_values operands);
MlirValue kw_build_same(kw_builder *b, const char *name, kw_values operands);

/* Constants. A vector type gives a splat. */
MlirValue kw_build_index(kw_builder *b, int64_t value);
MlirValue kw_build_int(kw_builder *b, MlirType type, int64_t value);
MlirValue kw_build_float(kw_builder *b, MlirType type, double value);

/* The size of a tensor's or memref's dimension: a constant where it is static. */
MlirValue kw_build_dim(kw_builder *b, MlirValue shaped, intptr_t dimension);

/* An unwritten tensor or new buffer of `type`, whose dynamic sizes are those of `like`. */
MlirValue kw_build_empty(kw_builder *b, MlirType type, MlirValue like);

/* A `memref.alloc` of `type`, aligned to a cache line, with these dynamic sizes. */
enum { KW_LINE = 64 /* bytes */ };
MlirValue kw_allocate(kw_builder *b, MlirType type, kw_values sizes);

/* `arith.cmpi` or `arith.cmpf`, by the predicate's name: "slt", "oeq". */
MlirValue kw_build_compare(kw_builder *b, const char *predicate, MlirValue left, MlirValue right);
const char *kw_predicate_name(MlirOperation comparison);

/* Calls a function, and declares it in the module if that lacks it. */
MlirOperation kw_build_call(kw_builder *b, const char *callee, kw_values arguments,
                            kw_types results);

/* A vector of `element` with the shape of `like` if that is a vector, or else `element`. */
MlirType kw_type_like(MlirType like, MlirType element);

/* Attributes and types from trusted text, for those that the C API cannot otherwise make. */
MlirAttribute kw_parse_attribute(MlirContext context, const char *format, ...) KW_PRINTF(2, 3);
MlirType kw_parse_type(MlirContext context, const char *format, ...) KW_PRINTF(2, 3);

/* Reads one of a view's lists, such as "static_sizes": constants, or else its operands from `*next`
 * on. The values are in `arena`. */
MlirValue *kw_build_mixed(kw_builder *b, kw_arena *arena, MlirOperation view, const char *name,
                          intptr_t *next);

/* Moves a block's operations to `b`, with `arguments` for its own. Gives its terminator, which
 * stays. */
MlirOperation kw_inline_block(kw_builder *b, MlirBlock block, kw_values arguments);

void kw_add_operand(MlirOperation op, MlirValue value);

/* Gives the uses of `op`'s results to `values`, and erases it. */
void kw_replace(MlirOperation op, kw_values values);

/* Gives `op` and all inside it one location. */
void kw_relocate(MlirOperation op, MlirLocation location);

#endif
