// tensor, and those of linalg's operations that are not in a table.
func.func @elements(%t: tensor<3x4xi32>, %x: i32) -> (tensor<3x4xi32>, tensor<2xi32>, tensor<?xi32>, tensor<?xindex>, tensor<3x4xui32>) {
  %c1 = arith.constant 1 : index
  %any = tensor.cast %t : tensor<3x4xi32> to tensor<*xi32>
  %rank = tensor.rank %any : tensor<*xi32>
  %columns = tensor.dim %any, %c1 : tensor<*xi32>
  %y = tensor.extract %t[%c1, %rank] : tensor<3x4xi32>
  %a = tensor.insert %x into %t[%rank, %c1] : tensor<3x4xi32>
  %b = tensor.from_elements %x, %y : tensor<2xi32>
  %c = tensor.splat %y[%columns] : tensor<?xi32>
  %d = tensor.generate %columns {
  ^bb0(%i: index):
    tensor.yield %i : index
  } : tensor<?xindex>
  %e = tensor.bitcast %t : tensor<3x4xi32> to tensor<3x4xui32>
  return %a, %b, %c, %d, %e : tensor<3x4xi32>, tensor<2xi32>, tensor<?xi32>, tensor<?xindex>, tensor<3x4xui32>
}

func.func @shapes(%t: tensor<3x4xf32>, %x: f32) -> (tensor<2x6xf32>, tensor<?x?xf32>, tensor<3x4xf32>, tensor<5x5xf32>, tensor<3x8xf32>) {
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<3x4xf32> into tensor<12xf32>
  %a = tensor.expand_shape %flat [[0, 1]] output_shape [2, 6] : tensor<12xf32> into tensor<2x6xf32>
  %sizes = arith.constant dense<[6, 2]> : tensor<2xi32>
  %b = tensor.reshape %t(%sizes) : (tensor<3x4xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %part = tensor.extract_slice %t[1, 0] [1, 2] [1, 3] : tensor<3x4xf32> to tensor<2xf32>
  %c = tensor.insert_slice %part into %t[0, 1] [2, 1] [2, 1] : tensor<2xf32> into tensor<3x4xf32>
  %d = tensor.pad %t low[2, 0] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<3x4xf32> to tensor<5x5xf32>
  %e = tensor.concat dim(1) %t, %c : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x8xf32>
  return %a, %b, %c, %d, %e : tensor<2x6xf32>, tensor<?x?xf32>, tensor<3x4xf32>, tensor<5x5xf32>, tensor<3x8xf32>
}

func.func @indexed(%t: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %from = arith.constant dense<[[2], [0]]> : tensor<2x1xindex>
  %to = arith.constant dense<[[1], [2]]> : tensor<2x1xindex>
  %rows = tensor.gather %t[%from] gather_dims([0]) : (tensor<3x4xf32>, tensor<2x1xindex>) -> tensor<2x1x4xf32>
  %r = tensor.scatter %rows into %t[%to] scatter_dims([0]) unique : (tensor<2x1x4xf32>, tensor<3x4xf32>, tensor<2x1xindex>) -> tensor<3x4xf32>
  return %r : tensor<3x4xf32>
}

func.func @bodies(%t: tensor<3x4xf32>, %row: tensor<4xf32>) -> (tensor<3x4xf32>, tensor<4xf32>, tensor<3x4xindex>, tensor<3x4xf32>) {
  %empty = tensor.empty() : tensor<3x4xf32>
  %rows = linalg.broadcast ins(%row : tensor<4xf32>) outs(%empty : tensor<3x4xf32>) dimensions = [0]
  %a = linalg.map { arith.subf } ins(%t, %rows : tensor<3x4xf32>, tensor<3x4xf32>) outs(%empty : tensor<3x4xf32>)
  %b = linalg.reduce { arith.addf } ins(%t : tensor<3x4xf32>) outs(%row : tensor<4xf32>) dimensions = [0]
  %places = tensor.empty() : tensor<3x4xindex>
  %c = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]} outs(%places : tensor<3x4xindex>) {
  ^bb0(%out: index):
    %j = linalg.index 1 : index
    linalg.yield %j : index
  } -> tensor<3x4xindex>
  %d = linalg.softmax dimension(1) ins(%t : tensor<3x4xf32>) outs(%empty : tensor<3x4xf32>) -> tensor<3x4xf32>
  return %a, %b, %c, %d : tensor<3x4xf32>, tensor<4xf32>, tensor<3x4xindex>, tensor<3x4xf32>
}

func.func @layouts(%t: tensor<3x4xf32>, %u: tensor<4x3xf32>, %x: f32) -> (tensor<4x3xf32>, tensor<2x2x2x2xf32>, tensor<3x4xf32>) {
  %a = linalg.transpose ins(%t : tensor<3x4xf32>) outs(%u : tensor<4x3xf32>) permutation = [1, 0]
  %tiles = tensor.empty() : tensor<2x2x2x2xf32>
  %b = linalg.pack %t padding_value(%x : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %tiles : tensor<3x4xf32> -> tensor<2x2x2x2xf32>
  %c = linalg.unpack %b inner_dims_pos = [1, 0] inner_tiles = [2, 2] into %t : tensor<2x2x2x2xf32> -> tensor<3x4xf32>
  return %a, %b, %c : tensor<4x3xf32>, tensor<2x2x2x2xf32>, tensor<3x4xf32>
}

// -----
// Winograd's transforms, around a product, make a convolution.
// in: arange(16, dtype=float32).reshape(1, 4, 4, 1); arange(9, dtype=float32).reshape(1, 3, 3, 1)
// want: [[[[258], [294]], [[402], [438]]]]
func.func @main(%image: tensor<1x4x4x1xf32>, %filter: tensor<1x3x3x1xf32>) -> tensor<1x2x2x1xf32> {
  %e = tensor.empty() : tensor<4x4x1x1xf32>
  %f = linalg.winograd_filter_transform fmr(F_2_3) ins(%filter : tensor<1x3x3x1xf32>) outs(%e : tensor<4x4x1x1xf32>) -> tensor<4x4x1x1xf32>
  %tiles = tensor.empty() : tensor<4x4x1x1x1x1xf32>
  %i = linalg.winograd_input_transform fmr(F_2_3) ins(%image : tensor<1x4x4x1xf32>) outs(%tiles : tensor<4x4x1x1x1x1xf32>) -> tensor<4x4x1x1x1x1xf32>
  %g = tensor.expand_shape %f [[0], [1], [2], [3, 4, 5]] output_shape [4, 4, 1, 1, 1, 1] : tensor<4x4x1x1xf32> into tensor<4x4x1x1x1x1xf32>
  %p = arith.mulf %i, %g : tensor<4x4x1x1x1x1xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x2x1xf32>
  %r = linalg.winograd_output_transform fmr(F_2_3) ins(%p : tensor<4x4x1x1x1x1xf32>) outs(%zeros : tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  return %r : tensor<1x2x2x1xf32>
}
