/* Quantized values become their storage, and casts become arithmetic. The dialect leaves rounding
 * open; this rounds to nearest even, as the frameworks do. */
#include "compiler/import/dialects.h"
#include "compiler/import/loops.h"
#include "compiler/import/scalars.h"
#include "compiler/ir/types.h"

#include <inttypes.h>
#include <mlir-c/Dialect/Quant.h>

static bool is_quantized(MlirType type) {
    return mlirTypeIsAQuantizedType(type) && mlirQuantizedTypeGetStorageType(type).ptr;
}

static MlirType storage_of(MlirType type) {
    return is_quantized(type) ? kw_signless_type(mlirQuantizedTypeGetStorageType(type)) : type;
}

/* TOSA takes an element's sign from its type. */
static MlirType signed_storage_of(MlirType type) {
    return is_quantized(type) && !mlirQuantizedTypeIsSigned(type)
               ? mlirIntegerTypeUnsignedGet(mlirTypeGetContext(type),
                                            mlirQuantizedTypeGetStorageTypeIntegralWidth(type))
               : storage_of(type);
}

static MlirType real_of(MlirType quantized) {
    return kw_working_type(mlirQuantizedTypeGetExpressedType(quantized));
}

/* `x` has the element and then, unless one serves all, its scale and zero point. */
static MlirValue cast_element(kw_importer *im, MlirType quantized, const MlirValue *x) {
    kw_builder *b = &im->b;
    if (kw_op_is(im->op, "quant.scast"))
        return x[0];
    MlirType real = real_of(quantized);
    bool is_unsigned = !mlirQuantizedTypeIsSigned(quantized);
    MlirValue scale = x[1].ptr
                          ? kw_convert_scalar(b, x[1], false, real)
                          : kw_build_float(b, real, mlirUniformQuantizedTypeGetScale(quantized));
    MlirValue zero =
        x[1].ptr ? kw_convert_scalar(b, x[2], is_unsigned, real)
                 : kw_build_float(b, real, (double)mlirUniformQuantizedTypeGetZeroPoint(quantized));
    MlirValue value = kw_convert_scalar(b, x[0], is_unsigned, real);
    if (kw_op_is(im->op, "quant.dcast")) {
        value = KW_OP(b, "arith.mulf", KW_OP(b, "arith.subf", value, zero), scale);
        return kw_convert_scalar(b, value, false, mlirQuantizedTypeGetExpressedType(quantized));
    }
    kw_integer_range range = {mlirQuantizedTypeGetStorageTypeMin(quantized),
                              mlirQuantizedTypeGetStorageTypeMax(quantized)};
    value = KW_OP(b, "arith.addf", KW_OP(b, "arith.divf", value, scale), zero);
    return kw_round_to_integer(b, value, range, storage_of(quantized));
}

static void require_channels(kw_importer *im, kw_tensor input, size_t axis, int64_t count) {
    if (axis >= input.sizes.count)
        kw_import_refuse(im, "is quantized along dimension %zu, which its operand lacks", axis);
    else
        kw_require_same_size(im, kw_arena_format(&im->unit->arena, "dimension %zu", axis),
                             kw_build_dim(&im->b, input.value, (intptr_t)axis), kw_size(im, count));
}

/* These two give the generic its scales and zero points. */
static void add_channels(kw_importer *im, MlirType quantized, kw_generic *generic) {
    int64_t count = mlirUniformQuantizedPerAxisTypeGetNumDims(quantized);
    size_t axis = mlirUniformQuantizedPerAxisTypeGetQuantizedDimension(quantized);
    require_channels(im, generic->inputs->tensor, axis, count);
    MlirType real = real_of(quantized);
    MlirAttribute *numbers = kw_arena_alloc(&im->unit->arena, count, sizeof *numbers);
    for (size_t input = 1; input <= 2; input++) {
        for (int64_t i = 0; i < count; i++)
            numbers[i] = mlirFloatAttrDoubleGet(
                im->b.context, real,
                input == 1 ? mlirUniformQuantizedPerAxisTypeGetScale(quantized, i)
                           : (double)mlirUniformQuantizedPerAxisTypeGetZeroPoint(quantized, i));
        MlirType type = mlirRankedTensorTypeGet(1, &count, real, mlirAttributeGetNull());
        generic->inputs[input] = (kw_subscripted){
            kw_tensor_from_constant(im, mlirDenseElementsAttrGet(type, count, numbers)),
            kw_arena_format(&im->unit->arena, "d%zu", axis)};
    }
}

