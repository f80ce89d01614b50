/* Gives a kernel the interface of format/offload.h. Its arrays become flat ones, and everything
 * else that it is told comes from one array of words. offload.c writes the other side of this. */
#include "compiler/gpu/legalize/kernel.h"

enum { MOST_ARRAYS = 60 };

typedef struct words {
    kw_builder *b;
    MlirValue array;
    int64_t taken;
} words;

static MlirValue take_word(words *from) {
    kw_builder *b = from->b;
    return kw_build_typed(b, "memref.load", kw_int_type(b, 32),
                          KW_VALUES(from->array, kw_build_index(b, from->taken++)));
}

static MlirValue take_index(words *from) {
    return kw_convert(from->b, "arith.index_cast", mlirIndexTypeGet(from->b->context),
                      take_word(from));
}

static MlirValue take_scalar(const kw_gpu_kernel *kernel, words *from, MlirType type) {
    kw_builder *b = from->b;
    if (mlirTypeIsAIndex(type) && !kernel->wide_indexes)
        return take_index(from);
    MlirType integer = kw_int_type(b, kw_bits_of(type));
    MlirValue bits = take_word(from);
    if (kw_bits_of(type) == 64) {
        MlirValue high = kw_convert(b, "arith.extui", integer, take_word(from));
        high = kw_with_number(b, "arith.shli", high, 32);
        bits = kw_apply(b, "arith.ori", high, kw_convert(b, "arith.extui", integer, bits));
    }
    return kw_convert(b, mlirTypeIsAIndex(type) ? "arith.index_cast" : "arith.bitcast", type,
                      kw_convert(b, "arith.trunci", integer, bits));
}

static MlirValue take_value(const kw_gpu_kernel *kernel, words *from, MlirType type) {
    MlirType part;
    MlirValue parts[KW_MAX_LANES];
    size_t count = kw_parts_of(type, &part);
    if (!count)
        return take_scalar(kernel, from, type);
    for (size_t i = 0; i < count; i++)
        parts[i] = take_scalar(kernel, from, part);
    return kw_build_typed(from->b,
                          mlirTypeIsAComplex(type) ? "complex.create" : "vector.from_elements",
                          type, (kw_values){parts, count});
}

static kw_error *count_words(kw_gpu_kernel *kernel, MlirValue argument, int64_t *count) {
    MlirType type = mlirValueGetType(argument), part;
    int64_t parts = kw_parts_of(type, &part);
    MlirType scalar = parts ? part : type;
    kw_extents extents;
    if (kw_extents_of(type, &extents) && kw_stored_size(kw_element_of(type))) {
        *count += 1;
        for (int i = 0; i < extents.count; i++)
            *count += extents.items[i] == KW_DYNAMIC;
    } else if (kw_bits_of(scalar) && kw_stored_size(scalar)) {
        bool is_wide =
            kw_bits_of(scalar) == 64 && (kernel->wide_indexes || !mlirTypeIsAIndex(scalar));
        *count += KW_MAX(parts, 1) * (is_wide ? 2 : 1);
    } else {
        return kw_kernel_refuse(kernel->function, "take a %s", kw_kernel_spell(kernel, type));
    }
    return NULL;
}

static MlirValue add_array(const kw_gpu_kernel *kernel, MlirType element, int64_t count,
                           const char *storage) {
    return mlirBlockAddArgument(kw_body(kernel->function),
                                kw_flat_type(kernel, element, count, storage),
                                mlirOperationGetLocation(kernel->function));
}

/* Until flatten.c has replaced its uses, a memref is the result of a placeholder operation. */
static MlirValue stand_in_for(kw_builder *b, MlirValue argument) {
    MlirValue stand_in = kw_build_typed(b, "builtin.unrealized_conversion_cast",
                                        mlirValueGetType(argument), (kw_values){0});
    mlirValueReplaceAllUsesOfWith(argument, stand_in);
    return stand_in;
}

static void take_array(kw_gpu_kernel *kernel, words *offsets, words *rest, MlirValue argument,
                       MlirValue flat) {
    kw_extents extents;
    kw_extents_of(mlirValueGetType(argument), &extents);
    kw_placement placement = {flat, take_index(offsets)};
    for (int i = 0; i < extents.count; i++)
        if (extents.items[i] == KW_DYNAMIC)
            placement.extents[i] = take_index(rest);
    kw_kernel_place(kernel, rest->b, stand_in_for(rest->b, argument), placement);
}

/* Nothing in the SPIR-V may depend on the size that it declares, since the runtime replaces it. */
static void take_workgroup_size(const kw_gpu_kernel *kernel, words *from) {
    kw_builder *b = from->b;
    MlirValue sizes[3];
    for (size_t i = 0; i < 3; i++)
        sizes[i] = kernel->threads[i] ? kw_build_index(b, kernel->threads[i]) : take_index(from);
    KW_EACH_UNDER (use, kernel->function, "gpu.block_dim")
        kw_replace(*use, KW_VALUES(sizes[kw_axis_of(*use)]));
}

