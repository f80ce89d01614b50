/* The slots of a module (format/weights/table.h), as symbols. */
#ifndef KW_COMPILER_LLVM_SLOTS_H
#define KW_COMPILER_LLVM_SLOTS_H

#include "compiler/llvm/module.h"
#include "format/weights/table.h"

/* Imports each slot, and exports each step. */
void kw_declare_slots(kw_codegen *g);

/* Adds the table to an object for the engine. */
kw_error *kw_attach_slots(kw_unit *unit, kw_text *object);

/* Whether the module itself defines them: it has only small constants, or must link by itself. */
bool kw_holds_own_slots(kw_unit *unit);

/* Defines them so, with a constructor that fills them. */
kw_error *kw_hold_slots(kw_codegen *g);

/* Where the slots lie, in code that runs with no engine. */
typedef struct kw_slot_places {
    LLVMValueRef bundle;
    const uint64_t *offsets; /* in that, of each slot with a name */
    LLVMValueRef room;       /* for those that are made or written; NULL gives each a variable */
    uint64_t room_taken;
} kw_slot_places;

/* Private variables that are aligned for slots: one in KW_BUNDLE_SECTION, and one of zeros. */
LLVMValueRef kw_add_bundle(kw_codegen *g, kw_span bytes);
LLVMValueRef kw_add_zeros(kw_codegen *g, const char *name, uint64_t size);

/* Defines the slots in `g`, and gives the function that fills them. */
LLVMValueRef kw_define_slots(kw_codegen *g, const kw_slot_table *table, kw_slot_places *places);

#endif
