// TOSA's control flow, variables and shapes. tests/cli/tosa_cases.py has its other operations.
// in: float32([1, 2]); array(3, int32)
// want: [-8, -16]
func.func @main(%x: tensor<2xf32>, %n: tensor<i32>) -> tensor<?xf32> {
  %zero = "tosa.const"() {values = dense<0> : tensor<i32>} : () -> tensor<i32>
  %r:2 = "tosa.while_loop"(%n, %x) ({
  ^bb0(%left: tensor<i32>, %y: tensor<2xf32>):
    %more = tosa.greater %left, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  }, {
  ^bb0(%left: tensor<i32>, %y: tensor<2xf32>):
    %one = "tosa.const"() {values = dense<1> : tensor<i32>} : () -> tensor<i32>
    %fewer = tosa.sub %left, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %twice = tosa.add %y, %y : (tensor<2xf32>, tensor<2xf32>) -> tensor<*xf32>
    tosa.yield %fewer, %twice : tensor<i32>, tensor<*xf32>
  }) : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<*xf32>)
  %ended = tosa.equal %r#0, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %chosen = "tosa.cond_if"(%ended, %r#1) ({
  ^bb0(%y: tensor<*xf32>):
    %zp = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
    %negated = tosa.negate %y, %zp, %zp : (tensor<*xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?xf32>
    tosa.yield %negated : tensor<?xf32>
  }, {
  ^bb0(%y: tensor<*xf32>):
    tosa.yield %y : tensor<*xf32>
  }) : (tensor<i1>, tensor<*xf32>) -> tensor<?xf32>
  return %chosen : tensor<?xf32>
}

// -----
// in: int32([10, 20])
// want: [1, 2]; [11, 22]; [0]
tosa.variable @sum = dense<[1, 2]> : tensor<2xi32>
tosa.variable @blank : tensor<1xi32>
func.func @main(%x: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<1xi32>) {
  %before = tosa.variable_read @sum : tensor<2xi32>
  %next = tosa.add %before, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  tosa.variable_write @sum, %next : tensor<2xi32>
  %after = tosa.variable_read @sum : tensor<2xi32>
  %blank = tosa.variable_read @blank : tensor<1xi32>
  return %before, %after, %blank : tensor<2xi32>, tensor<2xi32>, tensor<1xi32>
}

