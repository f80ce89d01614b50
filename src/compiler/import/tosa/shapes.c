/* A `!tosa.shape` never exists at run time: it is a list of sizes that the importer keeps. */
#include "compiler/import/tosa/tosa.h"

kw_values kw_tosa_shape_operand(kw_importer *im, intptr_t index) {
    const kw_values *shape = kw_map_get(&im->shapes, kw_operand(im->op, index).ptr);
    return *shape; /* MLIR's verifier lets only the operations below give one */
}

static void define(kw_importer *im, kw_values sizes) {
    sizes.items = kw_import_values(im, sizes.count, sizes);
    kw_map_put(&im->shapes, mlirOperationGetResult(im->op, 0).ptr,
               kw_arena_copy(&im->unit->arena, &sizes, 1, sizeof sizes));
}

static void lower_constant(kw_importer *im) {
    MlirAttribute values = kw_attribute(im->op, "values");
    /* The shape of a scalar may be written with one value that stands for nothing. */
    bool is_empty =
        mlirTypeEqual(kw_result_type(im->op, 0), kw_parse_type(im->b.context, "!tosa.shape<0>"));
    size_t count = is_empty ? 0 : mlirElementsAttrGetNumElements(values);
    MlirValue *sizes = kw_import_values(im, count, (kw_values){0});
    for (size_t i = 0; i < count; i++)
        sizes[i] = kw_size(im, mlirDenseElementsAttrGetInt64Value(values, i));
    define(im, (kw_values){sizes, count});
}

static void lower_dim(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    define(im, (kw_values){input.sizes.items + kw_tosa_axis(im, input), !im->error});
}

static void lower_concat(kw_importer *im) {
    kw_value_list sizes = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(im->op); i++) {
        kw_values part = kw_tosa_shape_operand(im, i);
        KW_EACH (size, &part)
            kw_vec_push(&sizes, *size);
    }
    define(im, (kw_values){sizes.items, sizes.count});
    kw_vec_destroy(&sizes);
}

static void lower_slice(kw_importer *im) {
    kw_values whole = kw_tosa_shape_operand(im, 0);
    int64_t start, count;
    if (!kw_constant_int(kw_tensor_item(im, kw_tensor_operand(im, 1)), &start) ||
        !kw_constant_int(kw_tensor_item(im, kw_tensor_operand(im, 2)), &count))
        kw_import_refuse(im, "needs a constant start and size");
    else if (start < 0 || count < 0 || start + count > (int64_t)whole.count)
        kw_import_refuse(im, "reaches outside its input");
    else
        define(im, (kw_values){whole.items + start, count});
}

static MlirValue ceil_div(kw_importer *im, MlirValue a, MlirValue b) {
    return kw_size_floor_div(im, kw_size_add(im, a, kw_size_sub(im, b, kw_size(im, 1))), b);
}

static MlirValue modulo(kw_importer *im, MlirValue a, MlirValue b) {
    return kw_size_sub(im, a, kw_size_mul(im, kw_size_floor_div(im, a, b), b));
}

static void lower_binary(kw_importer *im) {
    static const struct {
        const char *name;
        MlirValue (*apply)(kw_importer *im, MlirValue a, MlirValue b);
    } operators[] = {
        {"tosa.add_shape", kw_size_add},   {"tosa.sub_shape", kw_size_sub},
        {"tosa.mul_shape", kw_size_mul},   {"tosa.div_floor_shape", kw_size_floor_div},
        {"tosa.div_ceil_shape", ceil_div}, {"tosa.mod_shape", modulo},
        {"tosa.max_shape", kw_size_max},   {"tosa.min_shape", kw_size_min},
    };
    size_t which = 0;
    while (!kw_op_is(im->op, operators[which].name))
        which++;
    kw_values a = kw_tosa_shape_operand(im, 0), b = kw_tosa_shape_operand(im, 1);
    MlirValue *sizes = kw_import_values(im, a.count, a);
    for (size_t i = 0; i < KW_MIN(a.count, b.count); i++)
        sizes[i] = operators[which].apply(im, a.items[i], b.items[i]);
    define(im, (kw_values){sizes, a.count});
}

/* The number of bits that `size` takes. */
static MlirValue bit_length(kw_importer *im, MlirValue size) {
    kw_builder *b = &im->b;
    MlirValue bits = kw_build_typed(b, "arith.index_cast", kw_int_type(b, 64), KW_VALUES(size));
    MlirValue spare = kw_build_typed(b, "arith.index_cast", mlirValueGetType(size),
                                     KW_VALUES(KW_OP(b, "math.ctlz", bits)));
    return kw_size_sub(im, kw_size(im, 64), spare);
}

static void lower_power(kw_importer *im) {
    kw_values input = kw_tosa_shape_operand(im, 0);
    MlirValue *sizes = kw_import_values(im, input.count, input), one = kw_size(im, 1);
    for (size_t i = 0; i < input.count; i++) {
        if (kw_op_is(im->op, "tosa.exp2_shape")) {
            kw_require_at_most(im, kw_size(im, 0), sizes[i], "has a negative exponent");
            kw_require_at_most(im, sizes[i], kw_size(im, 62), "has an exponent above 62");
            sizes[i] = KW_OP(&im->b, "arith.shli", one, sizes[i]);
            continue;
        }
        kw_require_at_most(im, one, sizes[i], "takes the logarithm of a size below one");
        sizes[i] = kw_op_is(im->op, "tosa.log2_ceil_shape")
                       ? bit_length(im, kw_size_sub(im, sizes[i], one))
                       : kw_size_sub(im, bit_length(im, sizes[i]), one);
    }
    define(im, (kw_values){sizes, input.count});
}

const kw_tosa_rule kw_tosa_shape_rules[] = {
    {"tosa.const_shape", KW_TOSA_ANY, .lower = lower_constant},
    {"tosa.dim", KW_TOSA_ANY, .lower = lower_dim},
    {"tosa.concat_shape", KW_TOSA_ANY, .lower = lower_concat},
    {"tosa.slice_shape", KW_TOSA_ANY, .lower = lower_slice},
    {"tosa.add_shape tosa.sub_shape tosa.mul_shape tosa.div_floor_shape tosa.div_ceil_shape "
     "tosa.mod_shape tosa.max_shape tosa.min_shape",
     KW_TOSA_ANY, .lower = lower_binary},
    {"tosa.exp2_shape tosa.log2_ceil_shape tosa.log2_floor_shape", KW_TOSA_ANY,
     .lower = lower_power},
    {0},
};
