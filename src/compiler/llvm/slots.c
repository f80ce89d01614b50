#include "compiler/llvm/slots.h"

#include "compiler/llvm/codegen.h"
#include "compiler/llvm/link.h"
#include "compiler/llvm/values.h"
#include "compiler/weights/records.h"
#include "compiler/weights/weights.h"

/* An export cannot, since its variants share their weights. */
bool kw_holds_own_slots(kw_unit *unit) {
    return kw_weights_of(unit)->table.slots.count &&
           (kw_stops_at(unit, "object") || (!kw_weights_of(unit)->is_model && !kw_is_export(unit)));
}

static const char *slot_symbol(kw_codegen *g, size_t number) {
    return kw_arena_format(&g->unit->arena, KW_SLOT_PREFIX "%zu", number);
}

static LLVMValueRef add_bytes(kw_codegen *g, const char *name, uint64_t size) {
    LLVMValueRef variable =
        LLVMAddGlobal(g->module, LLVMArrayType2(LLVMInt8TypeInContext(g->context), size), name);
    LLVMSetAlignment(variable, KW_SLOT_ALIGNMENT);
    return variable;
}

static void replace_global(LLVMValueRef old, LLVMValueRef new) {
    LLVMReplaceAllUsesWith(old, new);
    LLVMDeleteGlobal(old);
}

static LLVMValueRef step_function(kw_codegen *g, size_t number) {
    const char *name = kw_arena_format(&g->unit->arena, KW_STEP_PREFIX "%zu", number);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(g->context, 0);
    LLVMValueRef known = LLVMGetNamedFunction(g->module, name);
    return known ? known
                 : LLVMAddFunction(
                       g->module, name,
                       LLVMFunctionType(LLVMVoidTypeInContext(g->context), &pointer, 1, false));
}

static void begin_function(kw_codegen *g, LLVMValueRef function) {
    LLVMPositionBuilderAtEnd(g->builder, LLVMAppendBasicBlockInContext(g->context, function, ""));
    LLVMSetCurrentDebugLocation2(g->builder, NULL);
}

static void call(kw_codegen *g, LLVMValueRef function, LLVMValueRef *arguments) {
    LLVMBuildCall2(g->builder, LLVMGlobalGetValueType(function), function, arguments,
                   LLVMCountParams(function), "");
}

/* A step runs once, so LLVM's own time on it counts for more than the step's. */
static void wrap_step(kw_codegen *g, LLVMValueRef body, size_t number) {
    LLVMValueRef wrapper = step_function(g, number), arrays = LLVMGetParam(wrapper, 0);
    LLVMTypeRef pointer = LLVMTypeOf(arrays), word = LLVMInt64TypeInContext(g->context);
    LLVMValueRef *arguments =
        kw_arena_alloc(&g->unit->arena, LLVMCountParams(body), sizeof *arguments);
    begin_function(g, wrapper);
    for (unsigned i = 0; i < LLVMCountParams(body); i++) {
        LLVMValueRef index = LLVMConstInt(word, i, false);
        arguments[i] = LLVMBuildLoad2(
            g->builder, pointer, LLVMBuildGEP2(g->builder, pointer, arrays, &index, 1, ""), "");
    }
    call(g, body, arguments);
    LLVMBuildRetVoid(g->builder);
    kw_add_attribute(body, "optsize", 0);
    kw_add_attribute(body, "noinline", 0);
}

void kw_declare_slots(kw_codegen *g) {
    const kw_unit_weights *all = kw_weights_of(g->unit);
    KW_EACH (use, &all->uses) {
        const kw_slot *slot = &all->table.slots.items[use->slot];
        LLVMValueRef global = LLVMGetNamedGlobal(g->module, use->symbol);
        LLVMValueRef import = LLVMGetNamedGlobal(g->module, slot_symbol(g, use->slot));
        if (!import)
            import = add_bytes(g, slot_symbol(g, use->slot), slot->size + KW_SLOT_ALIGNMENT);
        LLVMSetGlobalConstant(import, !slot->is_variable);
        if (global && global != import)
            replace_global(global, import);
    }
    for (size_t i = 0; i < all->steps.count; i++)
        wrap_step(g, LLVMGetNamedFunction(g->module, all->steps.items[i]), i);
}

kw_error *kw_attach_slots(kw_unit *unit, kw_text *object) {
    const kw_slot_table *table = &kw_weights_of(unit)->table;
    if (kw_holds_own_slots(unit) || (!table->slots.count && !table->unused.count))
        return NULL;
    kw_text bytes = {0};
    kw_slot_table_encode(table, &bytes);
    return kw_attach_section(object, KW_TABLE_SECTION, kw_text_span(&bytes));
}

