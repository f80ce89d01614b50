# Both sides of the socket compile these: the library here, and the compiler process.
set(sources elf.c export.c hash.c inputs.c interpretation.c job.c lines.c manifest.c offload.c
  options.c weights/bundle.c weights/safetensors.c weights/table.c wire.c)
target_sources(kw_core PRIVATE ${sources})
kw_internal_library(kw_format ${sources})
target_link_libraries(kw_format PUBLIC kw_base kw_jansson)
set_target_properties(kw_format PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
