/* Complex numbers. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

#include <math.h>

static MlirValue part_of(kw_builder *b, const char *name, MlirValue z) {
    return kw_build_typed(b, name, mlirComplexTypeGetElementType(mlirValueGetType(z)),
                          KW_VALUES(z));
}

static MlirValue apply(kw_builder *b, const char *name, MlirValue x) {
    return kw_build_same(b, name, KW_VALUES(x));
}

/* Compares `x` with a constant. */
static MlirValue is(kw_builder *b, MlirValue x, const char *predicate, double bound) {
    return kw_build_compare(b, predicate, x, kw_build_float(b, mlirValueGetType(x), bound));
}

static MlirValue create(kw_builder *b, MlirValue re, MlirValue im) {
    return kw_build_typed(b, "complex.create", mlirComplexTypeGet(mlirValueGetType(re)),
                          KW_VALUES(re, im));
}

/* `factor * growth`, but zero with the factor even where the growth has overflowed. */
static MlirValue scale(kw_builder *b, MlirValue factor, MlirValue growth) {
    MlirValue one = kw_build_float(b, mlirValueGetType(growth), 1);
    MlirValue sign = kw_apply(b, "math.copysign", one, growth);
    return kw_apply(b, "arith.mulf", factor, kw_select(b, is(b, factor, "oeq", 0), sign, growth));
}

/* MLIR takes sinh for a difference of exponentials, which cancels to 0 near the real axis. */
void kw_legalize_complex_sine(kw_builder *b, MlirOperation op) {
    MlirValue x = part_of(b, "complex.re", kw_operand(op, 0));
    MlirValue y = part_of(b, "complex.im", kw_operand(op, 0));
    bool cosine = kw_op_is(op, "complex.cos");
    MlirValue sin = apply(b, "math.sin", x), cos = apply(b, "math.cos", x);
    MlirValue re = scale(b, cosine ? cos : sin, apply(b, "math.cosh", y));
    MlirValue im = scale(b, cosine ? apply(b, "arith.negf", sin) : cos, apply(b, "math.sinh", y));
    kw_replace(op, KW_VALUES(create(b, re, im)));
}

/* The logarithm of `x + iy`, where `d` is `x - 1`. Near 1 the magnitude would round to 1, so its
 * square is taken less 1. MLIR's log never does that, and its log1p does it even near 0. */
static MlirValue logarithm(kw_builder *b, MlirValue x, MlirValue d, MlirValue y) {
    MlirType type = mlirValueGetType(x);
    MlirValue near = kw_apply(b, "arith.andi", is(b, apply(b, "math.absf", d), "olt", 0.5),
                              is(b, apply(b, "math.absf", y), "olt", 0.5));
    MlirValue sum = kw_apply(b, "arith.addf", d, kw_build_float(b, type, 2));
    MlirValue excess = kw_apply(b, "arith.addf", kw_apply(b, "arith.mulf", d, sum),
                                kw_apply(b, "arith.mulf", y, y));
    MlirValue small =
        kw_apply(b, "arith.mulf", apply(b, "math.log1p", excess), kw_build_float(b, type, 0.5));
    MlirValue large = apply(b, "math.log", part_of(b, "complex.abs", create(b, x, y)));
    return create(b, kw_select(b, near, small, large), kw_apply(b, "math.atan2", y, x));
}

void kw_legalize_complex_logarithm(kw_builder *b, MlirOperation op) {
    MlirValue x = part_of(b, "complex.re", kw_operand(op, 0)), d = x;
    MlirValue y = part_of(b, "complex.im", kw_operand(op, 0));
    MlirValue one = kw_build_float(b, mlirValueGetType(x), 1);
    if (kw_op_is(op, "complex.log1p"))
        x = kw_apply(b, "arith.addf", x, one);
    else
        d = kw_apply(b, "arith.subf", x, one);
    kw_replace(op, KW_VALUES(logarithm(b, x, d, y)));
}

/* Zero to a power with a positive real part is zero. MLIR knows that of real powers alone. */
void kw_legalize_complex_power(kw_builder *b, MlirOperation op) {
    MlirValue base = kw_operand(op, 0), exponent = kw_operand(op, 1);
    MlirValue re = part_of(b, "complex.re", base), im = part_of(b, "complex.im", base);
    MlirValue vanishes = kw_apply(b, "arith.andi", is(b, re, "oeq", 0), is(b, im, "oeq", 0));
    vanishes =
        kw_apply(b, "arith.andi", vanishes, is(b, part_of(b, "complex.re", exponent), "ogt", 0));
    MlirValue zero = kw_build_float(b, mlirValueGetType(re), 0);
    MlirValue power = kw_apply(b, "complex.pow", base, exponent);
    kw_replace(op, KW_VALUES(kw_select(b, vanishes, create(b, zero, zero), power)));
}

/* MLIR squares the operands, which overflows. Their common scale does not matter. */
void kw_legalize_complex_atan2(kw_builder *b, MlirOperation op) {
    MlirValue parts[4], largest = {0};
    for (int i = 0; i < 4; i++) {
        parts[i] = part_of(b, i % 2 ? "complex.im" : "complex.re", kw_operand(op, i / 2));
        MlirValue size = apply(b, "math.absf", parts[i]);
        largest = i ? kw_apply(b, "arith.maximumf", largest, size) : size;
    }
    MlirValue scales =
        kw_apply(b, "arith.andi", is(b, largest, "ogt", 0), is(b, largest, "olt", INFINITY));
    largest = kw_select(b, scales, largest, kw_build_float(b, mlirValueGetType(largest), 1));
    for (int i = 0; i < 4; i++)
        parts[i] = kw_apply(b, "arith.divf", parts[i], largest);
    MlirValue y = create(b, parts[0], parts[1]), x = create(b, parts[2], parts[3]);
    kw_replace(op, KW_VALUES(kw_apply(b, "complex.atan2", y, x)));
}

/* A complex number has the bits of a vector of its two parts. */
static MlirValue as_vector(kw_builder *b, MlirValue value) {
    MlirType type = mlirValueGetType(value);
    if (!mlirTypeIsAComplex(type))
        return kw_build_typed(b, "vector.broadcast", mlirVectorTypeGet(1, &(int64_t){1}, type),
                              KW_VALUES(value));
    MlirType part = mlirComplexTypeGetElementType(type);
    MlirValue real = kw_build_typed(b, "complex.re", part, KW_VALUES(value));
    MlirValue imaginary = kw_build_typed(b, "complex.im", part, KW_VALUES(value));
    return kw_build_typed(b, "vector.from_elements", mlirVectorTypeGet(1, &(int64_t){2}, part),
                          KW_VALUES(real, imaginary));
}

void kw_legalize_complex_bitcast(kw_builder *b, MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    bool complex = mlirTypeIsAComplex(type);
    MlirType part = complex ? mlirComplexTypeGetElementType(type) : type;
    int64_t count = 1 + complex;
    MlirValue bits = kw_build_typed(b, "vector.bitcast", mlirVectorTypeGet(1, &count, part),
                                    KW_VALUES(as_vector(b, kw_operand(op, 0))));
    MlirOperation parts =
        KW_BUILD(b, "vector.to_elements", KW_VALUES(bits), {(MlirType[]){part, part}, count});
    MlirValue value = mlirOperationGetResult(parts, 0);
    if (complex)
        value = kw_build_typed(b, "complex.create", type,
                               KW_VALUES(value, mlirOperationGetResult(parts, 1)));
    kw_replace(op, KW_VALUES(value));
}
