/* What can be told of a source before it is parsed. */
#ifndef KW_COMPILER_DRIVER_SOURCE_H
#define KW_COMPILER_DRIVER_SOURCE_H

#include "compiler/unit.h"

/* The source as the parsers take it: text has no byte-order mark, nor CR alone for its line ends.
 */
kw_span kw_tidy_source(kw_span source);

bool kw_is_llvm_ir(kw_span source);

/* Refuses text that the parsers would misread or overflow their stack on. */
kw_error *kw_screen_source(const kw_unit *unit, kw_span source);

#endif
