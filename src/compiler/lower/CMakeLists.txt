# The order of the steps, and those that lead down to LLVM IR.
target_sources(compiler PRIVATE
  dma.c expansions.c indexing.c namesakes.c pipeline.c repair.c respell.c signatures.c split.c
  transforms.c translate.c vectors.c workarounds.c
)
kw_embed(compiler rewrites.mlir)
