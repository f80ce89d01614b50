# What a function computes, as nests. graph.h tells how the parts fit together.
target_sources(compiler PRIVATE
  dependence.c fuse.c generic.c half_sums.c invariants.c match.c nest.c overlap.c padding.c read.c reshapes.c runs.c
  tensors.c view.c layouts/concat.c layouts/layouts.c layouts/permute.c
  layouts/placement.c layouts/slices.c
)
add_subdirectory(products)
