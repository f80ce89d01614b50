/* Makes every access one to a flat array, at an index that the kernel computes. Views of memrefs
 * become arithmetic on offsets and strides, and then go. */
#include "compiler/gpu/legalize/kernel.h"

/* What an array of `element` holds, where SPIR-V has no such element or lays it out otherwise. */
static MlirType stored_type(const kw_gpu_kernel *kernel, MlirType element) {
    MlirContext context = mlirTypeGetContext(element);
    if (mlirTypeIsAComplex(element))
        return mlirVectorTypeGet(1, (int64_t[]){2}, mlirComplexTypeGetElementType(element));
    MlirType scalar = kw_element_of(element);
    bool as_bits = kernel->floats_as_bits && (mlirTypeIsAF32(element) || mlirTypeIsAF64(element));
    if (!as_bits && !mlirTypeIsAIndex(scalar) && !mlirTypeIsABF16(scalar) &&
        kw_bits_of(scalar) != 1)
        return element;
    return kw_type_like(element, mlirIntegerTypeGet(context, 8 * kw_stored_size(scalar)));
}

static MlirValue to_stored(kw_builder *b, MlirType stored, MlirValue value) {
    MlirType type = mlirValueGetType(value);
    if (mlirTypeIsAComplex(type)) {
        MlirValue real = kw_build_typed(b, "complex.re", kw_element_of(stored), KW_VALUES(value));
        MlirValue other = kw_build_typed(b, "complex.im", kw_element_of(stored), KW_VALUES(value));
        return kw_build_typed(b, "vector.from_elements", stored, KW_VALUES(real, other));
    }
    return kw_convert(b,
                      mlirTypeIsAIndex(type)  ? "arith.index_cast"
                      : kw_bits_of(type) == 1 ? "arith.extui"
                                              : "arith.bitcast",
                      stored, value);
}

static MlirValue from_stored(kw_builder *b, MlirType type, MlirValue value) {
    if (mlirTypeIsAComplex(type))
        return kw_build_typed(b, "complex.create", type,
                              KW_VALUES(kw_lane(b, value, 0), kw_lane(b, value, 1)));
    if (kw_bits_of(type) == 1)
        return kw_compare_to(b, "ne", value, 0);
    return kw_convert(b, mlirTypeIsAIndex(type) ? "arith.index_cast" : "arith.bitcast", type,
                      value);
}

MlirType kw_flat_type(const kw_gpu_kernel *kernel, MlirType element, int64_t count,
                      const char *storage_class) {
    MlirAttribute space =
        kw_parse_attribute(mlirTypeGetContext(element), "#spirv.storage_class<%s>", storage_class);
    return mlirMemRefTypeContiguousGet(stored_type(kernel, element), 1, &count, space);
}

/* Even an empty array's binding has an element at 0. */
static MlirValue last_element(kw_builder *b, const kw_placement *placement, int rank) {
    MlirValue zero = kw_build_index(b, 0), last = placement->first;
    for (int i = 0; i < rank; i++) {
        MlirValue span =
            kw_times(b, kw_shifted(b, placement->extents[i], -1), placement->extents[rank + i]);
        last = kw_plus(b, last, kw_apply(b, "arith.maxsi", span, zero));
    }
    for (int i = 0; i < rank; i++)
        last = kw_select(b, kw_build_compare(b, "eq", placement->extents[i], zero), zero, last);
    return last;
}

void kw_kernel_place(kw_gpu_kernel *kernel, kw_builder *b, MlirValue memref,
                     kw_placement placement) {
    kw_extents extents;
    kw_extents_of(mlirValueGetType(memref), &extents);
    for (int i = 0; i < extents.count; i++)
        if (!placement.extents[i].ptr)
            placement.extents[i] = kw_build_index(b, extents.items[i]);
    if (!placement.last.ptr && kernel->origin != KW_FROM_NESTS)
        placement.last = last_element(b, &placement, extents.rank);
    kw_map_put(&kernel->placements, memref.ptr,
               kw_arena_copy(&kernel->unit->arena, &placement, 1, sizeof placement));
}

static bool is_in_workgroup(MlirType type) {
    static const char *const spellings[] = {"#gpu.address_space<workgroup>",
                                            "#spirv.storage_class<Workgroup>", "3", "3 : i32"};
    MlirAttribute space = mlirMemRefTypeGetMemorySpace(type);
    for (size_t i = 0; space.ptr && i < KW_COUNT(spellings); i++)
        if (mlirAttributeEqual(space,
                               kw_parse_attribute(mlirTypeGetContext(type), "%s", spellings[i])))
            return true;
    return false;
}

