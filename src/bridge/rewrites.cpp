#include "bridge/rewrites.h"

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Pass.h>
#include <mlir/CAPI/Support.h>
#include <mlir/Pass/PassInstrumentation.h>
#include <mlir/Rewrite/PatternApplicator.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

using namespace mlir;

static kw_bridge_rewrite_filter *current_filter;

void kw_bridge_filter_rewrites(kw_bridge_rewrite_filter *filter) {
    current_filter = filter;
}

static StringRef name_of(const Pattern &pattern) {
    StringRef qualified = pattern.getDebugName().split('<').first;
    return qualified.empty() ? KW_UNNAMED : qualified.substr(qualified.rfind(':') + 1);
}

static bool allowed(Operation *op, StringRef pattern) {
    return !current_filter || current_filter(wrap(op), wrap(pattern));
}

/* Every folder and pattern is reached through one of these functions of MLIR's, and none has a
 * hook. The linker's --wrap sends their callers here; the build defines their mangled names. */
using Folded = SmallVectorImpl<OpFoldResult>;
using Sizes = SmallVector<SmallVector<OpFoldResult>>;
using Test = function_ref<bool(const Pattern &)>;
using OnFailure = function_ref<void(const Pattern &)>;
using OnSuccess = function_ref<LogicalResult(const Pattern &)>;

namespace stock {
LogicalResult fold(Operation *, Folded &) __asm__("__real_" KW_FOLD);
LogicalResult fold(Operation *, ArrayRef<Attribute>, Folded &) __asm__("__real_" KW_FOLD_WITH);
LogicalResult apply(PatternApplicator *, Operation *, PatternRewriter &, Test, OnFailure,
                    OnSuccess) __asm__("__real_" KW_APPLY);
LogicalResult tidy(RewriterBase &, MutableArrayRef<Region>, bool) __asm__("__real_" KW_TIDY);
LogicalResult measure(OpState *, OpBuilder &, Sizes &) __asm__("__real_" KW_MEASURE);
} // namespace stock

namespace filtered {
LogicalResult fold(Operation *, Folded &) __asm__("__wrap_" KW_FOLD);
LogicalResult fold(Operation *, ArrayRef<Attribute>, Folded &) __asm__("__wrap_" KW_FOLD_WITH);
LogicalResult apply(PatternApplicator *, Operation *, PatternRewriter &, Test, OnFailure,
                    OnSuccess) __asm__("__wrap_" KW_APPLY);
LogicalResult tidy(RewriterBase &, MutableArrayRef<Region>, bool) __asm__("__wrap_" KW_TIDY);
LogicalResult measure(OpState *, OpBuilder &, Sizes &) __asm__("__wrap_" KW_MEASURE);
} // namespace filtered

LogicalResult filtered::fold(Operation *op, Folded &results) {
    return allowed(op, KW_FOLDER) ? stock::fold(op, results) : failure();
}

LogicalResult filtered::fold(Operation *op, ArrayRef<Attribute> operands, Folded &results) {
    return allowed(op, KW_FOLDER) ? stock::fold(op, operands, results) : failure();
}

LogicalResult filtered::apply(PatternApplicator *applicator, Operation *op,
                              PatternRewriter &rewriter, Test test, OnFailure on_failure,
                              OnSuccess on_success) {
    auto both = [&](const Pattern &pattern) {
        return allowed(op, name_of(pattern)) && (!test || test(pattern));
    };
    return stock::apply(applicator, op, rewriter, both, on_failure, on_success);
}

LogicalResult filtered::tidy(RewriterBase &rewriter, MutableArrayRef<Region> regions, bool merge) {
    merge = merge && !regions.empty() && allowed(regions.front().getParentOp(), KW_BLOCK_MERGING);
    return stock::tidy(rewriter, regions, merge);
}

