/* The host's side of a module with kernels: each launch becomes calls to the runtime, and each
 * entry a session of it. */
#include "compiler/gpu/gpu.h"
#include "compiler/gpu/host/synchronize.h"
#include "compiler/gpu/legalize/kernel.h"
#include "compiler/ir/passes.h"
#include "compiler/layers/share.h"

extern const char kw_embedded_program_mlir[];

/* The groups of `gpu.launch_func`'s operands. */
enum { TOKENS, GROUPS, THREADS = GROUPS + 3, CLUSTERS = THREADS + 3, ARGUMENTS = CLUSTERS + 4 };

/* A kernel is compiled once for each workgroup size that it is launched with. */
typedef struct variant {
    struct variant *next;
    int64_t threads[3];
    size_t number;
    bool wide_indexes, can_stop;
} variant;

typedef struct offloader {
    kw_unit *unit;
    MlirSymbolTable symbols;
    kw_map variants; /* by the kernel */
    kw_map firsts;   /* see kw_first_equal */
    KW_VEC(kw_offload_kernel) kernels;
    kw_op_list listings; /* for --emit */
} offloader;

static intptr_t first_operand(MlirOperation launch, intptr_t group) {
    intptr_t first = 0;
    while (group--)
        first += kw_segment_size(launch, group);
    return first;
}

static MlirOperation find_kernel(const offloader *o, MlirAttribute name) {
    MlirOperation holder =
        mlirSymbolTableLookup(o->symbols, mlirSymbolRefAttrGetRootReference(name));
    MlirStringRef leaf = mlirSymbolRefAttrGetLeafReference(name);
    if (kw_op_is(holder, "gpu.module"))
        KW_EACH_OP (op, kw_body(holder))
            if (kw_op_is(op, "gpu.func") && kw_string_attribute(op, "sym_name").data == leaf.data)
                return op;
    return (MlirOperation){0};
}

static kw_error *compile(offloader *o, MlirOperation function, variant *wanted) {
    kw_offload_kernel result = {kw_op_location(function)};
    kw_gpu_kernel kernel = {o->unit, .result = &result};
    memcpy(kernel.threads, wanted->threads, sizeof kernel.threads);
    KW_TRY(kw_kernel_compile(&kernel, function));
    wanted->wide_indexes = kernel.wide_indexes;
    wanted->can_stop = kernel.stopped.ptr;
    kw_vec_push(&o->kernels, result);
    if (kw_stops_at(o->unit, "spirv"))
        kw_vec_push(&o->listings, kernel.module);
    else
        mlirOperationDestroy(kernel.module);
    return NULL;
}

static kw_error *find_variant(offloader *o, MlirOperation launch, variant **found) {
    MlirOperation function = find_kernel(o, kw_attribute(launch, "kernel"));
    if (!function.ptr)
        return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(launch),
                                  "the kernel that is launched here must be a gpu.func");
    /* A driver takes a tenth of a second over a kernel, and a model's layers repeat. */
    if (kw_span_starts_with(
            kw_string_attribute(mlirOperationGetParentOperation(function), "sym_name"),
            KW_NESTS_MODULE))
        function = kw_first_equal(&o->firsts, function);
    variant wanted = {kw_map_get(&o->variants, function.ptr), .number = o->kernels.count};
    bool constant = true;
    for (intptr_t i = 0; i < 3; i++) {
        int64_t *size = &wanted.threads[i];
        constant &= kw_constant_int(kw_operand(launch, first_operand(launch, THREADS + i)), size) &&
                    *size > 0 && *size <= UINT16_MAX;
    }
    if (!constant)
        memset(wanted.threads, 0, sizeof wanted.threads);
    for (*found = wanted.next; *found; *found = (*found)->next)
        if (memcmp((*found)->threads, wanted.threads, sizeof wanted.threads) == 0)
            return NULL;
    *found = kw_arena_copy(&o->unit->arena, &wanted, 1, sizeof wanted);
    kw_map_put(&o->variants, function.ptr, *found);
    return compile(o, function, *found);
}

static void call(kw_builder *b, const char *name, kw_values arguments) {
    kw_build_call(b, name, arguments, (kw_types){0});
}

static void push(kw_builder *b, MlirValue scalar) {
    MlirType type = mlirValueGetType(scalar), i64 = kw_int_type(b, 64);
    bool is_index = mlirTypeIsAIndex(type);
    MlirValue bits = kw_convert(b, is_index ? "arith.index_cast" : "arith.bitcast",
                                kw_int_type(b, kw_bits_of(type)), scalar);
    call(b, "kw_vk_push",
         KW_VALUES(kw_convert(b, "arith.extui", i64, bits),
                   kw_build_index(b, is_index ? 0 : kw_stored_size(type))));
}

