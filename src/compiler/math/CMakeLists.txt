# Math functions as inline code.
target_sources(compiler PRIVATE
  choose.c define.c exponential.c functions.c lanes.c polynomials.c trigonometric.c
)
