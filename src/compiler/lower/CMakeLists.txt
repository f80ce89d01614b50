# The order of the steps, and those that lead down to LLVM IR.
target_sources(compiler PRIVATE
  awaits.c dma.c endless.c hazards.c indexing.c layouts.c refusals.c signatures.c symbol_clashes.c
  split.c transforms.c translate.c user_passes.c workarounds.c
  legalize/accesses.c legalize/complex.c legalize/control.c legalize/elementwise.c legalize/floats.c
  legalize/integers.c legalize/llvm.c legalize/microscaling.c legalize/reductions.c
  legalize/tensors.c legalize/values.c legalize/vectors.c legalize/views.c
)
kw_embed(compiler rewrites.mlir)