// -----
// Each shape is a dimension of a result.
// in: ones(5, int8)
// want: ones((7, 3, 10, 2)); ones((3, 1, 5, 2)); ones((4, 3, 2, 3))
!s = !tosa.shape<1>
!four = !tosa.shape<4>
!r = tensor<?x?x?x?xi8>
func.func @main(%x: tensor<?xi8>) -> (tensor<?x?x?x?xi8>, tensor<?x?x?x?xi8>, tensor<?x?x?x?xi8>) {
  %n = tosa.dim %x {axis = 0 : i32} : (tensor<?xi8>) -> !s
  %two = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !s
  %a = tosa.add_shape %n, %two : (!s, !s) -> !s
  %b = tosa.sub_shape %n, %two : (!s, !s) -> !s
  %c = tosa.mul_shape %n, %two : (!s, !s) -> !s
  %d = tosa.div_floor_shape %n, %two : (!s, !s) -> !s
  %e = tosa.div_ceil_shape %n, %two : (!s, !s) -> !s
  %f = tosa.mod_shape %n, %two : (!s, !s) -> !s
  %g = tosa.max_shape %n, %two : (!s, !s) -> !s
  %h = tosa.min_shape %n, %two : (!s, !s) -> !s
  %i = tosa.exp2_shape %two : (!s) -> !s
  %j = tosa.log2_ceil_shape %n : (!s) -> !s
  %k = tosa.log2_floor_shape %n : (!s) -> !s
  %first = tosa.concat_shape %a, %b, %c, %d : (!s, !s, !s, !s) -> !four
  %second = tosa.concat_shape %e, %f, %g, %h : (!s, !s, !s, !s) -> !four
  %one = "tosa.const"() {values = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %l = tosa.slice_shape %first, %one, %one : (!four, tensor<1xi32>, tensor<1xi32>) -> !s
  %third = tosa.concat_shape %i, %j, %k, %l : (!s, !s, !s, !s) -> !four
  %unit = "tosa.const"() {values = dense<1> : tensor<1x1x1x1xi8>} : () -> tensor<1x1x1x1xi8>
  %r0 = tosa.tile %unit, %first : (tensor<1x1x1x1xi8>, !four) -> !r
  %r1 = tosa.tile %unit, %second : (tensor<1x1x1x1xi8>, !four) -> !r
  %r2 = tosa.tile %unit, %third : (tensor<1x1x1x1xi8>, !four) -> !r
  return %r0, %r1, %r2 : !r, !r, !r
}

// -----
// Transposes are joined, and one that only moves a dimension of one element is a reshape.
// in: arange(24, dtype=int32).reshape(2, 3, 1, 4)
// want: arange(24).reshape(2, 3, 1, 4).transpose(3, 1, 2, 0); arange(24).reshape(1, 2, 3, 4)
func.func @main(%x: tensor<?x3x1x4xi32>) -> (tensor<4x3x1x?xi32>, tensor<1x?x3x4xi32>) {
  %a = tosa.transpose %x {perms = array<i32: 1, 2, 3, 0>} : (tensor<?x3x1x4xi32>) -> tensor<3x1x4x?xi32>
  %b = tosa.transpose %a {perms = array<i32: 2, 0, 1, 3>} : (tensor<3x1x4x?xi32>) -> tensor<4x3x1x?xi32>
  %c = tosa.transpose %b {perms = array<i32: 2, 3, 1, 0>} : (tensor<4x3x1x?xi32>) -> tensor<1x?x3x4xi32>
  return %b, %c : tensor<4x3x1x?xi32>, tensor<1x?x3x4xi32>
}

// -----
// Elements that NumPy lacks: bf16, floats of eight bits, and sums of 48 bits.
// in: float32([[[1, -2], [448, 3]]]); full((1, 1, 3), 32767, int16)
// want: [[[1], [448]]]; [[[-1], [452]]]; [[[3 * 32767**2 + 128 >> 8]]]
func.func @main(%x: tensor<1x2x2xf32>, %w: tensor<1x1x3xi16>) -> (tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x1x1xi32>) {
  %tiny = tosa.cast %x : (tensor<1x2x2xf32>) -> tensor<1x2x2xf8E4M3FN>
  %most = tosa.reduce_max %tiny {axis = 2 : i32} : (tensor<1x2x2xf8E4M3FN>) -> tensor<1x2x1xf8E4M3FN>
  %r0 = tosa.cast %most : (tensor<1x2x1xf8E4M3FN>) -> tensor<1x2x1xf32>
  %half = tosa.cast %x : (tensor<1x2x2xf32>) -> tensor<1x2x2xf16>
  %brain = tosa.cast %half : (tensor<1x2x2xf16>) -> tensor<1x2x2xbf16>
  %sum = tosa.reduce_sum %brain {axis = 2 : i32} : (tensor<1x2x2xbf16>) -> tensor<1x2x1xbf16>
  %r1 = tosa.cast %sum : (tensor<1x2x1xbf16>) -> tensor<1x2x1xf32>
  %column = tosa.transpose %w {perms = array<i32: 0, 2, 1>} : (tensor<1x1x3xi16>) -> tensor<1x3x1xi16>
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi16>} : () -> tensor<1xi16>
  %wide = tosa.matmul %w, %column, %zero, %zero : (tensor<1x1x3xi16>, tensor<1x3x1xi16>, tensor<1xi16>, tensor<1xi16>) -> tensor<1x1x1xi48>
  %m = "tosa.const"() {values = dense<1> : tensor<1xi16>} : () -> tensor<1xi16>
  %s = "tosa.const"() {values = dense<8> : tensor<1xi8>} : () -> tensor<1xi8>
  %from = "tosa.const"() {values = dense<0> : tensor<1xi48>} : () -> tensor<1xi48>
  %to = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %r2 = tosa.rescale %wide, %m, %s, %from, %to {scale32 = false, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<1x1x1xi48>, tensor<1xi16>, tensor<1xi8>, tensor<1xi48>, tensor<1xi32>) -> tensor<1x1x1xi32>
  return %r0, %r1, %r2 : tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x1x1xi32>
}

