# The compiler process: one static, position-dependent program, since loading shared libraries and
# relocating them is most of what LLVM's own tools spend on a small input.

kw_require(library KW_MLIR libmlir-22-dev libMLIRCAPIIR.a PATHS ${KW_LLVM_LIB} NO_DEFAULT_PATH)
kw_require(library KW_LLD_ELF liblld-22-dev liblldELF.a PATHS ${KW_LLVM_LIB} NO_DEFAULT_PATH)
file(GLOB mlir ${KW_LLVM_LIB}/libMLIR*.a)
list(FILTER mlir EXCLUDE REGEX Test)

add_executable(compiler answer.c entries.c inputs.c unit.c)
foreach(folder checks cpu cpu/loops driver gpu graph graph/loops idioms import interpret ir layers
    llvm lower math memory plan plan/loops shapes weights)
  add_subdirectory(${folder})
endforeach()

set(backends X86 AArch64 RISCV)
kw_link_backends(compiler TABLES ${backends})
target_link_libraries(compiler PRIVATE
  kw_format kw_target kernwright-opt_static ${mlir} ${KW_LLD_ELF} ${KW_LLVM_LIB}/liblldCommon.a)

# MLIR and lld start every back end that LLVM was built with. Empty starters keep the others out.
foreach(backend IN LISTS KW_ALL_BACKENDS)
  if(NOT backend IN_LIST backends)
    foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
      set(starter "void LLVMInitialize${backend}${part}(void)")
      string(APPEND starters "${starter};\n${starter} {}\n")
    endforeach()
  endif()
endforeach()
file(CONFIGURE OUTPUT absent_backends.c CONTENT "${starters}")
target_sources(compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/absent_backends.c)

target_link_options(compiler PRIVATE -static LINKER:--build-id=fast
  LINKER:--wrap=open,--wrap=opendir) # for inputs.c
set_target_properties(compiler PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/kernwright INSTALL_RPATH "")
