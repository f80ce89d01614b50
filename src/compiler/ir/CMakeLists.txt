# Building and reading MLIR.
target_sources(compiler PRIVATE
  build.c census.c flow.c inspect.c map.c passes.c require.c ../../bridge/mlir.cpp
)
