/* Casts that other operations make on the way. */
#ifndef KW_COMPILER_INTERPRET_DIALECTS_CONVERSIONS_H
#define KW_COMPILER_INTERPRET_DIALECTS_CONVERSIONS_H

#include "compiler/interpret/program.h"

/* Between two integers, with the sign, or between two floating-point formats. */
kwi_cell kwi_convert(const kwi_instr *in, const kwi_format *from, const kwi_format *to,
                     const kwi_cell *x);

/* Cuts the bits of `cells`, the lowest first, into `count` numbers of another format. */
void kwi_reinterpret(const kwi_instr *in, const kwi_format *from, const kwi_cell *cells,
                     const kwi_format *to, kwi_cell *results, int64_t count);

#endif
