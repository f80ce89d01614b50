/* Parsing, and making front ends' dialects into the core ones. */
#ifndef KW_COMPILER_IMPORT_IMPORT_H
#define KW_COMPILER_IMPORT_IMPORT_H

#include "compiler/unit.h"

kw_error *kw_parse_source(kw_unit *unit, kw_span source);
kw_step kw_verify_source;

/* Attributes named `kw.*` record what the compiler has proved, so a source's own are not believed.
 */
kw_step kw_drop_private_attributes;

/* StableHLO and `tm_tensor` are not MLIR's own, and parse only in its generic form. */
#define KW_GENERIC_DIALECTS "stablehlo. tm_tensor."
bool kw_has_generic_forms(kw_span source);

/* What to do about an operation of such a dialect that did not parse; NULL for any other. */
const char *kw_advice_on_generic_form(kw_span name);

/* Leaves none of those dialects. The interpreter runs what this gives. */
kw_step kw_import_generic_forms;

/* Refuses the operations that have no lowering at all, with advice. */
kw_step kw_refuse_unsupported;

/* Gives each `omp.taskloop` the only kind of bounds that MLIR translates rightly. */
kw_step kw_normalize_taskloops;
kw_step kw_resolve_indirect_calls;

/* Leaves no TOSA, quant or shape. The interpreter runs what this gives. */
kw_step kw_import_dialects;

#endif
