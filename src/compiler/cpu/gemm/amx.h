/* Products on Intel's matrix unit, whose instruction multiplies two tiles of 16 by 16 lanes.
 *
 * The same sums come from vectors instead if the system withholds the unit, or where it would flush
 * subnormals. */
#ifndef KW_COMPILER_CPU_GEMM_AMX_H
#define KW_COMPILER_CPU_GEMM_AMX_H

#include "compiler/cpu/gemm/microkernel.h"

enum { KW_AMX_SUMS_BYTES = 4 * KW_AMX_SIDE * KW_LINE };

typedef struct kw_amx {
    kw_predicate usable;
    MlirValue sums; /* KW_AMX_SUMS_BYTES, through which they leave the unit */
} kw_amx;

kw_amx kw_open_amx(kw_builder *b, MlirValue sums);
void kw_close_amx(kw_builder *b, const kw_amx *amx);

/* As kw_emit_microkernel. */
void kw_emit_amx_microkernel(const kw_frame *frame, const kw_amx *amx,
                             const kw_microkernel *kernel);

#endif
