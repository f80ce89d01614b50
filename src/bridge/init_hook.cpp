#include "bridge/init_hook.h"

#include <llvm/ADT/StringMap.h>

void kw_llvm_run_init_hook(void *hook, void (*add)(void *, kw_span, void *), void *context) {
    llvm::StringMap<void *> symbols;
    reinterpret_cast<void (*)(llvm::StringMap<void *> &)>(hook)(symbols);
    for (const auto &symbol : symbols)
        add(context, {symbol.getKeyData(), symbol.getKeyLength()}, symbol.getValue());
}
