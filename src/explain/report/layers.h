#ifndef KW_EXPLAIN_REPORT_LAYERS_H
#define KW_EXPLAIN_REPORT_LAYERS_H

#include "base/json.h"

#include <kernwright/layers.h>

/* What kw_layers_json prints. */
json_t *kw_layers_array(const kw_layers *layers);

#endif