static kw_error *allocate(kw_gpu_kernel *kernel, MlirValue memref) {
    MlirType type = mlirValueGetType(memref);
    MlirLocation location = mlirValueGetLocation(memref);
    kw_extents extents;
    bool possible = kw_extents_of(type, &extents) && kw_stored_size(kw_element_of(type));
    int64_t count = 1;
    for (int i = 0; possible && i < extents.rank; i++) {
        int64_t size = extents.items[i], stride = extents.items[extents.rank + i];
        possible = size != KW_DYNAMIC && stride >= 0;
        count += possible && size ? (size - 1) * stride : 0;
    }
    if (!possible || count > INT32_MAX)
        return kw_kernel_refuse(kw_owner(memref), "allocate a %s", kw_kernel_spell(kernel, type));

    bool shared = is_in_workgroup(type);
    kw_builder b = kw_build_at_start(kw_body(kernel->function), location);
    type = kw_flat_type(kernel, kw_element_of(type), count, shared ? "Workgroup" : "Function");
    MlirValue flat = kw_build_alloc(&b, shared ? "memref.alloc" : "memref.alloca", type);
    kw_kernel_place(kernel, &b, memref, (kw_placement){flat, kw_build_index(&b, 0)});
    return NULL;
}

typedef struct rewrite {
    kw_gpu_kernel *kernel;
    kw_builder b;
    MlirOperation op;
    intptr_t position; /* of the memref among the operands; an access's indexes follow it */
    const kw_placement *place;
    MlirType element;
    int rank;
} rewrite;

static MlirValue operand(const rewrite *r, intptr_t index) {
    return kw_operand(r->op, index);
}

/* The flat index of the element that lies `lane` after the one that the access names. */
static MlirValue address(rewrite *r, int64_t lane) {
    kw_builder *b = &r->b;
    MlirValue sum = r->place->first;
    for (int i = 0; i < r->rank; i++) {
        MlirValue index =
            kw_shifted(b, operand(r, r->position + 1 + i), i == r->rank - 1 ? lane : 0);
        sum = kw_plus(b, sum, kw_times(b, index, r->place->extents[r->rank + i]));
    }
    if (!r->kernel->stopped.ptr)
        return sum;
    return kw_select(b, kw_build_running_test(r->kernel, b), sum,
                     kw_apply(b, "arith.minui", sum, r->place->last));
}

/* The kernel's arguments are flat already. */
static bool is_argument(const kw_gpu_kernel *kernel, MlirValue memref) {
    return mlirValueIsABlockArgument(memref) &&
           mlirBlockArgumentGetOwner(memref).ptr == kw_body(kernel->function).ptr;
}

static kw_predicate may_write(rewrite *r) {
    if (!r->kernel->stopped.ptr || !is_argument(r->kernel, r->place->flat))
        return kw_known(1);
    return kw_when(kw_build_running_test(r->kernel, &r->b));
}

static MlirValue load(rewrite *r, int64_t lane) {
    MlirValue stored = kw_build_typed(&r->b, "memref.load", stored_type(r->kernel, r->element),
                                      KW_VALUES(r->place->flat, address(r, lane)));
    return from_stored(&r->b, r->element, stored);
}

static void store(rewrite *r, MlirValue value, int64_t lane) {
    MlirValue stored = to_stored(&r->b, stored_type(r->kernel, r->element), value);
    KW_BUILD(&r->b, "memref.store", KW_VALUES(stored, r->place->flat, address(r, lane)));
    kw_map_add(&r->kernel->written, r->place->flat.ptr);
}

/* How many elements an access moves one by one; 0 if it is not so simple. */
static int64_t lanes_of(const rewrite *r, MlirType moved) {
    if (mlirShapedTypeGetRank(moved) != 1 || mlirShapedTypeGetDimSize(moved, 0) > KW_MAX_LANES)
        return 0;
    return kw_is_partial_transfer(r->op) ? 0 : mlirShapedTypeGetDimSize(moved, 0);
}

