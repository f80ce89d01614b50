#include "compiler/cpu/launch/outline.h"

#include "compiler/cpu/vector/places.h"

#include <mlir-c/Dialect/LLVM.h>

enum { SLOT_BYTES = 8 };

static MlirType pointer_of(const kw_builder *b) {
    return mlirLLVMPointerTypeGet(b->context, 0);
}

static MlirAttribute reference_to(MlirOperation function) {
    return mlirFlatSymbolRefAttrGet(mlirOperationGetContext(function),
                                    mlirStringAttrGetValue(kw_attribute(function, "sym_name")));
}

kw_outline kw_outline_begin(MlirSymbolTable symbols, kw_builder *site) {
    mlirContextGetOrLoadDialect(site->context, kw_ref("llvm"));
    MlirType i64 = kw_int_type(site, 64);
    kw_outline outline = {site};
    outline.launcher_op = kw_add_function(symbols, site, "launch", (kw_types){0});
    outline.task_op =
        kw_add_function(symbols, site, "tiles", KW_TYPES(pointer_of(site), i64, i64, i64));
    outline.launcher = kw_build_at_end(kw_body(outline.launcher_op), site->location);
    outline.task = kw_build_at_end(kw_body(outline.task_op), site->location);
    outline.begin.value = mlirBlockGetArgument(outline.task.block, 1);
    outline.end.value = mlirBlockGetArgument(outline.task.block, 2);
    outline.worker.value = mlirBlockGetArgument(outline.task.block, 3);
    return outline;
}

MlirValue kw_to_launcher(kw_outline *outline, MlirValue value) {
    KW_EACH (known, &outline->imports)
        if (known->ptr == value.ptr)
            return mlirBlockGetArgument(outline->launcher.block, known - outline->imports.items);
    kw_vec_push(&outline->imports, value);
    return mlirBlockAddArgument(outline->launcher.block, mlirValueGetType(value),
                                outline->launcher.location);
}

static MlirValue slot_at(kw_builder *b, MlirValue block, size_t slot) {
    return kw_advance(b, block, kw_int_type(b, 64), kw_known(slot));
}

bool kw_can_reach_task(MlirType type) {
    if (mlirTypeIsAMemRef(type))
        return !mlirMemRefTypeGetMemorySpace(type).ptr;
    if (mlirTypeIsAVector(type) &&
        (mlirShapedTypeGetRank(type) != 1 || mlirVectorTypeIsScalable(type) ||
         mlirTypeIsAIndex(kw_element_of(type))))
        return false;
    return !kw_is_memref(type) && kw_is_scalar(kw_element_of(type));
}

/* What a memref will have become once it is lowered, and any other type as it is. */
static MlirType lowered_type(MlirType type, size_t *slots) {
    if (!mlirTypeIsAMemRef(type)) {
        int64_t count = mlirTypeIsAVector(type) ? mlirShapedTypeGetDimSize(type, 0) : 1;
        *slots = (count * kw_bytes_of(kw_element_of(type)) - 1) / SLOT_BYTES + 1;
        return type;
    }
    intptr_t rank = mlirShapedTypeGetRank(type);
    *slots = 3 + 2 * rank;
    MlirContext context = mlirTypeGetContext(type);
    MlirType pointer = mlirLLVMPointerTypeGet(context, 0), i64 = mlirIntegerTypeGet(context, 64);
    MlirType list = mlirLLVMArrayTypeGet(i64, rank), fields[] = {pointer, pointer, i64, list, list};
    return mlirLLVMStructTypeLiteralGet(context, rank ? 5 : 3, fields, false);
}

static MlirValue recast(kw_builder *b, MlirValue value, MlirType type) {
    return kw_convert(b, "builtin.unrealized_conversion_cast", type, value);
}

MlirValue kw_to_task(kw_outline *outline, MlirValue value) {
    kw_builder *b = &outline->task;
    MlirType type = mlirValueGetType(value);
    if (mlirTypeIsAIndex(type)) {
        kw_index number = kw_index_to_task(outline, kw_index_from(&outline->launcher, value));
        return kw_as_index(b, number);
    }
    KW_EACH (known, &outline->arguments)
        if (known->given.ptr == value.ptr)
            return known->received;
    size_t slots;
    MlirType lowered = lowered_type(type, &slots);
    MlirValue slot = slot_at(b, mlirBlockGetArgument(b->block, 0), outline->slot_count);
    MlirValue received = recast(b, kw_peek(b, slot, lowered, SLOT_BYTES), type);
    kw_vec_push(&outline->arguments,
                (kw_task_argument){value, received, lowered, outline->slot_count});
    outline->slot_count += slots;
    return received;
}

kw_index kw_index_to_launcher(kw_outline *outline, kw_index number) {
    return kw_is_known(number)
               ? number
               : kw_index_from(&outline->launcher, kw_to_launcher(outline, number.value));
}

kw_index kw_index_to_task(kw_outline *outline, kw_index number) {
    return kw_is_known(number) ? number : (kw_index){.value = kw_to_task(outline, number.value)};
}

MlirValue kw_stack_space(kw_builder *b, int64_t bytes) {
    return KW_BUILD_VALUE(b, "llvm.alloca", KW_VALUES(kw_value_of(b, kw_known(bytes))),
                          KW_TYPES(pointer_of(b)),
                          {{"elem_type", mlirTypeAttrGet(kw_int_type(b, 8))},
                           {"alignment", kw_integer(b, 64, KW_LINE)}});
}

void kw_outline_launch(kw_outline *outline, kw_index tiles, kw_index workers) {
    KW_BUILD(&outline->task, "func.return");
    kw_builder *b = &outline->launcher;
    MlirValue block = kw_stack_space(b, SLOT_BYTES * outline->slot_count);
    KW_EACH (argument, &outline->arguments)
        kw_poke(b, slot_at(b, block, argument->slot), recast(b, argument->given, argument->stored),
                SLOT_BYTES);

    MlirValue zero = kw_value_of(b, kw_known(0)), count = kw_value_of(b, tiles);
    if (kw_is(workers, 1)) {
        KW_BUILD(b, "func.call", KW_VALUES(block, zero, count, zero),
                 .attributes = {{"callee", reference_to(outline->task_op)}});
        return;
    }
    MlirValue task = KW_BUILD_VALUE(
        b, "func.constant",
        .results = KW_TYPES(mlirTypeAttrGetValue(kw_attribute(outline->task_op, "function_type"))),
        .attributes = {{"value", reference_to(outline->task_op)}});
    kw_build_call(b, "kw_rt_parallel", KW_VALUES(task, block, count, kw_value_of(b, workers)),
                  (kw_types){0});
}

void kw_outline_end(kw_outline *outline) {
    KW_BUILD(&outline->launcher, "func.return");
    KW_VEC(MlirType) types = {0};
    KW_EACH (value, &outline->imports)
        kw_vec_push(&types, mlirValueGetType(*value));
    MlirType type = mlirFunctionTypeGet(outline->site->context, types.count, types.items, 0, NULL);
    kw_set_attribute(outline->launcher_op, "function_type", mlirTypeAttrGet(type));
    KW_BUILD(outline->site, "func.call", {outline->imports.items, outline->imports.count},
             .attributes = {{"callee", reference_to(outline->launcher_op)}});
    kw_vec_destroy(&types);
    kw_vec_destroy(&outline->imports);
    kw_vec_destroy(&outline->arguments);
}
