/* Says why an operation cannot be compiled, where MLIR says only that a pass failed. */
#ifndef KW_COMPILER_LOWER_REFUSALS_H
#define KW_COMPILER_LOWER_REFUSALS_H

#include "compiler/unit.h"

/* The error for an operation that no step could lower. */
kw_error *kw_refuse_operation(MlirOperation op);

/* Improves on a step's error, which may be NULL, where the module shows its cause. */
kw_error *kw_explain_refusal(const kw_unit *unit, kw_error *error);

#endif
