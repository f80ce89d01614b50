/* Finds this CPU's sets of ports, and an instruction to keep each set busy. */
#ifndef KW_HARDWARE_CALIBRATE_BLOCKERS_H
#define KW_HARDWARE_CALIBRATE_BLOCKERS_H

#include "hardware/calibrate/experiments.h"

/* Fills in the lab's blockers, of which no two have the same units. */
void kw_find_blockers(kw_lab *lab);

#endif