// -----
// A constant is broadcast to a dynamic size of one, and a sparse tensor is an operand as any other.
// in: int32([[1, 0]])
// want: [[1, 0], [1, 0]]; [[1, 0]]
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @main(%x: tensor<?x2xi32>) -> (tensor<?x2xi32>, tensor<?x2xi32>) {
  %zeros = "tosa.const"() {values = dense<0> : tensor<2x1xi32>} : () -> tensor<2x1xi32>
  %sum = tosa.add %zeros, %x : (tensor<2x1xi32>, tensor<?x2xi32>) -> tensor<?x2xi32>
  %s = sparse_tensor.convert %x : tensor<?x2xi32> to tensor<?x2xi32, #csr>
  %a = tosa.abs %s : (tensor<?x2xi32, #csr>) -> tensor<?x2xi32, #csr>
  %r = sparse_tensor.convert %a : tensor<?x2xi32, #csr> to tensor<?x2xi32>
  return %sum, %r : tensor<?x2xi32>, tensor<?x2xi32>
}

// -----
// Quantized types are their storage, with its sign.
// in: float32([-9, 0, 60, 99])
// want: [-128, -118, 2, 80]; [200, 3]
!u = !quant.uniform<u8:f32, 0.5:10>
func.func @main(%x: tensor<4xf32>) -> (tensor<4xi8>, tensor<2xi32>) {
  %q = quant.qcast %x : tensor<4xf32> to tensor<4x!u>
  %m = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %s = "tosa.const"() {values = dense<30> : tensor<1xi8>} : () -> tensor<1xi8>
  %from = "tosa.const"() {values = dense<-128> : tensor<1xi8>} : () -> tensor<1xi8>
  %to = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %r = tosa.rescale %q, %m, %s, %from, %to {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = true, output_unsigned = false}
      : (tensor<4x!u>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<4xi8>
  %k = "tosa.const"() {values = dense<[200, 3]> : tensor<2xui8>} : () -> tensor<2x!u>
  %wide = tosa.cast %k : (tensor<2x!u>) -> tensor<2xi32>
  return %r, %wide : tensor<4xi8>, tensor<2xi32>
}

// -----
// in: ones(2, float32); ones(3, float32)
// fails: dimension 0 of operand 2 of tosa.add is 3, but must be 2
func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %r = tosa.add %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----
// in: ones(7, float32)
// fails: the number of elements of tosa.reshape is 7, but must be 6
func.func @main(%a: tensor<?xf32>) -> tensor<?x2xf32> {
  %s = tosa.const_shape {values = dense<[-1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %r = tosa.reshape %a, %s : (tensor<?xf32>, !tosa.shape<2>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// -----
// in: ones((1, 2, 3), float32); int32([[2]])
// fails: index 2 is out of bounds
func.func @main(%a: tensor<1x2x3xf32>, %i: tensor<1x1xi32>) -> tensor<1x1x3xf32> {
  %r = tosa.gather %a, %i : (tensor<1x2x3xf32>, tensor<1x1xi32>) -> tensor<1x1x3xf32>
  return %r : tensor<1x1x3xf32>
}

// -----
// in: ones((1, 2, 3), float32); int32([[-1]]); ones((1, 1, 3), float32)
// fails: bounds
func.func @main(%a: tensor<1x2x3xf32>, %i: tensor<1x1xi32>, %b: tensor<1x1x3xf32>) -> tensor<1x2x3xf32> {
  %r = tosa.scatter %a, %i, %b : (tensor<1x2x3xf32>, tensor<1x1xi32>, tensor<1x1x3xf32>) -> tensor<1x2x3xf32>
  return %r : tensor<1x2x3xf32>
}