/* Makes the access one to a single element of the array of quads. */
static void move_whole_quad(rewrite *r) {
    kw_builder *b = &r->b;
    MlirValue quads = kw_kernel_quad_array(r->kernel, r->place->flat, r->element);
    MlirValue index = kw_with_number(b, "arith.shrui", address(r, 0), __builtin_ctz(KW_QUAD));
    if (kw_op_is(r->op, "vector.load")) {
        MlirValue stored = kw_load_flat(b, quads, index);
        kw_replace(r->op, KW_VALUES(from_stored(b, kw_result_type(r->op, 0), stored)));
        return;
    }
    kw_store_flat(b, to_stored(b, kw_lane_type(quads), operand(r, 0)), quads, index);
    kw_map_add(&r->kernel->written, r->place->flat.ptr);
    mlirOperationDestroy(r->op);
}

static bool rewrite_load(rewrite *r) {
    MlirType type = kw_result_type(r->op, 0);
    if (mlirTypeEqual(type, r->element)) {
        kw_replace(r->op, KW_VALUES(load(r, 0)));
        return true;
    }
    MlirValue lanes[KW_MAX_LANES];
    int64_t count = lanes_of(r, type);
    for (int64_t i = 0; i < count; i++)
        lanes[i] = load(r, i);
    if (count)
        kw_replace(r->op, KW_VALUES(kw_build_typed(&r->b, "vector.from_elements", type,
                                                   (kw_values){lanes, count})));
    return count;
}

static bool rewrite_store(rewrite *r) {
    MlirValue value = operand(r, 0);
    bool whole = mlirTypeEqual(mlirValueGetType(value), r->element);
    int64_t count = whole ? 1 : lanes_of(r, mlirValueGetType(value));
    kw_scope guard = kw_open_if(&r->b, may_write(r));
    for (int64_t i = 0; i < count; i++)
        store(r, whole ? value : kw_lane(&r->b, value, i), i);
    kw_close(&r->b, &guard);
    if (count)
        mlirOperationDestroy(r->op);
    return count;
}

bool kw_has_float_atomics(MlirOperation op) {
    bool any = false;
    KW_EACH_UNDER (atomic, op, "memref.atomic_rmw")
        any |= mlirTypeIsAFloat(kw_result_type(*atomic, 0));
    return any;
}

static bool rewrite_atomic(rewrite *r) {
    if (kw_bits_of(r->element) < 32 || mlirTypeIsAIndex(r->element))
        return false;
    MlirValue flat = r->place->flat, index = address(r, 0), old;
    kw_scope guard = kw_open_choice(&r->b, may_write(r), r->element, (kw_carried){&old, 1});
    old = kw_needs_swap_loop(r->op)
              ? kw_build_swap_loop(&r->b, r->op, flat, index)
              : KW_BUILD_VALUE(&r->b, "memref.atomic_rmw", .results = KW_TYPES(r->element),
                               .operands = KW_VALUES(operand(r, 0), flat, index),
                               .attributes = {{"kind", kw_attribute(r->op, "kind")}});
    kw_otherwise(&r->b, &guard);
    old = operand(r, 0);
    kw_close(&r->b, &guard);
    kw_map_add(&r->kernel->written, r->place->flat.ptr);
    kw_replace(r->op, KW_VALUES(old));
    return true;
}

static bool rewrite_dim(rewrite *r) {
    int64_t dimension;
    if (!kw_constant_int(operand(r, 1), &dimension) || dimension < 0 || dimension >= r->rank)
        return false;
    kw_replace(r->op, KW_VALUES(r->place->extents[dimension]));
    return true;
}

static bool rewrite_cast(rewrite *r) {
    kw_map_put(&r->kernel->placements, mlirOperationGetResult(r->op, 0).ptr, (void *)r->place);
    return mlirTypeIsAMemRef(kw_result_type(r->op, 0));
}

static kw_placement base_of(rewrite *r) {
    return (kw_placement){r->place->flat,
                          kw_minus(&r->b, r->place->first, r->place->extents[2 * r->rank]),
                          r->place->last};
}

static bool rewrite_metadata(rewrite *r) {
    kw_kernel_place(r->kernel, &r->b, mlirOperationGetResult(r->op, 0), base_of(r));
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(r->op, 1), r->place->extents[2 * r->rank]);
    for (int i = 0; i < 2 * r->rank; i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(r->op, 2 + i), r->place->extents[i]);
    return true;
}

