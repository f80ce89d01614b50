# The only C++: what LLVM's C interface does not reach.

# The back ends that have a scheduling model of some CPU.
set(KW_SIMULATED_BACKENDS AArch64 AMDGPU ARM Mips PowerPC RISCV SystemZ X86 CACHE INTERNAL "")

add_library(kw_assembler OBJECT assembler.cpp fatal.cpp instructions.cpp scheduling.cpp)
target_link_libraries(kw_assembler PRIVATE kw_llvm_headers)
set_source_files_properties(assembler.cpp fatal.cpp objects.cpp PROPERTIES COMPILE_OPTIONS -fexceptions)

add_library(kernwright-mc SHARED init_hook.cpp objects.cpp
  ../loader/old_glibc.c ../loader/system.c)
target_link_libraries(kernwright-mc PRIVATE kw_assembler kw_base)
kw_link_backends(kernwright-mc TABLES ${KW_ALL_BACKENDS} ASSEMBLY ${KW_SIMULATED_BACKENDS})
kw_shared_library(kernwright-mc)
# LLVM's headers mark some inline functions for export, whatever the default visibility.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: kw_*; local: *; };\n")
target_link_options(kernwright-mc PRIVATE LINKER:-Bsymbolic
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
if(NOT SKBUILD) # they load sooner, but need glibc 2.36
  target_link_options(kernwright-mc PRIVATE LINKER:-z,pack-relative-relocs)
endif()