static void push_value(kw_builder *b, MlirValue value, bool wide_indexes) {
    MlirType type = mlirValueGetType(value), part;
    int64_t count = kw_parts_of(type, &part);
    for (int64_t i = 0; i < count; i++)
        push_value(b,
                   mlirTypeIsAComplex(type)
                       ? kw_build_typed(b, i ? "complex.im" : "complex.re", part, KW_VALUES(value))
                       : kw_lane(b, value, i),
                   wide_indexes);
    if (wide_indexes && mlirTypeIsAIndex(type))
        value = kw_convert(b, "arith.index_cast", kw_int_type(b, 64), value);
    if (!count)
        push(b, value);
}

static void bind(kw_builder *b, MlirValue memref) {
    MlirType type = mlirValueGetType(memref);
    kw_footprint print = kw_build_footprint(b, memref);
    call(b, "kw_vk_bind",
         KW_VALUES(print.data, print.size, print.first, print.count,
                   kw_build_index(b, kw_stored_size(kw_element_of(type)))));
    kw_extents extents;
    kw_extents_of(type, &extents);
    for (int i = 0; i < extents.count; i++)
        if (extents.items[i] == KW_DYNAMIC)
            push(b, print.extents[i]);
}

static kw_error *lower_launch(offloader *o, MlirOperation launch) {
    if (first_operand(launch, CLUSTERS + 3) != first_operand(launch, CLUSTERS))
        return kw_kernel_refuse(launch, "be launched in clusters");
    variant *kernel;
    KW_TRY(find_variant(o, launch, &kernel));

    kw_builder b = kw_build_before(launch);
    for (intptr_t i = first_operand(launch, ARGUMENTS); i < first_operand(launch, ARGUMENTS + 1);
         i++) {
        MlirValue argument = kw_operand(launch, i);
        if (kw_is_memref(mlirValueGetType(argument)))
            bind(&b, argument);
        else
            push_value(&b, argument, kernel->wide_indexes);
    }
    MlirValue words[7] = {kw_build_index(&b, kernel->number)};
    for (intptr_t i = 0; i < 6; i++)
        words[1 + i] = kw_convert(&b, "arith.index_cast", mlirIndexTypeGet(b.context),
                                  kw_operand(launch, first_operand(launch, GROUPS + i)));
    for (intptr_t i = 0; i < 3 && !kernel->threads[0]; i++)
        push(&b, words[4 + i]);
    if (!kernel->can_stop)
        call(&b, "kw_vk_ignore_failures", (kw_values){0});
    call(&b, "kw_vk_launch", (kw_values){words, KW_COUNT(words)});
    return NULL;
}

/* Tokens only order what is in order anyway, so they go, with all that takes or gives one. */
static kw_error *erase_gpu_operations(kw_unit *unit) {
    kw_op_list ops = kw_collect(unit->module, "gpu.launch_func gpu.wait");
    while (ops.count) {
        MlirOperation op = ops.items[--ops.count];
        bool gives_token = mlirOperationGetNumResults(op) > 0;
        kw_builder b = kw_build_before(op);
        if (kw_op_is(op, "gpu.wait") && !gives_token)
            call(&b, "kw_vk_wait", (kw_values){0});
        if (gives_token && mlirValueGetFirstUse(mlirOperationGetResult(op, 0)).ptr)
            return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(op),
                                      "this token can only be waited for, not passed on");
        mlirOperationDestroy(op);
    }
    kw_vec_destroy(&ops);
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "gpu.module"))
            mlirOperationDestroy(op);
    mlirOperationRemoveAttributeByName(unit->module, kw_ref("gpu.container_module"));
    return NULL;
}

static bool is_entry(const kw_unit *unit, MlirOperation op) {
    return kw_op_is(op, "func.func") && kw_find_entry(unit, kw_string_attribute(op, "sym_name"));
}

