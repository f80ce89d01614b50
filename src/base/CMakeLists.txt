kw_internal_library(kw_base
  arena.c clock.c error.c file.c home.c memory.c printable.c process.c suggest.c text.c vec.c
  version.c)
target_compile_definitions(kw_base PRIVATE
  KW_VERSION="${PROJECT_VERSION}" KW_PREFIX="${CMAKE_INSTALL_PREFIX}")
