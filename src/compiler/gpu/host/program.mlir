// What a module gains when it is compiled for a Vulkan device. See vulkan/abi.h.

// offload.c gives this its real contents: an encoded kw_offload.
llvm.mlir.global private constant @kw.offload("") {addr_space = 0 : i32}

llvm.mlir.global internal @kw.slot() {addr_space = 0 : i32} : !llvm.struct<(ptr, i8)> {
  %empty = llvm.mlir.zero : !llvm.struct<(ptr, i8)>
  llvm.return %empty : !llvm.struct<(ptr, i8)>
}

llvm.func @kw_vk_load(!llvm.ptr)
llvm.func @kw_vk_enter(!llvm.ptr, !llvm.ptr, i64)
llvm.func @kw_vk_unload(!llvm.ptr)

llvm.func internal @kw.load() {
  %slot = llvm.mlir.addressof @kw.slot : !llvm.ptr
  llvm.call @kw_vk_load(%slot) : (!llvm.ptr) -> ()
  llvm.return
}

llvm.func internal @kw.enter(%size: i64) {
  %slot = llvm.mlir.addressof @kw.slot : !llvm.ptr
  %offload = llvm.mlir.addressof @kw.offload : !llvm.ptr
  llvm.call @kw_vk_enter(%slot, %offload, %size) : (!llvm.ptr, !llvm.ptr, i64) -> ()
  llvm.return
}

llvm.func internal @kw.unload() {
  %slot = llvm.mlir.addressof @kw.slot : !llvm.ptr
  llvm.call @kw_vk_unload(%slot) : (!llvm.ptr) -> ()
  llvm.return
}

llvm.mlir.global_ctors ctors = [@kw.load], priorities = [101 : i32], data = [#llvm.zero]
llvm.mlir.global_dtors dtors = [@kw.unload], priorities = [101 : i32], data = [#llvm.zero]
