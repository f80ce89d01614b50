# Fast code for linalg. schedule.h tells how the parts fit together.
target_sources(compiler PRIVATE
  buffers.c half_sums.c parallel.c reshapes.c runs.c tensors.c
  fuse.c nest.c overlap.c padding.c read.c reduction.c rewrite.c view.c
  band.c collapse.c contraction.c launch.c machine.c outline.c tiling.c
  argmax.c rows.c sweep.c sweep_plan.c
  amx.c microkernel.c packing.c product.c product_plan.c subnormals.c thin.c weights.c
  control.c frame.c number.c operations.c places.c tables.c vectors.c
)
