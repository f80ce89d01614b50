/* Operations that give each element from the same elements of their operands. */
#include "compiler/import/tosa/tosa.h"

#include <math.h>

static bool is_float(MlirValue x) {
    return mlirTypeIsAFloat(mlirValueGetType(x));
}

static MlirValue integer_like(kw_importer *im, MlirValue x, int64_t number) {
    return kw_build_int(&im->b, mlirValueGetType(x), number);
}

static MlirValue convert(kw_importer *im, MlirValue x, MlirType type) {
    return kw_convert_scalar(&im->b, x, false, type);
}

static MlirType result_type(const kw_importer *im) {
    return kw_signless_type(kw_tosa_result_element(im));
}

static MlirValue item(kw_importer *im, intptr_t operand) {
    return kw_tensor_item(im, kw_tensor_operand(im, operand));
}

MlirValue kw_tosa_add(kw_importer *im, MlirValue a, MlirValue b) {
    return KW_OP(&im->b, is_float(a) ? "arith.addf" : "arith.addi", a, b);
}

MlirValue kw_tosa_multiply(kw_importer *im, MlirValue a, MlirValue b) {
    return KW_OP(&im->b, is_float(a) ? "arith.mulf" : "arith.muli", a, b);
}

MlirValue kw_tosa_centered(kw_importer *im, MlirValue x, intptr_t zero_point, MlirType type) {
    if (is_float(x) != mlirTypeIsAFloat(type)) {
        kw_import_refuse(im, "mixes integers and floats; put a tosa.cast before it");
        return kw_zeros(&im->b, type);
    }
    x = convert(im, x, type);
    if (is_float(x))
        return x;
    MlirValue zero = item(im, zero_point);
    int64_t number;
    if (!kw_constant_int(zero, &number))
        return KW_OP(&im->b, "arith.subi", x, convert(im, zero, type));
    return number ? KW_OP(&im->b, "arith.subi", x, integer_like(im, x, number)) : x;
}

static bool ignores_nan(const kw_importer *im) {
    return kw_import_case_is(im, "nan_mode", "IGNORE");
}

MlirValue kw_tosa_extremum(kw_importer *im, bool greater, MlirValue a, MlirValue b) {
    static const char *const names[][2] = {{"arith.minsi", "arith.maxsi"},
                                           {"arith.minimumf", "arith.maximumf"},
                                           {"arith.minnumf", "arith.maxnumf"},
                                           {"arith.andi", "arith.ori"}};
    size_t kind = is_float(a) ? 1 + ignores_nan(im) : 0;
    return KW_OP(&im->b, names[kw_element_bits(mlirValueGetType(a)) == 1 ? 3 : kind][greater], a,
                 b);
}

MlirValue kw_tosa_extremum_identity(kw_importer *im, bool greater, MlirType type) {
    if (mlirTypeIsAFloat(type))
        return kw_build_float(&im->b, type, ignores_nan(im) ? NAN : greater ? -INFINITY : INFINITY);
    kw_integer_range range = kw_range_of_width(kw_element_bits(type), kw_element_bits(type) == 1);
    return kw_build_int(&im->b, type, (int64_t)(greater ? range.least : range.most));
}

kw_tensor kw_tosa_convert(kw_importer *im, kw_tensor tensor, MlirType element) {
    if (mlirTypeEqual(tensor.element, element))
        return tensor;
    kw_generic generic = kw_begin_elementwise(im, &tensor, 1, element);
    return kw_end_generic(im, &generic, KW_VALUES(convert(im, generic.in[0], element)));
}

static MlirValue maximum_or_minimum(kw_importer *im, const MlirValue *x) {
    return kw_tosa_extremum(im, kw_op_is(im->op, "tosa.maximum"), x[0], x[1]);
}

static MlirValue bound(kw_importer *im, const char *name, MlirType type) {
    MlirAttribute number = kw_attribute(im->op, name);
    return mlirTypeIsAFloat(type)
               ? kw_build_float(&im->b, type, mlirFloatAttrGetValueDouble(number))
               : kw_build_int(&im->b, type, mlirIntegerAttrGetValueInt(number));
}

static MlirValue clamp(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    MlirValue raised = kw_tosa_extremum(im, true, x[0], bound(im, "min_val", result));
    return kw_tosa_extremum(im, false, raised, bound(im, "max_val", result));
}

static MlirValue reciprocal(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    return KW_OP(&im->b, "arith.divf", kw_build_float(&im->b, result, 1), x[0]);
}