static void declare_type(MlirOperation function) {
    MlirContext context = mlirOperationGetContext(function);
    MlirType types[2 * MOST_ARRAYS + 2];
    intptr_t count = mlirBlockGetNumArguments(kw_body(function));
    for (intptr_t i = 0; i < count; i++)
        types[i] = mlirValueGetType(mlirBlockGetArgument(kw_body(function), i));
    kw_set_attribute(function, "function_type",
                     mlirTypeAttrGet(mlirFunctionTypeGet(context, count, types, 0, NULL)));
}

static void declare_interface(const kw_gpu_kernel *kernel) {
    MlirOperation function = kernel->function;
    MlirContext context = kernel->unit->context;
    declare_type(function);
    const int64_t *threads = kernel->threads;
    kw_set_attribute(function, "spirv.entry_point_abi",
                     kw_parse_attribute(context,
                                        "#spirv.entry_point_abi<workgroup_size = [%d, %d, %d]>",
                                        (int)KW_MAX(threads[0], 1), (int)KW_MAX(threads[1], 1),
                                        (int)KW_MAX(threads[2], 1)));
    static const char *const stale[] = {"arg_attrs", "workgroup_attributions",
                                        "workgroup_attrib_attrs", "private_attrib_attrs"};
    for (size_t i = 0; i < KW_COUNT(stale); i++)
        mlirOperationRemoveAttributeByName(function, kw_ref(stale[i]));
}

kw_error *kw_kernel_take_arguments(kw_gpu_kernel *kernel) {
    MlirBlock entry = kw_body(kernel->function);
    MlirLocation location = mlirOperationGetLocation(kernel->function);
    MlirType i32 = mlirIntegerTypeGet(kernel->unit->context, 32);
    MlirType signature = mlirTypeAttrGetValue(kw_attribute(kernel->function, "function_type"));
    intptr_t passed = mlirFunctionTypeGetNumInputs(signature);
    intptr_t all = mlirBlockGetNumArguments(entry); /* the others are its own memory */

    kernel->floats_as_bits = kw_has_float_atomics(kernel->function);
    int64_t word_count = kernel->threads[0] ? 0 : 3, array_count = 0;
    for (intptr_t i = 0; i < passed; i++) {
        MlirValue argument = mlirBlockGetArgument(entry, i);
        KW_TRY(count_words(kernel, argument, &word_count));
        if (!kw_is_memref(mlirValueGetType(argument)))
            continue;
        if (++array_count > MOST_ARRAYS)
            return kw_kernel_refuse(kernel->function, "take more than %d arrays", MOST_ARRAYS);
        add_array(kernel, kw_lane_type(argument), KW_DYNAMIC, "StorageBuffer");
    }
    if (kernel->result->checked || kernel->result->loops_long)
        kernel->failure = add_array(kernel, i32, KW_DYNAMIC, "StorageBuffer");

    kw_builder b = kw_build_at_start(entry, location);
    words offsets = {&b}, rest = {&b, .taken = array_count};
    if (word_count)
        offsets.array = rest.array =
            add_array(kernel, i32, word_count,
                      word_count > KW_PUSHED_WORDS ? "StorageBuffer" : "PushConstant");
    for (intptr_t i = 0; i < all; i++) {
        MlirValue argument = mlirBlockGetArgument(entry, i);
        MlirType type = mlirValueGetType(argument);
        if (i >= passed)
            mlirValueReplaceAllUsesOfWith(argument, kw_build_alloc(&b, "memref.alloca", type));
        else if (kw_is_memref(type))
            take_array(kernel, &offsets, &rest, argument,
                       mlirBlockGetArgument(entry, all + offsets.taken));
        else
            mlirValueReplaceAllUsesOfWith(argument, take_value(kernel, &rest, type));
    }
    take_workgroup_size(kernel, &rest);
    while (all--)
        mlirBlockEraseArgument(entry, all);
    declare_interface(kernel);
    return NULL;
}

MlirValue kw_kernel_quad_array(kw_gpu_kernel *kernel, MlirValue flat, MlirType element) {
    MlirValue quads = {kw_map_get(&kernel->quad_arrays, flat.ptr)};
    if (quads.ptr)
        return quads;
    quads = add_array(kernel, kw_vector_of(element, KW_QUAD), KW_DYNAMIC, "StorageBuffer");
    kw_map_put(&kernel->quad_arrays, flat.ptr, (void *)quads.ptr);
    declare_type(kernel->function);
    return quads;
}