static void add_constructor(kw_codegen *g, LLVMValueRef function) {
    LLVMValueRef fields[] = {LLVMConstNull(LLVMInt32TypeInContext(g->context)), function,
                             LLVMConstNull(LLVMTypeOf(function))};
    kw_llvm_values all = {0};
    kw_vec_push(&all, LLVMConstStructInContext(g->context, fields, KW_COUNT(fields), false));
    LLVMValueRef others = LLVMGetNamedGlobal(g->module, "llvm.global_ctors");
    for (int i = 0; others && i < LLVMGetNumOperands(LLVMGetInitializer(others)); i++)
        kw_vec_push(&all, LLVMGetOperand(LLVMGetInitializer(others), i));
    if (others)
        LLVMDeleteGlobal(others);
    LLVMValueRef list = LLVMConstArray2(LLVMTypeOf(all.items[0]), all.items, all.count);
    LLVMValueRef variable = LLVMAddGlobal(g->module, LLVMTypeOf(list), "llvm.global_ctors");
    LLVMSetInitializer(variable, list);
    LLVMSetLinkage(variable, LLVMAppendingLinkage);
}

static LLVMValueRef offset_by(kw_codegen *g, LLVMValueRef start, uint64_t offset) {
    LLVMValueRef index = LLVMConstInt(LLVMInt64TypeInContext(g->context), offset, false);
    return LLVMConstGEP2(LLVMInt8TypeInContext(g->context), start, &index, 1);
}

LLVMValueRef kw_add_zeros(kw_codegen *g, const char *name, uint64_t size) {
    LLVMValueRef variable = add_bytes(g, name, size);
    LLVMSetInitializer(variable, LLVMConstNull(LLVMGlobalGetValueType(variable)));
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    return variable;
}

static LLVMValueRef take_room(kw_codegen *g, kw_slot_places *places, uint64_t size) {
    size += KW_SLOT_ALIGNMENT;
    if (!places->room)
        return kw_add_zeros(g, "kw.filled", size);
    LLVMValueRef address = offset_by(g, places->room, places->room_taken);
    places->room_taken += kw_round_up(size, KW_SLOT_ALIGNMENT);
    return address;
}

/* Gives the slot's address, and builds what fills it. `stored` is its place in the bundle. */
static LLVMValueRef define_slot(kw_codegen *g, const kw_slot *slot, kw_slot_places *places,
                                LLVMValueRef stored, const LLVMValueRef *earlier) {
    if (slot->name && !slot->is_variable)
        return stored;
    LLVMValueRef own = take_room(g, places, slot->size);
    if (slot->name) {
        LLVMBuildMemCpy(g->builder, own, 1, stored, 1,
                        LLVMConstInt(LLVMInt64TypeInContext(g->context), slot->size, false));
        return own;
    }
    kw_llvm_values arrays = {0};
    kw_vec_push(&arrays, own);
    KW_EACH (input, &slot->inputs)
        kw_vec_push(&arrays, earlier[*input]);
    LLVMValueRef list = kw_add_constant(
        g->module, "kw.arrays", LLVMConstArray2(LLVMTypeOf(own), arrays.items, arrays.count));
    call(g, step_function(g, slot->step), &list);
    kw_vec_destroy(&arrays);
    return own;
}

LLVMValueRef kw_add_bundle(kw_codegen *g, kw_span bytes) {
    LLVMValueRef bundle = add_bytes(g, "kw.bundle", bytes.size);
    LLVMSetInitializer(bundle, LLVMConstStringInContext2(g->context, bytes.data, bytes.size, true));
    LLVMSetGlobalConstant(bundle, true);
    LLVMSetSection(bundle, KW_BUNDLE_SECTION);
    LLVMSetLinkage(bundle, LLVMInternalLinkage);
    return bundle;
}

LLVMValueRef kw_define_slots(kw_codegen *g, const kw_slot_table *table, kw_slot_places *places) {
    LLVMValueRef *addresses =
        kw_arena_alloc(&g->unit->arena, table->slots.count, sizeof *addresses);
    LLVMValueRef filler = LLVMAddFunction(
        g->module, "kw.fill", LLVMFunctionType(LLVMVoidTypeInContext(g->context), NULL, 0, false));
    LLVMSetLinkage(filler, LLVMInternalLinkage);
    begin_function(g, filler);
    for (size_t i = 0; i < table->slots.count; i++) {
        LLVMValueRef stored = offset_by(g, places->bundle, places->offsets[i]);
        addresses[i] = define_slot(g, &table->slots.items[i], places, stored, addresses);
        LLVMValueRef import = LLVMGetNamedGlobal(g->module, slot_symbol(g, i));
        if (import)
            replace_global(import, addresses[i]);
        else if (table->slots.items[i].read_by_code)
            LLVMAddAlias2(g->module, LLVMInt8TypeInContext(g->context), 0, addresses[i],
                          slot_symbol(g, i));
    }
    LLVMBuildRetVoid(g->builder);
    return filler;
}

kw_error *kw_hold_slots(kw_codegen *g) {
    const kw_slot_table *table = &kw_weights_of(g->unit)->table;
    uint64_t *offsets = kw_arena_alloc(&g->unit->arena, table->slots.count, sizeof *offsets);
    kw_text bytes = {0};
    KW_TRY(kw_write_bundle(g->unit, true, &bytes, offsets));
    kw_slot_places places = {kw_add_bundle(g, kw_text_span(&bytes)), offsets};
    kw_text_destroy(&bytes);
    add_constructor(g, kw_define_slots(g, table, &places));
    return NULL;
}
