// The last of two groups of four threads writes what it knows of itself.
// on: vulkan
// in: zeros(9, int64)
// want: [3, 1, 4, 2, 7, 6, 1, 1, 1]
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @describe(%m: memref<9xindex>) kernel {
      %thread = gpu.thread_id x
      %block = gpu.block_id x
      %threads = gpu.block_dim x
      %blocks = gpu.grid_dim x
      %global = gpu.global_id x
      %own = arith.index_cast %thread : index to i32
      %total = gpu.all_reduce %own uniform {
      ^bb0(%a: i32, %b: i32):
        %sum = arith.addi %a, %b : i32
        gpu.yield %sum : i32
      } : (i32) -> i32
      gpu.barrier
      %c7 = arith.constant 7 : index
      %last = arith.cmpi eq, %global, %c7 : index
      %sum = arith.index_cast %total : i32 to index
      %lane = gpu.lane_id
      %lanes = gpu.subgroup_size : index
      %subgroup = gpu.subgroup_id : index
      %subgroups = gpu.num_subgroups : index
      %a = arith.cmpi ult, %lane, %lanes : index
      %b = arith.cmpi ult, %subgroup, %subgroups : index
      %c = arith.cmpi eq, %lane, %thread : index
      %in_subgroup = arith.index_castui %a : i1 to index
      %in_group = arith.index_castui %b : i1 to index
      %in_order = arith.index_castui %c : i1 to index
      scf.if %last {
        affine.store %thread, %m[0] : memref<9xindex>
        affine.store %block, %m[1] : memref<9xindex>
        affine.store %threads, %m[2] : memref<9xindex>
        affine.store %blocks, %m[3] : memref<9xindex>
        affine.store %global, %m[4] : memref<9xindex>
        affine.store %sum, %m[5] : memref<9xindex>
        affine.store %in_subgroup, %m[6] : memref<9xindex>
        affine.store %in_group, %m[7] : memref<9xindex>
        affine.store %in_order, %m[8] : memref<9xindex>
      }
      gpu.return
    }
  }

  func.func @main(%m: memref<9xindex>) {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    gpu.launch_func @kernels::@describe blocks in (%c2, %c1, %c1) threads in (%c4, %c1, %c1) args(%m : memref<9xindex>)
    return
  }
}

// -----
// on: vulkan
// in: zeros((4, 4), int32)
// want: [[6, 1, 1, 9], [6, 0, 2, 9], [6, 3, 3, 9], [6, 2, 0, 9]]
func.func @main(%m: memref<4x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %nine = arith.constant 9 : i32
  %start = gpu.wait async
  %device, %made = gpu.alloc async [%start] () : memref<4x4xi32>
  %filled = gpu.memset async [%made] %device, %nine : memref<4x4xi32>, i32
  gpu.wait [%filled]
  gpu.launch blocks(%b, %b1, %b2) in (%g = %c1, %g1 = %c1, %g2 = %c1) threads(%t, %t1, %t2) in (%s = %c4, %s1 = %c1, %s2 = %c1) {
    %x = arith.index_cast %t : index to i32
    %one = arith.constant 1 : i32
    %four = arith.constant 4 : i32
    %sum = gpu.subgroup_reduce add %x : (i32) -> i32
    %swapped, %valid = gpu.shuffle xor %x, %one, %four : i32
    %next, %inside = gpu.rotate %x, 1, 4 : i32
    memref.store %sum, %device[%t, %c0] : memref<4x4xi32>
    memref.store %swapped, %device[%t, %c1] : memref<4x4xi32>
    memref.store %next, %device[%t, %c2] : memref<4x4xi32>
    gpu.terminator
  }
  gpu.memcpy %m, %device : memref<4x4xi32>, memref<4x4xi32>
  gpu.dealloc %device : memref<4x4xi32>
  return
}

// -----
// on: vulkan
// in: zeros(1, int32)
// want: [9]
func.func @main(%m: memref<1xi32>) {
  %any = memref.cast %m : memref<1xi32> to memref<*xi32>
  %nine = arith.constant 9 : i32
  gpu.host_register %any : memref<*xi32>
  gpu.memset %m, %nine : memref<1xi32>, i32
  gpu.host_unregister %any : memref<*xi32>
  return
}
