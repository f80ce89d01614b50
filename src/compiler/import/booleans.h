/* Constants of i1 that have a byte for each element, where MLIR 22's passes expect a bit. Every
 * `dense_resource` is so, and so is the hexadecimal `dense<"0x...">` that later releases print. */
#ifndef KW_COMPILER_IMPORT_BOOLEANS_H
#define KW_COMPILER_IMPORT_BOOLEANS_H

#include "compiler/unit.h"

/* A copy of the text with such constants as bits. Nothing moves to another line or column. */
kw_span kw_pack_boolean_text(kw_span source);

kw_step kw_pack_boolean_resources;

#endif
