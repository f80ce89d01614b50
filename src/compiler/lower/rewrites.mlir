// Rewrites that MLIR offers through the transform dialect alone, with no pass of their own.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @decompose_softmax(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.softmax"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %parts = transform.structured.decompose_interface %all
        : (!transform.any_op) -> !transform.any_op
    transform.yield
  }

  // The shortcuts through a slice also take some packs that move elements.
  transform.named_sequence @decompose_packs(%root: !transform.any_op {transform.readonly}) {
    %packs = transform.structured.match ops{["linalg.pack"]} in %root
        : (!transform.any_op) -> !transform.op<"linalg.pack">
    %packed:3 = transform.structured.lower_pack %packs {lowerPadLikeWithInsertSlice = false}
        : (!transform.op<"linalg.pack">)
        -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">,
            !transform.op<"linalg.transpose">)
    %unpacks = transform.structured.match ops{["linalg.unpack"]} in %root
        : (!transform.any_op) -> !transform.op<"linalg.unpack">
    %unpacked:4 = transform.structured.lower_unpack %unpacks {lowerUnpadLikeWithExtractSlice = false}
        : (!transform.op<"linalg.unpack">)
        -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">,
            !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
    transform.yield
  }

  transform.named_sequence @decompose_winograd(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.winograd_filter_transform",
        "linalg.winograd_input_transform", "linalg.winograd_output_transform"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %loops = transform.structured.decompose_winograd_op %all
        : (!transform.any_op) -> !transform.any_op
    transform.yield
  }

  transform.named_sequence @lower_scans(%root: !transform.any_op {transform.readonly}) {
    transform.apply_patterns to %root {
      transform.apply_patterns.vector.lower_scan
    } : !transform.any_op
    transform.yield
  }
}