static MlirValue sigmoid(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    kw_builder *b = &im->b;
    MlirType real = kw_working_type(result);
    MlirValue one = kw_build_float(b, real, 1);
    MlirValue power = KW_OP(b, "math.exp", KW_OP(b, "arith.negf", convert(im, x[0], real)));
    return convert(im, KW_OP(b, "arith.divf", one, KW_OP(b, "arith.addf", power, one)), result);
}

static MlirValue absolute(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    kw_builder *b = &im->b;
    if (is_float(x[0]))
        return KW_OP(b, "math.absf", x[0]);
    return KW_OP(b, "arith.maxsi", x[0], KW_OP(b, "arith.subi", kw_zeros(&im->b, result), x[0]));
}

static MlirValue invert(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    return KW_OP(&im->b, "arith.xori", x[0], kw_build_int(&im->b, result, -1));
}

static MlirValue negate(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    kw_builder *b = &im->b;
    if (is_float(x[0]))
        return KW_OP(b, "arith.negf", x[0]);
    unsigned width = kw_element_bits(result);
    MlirType wide = kw_int_type(&im->b, width <= 8 ? 16 : width <= 16 ? 32 : 64);
    MlirValue negated =
        KW_OP(b, "arith.subi", convert(im, item(im, 2), wide), kw_tosa_centered(im, x[0], 1, wide));
    return convert(im, kw_clamp_integer(b, negated, kw_range_of_width(width, false)), result);
}

static MlirValue multiply(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    if (is_float(x[0]) != mlirTypeIsAFloat(result))
        return x[0];
    MlirValue shift = item(im, 2);
    if (is_float(x[0]) || kw_size_is(shift, 0))
        return kw_tosa_multiply(im, convert(im, x[0], result), convert(im, x[1], result));
    return convert(im, kw_apply_scale(&im->b, x[0], x[1], shift, false), result);
}

static MlirValue shift_right(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    kw_builder *b = &im->b;
    MlirValue shifted = KW_OP(b, "arith.shrsi", x[0], x[1]), one = kw_build_int(b, result, 1);
    if (!kw_import_number(im, "round"))
        return shifted;
    /* The last bit that is shifted out, which is zero when none is. */
    MlirValue half = KW_OP(b, "arith.shrsi", KW_OP(b, "arith.shli", x[0], one), x[1]);
    return KW_OP(b, "arith.addi", shifted, KW_OP(b, "arith.andi", half, one));
}

static MlirValue compare(kw_importer *im, const MlirValue *x) {
    static const char *const predicates[][3] = {
        {"eq", "sgt", "sge"}, {"oeq", "ogt", "oge"}, {"eq", "ugt", "uge"}};
    size_t which = kw_op_is(im->op, "tosa.equal") ? 0 : kw_op_is(im->op, "tosa.greater") ? 1 : 2;
    size_t kind = kw_element_bits(mlirValueGetType(x[0])) == 1 ? 2 : is_float(x[0]);
    return kw_build_compare(&im->b, predicates[kind][which], x[0], x[1]);
}

static MlirValue cast(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    MlirType from = mlirValueGetType(x[0]);
    unsigned width = kw_element_bits(result);
    if (width == 1)
        return kw_build_compare(&im->b, is_float(x[0]) ? "une" : "ne", x[0],
                                kw_zeros(&im->b, from));
    if (!is_float(x[0]) || mlirTypeIsAFloat(result))
        return kw_convert_scalar(&im->b, x[0], kw_is_unsigned_type(kw_operand_type(im->op, 0)),
                                 result);
    bool to_unsigned = kw_is_unsigned_type(kw_result_type(im->op, 0));
    return kw_round_to_integer(&im->b, x[0], kw_range_of_width(width, to_unsigned), result);
}

static MlirValue table_entry(kw_importer *im, MlirValue place, MlirType result) {
    place = kw_build_typed(&im->b, "arith.index_cast", mlirIndexTypeGet(im->b.context),
                           KW_VALUES(place));
    return convert(im, kw_tensor_extract(im, kw_tensor_operand(im, 1), KW_VALUES(place)), result);
}

/* An i8 picks one of 256 entries. An i16 interpolates between two of 513 by its last seven bits. */
static MlirValue look_up(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    kw_builder *b = &im->b;
    MlirValue wide = convert(im, x[0], kw_int_type(&im->b, 32));
    if (kw_element_bits(mlirValueGetType(x[0])) == 8)
        return table_entry(im, kw_tosa_add(im, wide, integer_like(im, wide, 128)), result);
    MlirValue seven = integer_like(im, wide, 7);
    MlirValue place =
        KW_OP(b, "arith.shrui", kw_tosa_add(im, wide, integer_like(im, wide, 32768)), seven);
    MlirValue fraction = KW_OP(b, "arith.andi", wide, integer_like(im, wide, 127));
    MlirValue base = table_entry(im, place, kw_int_type(&im->b, 32));
    MlirValue next =
        table_entry(im, kw_tosa_add(im, place, integer_like(im, wide, 1)), kw_int_type(&im->b, 32));
    MlirValue rise = kw_tosa_multiply(im, KW_OP(b, "arith.subi", next, base), fraction);
    return convert(im, kw_tosa_add(im, KW_OP(b, "arith.shli", base, seven), rise), result);
}

