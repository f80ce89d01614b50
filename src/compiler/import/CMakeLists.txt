# Parsing, and front ends' dialects.
target_sources(compiler PRIVATE
  booleans.c dialects.c functions.c importer.c loops.c openmp.c parse.c quant.c scalars.c shape.c
  scalarize.c signs.c templates.c tensors.c unsupported.c verify.c
  hlo/attention.c hlo/buffers.c hlo/concatenate.c hlo/control.c hlo/fft.c hlo/hlo.c hlo/keys.c
  hlo/operands.c hlo/regions.c hlo/scan.c hlo/scatter.c hlo/sort.c hlo/triangular.c hlo/windows.c
  tosa/control.c tosa/elementwise.c tosa/layout.c tosa/reductions.c tosa/shapes.c tosa/tosa.c
  tosa/windows.c
)
kw_embed(compiler shape.mlir hlo/sort.mlir hlo/triangular.mlir)
