# Keeps large constants out of the code, and has the work on them done once.
target_sources(compiler PRIVATE
  bundle.c extract.c hoist.c literals.c numbers.c once.c records.c slots.c
)
