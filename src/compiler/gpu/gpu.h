/* Compiling for a Vulkan device. The result is still one object for the CPU: the kernels are
 * embedded in it as SPIR-V, and the code around them calls the runtime (vulkan/abi.h).
 *
 *     linalg ──plan/gpu.h──┐                            ┌─ legalize/ ─> SPIR-V
 *     loops ───────────────┴─ kernels/ ─┬─> gpu.launch ─┤
 *     the source's own ─────────────────┘               └─ host/ ─────> calls
 *
 * A kernel declares just the capabilities that it uses, and the runtime holds them against the
 * device, so one object serves every device. What differs among devices is a specialization
 * constant (format/offload.h), or a choice among kernels in the host's code. */
#ifndef KW_COMPILER_GPU_GPU_H
#define KW_COMPILER_GPU_GPU_H

#include "compiler/unit.h"

/* The `gpu.module`s that the schedules' kernels go to. Each tells what its kernels may assume. */
#define KW_NESTS_MODULE "kw.nests" /* threads share nothing but workgroup memory */
#define KW_LOOPS_MODULE "kw.loops" /* the same, if the arrays that it writes overlap no others */

/* Makes `gpu.alloc` and its kin ordinary memref operations, since the runtime moves every array to
 * where it is needed. */
kw_error *kw_adopt_gpu_memory(kw_unit *unit);

/* After bufferization and before buffers are freed: makes launches of linalg and parallel loops. */
kw_error *kw_schedule_launches(kw_unit *unit);

/* After buffers are freed: makes each `gpu.launch` a `gpu.func` and its `gpu.launch_func`. */
kw_error *kw_outline_launches(kw_unit *unit);

/* Then: compiles the kernels, and leaves host code alone in the module. */
kw_error *kw_offload_launches(kw_unit *unit);

#endif
