# The optimizer alone. The archive leaves LLVM to whoever links it; the shared library names the
# system's shared LLVM, which a process holds only once.
set(sources opt.c ../base/error.c ../base/memory.c ../base/printable.c ../base/text.c
  ../base/vec.c)
add_library(kernwright-opt SHARED ${sources})
add_library(kernwright-opt_static STATIC ${sources})

kw_require(library KW_LLVM_SHARED llvm-22-dev LLVM PATHS ${KW_LLVM_LIB} NO_DEFAULT_PATH)
target_link_libraries(kernwright-opt PRIVATE kw_llvm_headers ${KW_LLVM_SHARED})
target_link_libraries(kernwright-opt_static PRIVATE $<BUILD_INTERFACE:kw_llvm_headers>)
set_target_properties(kernwright-opt_static PROPERTIES
  OUTPUT_NAME kernwright-opt EXPORT_COMPILE_COMMANDS OFF)
kw_shared_library(kernwright-opt)
