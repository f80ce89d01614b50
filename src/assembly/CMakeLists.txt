# From assembly or machine code to blocks. The library has these, and so has kernwright-mca.
set(sources block.c markers.c model.c normalize.c reader.c trial_parse.c waitcnt.c)
target_sources(kw_core PRIVATE ${sources} batch.c block_errors.c)
kw_internal_library(kw_assembly ${sources})
target_link_libraries(kw_assembly PUBLIC kw_target kw_base)
set_target_properties(kw_assembly PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
