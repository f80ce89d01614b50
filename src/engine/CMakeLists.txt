target_sources(kw_core PRIVATE
  arguments.c
  bench.c
  call.c
  client.c
  compile.c
  copies.c
  device.c
  features.c
  imports.c
  interpreter.c
  key.c
  module.c
  profile.c
  progress.c
  weights/slots.c
  weights/supply.c
  weights/watched.c
  weights/weights.c
)
target_compile_definitions(kw_core PRIVATE KW_MLIR_LIBRARIES="${KW_LLVM_LIB}")
