# The Vulkan runtime's own tests, and the example that cli/test_vulkan_devices.py runs.

set(saxpy ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/saxpy.spv)
set(shader ${PROJECT_SOURCE_DIR}/examples/saxpy.comp)
add_custom_command(OUTPUT ${saxpy} DEPENDS ${shader}
  COMMAND glslangValidator --quiet -V ${shader} -o ${saxpy})
add_custom_target(saxpy DEPENDS ${saxpy})

add_executable(own_spirv EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/own_spirv.c)
target_link_libraries(own_spirv PRIVATE kernwright-vulkan kernwright)
add_dependencies(tests own_spirv saxpy)

kw_unit_test(vulkan_test runtime_test.c "kw_vulkan;kw_vulkan_support;kw_base")
get_target_property(sources kw_vulkan SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/vulkan/)
kw_sanitized_test(vulkan_test address SOURCES runtime_test.c ${sources}
  FLAGS -idirafter${KW_VULKAN_HEADERS} -idirafter${KW_SPIRV_HEADERS})
add_dependencies(vulkan_test saxpy)
add_dependencies(build_vulkan_test_address saxpy)

set_property(TEST vulkan_test APPEND PROPERTY ENVIRONMENT
  VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
  VK_LAYER_MESSAGE_ID_FILTER=0x7f1922d7 # see cli/vulkan_checks.py
  VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set_tests_properties(vulkan_test PROPERTIES FAIL_REGULAR_EXPRESSION Validation)
# Mesa leaks as it is unloaded.
set_property(TEST vulkan_test_address APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

add_custom_target(vulkan-tests)
