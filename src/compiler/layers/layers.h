/* A model is a module with several launches. Its equal layers get one copy of their code, and each
 * tells the runtime when it begins, so that a profile can still tell them apart. */
#ifndef KW_COMPILER_LAYERS_LAYERS_H
#define KW_COMPILER_LAYERS_LAYERS_H

#include "compiler/unit.h"

/* While the operations still have the shapes that the source gave them. */
kw_step kw_describe_operations;

/* Once they are launches. */
kw_step kw_share_layers;

#endif
