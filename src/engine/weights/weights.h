/* A loaded module's weights: where each comes from, and their replacement while others call it. */
#ifndef KW_ENGINE_WEIGHTS_WEIGHTS_H
#define KW_ENGINE_WEIGHTS_WEIGHTS_H

#include "engine/module.h"

/* Before linking: reads the object's table, if it has one, and gives the slots their addresses. An
 * interpreted module has no object, and gets all weights as one bundle. */
kw_error *kw_loaded_weights_create(kw_module *module);

/* After linking: fills the slots. */
kw_error *kw_loaded_weights_fill(kw_module *module, const kw_module_options *options);

void kw_loaded_weights_destroy(kw_module *module);

/* The address of an import that is a slot, or NULL. */
void *kw_loaded_weights_find(const kw_module *module, const char *symbol);

#endif