/* An entry that the module calls itself must not begin a session then, so it calls a copy. */
static void separate_inner_calls(const offloader *o) {
    kw_unit *unit = o->unit;
    kw_op_list uses = kw_collect(unit->module, "func.call func.constant");
    kw_map copies = {0};
    for (size_t i = 0; i < uses.count; i++) {
        const char *role = kw_op_is(uses.items[i], "func.call") ? "callee" : "value";
        kw_span name = kw_string_attribute(uses.items[i], role);
        MlirOperation callee = kw_named_by(o->symbols, uses.items[i], role);
        if (!is_entry(unit, callee))
            continue;
        MlirStringRef inner =
            kw_ref(kw_arena_format(&unit->arena, "%.*s.inner", KW_SPAN_ARGS(name)));
        kw_set_attribute(uses.items[i], role, mlirFlatSymbolRefAttrGet(unit->context, inner));
        if (!kw_map_add(&copies, callee.ptr))
            continue;
        MlirOperation copy = mlirOperationClone(callee);
        kw_set_attribute(copy, "sym_name", mlirStringAttrGet(unit->context, inner));
        kw_set_attribute(copy, "sym_visibility",
                         mlirStringAttrGet(unit->context, kw_ref("private")));
        mlirBlockAppendOwnedOperation(kw_body(unit->module), copy);
        KW_EACH_UNDER (use, copy, "func.call func.constant")
            kw_vec_push(&uses, *use);
    }
    kw_vec_destroy(&uses);
    kw_map_destroy(&copies);
}

static void open_session(MlirOperation entry, size_t offload_size) {
    kw_builder b = kw_build_at_start(kw_body(entry), mlirOperationGetLocation(entry));
    MlirValue size = kw_build_int(&b, kw_int_type(&b, 64), offload_size);
    KW_BUILD(&b, "llvm.call", KW_VALUES(size),
             .attributes = {{"callee", mlirFlatSymbolRefAttrGet(b.context, kw_ref("kw.enter"))},
                            KW_SEGMENTS(&b, 1, 0),
                            {"op_bundle_sizes", mlirDenseI32ArrayGet(b.context, 0, NULL)}});
    KW_EACH_UNDER (ret, entry, "func.return") {
        b = kw_build_before(*ret);
        call(&b, "kw_vk_leave", (kw_values){0});
    }
}

static kw_error *embed(const offloader *o) {
    kw_unit *unit = o->unit;
    const kw_offload offload = {unit->options->device,
                                {o->kernels.items, o->kernels.count},
                                {unit->sites.items, unit->sites.count}};
    kw_text encoded = {0};
    kw_offload_encode(&offload, &encoded);

    MlirOperation program;
    KW_TRY(kw_parse_module(unit, (kw_source){"program.mlir", kw_span_of(kw_embedded_program_mlir)},
                           &program));
    kw_relocate(program, mlirOperationGetLocation(unit->module));
    MlirOperation global = mlirBlockGetFirstOperation(kw_body(program));
    kw_set_attribute(global, "value",
                     mlirStringAttrGet(unit->context, (MlirStringRef){encoded.data, encoded.size}));
    kw_set_attribute(
        global, "global_type",
        mlirTypeAttrGet(kw_parse_type(unit->context, "!llvm.array<%zu x i8>", encoded.size)));
    KW_EACH_OP (op, kw_body(unit->module))
        if (is_entry(unit, op))
            open_session(op, encoded.size);
    KW_EACH_OP (op, kw_body(program)) {
        mlirOperationRemoveFromParent(op);
        mlirBlockAppendOwnedOperation(kw_body(unit->module), op);
    }
    kw_text_destroy(&encoded);
    return NULL;
}

/* Leaves nothing in the module but the kernels' SPIR-V. */
static void show_listings(const offloader *o) {
    o->unit->module =
        mlirModuleGetOperation(mlirModuleCreateEmpty(mlirOperationGetLocation(o->unit->module)));
    KW_EACH (listing, &o->listings)
        mlirBlockAppendOwnedOperation(kw_body(o->unit->module), *listing);
}

kw_error *kw_offload_launches(kw_unit *unit) {
    KW_EACH_UNDER (task, unit->module, "async. omp.")
        return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(*task),
                                  "a program for a Vulkan device cannot use %s", kw_op_name(*task));
    offloader o = {unit, mlirSymbolTableCreate(unit->module)};
    separate_inner_calls(&o);
    KW_TRY(kw_synchronize_host(unit));
    KW_EACH_UNDER (launch, unit->module, "gpu.launch_func")
        KW_TRY(lower_launch(&o, *launch));
    mlirSymbolTableDestroy(o.symbols);
    if (kw_stops_at(unit, "spirv")) {
        show_listings(&o);
        return NULL;
    }
    KW_TRY(erase_gpu_operations(unit));
    return embed(&o);
}
