# One table of operations a file.
target_sources(compiler PRIVATE
  affine.c async.c calls.c complex.c constants.c control.c conversions.c external.c integer.c linalg.c
  memref.c parallel.c print.c real.c reductions.c sparse.c tensor.c transfer.c vector.c views.c
)
