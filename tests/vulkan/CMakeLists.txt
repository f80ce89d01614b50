# The Vulkan suite: the runtime's own tests and cli/test_vulkan_*.py on each driver, and then
# test_kernels.py over all that those compiled.

set(saxpy ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/saxpy.spv)
set(shader ${PROJECT_SOURCE_DIR}/examples/saxpy.comp)
add_custom_command(OUTPUT ${saxpy} DEPENDS ${shader}
  COMMAND glslangValidator --quiet -V ${shader} -o ${saxpy})
add_custom_target(saxpy DEPENDS ${saxpy})

add_executable(own_spirv EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/own_spirv.c)
target_link_libraries(own_spirv PRIVATE kernwright-vulkan kernwright)

add_executable(vulkan_test EXCLUDE_FROM_ALL runtime_test.c)
add_executable(compile_kernels EXCLUDE_FROM_ALL compile_kernels.c)
target_link_libraries(vulkan_test PRIVATE kw_vulkan kw_vulkan_support kw_base cmocka)
target_link_libraries(compile_kernels PRIVATE kw_vulkan kw_vulkan_support kw_base)
add_custom_target(vulkan-tests)
add_dependencies(vulkan-tests vulkan_test compile_kernels own_spirv saxpy)

get_target_property(sources kw_vulkan SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/vulkan/)
kw_sanitized_test(vulkan_test address SOURCES runtime_test.c ${sources}
  FLAGS -idirafter${KW_VULKAN_HEADERS} -idirafter${KW_SPIRV_HEADERS})
add_dependencies(build_vulkan_test_address saxpy)
# Mesa leaks as it is unloaded.
set_property(TEST vulkan_test_address APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

set(cache ${CMAKE_CURRENT_BINARY_DIR}/cache)
add_test(NAME vulkan.empty_cache COMMAND ${CMAKE_COMMAND} -E rm -rf ${cache})
set_tests_properties(vulkan.empty_cache PROPERTIES LABELS vulkan FIXTURES_SETUP vulkan_cache)

# Adds the test <driver>.<name>. The remaining arguments are its command.
function(kw_driver_test driver name)
  add_test(NAME ${driver}.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-driver ${driver} ${ARGN})
  set_tests_properties(${driver}.${name} PROPERTIES
    LABELS vulkan TIMEOUT 900 FIXTURES_REQUIRED vulkan_cache ENVIRONMENT
    "KW_BUILD=${PROJECT_BINARY_DIR};KERNWRIGHT_CACHE=${cache};KW_VULKAN_SUITE_CACHE=${cache}")
endfunction()

set(KW_VULKAN_DRIVERS "lavapipe;newest-lavapipe;swiftshader"
  CACHE STRING "What the Vulkan suite runs on; see tests/vulkan/with-driver")
file(GLOB scripts CONFIGURE_DEPENDS ../cli/test_vulkan_*.py)
kw_driver_test(radv test_kernels
  ${python} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR}/test_kernels.py)
foreach(driver IN LISTS KW_VULKAN_DRIVERS)
  kw_driver_test(${driver} vulkan_test ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/vulkan_test)
  set_tests_properties(${driver}.vulkan_test PROPERTIES FAIL_REGULAR_EXPRESSION Validation)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    kw_driver_test(${driver} ${name} ${python} -m pytest --quiet ${script})
    set_tests_properties(${driver}.${name} PROPERTIES RESOURCE_LOCK ${name}) # to compile it once
    set_property(TEST radv.test_kernels APPEND PROPERTY DEPENDS ${driver}.${name})
    # A discrete GPU's memory is out of the host's reach, so one driver plays that part.
    if(driver STREQUAL newest-lavapipe)
      set_property(TEST ${driver}.${name} APPEND PROPERTY ENVIRONMENT KERNWRIGHT_VULKAN_STAGED=1)
    endif()
  endforeach()
endforeach()
