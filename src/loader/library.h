/* Shared libraries that kernels import from. One that has been opened stays in the process, since
 * it may have started threads. Safe from any thread. */
#ifndef KW_LOADER_LIBRARY_H
#define KW_LOADER_LIBRARY_H

#include <kernwright/error.h>

typedef struct kw_library kw_library;

/* Runs MLIR's init hook, if the library has one and no other module is using it. A library that
 * is `shared` lets those opened later import from it. */
kw_error *kw_library_open(const char *path, bool shared, kw_library **library);

/* The same for libmlir_c_runner_utils, but without the libMLIR and libLLVM that it asks for. */
kw_error *kw_library_open_lean(const char *path, kw_library **library);

/* NULL if it has none of that name. */
void *kw_library_symbol(const kw_library *library, const char *name);

/* Runs MLIR's destroy hook when the last user closes the library. */
void kw_library_close(kw_library *library);

#endif