static kw_tensor table(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0), entries = kw_tensor_operand(im, 1);
    unsigned width = kw_element_bits(input.element);
    if (entries.sizes.count != 1 || (width != 8 && width != 16) ||
        mlirTypeIsAFloat(entries.element) || mlirTypeIsAFloat(kw_tosa_result_element(im))) {
        kw_import_refuse(im, "takes i8 or i16, and a table of rank 1");
        return input;
    }
    kw_require_same_size(im, "the length of the table", entries.sizes.items[0],
                         kw_size(im, width == 8 ? 256 : 513));
    return kw_tosa_map(im, &(kw_tosa_rule){.arity = 1, .formula = look_up});
}

static bool rounds_twice(const kw_importer *im) {
    return kw_import_case_is(im, "rounding_mode", "DOUBLE_ROUND");
}

static MlirValue apply_scale(kw_importer *im, const MlirValue *x) {
    MlirType result = result_type(im);
    return convert(im, kw_apply_scale(&im->b, x[0], x[1], x[2], rounds_twice(im)), result);
}

/* The only operation that also takes scalars and vectors. */
static void lower_apply_scale(kw_importer *im) {
    MlirValue result = mlirOperationGetResult(im->op, 0);
    MlirValue x[] = {kw_operand(im->op, 0), kw_operand(im->op, 1), kw_operand(im->op, 2)};
    if (mlirTypeIsATensor(mlirValueGetType(result)))
        kw_tensor_replace(im, 0,
                          kw_tosa_map(im, &(kw_tosa_rule){.arity = 3, .formula = apply_scale}));
    else
        mlirValueReplaceAllUsesOfWith(result, apply_scale(im, x));
}

/* `x` has the element, the multiplier and the shift. */
static MlirValue rescale_element(kw_importer *im, const MlirValue *x) {
    MlirType result = kw_tosa_result_element(im);
    kw_builder *b = &im->b;
    bool from_unsigned =
        kw_import_number(im, "input_unsigned") || kw_is_unsigned_type(kw_operand_type(im->op, 0));
    bool to_unsigned = kw_import_number(im, "output_unsigned") || kw_is_unsigned_type(result);
    unsigned from = kw_element_bits(mlirValueGetType(x[0])), to = kw_element_bits(result);
    MlirType before = kw_int_type(&im->b, from + from_unsigned > 32 ? 64 : 32),
             after = kw_int_type(&im->b, to + to_unsigned > 32 ? 64 : 32);

    MlirValue value = KW_OP(b, "arith.subi", kw_convert_scalar(b, x[0], from_unsigned, before),
                            kw_convert_scalar(b, item(im, 3), from_unsigned, before));
    value =
        kw_apply_scale(b, value, x[1], x[2], rounds_twice(im) && kw_import_number(im, "scale32"));
    value = kw_tosa_add(im, convert(im, value, after),
                        kw_convert_scalar(b, item(im, 4), to_unsigned, after));
    if (to < 64)
        value = kw_clamp_integer(b, value, kw_range_of_width(to, to_unsigned));
    return convert(im, value, kw_signless_type(result));
}

static kw_tensor rescale(kw_importer *im) {
    kw_tensor inputs[] = {kw_tensor_operand(im, 0), kw_tensor_operand(im, 1),
                          kw_tensor_operand(im, 2)};
    size_t rank = inputs->sizes.count;
    if (inputs[1].sizes.count != 1 || inputs[2].sizes.count != 1) {
        kw_import_refuse(im, "needs multipliers and shifts of rank 1");
        return *inputs;
    }
    bool per_channel = kw_import_number(im, "per_channel") && rank;
    MlirValue channels = per_channel ? inputs->sizes.items[rank - 1] : kw_size(im, 1);
    kw_require_same_size(im, "the number of multipliers", inputs[1].sizes.items[0], channels);
    kw_require_same_size(im, "the number of shifts", inputs[2].sizes.items[0], channels);

    MlirType result = kw_tosa_result_element(im);
    kw_generic generic = {.inputs = {{*inputs}},
                          .outputs = {{kw_tensor_empty(im, result, inputs->sizes)}}};
    for (size_t i = 1; per_channel && i < KW_COUNT(inputs); i++)
        generic.inputs[i] =
            (kw_subscripted){inputs[i], kw_arena_format(&im->unit->arena, "d%zu", rank - 1)};
    kw_begin_generic(im, &generic);
    for (size_t i = 1; !per_channel && i < KW_COUNT(inputs); i++)
        generic.in[i] = kw_tensor_item(im, inputs[i]);
    return kw_end_generic(im, &generic, KW_VALUES(rescale_element(im, generic.in)));
}

