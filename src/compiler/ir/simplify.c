/* `simplify` folds, erases dead code, and applies those of MLIR's canonicalization patterns that
 * are listed here. A pattern is listed because a later step reads the form that it leaves: static
 * shapes, composed views, no empty control flow. Arithmetic is left to LLVM. */
#include "compiler/ir/passes.h"

#include "bridge/rewrites.h"
#include "compiler/ir/inspect.h"

#define DEAD_VALUES " MakeRegionBranchOpSuccessorInputsDead RemoveDeadRegionBranchOpSuccessorInputs"
#define RESHAPES                                                                                   \
    " ComposeReassociativeReshapeOps ComposeExpandOfCollapseOp ComposeCollapseOfExpandOp"

static const struct {
    const char *owners; /* operations, or dialects by their bare names */
    const char *patterns;
} trusted[] = {
    {"affine.apply affine.load affine.store affine.min affine.max",
     "SimplifyAffineOp CanonicalizeSingleResultAffineMinMaxOp"},
    {"affine.if", "SimplifyDeadElse"},

    {"bufferization.alloc_tensor", "FoldDimOfAllocTensorOp ReplaceStaticShapeDims"},
    {"bufferization.to_tensor", "DimOfToTensorFolder"},
    {"bufferization.to_buffer", "DimOfCastOp ToBufferOfCast ToBufferToTensorFolding"},
    {"bufferization.dealloc", "EraseEmptyDealloc EraseAlwaysFalseDealloc"},

    {"cf.assert cf.br func.call_indirect", KW_UNNAMED},
    {"cf.cond_br", "SimplifyConstCondBranchPred"},
    {"gpu.launch", "FoldLaunchArguments"},

    {"linalg", "EraseDeadLinalgOp FoldTensorCastConsumerOp InferStaticShapeOfOperands"},
    {"linalg.generic linalg.broadcast", "EraseIdentityLinalgOp"},
    {"linalg.copy", "EraseSelfCopy"},
    {"linalg.fill", "FoldFillWithTensorExtract FoldFillWithTensorReshape FoldFillWithTranspose"},
    {"linalg.transpose", "FoldTransposeWithTranspose"},

    {"memref.alloc memref.alloca", "SimplifyAllocConst SimplifyDeadAlloc"},
    {"memref.copy", "FoldEmptyCopy FoldSelfCopy"},
    {"memref.subview", "OpWithOffsetSizesAndStridesConstantArgumentFolder "
                       "SubViewOpMemRefCastFolder TrivialSubViewOpFolder"},
    {"memref.expand_shape memref.collapse_shape", "CollapseShapeOpMemRefCastFolder" RESHAPES},

    {"scf.execute_region", "SingleBlockExecuteInliner"},
    {"scf.for", "SimplifyTrivialLoops" DEAD_VALUES},
    {"scf.forall", "DimOfForallOp ForallOpControlOperandsFolder"},
    {"scf.if", "RemoveStaticCondition RemoveEmptyElseBranch ConvertTrivialIfToSelect" DEAD_VALUES},
    {"scf.index_switch", "FoldConstantCase" DEAD_VALUES},
    {"scf.parallel", "ParallelOpSingleOrZeroIterationDimsFolder MergeNestedParallelLoops"},
    {"scf.while", DEAD_VALUES},

    {"tensor", "FoldTensorCastProducerOp"},
    {"tensor.cast", "ChainedTensorCast"},
    {"tensor.concat", "SingleInputConcatOp"},
    {"tensor.dim", "DimOfCastOp DimOfDestStyleOp"},
    {"tensor.empty",
     "FoldEmptyTensorWithCastOp FoldEmptyTensorWithDimOp ReplaceEmptyTensorStaticShapeDims"},
    {"tensor.expand_shape tensor.collapse_shape",
     "FoldReshapeWithConstant FoldCollapseOfCastOp" RESHAPES},
    {"tensor.extract", "ExtractFromTensorCast"},
    {"tensor.extract_slice",
     "OpWithOffsetSizesAndStridesConstantArgumentFolder ExtractSliceOpCastFolder"},
    {"tensor.insert_slice tensor.parallel_insert_slice",
     "InsertSliceOpConstantArgumentFolder InsertSliceOpCastFolder"},
    {"tensor.pad", "FoldStaticZeroPadding FoldSourceTensorCast FoldStaticPadding"},

    {"vector.create_mask", "CreateMaskFolder"},
    {"vector.mask", "CanonializeEmptyMaskOp"},
    {"vector.maskedload vector.maskedstore", "MaskedLoadFolder MaskedStoreFolder"},
};

static bool is_trusted(MlirStringRef owner, MlirStringRef pattern) {
    for (size_t i = 0; i < KW_COUNT(trusted); i++)
        if (kw_is_listed(kw_span_of_ref(owner), trusted[i].owners) &&
            (!pattern.length || kw_is_listed(kw_span_of_ref(pattern), trusted[i].patterns)))
            return true;
    return false;
}

void kw_register_simplify(void) {
    kw_bridge_register_canonicalizer("simplify", is_trusted);
}
