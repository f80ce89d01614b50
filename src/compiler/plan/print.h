/* `--emit plan`. Each plan is put in words as a remark at its line, and then all are printed. */
#ifndef KW_COMPILER_PLAN_PRINT_H
#define KW_COMPILER_PLAN_PRINT_H

#include "compiler/unit.h"

struct kw_band_plan;
struct kw_kernel_plan;

void kw_describe_band(kw_unit *unit, const struct kw_band_plan *plan);
void kw_describe_kernel(kw_unit *unit, const struct kw_kernel_plan *plan);

/* The unit's remarks, in the order of their lines. */
void kw_print_plan(const kw_unit *unit, kw_text *output);

#endif