LogicalResult filtered::measure(OpState *linalg, OpBuilder &builder, Sizes &sizes) {
    return allowed(*linalg, KW_RESULT_SIZES) ? stock::measure(linalg, builder, sizes) : failure();
}

/* MLIR takes `x + (x floordiv c * c - 1)` for `x mod c`, even as it parses. The same sum is safe
 * with its constant added last. */
AffineExpr stock_sum(const AffineExpr *, AffineExpr) __asm__("__real_" KW_AFFINE_SUM);
AffineExpr safe_sum(const AffineExpr *, AffineExpr) __asm__("__wrap_" KW_AFFINE_SUM);

AffineExpr safe_sum(const AffineExpr *lhs, AffineExpr rhs) {
    auto inner = dyn_cast<AffineBinaryOpExpr>(rhs);
    if (!inner || rhs.getKind() != AffineExprKind::Add || inner.getRHS() != -1)
        return stock_sum(lhs, rhs);
    AffineExpr variables = safe_sum(lhs, inner.getLHS());
    return stock_sum(&variables, inner.getRHS());
}

namespace {

struct Canonicalizer : PassWrapper<Canonicalizer, OperationPass<>> {
    MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Canonicalizer)

    Canonicalizer(const char *name, kw_bridge_pattern_choice *choice)
        : name(name), choice(choice) {}

    StringRef getArgument() const override {
        return name;
    }

    LogicalResult initialize(MLIRContext *context) override {
        RewritePatternSet chosen(context);
        auto choose = [&](StringRef owner, function_ref<void(RewritePatternSet &)> populate) {
            if (!choice(wrap(owner), {}))
                return;
            RewritePatternSet all(context);
            populate(all);
            for (auto &pattern : all.getNativePatterns())
                if (choice(wrap(owner), wrap(name_of(*pattern))))
                    chosen.add(std::move(pattern));
        };
        for (Dialect *dialect : context->getLoadedDialects())
            choose(dialect->getNamespace(),
                   [&](auto &set) { dialect->getCanonicalizationPatterns(set); });
        for (RegisteredOperationName op : context->getRegisteredOperations())
            choose(op.getStringRef(),
                   [&](auto &set) { op.getCanonicalizationPatterns(set, context); });
        patterns = std::move(chosen);
        return success();
    }

    void runOnOperation() override {
        GreedyRewriteConfig config;
        config.setUseTopDownTraversal().setRegionSimplificationLevel(
            GreedySimplifyRegionLevel::Normal);
        (void)applyPatternsGreedily(getOperation(), patterns, config);
    }

    const char *name;
    kw_bridge_pattern_choice *choice;
    FrozenRewritePatternSet patterns;
};

struct Listener : PassInstrumentation {
    Listener(kw_bridge_pass_listener *listener, void *context)
        : listener(listener), context(context) {}

    void runBeforePass(Pass *pass, Operation *) override {
        tell(pass, false);
    }

    void runAfterPass(Pass *pass, Operation *) override {
        tell(pass, true);
    }

    /* The adaptor that runs a nested pipeline has no name. */
    void tell(Pass *pass, bool finished) {
        if (!pass->getArgument().empty())
            listener(wrap(pass->getArgument()), finished, context);
    }

    kw_bridge_pass_listener *listener;
    void *context;
};

} // namespace

void kw_bridge_register_canonicalizer(const char *name, kw_bridge_pattern_choice *choice) {
    registerPass([=] { return std::make_unique<Canonicalizer>(name, choice); });
}

void kw_bridge_listen_to_passes(MlirPassManager manager, kw_bridge_pass_listener *listener,
                                void *context) {
    unwrap(manager)->addInstrumentation(std::make_unique<Listener>(listener, context));
}

bool kw_bridge_regions_are_equivalent(MlirRegion x, MlirRegion y) {
    return OperationEquivalence::isRegionEquivalentTo(unwrap(x), unwrap(y),
                                                      OperationEquivalence::IgnoreLocations);
}
