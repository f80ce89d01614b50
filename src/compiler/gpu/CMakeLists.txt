# Kernels for Vulkan devices. gpu.h tells how the parts fit together.
target_sources(compiler PRIVATE
  grid.c indexes.c layout.c
  host/adopt.c host/offload.c host/synchronize.c
  kernels/gemm.c kernels/gemm_matrices.c kernels/gemm_vectors.c kernels/lanes.c kernels/loops.c
  kernels/point.c kernels/pointwise.c kernels/reductions.c kernels/schedule.c kernels/serial.c
  legalize/arguments.c legalize/arithmetic.c legalize/checks.c legalize/collectives.c
  legalize/control.c legalize/convert.c legalize/declarations.c legalize/flatten.c
  legalize/formula.c legalize/kernel.c legalize/math.c legalize/rounding.c
  legalize/subgroups.c legalize/types.c
)
kw_embed(compiler host/program.mlir)
