target_sources(kw_core PRIVATE export.c header.c)
kw_embed(kw_core preamble.h.in)

# What an exported file carries besides its kernel: libexec/kernwright/runtime-ARCHITECTURE.a. Each
# function has a section of its own, so that the linker keeps only what a kernel uses.
set(carried
  export/inside/cpu.c export/inside/entry.c export/inside/nonshared.c
  engine/arguments.c engine/call.c engine/copies.c array/array.c array/element.c
  format/export.c format/manifest.c format/wire.c)
file(GLOB whole_folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
  ../base/*.c ../runtime/*.c ../runtime/*/*.c)
list(APPEND carried ${whole_folders})
list(REMOVE_ITEM carried runtime/symbols.c)
if(TARGET kw_vulkan)
  get_target_property(own kw_vulkan SOURCES)
  get_target_property(shared kw_vulkan_support SOURCES)
  foreach(source IN LISTS own shared)
    cmake_path(SET source NORMALIZE vulkan/${source})
    list(APPEND carried ${source})
  endforeach()
  list(REMOVE_DUPLICATES carried)
  set(vulkan_flags -idirafter${KW_VULKAN_HEADERS} -idirafter${KW_SPIRV_HEADERS})
endif()

kw_require(program KW_CLANG clang-22 clang PATHS ${KW_LLVM_BIN} NO_DEFAULT_PATH)
kw_require(program KW_LLVM_AR llvm-22 llvm-ar PATHS ${KW_LLVM_BIN} NO_DEFAULT_PATH)

function(kw_carried_runtime architecture)
  set(flags --target=${architecture}-linux-gnu ${ARGN} -std=gnu17 -O2 -fPIC -fvisibility=hidden
    -ffunction-sections -fdata-sections -fno-addrsig -femulated-tls
    ${vulkan_flags} -D_GNU_SOURCE -DKW_RT_STANDALONE -I${PROJECT_SOURCE_DIR}/include
    -I${PROJECT_SOURCE_DIR}/src "-D$<JOIN:$<TARGET_PROPERTY:kw_base,COMPILE_DEFINITIONS>,$<SEMICOLON>-D>")
  if(NOT architecture STREQUAL CMAKE_SYSTEM_PROCESSOR)
    set(headers /usr/${architecture}-linux-gnu/include)
    if(NOT EXISTS ${headers}/stdlib.h)
      message(STATUS "No export for ${architecture}: its libc6-dev-*-cross package is missing")
      return()
    endif()
    list(APPEND flags -nostdlibinc -isystem ${headers} -idirafter /usr/include)
  endif()

  foreach(source IN LISTS carried)
    string(MAKE_C_IDENTIFIER ${architecture}/${source} part)
    add_custom_command(OUTPUT ${part}.o DEPFILE ${part}.d DEPENDS ../${source}
      COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${KW_CLANG} "${flags}" -MD -MF ${part}.d
              -c ${PROJECT_SOURCE_DIR}/src/${source} -o ${part}.o
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND parts ${part}.o)
  endforeach()
  set(runtime ${PROJECT_BINARY_DIR}/libexec/kernwright/runtime-${architecture}.a)
  add_custom_command(OUTPUT ${runtime} DEPENDS ${parts}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${runtime} COMMAND ${KW_LLVM_AR} qc ${runtime} ${parts})
  add_custom_target(runtime-${architecture} ALL DEPENDS ${runtime})
endfunction()

kw_carried_runtime(x86_64)
kw_carried_runtime(aarch64 -mno-outline-atomics) # their helpers are in no shared library
kw_carried_runtime(riscv64 -march=rv64imafdc -mabi=lp64d)

# Never built: it gives the linter the flags for the files that only clang compiles above.
add_library(kw_export_inside OBJECT EXCLUDE_FROM_ALL inside/cpu.c inside/entry.c inside/nonshared.c)
