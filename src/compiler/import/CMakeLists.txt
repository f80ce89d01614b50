# Parsing, and front ends' dialects.
target_sources(compiler PRIVATE
  booleans.c dialects.c functions.c importer.c loops.c openmp.c parse.c quant.c scalars.c shape.c
  tensors.c unsupported.c
  tosa/control.c tosa/elementwise.c tosa/layout.c tosa/reductions.c tosa/shapes.c tosa/tosa.c
  tosa/windows.c
)
kw_embed(compiler shape.mlir)
