# Math functions as inline code, for the CPU and for Vulkan devices.
target_sources(compiler PRIVATE
  choose.c define.c division.c exact.c exponential.c functions.c lanes.c polynomials.c trigonometric.c
)
