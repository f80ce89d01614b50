/* The slots of a module (format/weights/table.h), as symbols. */
#ifndef KW_COMPILER_LLVM_SLOTS_H
#define KW_COMPILER_LLVM_SLOTS_H

#include "compiler/llvm/module.h"

/* Imports each slot, and exports each step. */
void kw_declare_slots(kw_codegen *g);

/* Adds the table to an object for the engine. */
kw_error *kw_attach_slots(kw_unit *unit, kw_text *object);

/* For code that runs with no engine, defines the slots in `g`, with a function that fills those
 * which are made. That is a constructor if `name` is NULL. The module `holds` the `bundle`, which
 * this writes, or else its object has an empty KW_BUNDLE_SECTION for it. */
kw_error *kw_define_slots(kw_codegen *g, const char *name, bool holds, kw_text *bundle);

bool kw_has_slots(kw_unit *unit);

/* Whether the module itself defines them: it has only small constants, or must link by itself. */
bool kw_holds_own_slots(kw_unit *unit);

#endif
