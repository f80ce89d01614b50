#ifndef KW_COMPILER_CPU_LAUNCH_LAUNCH_H
#define KW_COMPILER_CPU_LAUNCH_LAUNCH_H

#include "compiler/plan/band.h"

/* Generates a band's code, and calls it at `site`. The band's nests are used up. */
void kw_launch_band(kw_arena *arena, const kw_machine *machine, MlirSymbolTable symbols,
                    kw_builder *site, kw_band *band);

#endif
