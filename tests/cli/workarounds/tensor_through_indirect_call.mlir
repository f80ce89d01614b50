// in: int32([1, 2, 3]); "true"
// want: [2, 4, 6]; [1, 2, 3]
!t = tensor<3xi32>
!f = (!t) -> !t
func.func private @double(%a: !t) -> !t {
  %b = arith.addi %a, %a : !t
  return %b : !t
}
func.func private @keep(%a: !t) -> !t {
  return %a : !t
}
func.func private @apply(%f: !f, %a: !t) -> !t {
  %r = func.call_indirect %f(%a) : !f
  return %r : !t
}
func.func @main(%a: !t, %first: i1) -> (!t, !t) {
  %double = func.constant @double : !f
  %keep = func.constant @keep : !f
  %chosen = arith.select %first, %double, %keep : !f
  %r = call @apply(%chosen, %a) : (!f, !t) -> !t
  %s = call @apply(%keep, %a) : (!f, !t) -> !t
  return %r, %s : !t, !t
}
