/* What this machine's CPU really is, beyond its name. */
#ifndef KW_HARDWARE_HOST_H
#define KW_HARDWARE_HOST_H

#include "hardware/tables/calibration.h"

#include <kernwright/block.h>

/* The CPU that runs a target's code. That is the one it names, unless the name is the one that a
 * hypervisor gave this machine and the target has features that give a later CPU away. */
const char *kw_real_cpu(const kw_target *target);

/* Whether that CPU is this machine's. */
bool kw_is_host_cpu(const kw_target *target);

/* The family of this machine's CPU, or NULL. */
const kw_cpu_family *kw_host_family(void);

/* What the system does not tell is "unknown". */
kw_processor kw_host_processor(void);

/* Settles by measurement what differs among CPUs of one name. What cannot be measured stays as it
 * is. */
void kw_host_probe(const kw_model *model, kw_variant *variant);

#endif
