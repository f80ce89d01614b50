// Those of the dialect's operations that need SME 2, which the emulator lacks.
// on: sme2 zip psel
// want: _
!v = vector<[4]xi32>
!p = vector<[16]xi1>
func.func private @take(!v, !v, !v, !v, !p, !p)
func.func @main(%m: memref<?xi32>, %i: index, %j: i32) attributes {arm_locally_streaming} {
  %a = vector.load %m[%i] : memref<?xi32>, !v
  %mask = vector.create_mask %i : !p
  %b:2 = arm_sve.zip.x2 %a, %a : !v
  %c:4 = arm_sve.zip.x4 %a, %b#0, %b#1, %a : !v
  %two = "arm_sve.intr.zip.x2"(%c#0, %c#1) : (!v, !v) -> !llvm.struct<(!v, !v)>
  %four = "arm_sve.intr.zip.x4"(%c#0, %c#1, %c#2, %c#3) : (!v, !v, !v, !v) -> !llvm.struct<(!v, !v, !v, !v)>
  %d = llvm.extractvalue %two[1] : !llvm.struct<(!v, !v)>
  %e = llvm.extractvalue %four[3] : !llvm.struct<(!v, !v, !v, !v)>
  %p = arm_sve.psel %mask, %mask[%i] : !p, !p
  %q = "arm_sve.intr.psel"(%mask, %mask, %j) : (!p, !p, i32) -> !p
  call @take(%a, %c#2, %d, %e, %p, %q) : (!v, !v, !v, !v, !p, !p) -> ()
  return
}
