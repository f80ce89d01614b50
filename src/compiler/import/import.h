/* Parsing, and making front ends' dialects into the core ones. */
#ifndef KW_COMPILER_IMPORT_IMPORT_H
#define KW_COMPILER_IMPORT_IMPORT_H

#include "compiler/unit.h"

kw_error *kw_parse_source(kw_unit *unit, kw_span source);

/* Refuses the operations that have no lowering at all, with advice. */
kw_step kw_refuse_unsupported;

/* Gives each `omp.taskloop` the only kind of bounds that MLIR translates rightly. */
kw_step kw_normalize_taskloops;
kw_step kw_resolve_indirect_calls;

/* Leaves no TOSA, quant or shape. The interpreter runs what this gives. */
kw_step kw_import_dialects;

#endif