static bool rewrite_reinterpretation(rewrite *r) {
    kw_extents extents;
    if (!kw_extents_of(kw_result_type(r->op, 0), &extents))
        return false;
    kw_placement view = base_of(r);
    kw_arena *arena = &r->kernel->unit->arena;
    intptr_t next = 1;
    MlirValue offset = *kw_build_mixed(&r->b, arena, r->op, "static_offsets", &next);
    const MlirValue *sizes = kw_build_mixed(&r->b, arena, r->op, "static_sizes", &next);
    const MlirValue *strides = kw_build_mixed(&r->b, arena, r->op, "static_strides", &next);
    for (int i = 0; i < extents.rank; i++) {
        view.extents[i] = sizes[i];
        view.extents[extents.rank + i] = strides[i];
    }
    view.extents[2 * extents.rank] = offset;
    view.first = kw_plus(&r->b, view.first, offset);
    kw_kernel_place(r->kernel, &r->b, mlirOperationGetResult(r->op, 0), view);
    return true;
}

static bool rewrite_deallocation(rewrite *r) {
    mlirOperationDestroy(r->op);
    return true;
}

static const struct {
    const char *names;
    intptr_t position;
    bool (*apply)(rewrite *r); /* false if this one is beyond it */
} rules[] = {
    {"memref.load vector.load vector.transfer_read", 0, rewrite_load},
    {"memref.store vector.store vector.transfer_write", 1, rewrite_store},
    {"memref.atomic_rmw", 1, rewrite_atomic},
    {"memref.dim", 0, rewrite_dim},
    {"memref.cast memref.memory_space_cast memref.assume_alignment", 0, rewrite_cast},
    {"memref.extract_strided_metadata", 0, rewrite_metadata},
    {"memref.reinterpret_cast", 0, rewrite_reinterpretation},
    {"memref.dealloc", 0, rewrite_deallocation},
};

static kw_error *rewrite_op(kw_gpu_kernel *kernel, MlirOperation op) {
    for (size_t i = 0; i < KW_COUNT(rules); i++) {
        if (!kw_op_is(op, rules[i].names))
            continue;
        MlirValue memref = kw_operand(op, rules[i].position);
        if (is_argument(kernel, memref) || memref.ptr == kernel->stopped.ptr)
            return NULL;
        MlirType type = mlirValueGetType(memref);
        rewrite r = {kernel, kw_build_before(op), op, rules[i].position,
                     kw_map_get(&kernel->placements, memref.ptr)};
        if (!r.place)
            break;
        r.element = kw_element_of(type);
        r.rank = mlirShapedTypeGetRank(type);
        if (kernel->origin == KW_FROM_NESTS && kw_attribute(op, KW_WHOLE_QUAD).ptr) {
            move_whole_quad(&r);
            return NULL;
        }
        if (rules[i].apply(&r))
            return NULL;
    }
    return kw_kernel_refuse(op, "hold this %s", kw_op_name(op));
}

/* All uses of a global in workgroup memory are of one array. */
static kw_error *place_global(kw_gpu_kernel *kernel, MlirOperation op) {
    MlirValue memref = mlirOperationGetResult(op, 0);
    const void *name = kw_attribute(op, "name").ptr;
    if (!is_in_workgroup(mlirValueGetType(memref)))
        return kw_kernel_refuse(op, "use a global; pass it as an argument");
    if (!kw_map_get(&kernel->placements, name)) {
        KW_TRY(allocate(kernel, memref));
        kw_map_put(&kernel->placements, name, kw_map_get(&kernel->placements, memref.ptr));
    }
    kw_map_put(&kernel->placements, memref.ptr, kw_map_get(&kernel->placements, name));
    return NULL;
}

kw_error *kw_kernel_flatten(kw_gpu_kernel *kernel) {
    kw_op_list ops = kw_collect(kernel->function, NULL), views = {0};
    KW_EACH (op, &ops) {
        bool gives_memref = mlirOperationGetNumResults(*op) && kw_is_memref(kw_result_type(*op, 0));
        if (gives_memref && mlirOperationGetResult(*op, 0).ptr == kernel->stopped.ptr)
            continue;
        if (gives_memref)
            kw_vec_push(&views, *op);
        if (kw_op_is(*op, "memref.alloc memref.alloca"))
            KW_TRY(allocate(kernel, mlirOperationGetResult(*op, 0)));
        else if (kw_op_is(*op, "memref.get_global"))
            KW_TRY(place_global(kernel, *op));
        else if (kw_any_operand(*op, kw_is_memref))
            KW_TRY(rewrite_op(kernel, *op));
    }
    while (views.count)
        mlirOperationDestroy(views.items[--views.count]);
    kw_vec_destroy(&ops);
    kw_vec_destroy(&views);
    return NULL;
}
