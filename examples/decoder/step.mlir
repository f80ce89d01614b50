// One token through a Llama. decoder.py fills in the model's sizes, and adds the functions that
// read its matrices: @embed, and a product with each of the others.
!x = tensor<${width}xf32>
!norms = tensor<${norms}x${width}xf32>
!angles = tensor<${half}xf32>
!qkv = tensor<${all_heads}x2x${half}xf32>
!turned = tensor<${turned_heads}x2x${half}xf32>
!heads = tensor<${kv_heads}x${group}x${depth}xf32>
!scores = tensor<${kv_heads}x${group}x?xf32>
!inner = tensor<${inner}xf32>
!entry = tensor<${kv_heads}x${depth}xf32>
!past = tensor<${kv_heads}x?x${depth}xf32>
!cache = memref<${layers}x${kv_heads}x${context}x${depth}xf32>
!cache_entry = memref<${kv_heads}x${depth}xf32, strided<[${head_stride}, 1], offset: ?>>
!cache_past = memref<${kv_heads}x?x${depth}xf32, strided<[${head_stride}, ${depth}, 1], offset: ?>>

#each = affine_map<(i) -> (i)>
#one = affine_map<(i) -> ()>
#score = affine_map<(h, g, t) -> (h, g, t)>

ml_program.global private @norms(#ml_program.extern : !norms) : !norms
ml_program.global private @frequencies(#ml_program.extern : !angles) : !angles

func.func private @normalize(%x: !x, %number: index) -> !x {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %count = arith.constant ${width}.0 : f32
  %epsilon = arith.constant ${epsilon} : f32
  %norms = ml_program.global_load_const @norms : !norms
  %gain = tensor.extract_slice %norms[%number, 0] [1, ${width}] [1, 1] : !norms to !x
  %squares = linalg.dot ins(%x, %x : !x, !x) outs(%zero : tensor<f32>) -> tensor<f32>
  %empty = tensor.empty() : !x
  %y = linalg.generic {indexing_maps = [#each, #each, #one, #each], iterator_types = ["parallel"]}
      ins(%x, %gain, %squares : !x, !x, tensor<f32>) outs(%empty : !x) {
    ^bb0(%value: f32, %factor: f32, %sum: f32, %old: f32):
      %mean = arith.divf %sum, %count : f32
      %safe = arith.addf %mean, %epsilon : f32
      %scale = math.rsqrt %safe : f32
      %unit = arith.mulf %value, %scale : f32
      %result = arith.mulf %unit, %factor : f32
      linalg.yield %result : f32
  } -> !x
  return %y : !x
}

// Turns each pair of a query's or a key's elements by its angle.
func.func private @rotate(%qkv: !qkv, %cos: !angles, %sin: !angles) -> !turned {
  %c0 = arith.constant 0 : index
  %qk = tensor.extract_slice %qkv[0, 0, 0] [${turned_heads}, 2, ${half}] [1, 1, 1] : !qkv to !turned
  %empty = tensor.empty() : !turned
  %turned = linalg.generic {
      indexing_maps = [affine_map<(h, s, i) -> (h, s, i)>, affine_map<(h, s, i) -> (h, 1 - s, i)>,
                       affine_map<(h, s, i) -> (i)>, affine_map<(h, s, i) -> (i)>,
                       affine_map<(h, s, i) -> (h, s, i)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%qk, %qk, %cos, %sin : !turned, !turned, !angles, !angles) outs(%empty : !turned) {
    ^bb0(%own: f32, %other: f32, %c: f32, %s: f32, %old: f32):
      %side = linalg.index 1 : index
      %is_first = arith.cmpi eq, %side, %c0 : index
      %minus = arith.negf %other : f32
      %across = arith.select %is_first, %minus, %other : f32
      %kept = arith.mulf %own, %c : f32
      %moved = arith.mulf %across, %s : f32
      %result = arith.addf %kept, %moved : f32
      linalg.yield %result : f32
  } -> !turned
  return %turned : !turned
}

// Each group of queries shares one head of keys and values.
func.func private @attend(%q: !heads, %keys: !cache_past, %values: !cache_past) -> !x {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant ${scale} : f32
  %k = bufferization.to_tensor %keys restrict : !cache_past to !past
  %v = bufferization.to_tensor %values restrict : !cache_past to !past
  %length = tensor.dim %k, %c1 : !past
  %empty = tensor.empty(%length) : !scores
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !scores) -> !scores
  %products = linalg.batch_matmul
      indexing_maps = [affine_map<(h, g, t, d) -> (h, g, d)>, affine_map<(h, g, t, d) -> (h, t, d)>,
                       affine_map<(h, g, t, d) -> (h, g, t)>]
      ins(%q, %k : !heads, !past) outs(%zeros : !scores) -> !scores
  %scores = linalg.map ins(%products : !scores) outs(%empty : !scores) (%x: f32, %old: f32) {
    %scaled = arith.mulf %x, %scale : f32
    linalg.yield %scaled : f32
  }
  %weights = linalg.softmax dimension(2) ins(%scores : !scores) outs(%empty : !scores) -> !scores
  %start = arith.constant dense<0.0> : !heads
  %heads = linalg.batch_matmul ins(%weights, %v : !scores, !past) outs(%start : !heads) -> !heads
  %flat = tensor.collapse_shape %heads [[0, 1, 2]] : !heads into !x
  return %flat : !x
}

// Writes one position of the cache, and gives all up to there.
func.func private @remember(%cache: !cache, %layer: index, %position: index, %entry: !entry)
    -> !cache_past {
  %c1 = arith.constant 1 : index
  %slot = memref.subview %cache[%layer, 0, %position, 0] [1, ${kv_heads}, 1, ${depth}] [1, 1, 1, 1]
      : !cache to !cache_entry
  bufferization.materialize_in_destination %entry in writable %slot : (!entry, !cache_entry) -> ()
  %length = arith.addi %position, %c1 : index
  %past = memref.subview %cache[%layer, 0, 0, 0] [1, ${kv_heads}, %length, ${depth}] [1, 1, 1, 1]
      : !cache to !cache_past
  return %past : !cache_past
}

func.func private @gate(%both: tensor<${twice_inner}xf32>) -> !inner {
  %one = arith.constant 1.0 : f32
  %gate = tensor.extract_slice %both[0] [${inner}] [1] : tensor<${twice_inner}xf32> to !inner
  %up = tensor.extract_slice %both[${inner}] [${inner}] [1] : tensor<${twice_inner}xf32> to !inner
  %empty = tensor.empty() : !inner
  %gated = linalg.map ins(%gate, %up : !inner, !inner) outs(%empty : !inner)
      (%g: f32, %u: f32, %old: f32) {
    %minus = arith.negf %g : f32
    %grown = math.exp %minus : f32
    %divisor = arith.addf %one, %grown : f32
    %silu = arith.divf %g, %divisor : f32
    %result = arith.mulf %silu, %u : f32
    linalg.yield %result : f32
  }
  return %gated : !inner
}

// Gives the logits of the next token.
func.func @step(%token: index, %position: index, %keys: !cache, %values: !cache)
    -> tensor<${vocabulary}xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %layers = arith.constant ${layers} : index
  %whole = arith.index_cast %position : index to i64
  %time = arith.sitofp %whole : i64 to f32
  %times = tensor.splat %time : !angles
  %frequencies = ml_program.global_load_const @frequencies : !angles
  %angles = arith.mulf %times, %frequencies : !angles
  %cos = math.cos %angles : !angles
  %sin = math.sin %angles : !angles

  %first = func.call @embed(%token) : (index) -> !x
  %last = scf.for %layer = %c0 to %layers step %c1 iter_args(%x = %first) -> !x {
    %number = arith.addi %layer, %layer : index
    %input = func.call @normalize(%x, %number) : (!x, index) -> !x
    %flat = func.call @qkv(%layer, %input) : (index, !x) -> tensor<${qkv_rows}xf32>
    %qkv = tensor.expand_shape %flat [[0, 1, 2]] output_shape [${all_heads}, 2, ${half}]
        : tensor<${qkv_rows}xf32> into !qkv
    %turned = func.call @rotate(%qkv, %cos, %sin) : (!qkv, !angles, !angles) -> !turned
    %qk = tensor.collapse_shape %turned [[0], [1, 2]]
        : !turned into tensor<${turned_heads}x${depth}xf32>
    %queries = tensor.extract_slice %qk[0, 0] [${heads}, ${depth}] [1, 1]
        : tensor<${turned_heads}x${depth}xf32> to tensor<${heads}x${depth}xf32>
    %q = tensor.expand_shape %queries [[0, 1], [2]] output_shape [${kv_heads}, ${group}, ${depth}]
        : tensor<${heads}x${depth}xf32> into !heads
    %k = tensor.extract_slice %qk[${heads}, 0] [${kv_heads}, ${depth}] [1, 1]
        : tensor<${turned_heads}x${depth}xf32> to !entry
    %all = tensor.collapse_shape %qkv [[0], [1, 2]] : !qkv into tensor<${all_heads}x${depth}xf32>
    %v = tensor.extract_slice %all[${turned_heads}, 0] [${kv_heads}, ${depth}] [1, 1]
        : tensor<${all_heads}x${depth}xf32> to !entry
    %past_keys = func.call @remember(%keys, %layer, %position, %k)
        : (!cache, index, index, !entry) -> !cache_past
    %past_values = func.call @remember(%values, %layer, %position, %v)
        : (!cache, index, index, !entry) -> !cache_past
    %heads = func.call @attend(%q, %past_keys, %past_values)
        : (!heads, !cache_past, !cache_past) -> !x
    %attended = func.call @out(%layer, %heads) : (index, !x) -> !x
    %middle = arith.addf %x, %attended : !x

    %next = arith.addi %number, %c1 : index
    %normal = func.call @normalize(%middle, %next) : (!x, index) -> !x
    %both = func.call @gate_up(%layer, %normal) : (index, !x) -> tensor<${twice_inner}xf32>
    %gated = func.call @gate(%both) : (tensor<${twice_inner}xf32>) -> !inner
    %down = func.call @down(%layer, %gated) : (index, !inner) -> !x
    %y = arith.addf %middle, %down : !x
    scf.yield %y : !x
  }
  %number = arith.addi %layers, %layers : index
  %normal = func.call @normalize(%last, %number) : (!x, index) -> !x
  %logits = func.call @words(%c0, %normal) : (index, !x) -> tensor<${vocabulary}xf32>
  return %logits : tensor<${vocabulary}xf32>
}
