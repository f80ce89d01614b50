# From assembly or machine code to blocks. The library has these, and so has kernwright-mca.
set(sources block.c markers.c model.c normalize.c reader.c trial_parse.c waitcnt.c)
target_sources(kw_core PRIVATE ${sources} batch.c block_errors.c)
kw_internal_library(kw_assembly ${sources})
target_link_libraries(kw_assembly PUBLIC kw_target kw_format)
set_target_properties(kw_assembly PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(trial-parse trial_main.c)
target_link_libraries(trial-parse PRIVATE kw_assembly kernwright-mc)
set_target_properties(trial-parse PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/kernwright INSTALL_RPATH "$ORIGIN/../../lib")
