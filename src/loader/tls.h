/* Lets an image, whose thread-locals are emulated, import a native one of a shared library. */
#ifndef KW_LOADER_TLS_H
#define KW_LOADER_TLS_H

#include "base/arena.h"
#include "runtime/tls.h"

/* `address` is the calling thread's copy, as dlsym gives it. NULL if that is no thread-local. */
kw_rt_tls_control *kw_tls_import(const void *address, kw_arena *arena);

#endif
