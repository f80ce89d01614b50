# Kernels for Vulkan devices. spirv.h tells how the parts fit together.
target_sources(compiler PRIVATE
  adopt.c schedule.c loops.c
  grid.c spot.c pointwise.c product.c reductions.c
  arguments.c arithmetic.c checks.c control.c convert.c flatten.c formula.c indexes.c kernel.c
  layout.c math.c subgroups.c together.c types.c
  announce.c offload.c
)
kw_embed(compiler program.mlir)
