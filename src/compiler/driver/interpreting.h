/* The jobs that run the interpreter, on a source or on what the lowering has made of it so far. */
#ifndef KW_COMPILER_DRIVER_INTERPRETING_H
#define KW_COMPILER_DRIVER_INTERPRETING_H

#include "compiler/unit.h"

/* For either stage of format/interpretation.h. */
kw_error *kw_interpret_job(const kw_unit *given, kw_span source, kw_text *output);

#endif
