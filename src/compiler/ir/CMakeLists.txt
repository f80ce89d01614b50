# Building and reading MLIR.
target_sources(compiler PRIVATE
  build.c census.c combiners.c control.c flow.c index.c inspect.c map.c ops.c passes.c
  require.c simplify.c types.c ../../bridge/mlir.cpp ../../bridge/rewrites.cpp
)

# bridge/rewrites.cpp stands between MLIR's passes and the functions that apply a folder or pattern.
set(FOLD _ZN4mlir9Operation4foldERN4llvm15SmallVectorImplINS_12OpFoldResultEEE)
set(FOLD_WITH
  _ZN4mlir9Operation4foldEN4llvm8ArrayRefINS_9AttributeEEERNS1_15SmallVectorImplINS_12OpFoldResultEEE)
string(CONCAT APPLY _ZN4mlir17PatternApplicator15matchAndRewriteEPNS_9OperationERNS_15PatternRewriterE
  N4llvm12function_refIFbRKNS_7PatternEEEENS6_IFvS9_EEENS6_IFNS5_13LogicalResultES9_EEE)
set(AFFINE_SUM _ZNK4mlir10AffineExprplES0_)
set(TIDY _ZN4mlir15simplifyRegionsERNS_12RewriterBaseEN4llvm15MutableArrayRefINS_6RegionEEEb)
string(CONCAT MEASURE _ZN4mlir6linalg8LinalgOp17reifyResultShapesERNS_9OpBuilderERN4llvm11Sm
  allVectorINS5_INS_12OpFoldResultELj6EEELj1EEE)
foreach(function FOLD FOLD_WITH APPLY MEASURE TIDY AFFINE_SUM)
  target_link_options(compiler PRIVATE LINKER:--wrap=${${function}})
  set_property(SOURCE ../../bridge/rewrites.cpp TARGET_DIRECTORY compiler
    APPEND PROPERTY COMPILE_DEFINITIONS KW_${function}="${${function}}")
endforeach()
