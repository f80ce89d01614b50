/* From MLIR, at any level, to LLVM IR. */
#ifndef KW_COMPILER_DRIVER_PIPELINE_H
#define KW_COMPILER_DRIVER_PIPELINE_H

#include "compiler/unit.h"

#include <llvm-c/Types.h>

/* Parses and lowers the source. Where the job stops at a stage of MLIR, that is printed to
 * `output`, and `*module` stays NULL. */
kw_error *kw_lower(kw_unit *unit, kw_span source, LLVMContextRef context, LLVMModuleRef *module,
                   kw_text *output);

#endif
