# Every choice of how nests run on a target. plan.h tells how the parts fit together.
target_sources(compiler PRIVATE
  band.c collapse.c gemm.c machine.c rewrite.c tiling.c vector.c
)
