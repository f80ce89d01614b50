#include "bridge/mlir.h"

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/Dialect/Linalg/Transforms/Transforms.h>
#include <mlir/Dialect/Tensor/Transforms/Transforms.h>
#include <mlir/IR/DialectResourceBlobManager.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

using namespace mlir;

static MlirOperation parse(MlirContext context, MlirStringRef source, MlirStringRef file,
                           bool verifies) {
    ParserConfig config(unwrap(context), verifies);
    ModuleOp module = parseSourceString<ModuleOp>(unwrap(source), config, unwrap(file)).release();
    return wrap(module.getOperation());
}

MlirOperation kw_bridge_parse_module(MlirContext context, MlirStringRef source,
                                     MlirStringRef file) {
    return parse(context, source, file, true);
}

MlirOperation kw_bridge_parse_unverified(MlirContext context, MlirStringRef source,
                                         MlirStringRef file) {
    return parse(context, source, file, false);
}

MlirStringRef kw_bridge_raw_elements(MlirAttribute elements) {
    ArrayRef<char> bytes;
    if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(elements));
        dense && !dense.isSplat())
        bytes = dense.getRawData();
    else if (auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(elements)))
        bytes = resource.getData();
    return {bytes.data(), bytes.size()};
}

MlirAttribute kw_bridge_declare_resource(MlirType type, MlirStringRef name) {
    auto &resources = DenseResourceElementsHandle::getManagerInterface(unwrap(type).getContext());
    return wrap(DenseResourceElementsAttr::get(cast<ShapedType>(unwrap(type)),
                                               resources.insert(unwrap(name))));
}

MlirStringRef kw_bridge_resource_name(MlirAttribute resource) {
    return wrap(cast<DenseResourceElementsAttr>(unwrap(resource)).getRawHandle().getKey());
}

/* GCC takes the move of the blob's empty deleter for a read of what is uninitialized. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
void kw_bridge_fill_resource(MlirAttribute resource, MlirStringRef bytes) {
    AsmResourceBlob blob({bytes.data, bytes.length}, 16, nullptr, false);
    cast<DenseResourceElementsAttr>(unwrap(resource))
        .getRawHandle()
        .getResource()
        ->setBlob(std::move(blob));
}
#pragma GCC diagnostic pop

bool kw_bridge_reduces(MlirOperation op) {
    auto structured = dyn_cast<linalg::LinalgOp>(unwrap(op));
    return structured && structured.getNumReductionLoops();
}

bool kw_bridge_may_write(MlirOperation op, MlirValue buffer) {
    auto interface = dyn_cast<MemoryEffectOpInterface>(unwrap(op));
    if (!interface)
        return !unwrap(op)->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
    SmallVector<MemoryEffects::EffectInstance> effects;
    interface.getEffects(effects);
    return llvm::any_of(effects, [&](const auto &effect) {
        return isa<MemoryEffects::Write>(effect.getEffect()) &&
               (!effect.getValue() || effect.getValue() == unwrap(buffer));
    });
}

void kw_bridge_expand_linalg(MlirOperation module, kw_bridge_expansion_test *test) {
    RewritePatternSet patterns(unwrap(module)->getContext());
    linalg::populateFoldReshapeOpsByExpansionPatterns(patterns, [test](OpOperand *between) {
        Operation *producer = between->get().getDefiningOp(), *consumer = between->getOwner();
        if (isa<linalg::LinalgOp>(consumer))
            return test(wrap(consumer), between->getOperandNumber(), wrap(producer));
        auto op = dyn_cast_or_null<linalg::LinalgOp>(producer);
        return op && test(wrap(producer),
                          op.getNumDpsInputs() + cast<OpResult>(between->get()).getResultNumber(),
                          wrap(consumer));
    });
    tensor::populateFoldTensorEmptyPatterns(patterns);
    tensor::ExpandShapeOp::getCanonicalizationPatterns(patterns, patterns.getContext());
    tensor::CollapseShapeOp::getCanonicalizationPatterns(patterns, patterns.getContext());
    (void)applyPatternsGreedily(unwrap(module), std::move(patterns));
}
