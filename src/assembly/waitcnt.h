/* AMDGPU's counters of unfinished operations, on which `s_waitcnt` waits. */
#ifndef KW_ASSEMBLY_WAITCNT_H
#define KW_ASSEMBLY_WAITCNT_H

#include "bridge/assembler.h"

/* Fills in the counters that count the instruction, and those that it awaits. */
void kw_waitcnt_describe(const kw_mc_details *gpu, kw_instruction *instruction);

#endif
