/* Unsigned tensors in TOSA. MLIR's lowering strips their signs, and then computes as if they were
 * signed. So casts are lowered here, and whatever else would compute on them is refused. */
#include "compiler/import/import.h"
#include "compiler/ir/build.h"

#include <math.h>

/* These move elements, or are told of signs by their attributes. */
static const char harmless[] =
    "tosa.rescale tosa.const tosa.identity tosa.reshape tosa.transpose tosa.slice tosa.concat "
    "tosa.reverse tosa.tile tosa.gather tosa.cond_if tosa.while_loop tosa.yield";

static bool is_unsigned(MlirType type) {
    type = kw_element_of(type);
    return mlirTypeIsAInteger(type) && mlirIntegerTypeIsUnsigned(type);
}

static bool touches_unsigned(MlirOperation op) {
    bool touches = false;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        touches |= is_unsigned(kw_operand_type(op, i));
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        touches |= is_unsigned(kw_result_type(op, i));
    return touches;
}

static MlirType without_sign(MlirType type) {
    return is_unsigned(type)
               ? mlirIntegerTypeGet(mlirTypeGetContext(type), mlirIntegerTypeGetWidth(type))
               : type;
}

static MlirValue apply(kw_builder *b, const char *name, MlirType type, MlirValue x) {
    return mlirTypeEqual(type, mlirValueGetType(x)) ? x
                                                    : kw_build_typed(b, name, type, KW_VALUES(x));
}

/* A real is rounded and saturated; an integer is extended by its own sign, or cut. */
static MlirValue convert(kw_builder *b, MlirValue x, bool from_unsigned, MlirType to) {
    MlirType from = mlirValueGetType(x), f64 = mlirF64TypeGet(b->context);
    if (mlirTypeIsAFloat(to))
        return apply(b, "arith.uitofp", to, x);
    unsigned width = mlirIntegerTypeGetWidth(to);
    if (mlirTypeIsAFloat(from)) {
        MlirValue most = kw_build_float(b, f64, floor(nextafter(ldexp(1, (int)width), 0)));
        x = kw_build_same(b, "math.roundeven", KW_VALUES(apply(b, "arith.extf", f64, x)));
        x = kw_build_same(b, "arith.maxnumf", KW_VALUES(x, kw_build_float(b, f64, 0)));
        return apply(b, "arith.fptoui", to, kw_build_same(b, "arith.minnumf", KW_VALUES(x, most)));
    }
    if (width == 1)
        return kw_build_compare(b, "ne", x, kw_build_int(b, from, 0));
    if (width < mlirIntegerTypeGetWidth(from))
        return apply(b, "arith.trunci", to, x);
    from_unsigned |= mlirIntegerTypeGetWidth(from) == 1;
    return apply(b, from_unsigned ? "arith.extui" : "arith.extsi", to, x);
}

/* Replaces a cast of tensors by a `linalg.map` that converts each element. */
static void lower_cast(MlirOperation op) {
    static const char change_sign[] = "builtin.unrealized_conversion_cast";
    kw_builder b = kw_build_before(op);
    MlirValue source = mlirOperationGetOperand(op, 0);
    MlirType type = kw_result_type(op, 0);
    MlirType from = kw_element_of(mlirValueGetType(source)), to = kw_element_of(type);
    MlirOperation map =
        KW_BUILD(&b, "linalg.map", KW_VALUES(source, kw_build_empty(&b, type, source)),
                 KW_TYPES(type), .regions = 1);
    b = kw_build_at_end(kw_add_block(map, 0, KW_TYPES(from, to)), b.location);
    MlirValue x = apply(&b, change_sign, without_sign(from), mlirBlockGetArgument(b.block, 0));
    x = convert(&b, x, is_unsigned(from), without_sign(to));
    KW_BUILD(&b, "linalg.yield", KW_VALUES(apply(&b, change_sign, to, x)));
    kw_replace(op, KW_VALUES(mlirOperationGetResult(map, 0)));
}

kw_error *kw_lower_unsigned_tosa(kw_unit *unit) {
    kw_op_list ops = kw_collect(unit->module, "tosa. builtin.unrealized_conversion_cast");
    KW_EACH (op, &ops) {
        if (!touches_unsigned(*op) || kw_op_is(*op, harmless))
            continue;
        if (kw_op_is(*op, "tosa.cast builtin.") && mlirOperationGetNumOperands(*op) == 1 &&
            mlirTypeIsARankedTensor(kw_operand_type(*op, 0)) &&
            mlirTypeIsARankedTensor(kw_result_type(*op, 0)))
            lower_cast(*op);
        else if (kw_op_is(*op, "tosa."))
            return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(*op),
                                      "%s cannot compute on unsigned elements; put a tosa.cast or "
                                      "tosa.rescale before it",
                                      kw_op_name(*op));
    }
    kw_vec_destroy(&ops);
    return NULL;
}
