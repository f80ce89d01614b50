/* Parsing, and making front ends' dialects into the core ones. */
#ifndef KW_COMPILER_IMPORT_IMPORT_H
#define KW_COMPILER_IMPORT_IMPORT_H

#include "compiler/unit.h"

kw_error *kw_parse_source(kw_unit *unit, kw_span source);

/* Leaves no TOSA, quant or shape. The interpreter runs what this gives. */
kw_step kw_import_dialects;

#endif