static void add_blocks(kw_importer *im, MlirType quantized, kw_generic *generic) {
    MlirAttribute scales = mlirUniformQuantizedSubChannelTypeGetScales(quantized),
                  zeros = mlirUniformQuantizedSubChannelTypeGetZeroPoints(quantized);
    MlirType blocks = mlirAttributeGetType(scales);
    const char *subscripts = "";
    for (int32_t axis = 0; axis < mlirShapedTypeGetRank(blocks); axis++) {
        const char *subscript = "0";
        for (intptr_t i = 0; i < mlirUniformQuantizedSubChannelTypeGetNumBlockSizes(quantized);
             i++) {
            if (mlirUniformQuantizedSubChannelTypeGetQuantizedDimension(quantized, i) != axis)
                continue;
            int64_t size = mlirUniformQuantizedSubChannelTypeGetBlockSize(quantized, i);
            require_channels(im, generic->inputs->tensor, axis,
                             size * mlirShapedTypeGetDimSize(blocks, axis));
            subscript = kw_arena_format(&im->unit->arena, "d%d floordiv %" PRId64, axis, size);
        }
        subscripts =
            kw_arena_format(&im->unit->arena, "%s%s%s", subscripts, axis ? ", " : "", subscript);
    }
    generic->inputs[1] = (kw_subscripted){kw_tensor_from_constant(im, scales), subscripts};
    generic->inputs[2] = (kw_subscripted){kw_tensor_from_constant(im, zeros), subscripts};
}

static void lower_cast(kw_importer *im, MlirType quantized) {
    MlirValue input = kw_operand(im->op, 0), result = mlirOperationGetResult(im->op, 0);
    MlirType from = mlirValueGetType(input), to = mlirValueGetType(result);
    if (mlirTypeEqual(from, to)) {
        mlirValueReplaceAllUsesOfWith(result, input);
    } else if (!mlirTypeIsATensor(from)) {
        MlirValue x[3] = {kw_change_sign(&im->b, input, kw_signless_type(from))};
        mlirValueReplaceAllUsesOfWith(result,
                                      kw_change_sign(&im->b, cast_element(im, quantized, x), to));
    } else if (!kw_rank_is_known(input)) {
        kw_import_refuse(im, "needs the rank of its operand; put a tensor.cast before it");
    } else {
        kw_tensor tensor = kw_tensor_of(im, input);
        kw_generic generic = {.inputs = {{tensor}},
                              .outputs = {{kw_tensor_empty(im, kw_element_of(to), tensor.sizes)}}};
        if (mlirTypeIsAUniformQuantizedPerAxisType(quantized))
            add_channels(im, quantized, &generic);
        else if (mlirTypeIsAUniformQuantizedSubChannelType(quantized))
            add_blocks(im, quantized, &generic);
        if (im->error)
            return;
        kw_begin_generic(im, &generic);
        MlirValue element = cast_element(im, quantized, generic.in);
        kw_tensor_replace(im, 0, kw_end_generic(im, &generic, KW_VALUES(element)));
    }
}

void kw_import_quant(kw_importer *im) {
    MlirOperation module = im->unit->module;
    kw_op_list casts = kw_collect(module, "quant.");
    MlirType *types = kw_arena_alloc(&im->unit->arena, casts.count, sizeof *types);
    for (size_t i = 0; i < casts.count; i++) {
        MlirType from = kw_element_of(kw_operand_type(casts.items[i], 0));
        types[i] = is_quantized(from) ? from : kw_element_of(kw_result_type(casts.items[i], 0));
    }
    kw_convert_types(module, kw_contains(module, "tosa.") ? signed_storage_of : storage_of);

    for (size_t i = 0; i < casts.count && !im->error; i++) {
        im->op = casts.items[i];
        im->b = kw_build_before(im->op);
        lower_cast(im, types[i]);
    }
    for (size_t i = 0; i < casts.count && !im->error; i++)
        mlirOperationDestroy(casts.items[i]);
    kw_vec_destroy(&casts);
}
