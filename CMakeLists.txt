cmake_minimum_required(VERSION 3.25)
project(Kernwright VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Conventions)
include(Dependencies)
include(Tables)

option(KW_TARGET_ONLY "Build only libkernwright-target, against any LLVM from 14 on" OFF)
if(KW_TARGET_ONLY)
  include(TargetOnly)
  return()
endif()

# The code of libkernwright. Each folder under src/ adds its own files.
add_library(kw_core OBJECT)
target_link_libraries(kw_core PUBLIC kw_jansson m)

add_subdirectory(src/base)
add_subdirectory(src/format)
add_subdirectory(src/bridge)
add_subdirectory(src/target)
add_subdirectory(src/opt)
add_subdirectory(src/array)
add_subdirectory(src/runtime)
add_subdirectory(src/compiler)
add_subdirectory(src/loader)
add_subdirectory(src/cache)
add_subdirectory(src/engine)
add_subdirectory(src/listeners)
add_subdirectory(src/stop)
add_subdirectory(src/vulkan)
add_subdirectory(src/assembly)
add_subdirectory(src/sim)
add_subdirectory(src/hardware)
add_subdirectory(src/explain)
add_subdirectory(src/export)
add_subdirectory(src/cli)
add_subdirectory(src/mca)

add_library(kernwright SHARED $<TARGET_OBJECTS:kw_core> $<TARGET_OBJECTS:kw_base>)
add_library(kernwright_static STATIC $<TARGET_OBJECTS:kw_core> $<TARGET_OBJECTS:kw_base>)
target_link_libraries(kernwright PRIVATE kw_jansson m)
target_link_libraries(kernwright_static PUBLIC
  $<BUILD_INTERFACE:kw_jansson> $<INSTALL_INTERFACE:jansson> m)
set_target_properties(kernwright PROPERTIES INSTALL_RPATH "") # which would only slow its start
set_target_properties(kernwright_static PROPERTIES OUTPUT_NAME kernwright)
kw_shared_library(kernwright)
# Versioned symbols keep our __jit_debug_descriptor and libLLVM's from standing in for each other.
target_link_options(kernwright PRIVATE LINKER:--default-symver)

add_subdirectory(python)
include(Install)

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
