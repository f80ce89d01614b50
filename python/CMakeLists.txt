# The Python package. pip builds it through scikit-build-core. In a checkout it is built into
# build/python as soon as build/venv has NumPy, and that environment finds it there.

if(NOT SKBUILD)
  file(GLOB environment CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/venv/test.installed)
  if(NOT environment)
    return()
  endif()
  set(Python_EXECUTABLE ${PROJECT_BINARY_DIR}/venv/bin/python)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
  message(FATAL_ERROR "Python's headers were not found. On Debian, install python3-dev.")
endif()

set(package ${PROJECT_BINARY_DIR}/python/kernwright)
file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
Python_add_library(_core MODULE WITH_SOABI ${sources})
target_link_libraries(_core PRIVATE kernwright kw_format kw_base Python::NumPy)
target_compile_options(_core PRIVATE -fno-plt) # the limited API has calls in place of macros
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib" SUFFIX .abi3.so)
  install(TARGETS _core LIBRARY DESTINATION .)
  return()
endif()

# The package's folder is the installation's prefix, here as in a wheel.
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/../../lib")
file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS kernwright/*)
foreach(part IN LISTS parts ITEMS ${PROJECT_BINARY_DIR}/bin)
  cmake_path(GET part FILENAME name)
  if(NOT name STREQUAL __pycache__)
    file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
  endif()
endforeach()
file(CONFIGURE OUTPUT ${Python_SITELIB}/kernwright.pth CONTENT "../../../../python\n")
