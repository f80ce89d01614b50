#include "bridge/bufferize.h"

#include <mlir/CAPI/IR.h>
#include <mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h>
#include <mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h>

using namespace mlir;
using namespace mlir::bufferization;

bool kw_bridge_bufferize_in_place(MlirOperation module) {
    OneShotBufferizationOptions options;
    options.bufferizeFunctionBoundaries = true;
    options.setFunctionBoundaryTypeConversion(LayoutMapOption::IdentityLayoutMap);
    options.unknownTypeConverterFn = [](TensorType type, Attribute space,
                                        const BufferizationOptions &) {
        return getMemRefTypeWithStaticIdentityLayout(type, space);
    };
    BufferizationState state;
    return succeeded(bufferizeModuleOp(unwrap(module), options, state));
}