kw_tensor kw_tosa_map(kw_importer *im, const kw_tosa_rule *rule) {
    kw_tensor inputs[KW_MOST_GENERIC_INPUTS];
    for (size_t i = 0; i < rule->arity; i++)
        inputs[i] = kw_tensor_operand(im, i);
    MlirType result = kw_tosa_result_element(im);
    kw_generic generic = kw_begin_elementwise(im, inputs, rule->arity, result);
    MlirValue element =
        rule->formula
            ? rule->formula(im, generic.in)
            : kw_build_same(&im->b, is_float(*generic.in) ? rule->on_floats : rule->on_integers,
                            (kw_values){generic.in, rule->arity});
    return kw_end_generic(im, &generic, KW_VALUES(element));
}

const kw_tosa_rule kw_tosa_elementwise_rules[] = {
    {"tosa.add", KW_TOSA_NUMBERS, .arity = 2, .on_integers = "arith.addi", "arith.addf"},
    {"tosa.sub", KW_TOSA_NUMBERS, .arity = 2, .on_integers = "arith.subi", "arith.subf"},
    {"tosa.mul", KW_TOSA_NUMBERS, .arity = 2, multiply},
    {"tosa.intdiv", KW_TOSA_INTEGERS, .arity = 2, .on_integers = "arith.divsi"},
    {"tosa.pow", KW_TOSA_FLOATS, .arity = 2, .on_floats = "math.powf"},
    {"tosa.maximum tosa.minimum", KW_TOSA_NUMBERS, .arity = 2, maximum_or_minimum},
    {"tosa.clamp", KW_TOSA_NUMBERS, .arity = 1, clamp},
    {"tosa.abs", KW_TOSA_NUMBERS, .arity = 1, absolute},
    {"tosa.negate", KW_TOSA_NUMBERS, .arity = 1, negate},

    {"tosa.bitwise_and tosa.logical_and", KW_TOSA_INTEGERS, .arity = 2,
     .on_integers = "arith.andi"},
    {"tosa.bitwise_or tosa.logical_or", KW_TOSA_INTEGERS, .arity = 2, .on_integers = "arith.ori"},
    {"tosa.bitwise_xor tosa.logical_xor", KW_TOSA_INTEGERS, .arity = 2,
     .on_integers = "arith.xori"},
    {"tosa.bitwise_not tosa.logical_not", KW_TOSA_INTEGERS, .arity = 1, invert},
    {"tosa.logical_left_shift", KW_TOSA_INTEGERS, .arity = 2, .on_integers = "arith.shli"},
    {"tosa.logical_right_shift", KW_TOSA_INTEGERS, .arity = 2, .on_integers = "arith.shrui"},
    {"tosa.arithmetic_right_shift", KW_TOSA_INTEGERS, .arity = 2, shift_right},
    {"tosa.clz", KW_TOSA_INTEGERS, .arity = 1, .on_integers = "math.ctlz"},

    {"tosa.ceil", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.ceil"},
    {"tosa.floor", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.floor"},
    {"tosa.cos", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.cos"},
    {"tosa.sin", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.sin"},
    {"tosa.exp", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.exp"},
    {"tosa.log", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.log"},
    {"tosa.erf", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.erf"},
    {"tosa.tanh", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.tanh"},
    {"tosa.rsqrt", KW_TOSA_FLOATS, .arity = 1, .on_floats = "math.rsqrt"},
    {"tosa.reciprocal", KW_TOSA_FLOATS, .arity = 1, reciprocal},
    {"tosa.sigmoid", KW_TOSA_FLOATS, .arity = 1, sigmoid},

    {"tosa.equal tosa.greater tosa.greater_equal", KW_TOSA_NUMBERS, .arity = 2, compare},
    {"tosa.select", KW_TOSA_ANY, .arity = 3, .on_integers = "arith.select"},
    {"tosa.cast", KW_TOSA_ANY, .arity = 1, cast},
    {"tosa.table", KW_TOSA_INTEGERS, table},
    {"tosa.rescale", KW_TOSA_INTEGERS | KW_TOSA_UNSIGNED, rescale},
    {"tosa.apply_scale", KW_TOSA_INTEGERS, .lower = lower_apply_scale},
    {0},
};
