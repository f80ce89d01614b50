/* Bodies that compute on complex numbers come to compute on reals. A vector of `complex<f32>` is
 * then loaded and stored as one of i64, whose halves the body takes apart and puts together. */
#include "compiler/idioms/complex.h"

#include "compiler/idioms/idioms.h"

MlirValue kw_build_complex(kw_builder *b, MlirValue real, MlirValue imaginary) {
    return kw_build_typed(b, "complex.create", mlirComplexTypeGet(mlirValueGetType(real)),
                          KW_VALUES(real, imaginary));
}

MlirValue kw_complex_part(kw_builder *b, MlirValue complex, int part) {
    MlirOperation op = kw_definer(complex);
    if (kw_op_is(op, "complex.create"))
        return kw_operand(op, part);
    if (kw_op_is(op, "complex.constant"))
        return kw_constant(b, mlirArrayAttrGetElement(kw_attribute(op, "value"), part));
    return kw_build_typed(b, part == KW_REAL ? "complex.re" : "complex.im", kw_part_type(complex),
                          KW_VALUES(complex));
}

/* The parts of a number from outside the body are taken there. `linalg` may be null. */
static MlirValue part_in_body(MlirOperation linalg, kw_builder *b, MlirValue complex, int part) {
    kw_builder at = !linalg.ptr || kw_is_inside(complex, linalg) ? *b : kw_build_before(linalg);
    return kw_complex_part(&at, complex, part);
}

/* Leaves only the parts of what the body loads or takes as arguments. */
static void fold_parts(MlirOperation linalg) {
    KW_EACH_UNDER (op, linalg, "complex.re complex.im arith.select") {
        kw_builder b = kw_build_before(*op);
        if (!kw_op_is(*op, "arith.select")) {
            int part = kw_op_is(*op, "complex.im");
            kw_replace(*op, KW_VALUES(part_in_body(linalg, &b, kw_operand(*op, 0), part)));
        } else if (mlirTypeIsAComplex(kw_result_type(*op, 0))) {
            MlirValue parts[2];
            for (int part = 0; part < 2; part++) {
                MlirValue yes = part_in_body(linalg, &b, kw_operand(*op, 1), part);
                parts[part] = kw_select(&b, kw_operand(*op, 0), yes,
                                        part_in_body(linalg, &b, kw_operand(*op, 2), part));
            }
            kw_replace(*op, KW_VALUES(kw_build_complex(&b, parts[0], parts[1])));
        }
    }
    kw_prune_body(linalg);
}

static bool is_packable(MlirType type) {
    return mlirTypeIsAComplex(type) && mlirTypeIsAF32(mlirComplexTypeGetElementType(type));
}

static MlirValue part_of_bits(kw_builder *b, MlirValue bits, int part) {
    if (part == KW_IMAGINARY)
        bits = kw_with_number(b, "arith.shrui", bits, 32);
    return kw_convert(b, "arith.bitcast", mlirF32TypeGet(b->context),
                      kw_convert(b, "arith.trunci", kw_int_type(b, 32), bits));
}

static MlirValue bits_of_parts(MlirOperation linalg, kw_builder *b, MlirValue complex) {
    MlirValue halves[2];
    for (int part = 0; part < 2; part++) {
        MlirValue real = part_in_body(linalg, b, complex, part);
        halves[part] = kw_convert(b, "arith.extui", kw_int_type(b, 64),
                                  kw_convert(b, "arith.bitcast", kw_int_type(b, 32), real));
    }
    return kw_apply(b, "arith.ori", halves[KW_REAL],
                    kw_with_number(b, "arith.shli", halves[KW_IMAGINARY], 32));
}

static void unpack_elements(MlirOperation linalg) {
    fold_parts(linalg);
    MlirOperation yield = mlirBlockGetTerminator(kw_body(linalg));
    kw_builder b = kw_build_before(yield);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(yield); i++) {
        MlirValue value = kw_operand(yield, i);
        bool is_copied = kw_is_inside(value, linalg) && !kw_op_is(kw_definer(value), "complex.");
        if (is_packable(mlirValueGetType(value)) && !is_copied)
            mlirOperationSetOperand(yield, i,
                                    kw_convert(&b, "complex.bitcast", mlirValueGetType(value),
                                               bits_of_parts(linalg, &b, value)));
    }
    KW_EACH_UNDER (op, linalg, "complex.re complex.im") {
        b = kw_build_before(*op);
        if (!is_packable(kw_operand_type(*op, 0)))
            continue;
        MlirValue bits = kw_convert(&b, "complex.bitcast", kw_int_type(&b, 64), kw_operand(*op, 0));
        kw_replace(*op, KW_VALUES(part_of_bits(&b, bits, kw_op_is(*op, "complex.im"))));
    }
    kw_prune_body(linalg);
}

kw_error *kw_unpack_complex_elements(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "linalg.")
        if (kw_has_plain_body(*op) && kw_contains(*op, "complex."))
            unpack_elements(*op);
    return NULL;
}

kw_error *kw_lower_complex_bitcasts(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "complex.bitcast") {
        kw_builder b = kw_build_before(*op);
        MlirValue x = kw_operand(*op, 0);
        if (mlirTypeIsAComplex(mlirValueGetType(x))) {
            kw_replace(*op, KW_VALUES(bits_of_parts((MlirOperation){0}, &b, x)));
        } else {
            MlirValue real = part_of_bits(&b, x, KW_REAL);
            kw_replace(*op,
                       KW_VALUES(kw_build_complex(&b, real, part_of_bits(&b, x, KW_IMAGINARY))));
        }
    }
    return NULL;
}
