/* `--emit plan`. Each plan is put in words as a remark at its line, and then all are printed. */
#ifndef KW_COMPILER_PLAN_PRINT_H
#define KW_COMPILER_PLAN_PRINT_H

#include "compiler/plan/cpu.h"

void kw_describe_band(kw_unit *unit, const kw_band_plan *plan);

/* The unit's remarks, in the order of their lines. */
void kw_print_plan(const kw_unit *unit, kw_text *output);

#endif
