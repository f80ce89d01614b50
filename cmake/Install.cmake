# `cmake --install` and CPack. The tree is relocatable: its parts find each other by relative path.
# In a wheel, the prefix is the Python package's own folder.

include(CMakePackageConfigHelpers)

# What programs link: Kernwright::kernwright, ::static, ::opt, ::opt_static and ::vulkan.
set(linkable kernwright kernwright_static kernwright-opt_static)
if(TARGET kernwright-vulkan)
  list(APPEND linkable kernwright-vulkan)
endif()
if(NOT SKBUILD)
  list(APPEND linkable kernwright-opt) # it needs LLVM, and nothing in a wheel does
endif()
foreach(library IN LISTS linkable)
  string(REGEX REPLACE "^kernwright[-_]" "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
endforeach()
install(TARGETS ${linkable} EXPORT kernwright
  LIBRARY DESTINATION lib ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/kernwright DESTINATION include)

install(TARGETS kernwright-mc LIBRARY DESTINATION lib)
install(TARGETS kernwright_cli kernwright-mca RUNTIME DESTINATION bin)
install(TARGETS compiler trial-parse RUNTIME DESTINATION libexec/kernwright)
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec/kernwright DESTINATION libexec
  FILES_MATCHING PATTERN *.a)

install(EXPORT kernwright NAMESPACE Kernwright:: FILE kernwright-config.cmake
  DESTINATION lib/cmake/kernwright)
write_basic_package_version_file(kernwright-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/kernwright-config-version.cmake DESTINATION lib/cmake/kernwright)

configure_file(packaging/kernwright.pc.in kernwright.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kernwright.pc DESTINATION lib/pkgconfig)

add_custom_command(OUTPUT kernwright.1 DEPENDS kernwright_cli kernwright-mca packaging/make-manual
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/make-manual $<TARGET_FILE:kernwright_cli> > kernwright.1)
add_custom_target(manual ALL DEPENDS kernwright.1)
install(FILES ${PROJECT_BINARY_DIR}/kernwright.1 DESTINATION share/man/man1)
install(FILES ${PROJECT_BINARY_DIR}/kernwright.1 DESTINATION share/man/man1 RENAME kernwright-mca.1)
install(FILES packaging/completion.bash DESTINATION share/bash-completion/completions
  RENAME kernwright)
install(FILES LICENSE DESTINATION share/doc/kernwright RENAME copyright)
install(FILES NOTICE DESTINATION share/doc/kernwright)
install(DIRECTORY docs/ examples DESTINATION share/doc/kernwright PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME kernwright)
set(CPACK_PACKAGE_CONTACT "The Kernwright project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Run, measure, explain and ship MLIR and LLVM IR kernels")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The command line, the C libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libvulkan1, libllvm22, libmlir-22, libjansson-dev")
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_STRIP_FILES ON)
include(CPack)
