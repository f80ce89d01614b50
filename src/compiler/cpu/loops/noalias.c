/* MLIR drops the attributes of an argument that it lowers to several, as it does a memref. So the
 * places that their aligned pointers will have are noted beforehand. */
#include "compiler/cpu/loops/loops.h"

#include "compiler/graph/view.h"

#define PLACES "kw.noalias"

kw_error *kw_note_noalias(kw_unit *unit) {
    KW_EACH_OP (function, kw_body(unit->module)) {
        if (!kw_op_is(function, "func.func") || !kw_body(function).ptr)
            continue;
        KW_VEC(int32_t) places = {0};
        for (intptr_t i = 0, place = 0; i < mlirBlockGetNumArguments(kw_body(function)); i++) {
            MlirValue argument = mlirBlockGetArgument(kw_body(function), i);
            MlirType type = mlirValueGetType(argument);
            if (mlirTypeIsAMemRef(type) && kw_is_noalias(argument))
                kw_vec_push(&places, (int32_t)place + 1);
            place +=
                mlirTypeIsAMemRef(type) ? 3 + 2 * kw_rank_of(argument) : 1 + kw_is_memref(type);
        }
        if (places.count && !kw_attribute(function, "llvm.bareptr").ptr)
            kw_set_attribute(function, PLACES,
                             mlirDenseI32ArrayGet(unit->context, places.count, places.items));
        kw_vec_destroy(&places);
    }
    return NULL;
}

/* A failing check is a call that does not return. LLVM would drop a store before it that a later
 * one overwrites, unless the call might know the pointer. */
static void let_escape(MlirOperation function, MlirValue pointer) {
    kw_builder b = kw_build_at_start(kw_body(function), mlirOperationGetLocation(function));
    KW_BUILD(&b, "llvm.inline_asm", KW_VALUES(pointer),
             .attributes = {{"asm_string", mlirStringAttrGet(b.context, kw_ref(""))},
                            {"constraints", mlirStringAttrGet(b.context, kw_ref("r"))},
                            {"has_side_effects", mlirUnitAttrGet(b.context)}});
}

kw_error *kw_restore_noalias(kw_unit *unit) {
    KW_EACH_OP (function, kw_body(unit->module)) {
        MlirAttribute places = kw_attribute(function, PLACES);
        if (!places.ptr)
            continue;
        mlirOperationRemoveAttributeByName(function, kw_ref(PLACES));
        /* A function's C interface has its attributes, but other arguments. */
        if (kw_span_starts_with(kw_string_attribute(function, "sym_name"), "_mlir_ciface_"))
            continue;
        intptr_t count = mlirBlockGetNumArguments(kw_body(function));
        MlirAttribute *lists = kw_arena_alloc(&unit->arena, count, sizeof *lists),
                      old = kw_attribute(function, "arg_attrs");
        for (intptr_t i = 0; i < count; i++)
            lists[i] = old.ptr ? mlirArrayAttrGetElement(old, i)
                               : mlirDictionaryAttrGet(unit->context, 0, NULL);
        for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(places); i++) {
            int32_t place = mlirDenseI32ArrayGetElement(places, i);
            lists[place] = kw_parse_attribute(unit->context, "{llvm.noalias}");
            if (kw_contains(function, "llvm.call"))
                let_escape(function, mlirBlockGetArgument(kw_body(function), place));
        }
        kw_set_attribute(function, "arg_attrs", mlirArrayAttrGet(unit->context, count, lists));
    }
    return NULL;
}
