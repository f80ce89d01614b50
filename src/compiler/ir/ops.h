/* Short ways to build, and to ask about, what generated code is mostly made of. */
#ifndef KW_COMPILER_IR_OPS_H
#define KW_COMPILER_IR_OPS_H

#include "compiler/ir/build.h"

/* Those that fail on a zero. */
#define KW_DIVISIONS                                                                               \
    "arith.divsi arith.divui arith.remsi arith.remui arith.ceildivsi arith.ceildivui "             \
    "arith.floordivsi"

static inline bool kw_has_one_use(MlirValue value) {
    MlirOpOperand first = mlirValueGetFirstUse(value);
    return first.ptr && !mlirOpOperandGetNextUse(first).ptr;
}

/* Whether `op` holds the definition of the value. */
static inline bool kw_is_inside(MlirValue value, MlirOperation op) {
    MlirOperation at = kw_owner(value);
    return kw_ancestor_in(at, mlirOperationGetBlock(op)).ptr == op.ptr;
}

/* What one of `op`'s attributes, such as "callee", names; or null. */
static inline MlirOperation kw_named_by(MlirSymbolTable symbols, MlirOperation op,
                                        const char *name) {
    kw_span symbol = kw_string_attribute(op, name);
    return mlirSymbolTableLookup(symbols, (MlirStringRef){symbol.data, symbol.size});
}

static inline void kw_set_attribute(MlirOperation op, const char *name, MlirAttribute value) {
    mlirOperationSetAttributeByName(op, kw_ref(name), value);
}

/* Of an integer, an index or a float; 0 for any other type. */
unsigned kw_bits_of(MlirType scalar);

/* Of a type's element, with 64 for any that is no integer or float. */
static inline unsigned kw_element_bits(MlirType type) {
    MlirType element = kw_element_of(type);
    return mlirTypeIsAInteger(element) || mlirTypeIsAFloat(element) ? kw_bits_of(element) : 64;
}

static inline int kw_bytes_of(MlirType scalar) {
    return (int)(kw_bits_of(scalar) + 7) / 8;
}

static inline bool kw_is_half(MlirType scalar) {
    return mlirTypeIsAF16(scalar) || mlirTypeIsABF16(scalar);
}

static inline MlirType kw_lane_type(MlirValue value) {
    return kw_element_of(mlirValueGetType(value));
}

static inline MlirType kw_int_type(const kw_builder *b, unsigned bits) {
    return mlirIntegerTypeGet(b->context, bits);
}

/* `element` itself for a width of 0. */
static inline MlirType kw_vector_of(MlirType element, int width) {
    return width ? mlirVectorTypeGet(1, (int64_t[]){width}, element) : element;
}

static inline MlirValue kw_constant(kw_builder *b, MlirAttribute value) {
    return KW_BUILD_VALUE(b, "arith.constant", .results = KW_TYPES(mlirAttributeGetType(value)),
                          .attributes = {{"value", value}});
}

static inline MlirValue kw_zeros(kw_builder *b, MlirType type) {
    return mlirTypeIsAFloat(kw_element_of(type)) ? kw_build_float(b, type, 0)
                                                 : kw_build_int(b, type, 0);
}

static inline MlirValue kw_apply(kw_builder *b, const char *name, MlirValue x, MlirValue y) {
    return kw_build_same(b, name, KW_VALUES(x, y));
}

static inline MlirValue kw_with_number(kw_builder *b, const char *name, MlirValue x, int64_t y) {
    return kw_apply(b, name, x, kw_build_int(b, mlirValueGetType(x), y));
}

static inline MlirValue kw_compare_to(kw_builder *b, const char *predicate, MlirValue x,
                                      int64_t y) {
    return kw_build_compare(b, predicate, x, kw_build_int(b, mlirValueGetType(x), y));
}

static inline MlirValue kw_select(kw_builder *b, MlirValue condition, MlirValue yes, MlirValue no) {
    return kw_build_same(b, "arith.select", KW_VALUES(condition, yes, no));
}

/* A conversion, unless the value has that type already. */
static inline MlirValue kw_convert(kw_builder *b, const char *name, MlirType type, MlirValue x) {
    return mlirTypeEqual(mlirValueGetType(x), type) ? x
                                                    : kw_build_typed(b, name, type, KW_VALUES(x));
}

static inline MlirValue kw_lane(kw_builder *b, MlirValue vector, int64_t lane) {
    return KW_BUILD_VALUE(b, "vector.extract", KW_VALUES(vector),
                          KW_TYPES(kw_element_of(mlirValueGetType(vector))),
                          {{"static_position", mlirDenseI64ArrayGet(b->context, 1, &lane)}});
}

/* Integers in the shape of `type`: of so many bits, or for 0 of as many as its elements have. */
static inline MlirType kw_integers_like(MlirType type, unsigned bits) {
    return kw_type_like(type, mlirIntegerTypeGet(mlirTypeGetContext(type),
                                                 bits ? bits : kw_bits_of(kw_element_of(type))));
}

/* A `memref.alloc` or `memref.alloca` of static size. */
static inline MlirValue kw_build_alloc(kw_builder *b, const char *name, MlirType type) {
    return KW_BUILD_VALUE(b, name, .results = {&type, 1}, .attributes = {KW_SEGMENTS(b, 0, 0)});
}

/* Between f32 and bf16, by their bits. The rounding is to the nearest, and ties to even. */
MlirValue kw_round_to_bf16(kw_builder *b, MlirValue x, MlirValue is_nan);
MlirValue kw_widen_bf16(kw_builder *b, MlirValue x);

/* Replaces a call with the one block of `callee`, a copy, which it uses up. */
void kw_inline_call(MlirOperation call, MlirOperation callee);

/* A memref's `memref.extract_strided_metadata`. */
MlirOperation kw_build_metadata(kw_builder *b, MlirValue memref);

#endif
