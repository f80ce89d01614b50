# Code for the CPU, written from a plan.
target_sources(compiler PRIVATE
  attention/attention.c attention/panels.c attention/softmax.c
  conv/filter.c conv/patches.c conv/sums.c conv/transforms.c conv/winograd.c
  gemm/amx.c gemm/gemm.c gemm/matvec.c gemm/microkernel.c gemm/packing.c
  gemm/subnormals.c gemm/thin.c
  launch/functions.c launch/launch.c launch/outline.c launch/parallel.c
  vector/argmax.c vector/frame.c vector/loop.c vector/operations.c vector/places.c vector/rows.c
  vector/tables.c vector/vectors.c vector/window.c
)
