# unit/  cmocka programs over the library's code, plain and under sanitizers
# lit/   inputs with their expected output, for lit and FileCheck
# fuzz/  libFuzzer programs, which cli/test_fuzz.py runs
# cli/   pytest over the built programs, against NumPy and LLVM's tools
# vulkan/  one suite on several Vulkan drivers
# frameworks/  pytest with the real JAX and PyTorch, in an environment of its own
#
# Each finds its files by name, so adding a test is adding a file.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(python ${PROJECT_BINARY_DIR}/venv/bin/python)
add_custom_target(tests)
add_custom_target(sanitized-tests)

include(Sanitizers.cmake)

function(kw_run_as_test name goal)
  add_test(NAME ${name} COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
  set_tests_properties(${name} PROPERTIES
    LABELS ${goal} TIMEOUT 600 ENVIRONMENT KERNWRIGHT_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

function(kw_unit_test name source library)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_compile_definitions(${name} PRIVATE KW_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${library} cmocka)
  add_dependencies(tests ${name})
  kw_run_as_test(${name} tests)
endfunction()

# Adds the test <name>_<sanitizer>. The remaining arguments are kw_sanitized_program's.
function(kw_sanitized_test name sanitizer)
  kw_sanitized_program(${name}_${sanitizer} ${sanitizer} sanitized-tests ${ARGN} LINK -lcmocka)
  kw_run_as_test(${name}_${sanitizer} sanitized-tests)
endfunction()

file(GLOB units CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS units)
  cmake_path(GET source STEM name)
  kw_unit_test(${name} ${source} kernwright_static)
  kw_sanitized_test(${name} address SOURCES ${source})
endforeach()

foreach(name concurrency_test module_test threads_test)
  kw_sanitized_test(${name} thread SOURCES unit/${name}.c)
  set_property(TEST ${name}_thread APPEND PROPERTY ENVIRONMENT TSAN_OPTIONS=die_after_fork=0)
endforeach()

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.c)
add_custom_target(fuzzers)
add_dependencies(tests fuzzers)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  kw_sanitized_program(fuzz_${name} address fuzzers SOURCES ${source} LINK -fsanitize=fuzzer)
endforeach()
add_library(kw_fuzzers OBJECT EXCLUDE_FROM_ALL ${fuzzers}) # never built: it gives the linter flags

add_test(NAME lit COMMAND ${PROJECT_BINARY_DIR}/venv/bin/lit --verbose --succinct --no-progress-bar
  --show-unsupported --show-skipped --show-xfail # for scripts/check_skips.py
  --param build=${PROJECT_BINARY_DIR} --param llvm=${KW_LLVM_BIN} ${CMAKE_CURRENT_SOURCE_DIR}/lit)

file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
list(FILTER scripts EXCLUDE REGEX /test_vulkan_[^/]*$) # see vulkan/
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND ${python} -m pytest --quiet ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT KW_BUILD=${PROJECT_BINARY_DIR})
endforeach()

# In two halves and not file by file, since importing a framework takes seconds.
foreach(half "operators or jax" "not (operators or jax)")
  string(MAKE_C_IDENTIFIER "frameworks ${half}" name)
  add_test(NAME ${name} COMMAND ${PROJECT_BINARY_DIR}/frameworks/bin/python -m pytest --quiet
    -k ${half} ${CMAKE_CURRENT_SOURCE_DIR}/frameworks)
  set_tests_properties(${name} PROPERTIES LABELS frameworks TIMEOUT 900 ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;KERNWRIGHT_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache")
endforeach()

# The optimizer's example, linked both ways, for cli/test_opt.py to run and look into.
add_executable(optimize_static EXCLUDE_FROM_ALL ../examples/optimize.c)
add_executable(optimize_shared EXCLUDE_FROM_ALL ../examples/optimize.c)
target_link_libraries(optimize_static PRIVATE kernwright-opt_static kw_llvm_static)
target_link_libraries(optimize_shared PRIVATE kernwright-opt kw_llvm_headers ${KW_LLVM_SHARED})
set_target_properties(optimize_static PROPERTIES LINKER_LANGUAGE CXX EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(tests optimize_static optimize_shared)

# The simulator's example, for cli/test_mca.py to run.
add_executable(pipeline_listener EXCLUDE_FROM_ALL ../examples/pipeline_listener.c)
target_link_libraries(pipeline_listener PRIVATE kernwright)
add_dependencies(tests pipeline_listener)

if(TARGET kernwright-vulkan)
  add_subdirectory(vulkan)
endif()
