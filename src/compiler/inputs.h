/* Notes each file that LLVM, MLIR or lld opens for the job (format/inputs.h). */
#ifndef KW_COMPILER_INPUTS_H
#define KW_COMPILER_INPUTS_H

#include "base/text.h"

#include <kernwright/error.h>

/* Starts the list, unless this process has it from its parent, whose list it then adds to. */
void kw_watch_inputs(void);

/* Adds the list to a linked object, if there is anything on it. */
kw_error *kw_attach_inputs(kw_text *object);

#endif
