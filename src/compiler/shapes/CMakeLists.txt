# What dynamic sizes have in common.
target_sources(compiler PRIVATE broadcasts.c integers.c monomial.c reshapes.c sizes.c unify.c)
