# Every choice of how nests run on a target. plan.h tells how the parts fit together.
target_sources(compiler PRIVATE
  band.c collapse.c conv/winograd.c cpu.c domain.c gemm.c gpu.c group.c halo.c machine.c microkernel.c print.c rewrite.c
  split.c tiling.c vector.c weights.c
  products/attention.c products/matrices.c products/matvec.c products/precision.c
)
