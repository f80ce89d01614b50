/* Short ways to walk and read LLVM IR. */
#ifndef KW_COMPILER_LLVM_VALUES_H
#define KW_COMPILER_LLVM_VALUES_H

#include "compiler/unit.h"

#include <llvm-c/Core.h>

typedef KW_VEC(LLVMValueRef) kw_llvm_values;

/* Each list is a snapshot, for KW_EACH_OF. Globals are functions, then variables. */
kw_llvm_values kw_globals_of(LLVMModuleRef module);
kw_llvm_values kw_definitions_of(LLVMModuleRef module); /* functions with a body */
kw_llvm_values kw_instructions_of(LLVMValueRef function);
kw_llvm_values kw_users_of(LLVMValueRef value);

kw_span kw_value_name(LLVMValueRef value);
bool kw_is_local(LLVMValueRef global);

/* Where an instruction or a function stands in the source. */
kw_location kw_value_location(kw_unit *unit, LLVMValueRef value);

/* A private variable that holds `value`. */
LLVMValueRef kw_add_constant(LLVMModuleRef module, const char *name, LLVMValueRef value);

/* What is built next stands before the instruction, and has its place in the source. */
void kw_insert_before(LLVMBuilderRef builder, LLVMValueRef instruction);

/* The same integer, through empty inline assembly, so that LLVM can tell nothing of it. */
LLVMValueRef kw_hide_integer(LLVMBuilderRef builder, LLVMValueRef integer);

/* A function's attribute: "nounwind" with 0, "uwtable" with 2; "frame-pointer" with "all". */
LLVMAttributeRef kw_enum_attribute(LLVMContextRef context, const char *name, uint64_t value);
void kw_add_attribute(LLVMValueRef function, const char *name, uint64_t value);
bool kw_has_attribute(LLVMValueRef function, const char *name);
void kw_set_text_attribute(LLVMValueRef function, const char *name, const char *value);
kw_span kw_text_attribute(LLVMValueRef function, const char *name); /* empty when absent */

#endif
