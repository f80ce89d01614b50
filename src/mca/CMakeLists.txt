add_executable(kernwright-mca main.c settings.c)
target_link_libraries(kernwright-mca PRIVATE kw_sim kw_flags)

# A wheel saves 8 MiB by letting it load libkernwright-mc, and starts it through Python anyway.
if(NOT SKBUILD)
  # Static and not position-independent: most runs are over in less time than relocation would take.
  target_link_libraries(kernwright-mca PRIVATE kw_assembler)
  kw_link_backends(kernwright-mca ASSEMBLY ${KW_SIMULATED_BACKENDS})
  target_link_options(kernwright-mca PRIVATE -static)
endif()
