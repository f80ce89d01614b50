#include "compiler/idioms/idioms.h"
#include "compiler/import/scalarize.h"

/* On a device, a tensor of rank 0 between two kernels is better left there than read by the host.
 */
kw_error *kw_scalarize_tensors(kw_unit *unit) {
    if (!unit->on_vulkan)
        kw_scalarize(unit->module);
    else
        KW_EACH_UNDER (op, unit->module, "linalg.generic linalg.map linalg.reduce")
            kw_scalarize(*op);
    return NULL;
}
