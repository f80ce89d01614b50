/* MLIR's rewriting of operations on tensors into operations on memrefs, without its analysis. */
#ifndef KW_BRIDGE_BUFFERIZE_H
#define KW_BRIDGE_BUFFERIZE_H

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every operation writes its destination in place. Functions take and return memrefs in row-major
 * order. False after a diagnostic. */
bool kw_bridge_bufferize_in_place(MlirOperation module);

#ifdef __cplusplus
}
#endif

#endif
