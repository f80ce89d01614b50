# Sizes, bounds and assertions.
target_sources(compiler PRIVATE
  accesses.c assertions.c bodies.c bounds.c checker.c inline.c layouts.c linear.c loops.c
  prover.c shapes.c sizes.c symbolic.c versions.c
)
