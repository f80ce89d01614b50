/* MLIR's way for a library to export symbols: a hook that fills an llvm::StringMap<void *>. */
#ifndef KW_BRIDGE_INIT_HOOK_H
#define KW_BRIDGE_INIT_HOOK_H

#include <kernwright/api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls `hook`, and then `add` for each symbol that it exported. */
KW_API void kw_llvm_run_init_hook(void *hook,
                                  void (*add)(void *context, kw_span name, void *address),
                                  void *context);

#ifdef __cplusplus
}
#endif

#endif
