/* Decides which `math` operations get inline code: those on vectors, and those in loops that LLVM
 * may vectorize. The rest call libm. */
#include "compiler/math/math.h"

#include "compiler/ir/map.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"
#include "compiler/math/functions.h"
#include "target/target.h"

/* The value of a constant exponent, scalar or the same in every lane; 0 if it is not one. */
static double constant_exponent(MlirValue exponent) {
    MlirOperation op = kw_definer(exponent);
    if (kw_op_is(op, "vector.broadcast arith.sitofp"))
        return constant_exponent(kw_operand(op, 0));
    MlirAttribute value = kw_constant_element(exponent);
    if (!value.ptr)
        return 0;
    if (mlirAttributeIsAFloat(value))
        return mlirFloatAttrGetValueDouble(value);
    return mlirAttributeIsAInteger(value) ? (double)mlirIntegerAttrGetValueInt(value) : 0;
}

/* Squares and cubes, as in norms and GELU, are products. */
static bool multiply_out(MlirOperation op) {
    double exponent = constant_exponent(kw_operand(op, 1));
    if (exponent != 2 && exponent != 3)
        return false;
    kw_builder b = kw_build_before(op);
    MlirValue base = kw_operand(op, 0), power = base;
    for (int i = 1; i < (int)exponent; i++)
        power = kw_apply(&b, "arith.mulf", power, base);
    kw_replace(op, KW_VALUES(power));
    return true;
}

/* Repeated squaring loses a bit for each doubling of the exponent, and a negative one overflows
 * before it is inverted. In f64 neither shows in a narrower result. */
static void widen_power(MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    if (mlirFloatTypeGetWidth(kw_element_of(type)) >= 64)
        return;
    kw_builder b = kw_build_before(op);
    MlirType wide = kw_type_like(type, mlirF64TypeGet(b.context));
    MlirValue base = kw_build_typed(&b, "arith.extf", wide, KW_VALUES(kw_operand(op, 0)));
    MlirValue power = kw_build_typed(&b, "math.fpowi", wide, KW_VALUES(base, kw_operand(op, 1)));
    kw_replace(op, KW_VALUES(kw_build_typed(&b, "arith.truncf", type, KW_VALUES(power))));
}

bool kw_has_fma(const kw_target *target) {
    return strcmp(kw_target_describe(target)->architecture, "x86_64") != 0 ||
           kw_target_enables(target, "fma");
}

static bool pays(const kw_unit *unit, MlirOperation op, const kw_math_function *function) {
    MlirType type = kw_result_type(op, 0);
    unsigned width = mlirFloatTypeGetWidth(kw_element_of(type)), quirks = function->quirks;
    bool needs_fma = quirks & KW_MATH_NEEDS_FMA || (quirks & KW_MATH_F64_NEEDS_FMA && width == 64);
    if (width < 16 || width > 64 || (needs_fma && !kw_has_fma(unit->target)))
        return false;
    if (quirks & KW_MATH_ALWAYS || mlirTypeIsAVector(type))
        return true;
    return !(quirks & KW_MATH_BRANCHES) && !unit->options->plain_loops &&
           unit->options->level != KW_O0 && kw_enclosing(op, "scf.for scf.parallel scf.forall").ptr;
}

kw_error *kw_choose_inline_math(kw_unit *unit) {
    kw_map suffixes = {0};
    KW_EACH_UNDER (op, unit->module, "math.") {
        if (kw_runs_on_device(*op) || (kw_op_is(*op, "math.powf math.fpowi") && multiply_out(*op)))
            continue;
        if (kw_op_is(*op, "math.fpowi")) {
            widen_power(*op);
            continue;
        }
        const kw_math_function *function =
            kw_find_math_function(kw_span_of(kw_op_name(*op) + strlen("math.")));
        if (!function || !pays(unit, *op, function))
            continue;

        MlirType type = kw_result_type(*op, 0);
        if (!kw_map_get(&suffixes, type.ptr))
            kw_map_put(&suffixes, type.ptr, kw_arena_format(&unit->arena, "%zu", suffixes.count));
        const char *callee = kw_arena_format(&unit->arena, KW_MATH_PREFIX "%s.%s", function->name,
                                             (const char *)kw_map_get(&suffixes, type.ptr));
        size_t count = mlirOperationGetNumOperands(*op);
        MlirValue operands[] = {kw_operand(*op, 0), kw_operand(*op, count - 1)};
        kw_builder b = kw_build_before(*op);
        MlirOperation call =
            kw_build_call(&b, callee, (kw_values){operands, count}, KW_TYPES(type));
        kw_replace(*op, KW_VALUES(mlirOperationGetResult(call, 0)));
    }
    kw_map_destroy(&suffixes);
    return NULL;
}
