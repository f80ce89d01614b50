/* What the compiler needs of MLIR and its C interface lacks. */
#ifndef KW_BRIDGE_MLIR_H
#define KW_BRIDGE_MLIR_H

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Text or bytecode, as a module whose locations name `file`. Null after a diagnostic. */
MlirOperation kw_bridge_parse_module(MlirContext context, MlirStringRef source, MlirStringRef file);
MlirOperation kw_bridge_parse_unverified(MlirContext context, MlirStringRef source,
                                         MlirStringRef file);

/* Whether `op` itself, apart from its regions, declares a write to `buffer` or declares nothing. */
bool kw_bridge_may_write(MlirOperation op, MlirValue buffer);

/* The bytes of a `dense<...>` that is no splat, or of a `dense_resource`; else none. */
MlirStringRef kw_bridge_raw_elements(MlirAttribute elements);

/* A `dense_resource` with no data. Its name gets a suffix if the context has one of that name. */
MlirAttribute kw_bridge_declare_resource(MlirType type, MlirStringRef name);
MlirStringRef kw_bridge_resource_name(MlirAttribute resource);

/* The bytes are borrowed. */
void kw_bridge_fill_resource(MlirAttribute resource, MlirStringRef bytes);

/* Whether `op` is a linalg operation with a reduction among its loops. */
bool kw_bridge_reduces(MlirOperation op);

/* Asked whether `linalg` should take on the dimensions that `reshape`, beside it, has more of. */
typedef bool kw_bridge_expansion_test(MlirOperation linalg, intptr_t operand,
                                      MlirOperation reshape);

/* Moves reshapes of tensors past the linalg operations that pass the test. */
void kw_bridge_expand_linalg(MlirOperation module, kw_bridge_expansion_test *test);

#ifdef __cplusplus
}
#endif

#endif
