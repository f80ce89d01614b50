#ifndef KW_SIM_UNITS_LAST_WRITERS_H
#define KW_SIM_UNITS_LAST_WRITERS_H

#include "sim/plan.h"

/* Fills in all that the plan and its ops say about registers. */
void kw_plan_last_writers(kw_sim_plan *plan, kw_arena *arena);

#endif
