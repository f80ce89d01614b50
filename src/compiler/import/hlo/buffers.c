/* Algorithms that go element by element read tensors, and write buffers that then become tensors.
 */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/in_bounds.h"
#include "compiler/ir/types.h"

/* With a Vulkan device these algorithms run on the host, so the loops must not become a kernel. */
static bool uses_threads(const kw_importer *im, kw_values sizes) {
    bool has_several = false;
    KW_EACH (size, &sizes)
        has_several |= !kw_size_is(*size, 1);
    return has_several && !im->unit->on_vulkan;
}

static void begin_threads(kw_importer *im, kw_values sizes, MlirValue *point) {
    int32_t rank = (int32_t)sizes.count;
    MlirValue *bounds = kw_import_values(im, 3 * sizes.count, (kw_values){0});
    for (int32_t i = 0; i < rank; i++) {
        bounds[i] = kw_size(im, 0);
        bounds[rank + i] = sizes.items[i];
        bounds[2 * rank + i] = kw_size(im, 1);
    }
    MlirOperation loop = KW_BUILD(&im->b, "scf.parallel", {bounds, 3 * sizes.count}, .regions = 1,
                                  .attributes = {KW_SEGMENTS(&im->b, rank, rank, rank, 0)});
    im->b = kw_build_at_end(kw_add_block(loop, 0, (kw_types){0}), im->b.location);
    for (int32_t i = 0; i < rank; i++)
        point[i] = mlirBlockAddArgument(im->b.block, mlirValueGetType(*bounds), im->b.location);
    im->b.before = KW_BUILD(&im->b, "scf.reduce");
}

kw_builder kw_hlo_begin_parallel(kw_importer *im, kw_values sizes, kw_values *point) {
    kw_builder outside = im->b;
    MlirValue *indices = kw_import_values(im, sizes.count, (kw_values){0});
    *point = (kw_values){indices, sizes.count};
    if (uses_threads(im, sizes)) {
        begin_threads(im, sizes, indices);
        return outside;
    }
    for (size_t i = 0; i < sizes.count; i++) {
        indices[i] = kw_size(im, 0);
        if (kw_size_is(sizes.items[i], 1))
            continue;
        indices[i] = kw_open_for(&im->b, sizes.items[i], kw_size(im, 1), KW_NOTHING).index.value;
        im->b.before = KW_BUILD(&im->b, "scf.yield");
    }
    return outside;
}

MlirValue kw_hlo_allocate(kw_importer *im, MlirType element, kw_values sizes) {
    MlirType type =
        kw_memref_like(kw_tensor_type(im, element, sizes), element, mlirAttributeGetNull());
    MlirValue *dynamic = kw_import_values(im, sizes.count, (kw_values){0});
    size_t count = 0;
    for (size_t i = 0; i < sizes.count; i++)
        if (mlirShapedTypeIsDynamicDim(type, i))
            dynamic[count++] = sizes.items[i];
    return kw_allocate(&im->b, type, (kw_values){dynamic, count});
}

kw_tensor kw_hlo_to_tensor(kw_importer *im, MlirValue buffer, kw_values sizes) {
    MlirType element = kw_lane_type(buffer);
    MlirAttribute yes = mlirUnitAttrGet(im->b.context);
    MlirValue tensor = KW_BUILD_VALUE(&im->b, "bufferization.to_tensor", KW_VALUES(buffer),
                                      KW_TYPES(kw_tensor_type(im, element, sizes)),
                                      {{"restrict", yes}, {"writable", yes}});
    return (kw_tensor){tensor, element, {kw_import_values(im, sizes.count, sizes), sizes.count}};
}

static MlirOperation build_access(kw_importer *im, const char *name, kw_values first,
                                  kw_values indices, kw_types results) {
    MlirValue *operands = kw_import_values(im, first.count + indices.count, first);
    for (size_t i = 0; i < indices.count; i++)
        operands[first.count + i] = indices.items[i];
    MlirOperation op = KW_BUILD(&im->b, name, {operands, first.count + indices.count}, results);
    kw_mark_in_bounds(op);
    return op;
}

MlirValue kw_hlo_load(kw_importer *im, MlirValue array, kw_values indices) {
    const char *name = kw_is_memref(mlirValueGetType(array)) ? "memref.load" : "tensor.extract";
    return mlirOperationGetResult(
        build_access(im, name, KW_VALUES(array), indices, KW_TYPES(kw_lane_type(array))), 0);
}

MlirValue kw_hlo_store(kw_importer *im, MlirValue element, MlirValue array, kw_values indices) {
    MlirType type = mlirValueGetType(array);
    if (!kw_is_memref(type))
        return mlirOperationGetResult(
            build_access(im, "tensor.insert", KW_VALUES(element, array), indices, KW_TYPES(type)),
            0);
    build_access(im, "memref.store", KW_VALUES(element, array), indices, (kw_types){0});
    return array;
}

kw_values kw_hlo_point(kw_importer *im, size_t loops) {
    MlirValue *point = kw_import_values(im, loops, (kw_values){0});
    for (size_t i = 0; i < loops; i++)
        point[i] = kw_generic_index(im, i);
    return (kw_values){point, loops};
}
