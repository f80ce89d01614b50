# libkernwright-vulkan. It needs only headers to build, and opens Vulkan's loader as it runs.

find_path(KW_VULKAN_HEADERS vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
find_path(KW_SPIRV_HEADERS spirv/unified1/spirv.h HINTS $ENV{VULKAN_SDK}/include)
if(NOT KW_VULKAN_HEADERS OR NOT KW_SPIRV_HEADERS)
  message(STATUS "Building without Vulkan. For it, install libvulkan-dev and spirv-headers, "
                 "or set VULKAN_SDK.")
  return()
endif()

add_library(kw_vulkan OBJECT
  adapter.c buffer.c capabilities.c device.c driver.c kernel.c matrices.c pipeline_cache.c pool.c
  recording.c shader.c stream.c
  offload/fill.c offload/host.c offload/kept.c offload/launch.c
  offload/mgpu.c offload/mirror.c offload/program.c offload/service.c offload/session.c
  offload/shared.c offload/specialize.c
)
target_include_directories(kw_vulkan SYSTEM PUBLIC ${KW_VULKAN_HEADERS} ${KW_SPIRV_HEADERS})

# What it shares with libkernwright, which it cannot assume to be there.
kw_internal_library(kw_vulkan_support
  ../cache/cache.c ../format/hash.c ../loader/object.c ../format/offload.c ../format/wire.c)
set_target_properties(kw_vulkan_support PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(kernwright-vulkan SHARED $<TARGET_OBJECTS:kw_vulkan>)
target_link_libraries(kernwright-vulkan PRIVATE kw_vulkan_support kw_base)
kw_shared_library(kernwright-vulkan)
