# Sizes, bounds and assertions.
target_sources(compiler PRIVATE
  bounds.c sizes.c
)
