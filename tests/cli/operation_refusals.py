"""A program for each operation that is refused. Further names in a key are operations that can
stand only inside the first, or with it."""

import re

ENCODING = "#sparse_tensor.encoding<{map = (i) -> (i : compressed)}>"
VALUES = {
    "i": "index",
    "n": "i32",
    "x": "f32",
    "p": "!llvm.ptr",
    "m": "memref<?xf32>",
    "ix": "memref<?xindex>",
    "square": "memref<16x16xf16>",
    "bytes": "memref<?xi8>",
    "t": "tensor<1x32x32xf32>",
    "data": "tensor<1x32x32xf4E2M1FN>",
    "scale": "tensor<1x32x1xf8E8M0FNU>",
    "size": "!shape.size",
    "sparse": "!gpu.sparse.spmat_handle",
    "dense": "!gpu.sparse.dntensor_handle",
    "gemm": "!gpu.sparse.spgemmop_handle",
    "a": '!gpu.mma_matrix<16x16xf16, "AOp">',
    "b": '!gpu.mma_matrix<16x16xf16, "BOp">',
    "c": '!gpu.mma_matrix<16x16xf16, "COp">',
    "h": "f16",
    "space": f"!sparse_tensor.iter_space<{ENCODING}, lvls = 0>",
}


def program(text, top="", device="cpu", in_kernel=False):
    """`%name` in the text is some value of a type in VALUES, and `!name` is that type."""
    used = [name for name in VALUES if re.search(rf"%{name}\b", text)]
    text = re.sub(r"!(\w+)\b(?!\.)", lambda match: VALUES[match[1]], text)
    makers = "".join(
        f"%{name} = builtin.unrealized_conversion_cast to {VALUES[name]}\n" for name in used
    )
    body = f"{makers}{text}"
    if in_kernel:
        sizes = "(%{0}0, %{0}1, %{0}2) in (%{0}3 = %one, %{0}4 = %one, %{0}5 = %one)"
        launch = f"gpu.launch blocks{sizes.format('b')} threads{sizes.format('t')}"
        body = f"%one = arith.constant 1 : index\n{launch} {{\n{body}\ngpu.terminator\n}}"
    return f"{top}\nfunc.func @main() {{\n{body}\nreturn\n}}\n", device


def by_first_name(lines, **options):
    return {
        re.search(r"\w+\.[\w.]+", line)[0]: program(line, **options)
        for line in lines.strip().splitlines()
    }


BLOCKS = "{block_size = #tosa.block_size<BLOCK_SIZE_32>}"
ON_CPU = f"""
%r = tosa.custom %t {{operator_name = "a", domain_name = "b", implementation_attrs = ""}} \
    : (!t) -> !t
%r = tosa.cast_from_block_scaled %data, %scale {BLOCKS} : (!data, !scale) -> !t
%r:2 = tosa.cast_to_block_scaled %t {BLOCKS} : (!t) -> (!data, !scale)
%r = tosa.matmul_t_block_scaled %data, %scale, %data, %scale {BLOCKS} \
    : (!data, !scale, !data, !scale) -> !t
%r = "shape.debug_print"(%size) : (!size) -> !size
%r = sparse_tensor.coiterate (%space) iter_args(%y = %x) : (!space) -> f32 \
    case %j {{ sparse_tensor.yield %y : f32 }}
"""
ON_HOST = """
gpu.set_default_device %n
%r = gpu.create_dn_tensor %m, %i : index into !m
gpu.destroy_dn_tensor %dense
%r = gpu.create_coo %i, %i, %i, %ix, %ix, %m : !ix, !ix, !m
%r = gpu.create_coo_aos %i, %i, %i, %ix, %m : !ix, !m
%r = gpu.create_csr %i, %i, %i, %ix, %ix, %m : !ix, !ix, !m
%r = gpu.create_csc %i, %i, %i, %ix, %ix, %m : !ix, !ix, !m
%r = gpu.create_bsr %i, %i, %i, %i, %i, %ix, %ix, %m : !ix, !ix, !m
%r = gpu.create_2to4_spmat {PRUNE_ONLY} %i, %i, %m : !m
gpu.destroy_sp_mat %sparse
%r = gpu.spmv_buffer_size %sparse, %dense, %dense into f32
gpu.spmv %sparse, %dense, %dense, %bytes : !bytes into f32
%r = gpu.spmm_buffer_size %sparse, %dense, %dense : index into f32
gpu.spmm %sparse, %dense, %dense, %bytes : !bytes into f32
%r = gpu.sddmm_buffer_size %dense, %dense, %sparse into f32
gpu.sddmm %dense, %dense, %sparse, %bytes : !bytes into f32
%r = gpu.spgemm_create_descr
gpu.spgemm_destroy_descr %gemm
%r = gpu.spgemm_work_estimation_or_compute {COMPUTE} %sparse, %sparse, %sparse, %gemm, %i, %bytes \
    : f32 into !bytes
gpu.spgemm_copy %sparse, %sparse, %sparse, %gemm : f32
%r:3 = gpu.spmat_get_size %sparse
gpu.set_csr_pointers %sparse, %ix, %ix, %m : !ix, !ix, !m
"""
IN_KERNEL = """
gpu.printf "hello"
%r = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
%r = gpu.cluster_id x
%r = gpu.cluster_dim x
%r = gpu.cluster_dim_blocks x
%r = gpu.cluster_block_id x
%r = gpu.subgroup_mma_load_matrix %square[%i, %i] {leadDimension = 16 : index} : !square -> !a
gpu.subgroup_mma_store_matrix %c, %square[%i, %i] {leadDimension = 16 : index} : !c, !square
%r = gpu.subgroup_mma_compute %a, %b, %c : !a, !b -> !c
%r = gpu.subgroup_mma_constant_matrix %h : !c
%r = gpu.subgroup_mma_elementwise addf %c, %c : (!c, !c) -> !c
%r = gpu.subgroup_mma_extract_thread_local %c[%i] : !c -> f16
%r = gpu.subgroup_mma_insert_thread_local %h, %c[%i] : f16, !c -> !c
%r = gpu.subgroup_broadcast %n, first_active_lane : i32
gpu.warp_execute_on_lane_0(%i)[32] { }
"""

REFUSALS = (
    by_first_name(ON_CPU)
    | by_first_name(ON_HOST, device="vulkan")
    | by_first_name(IN_KERNEL, device="vulkan", in_kernel=True)
)

NEST = "omp.loop_nest (%j) : i32 = (%n) to (%n) step (%n) {\nBODY\nomp.yield\n}"
SUM = """omp.declare_reduction @add : i32 init { ^bb0(%a: i32): omp.yield(%a : i32) }
    combiner { ^bb0(%a: i32, %b: i32): omp.yield(%a : i32) }"""
REFUSALS |= {
    "omp.target": program("omp.target { omp.terminator }"),
    "omp.allocate_dir": program("omp.allocate_dir (%p : !p)"),
    "omp.loop": program(f"omp.loop {{\n{NEST.replace('BODY', '')}\n}}"),
    "omp.scan": program(
        "omp.wsloop reduction(mod: inscan, @add %p -> %part : !p) {\n"
        + NEST.replace("BODY", "omp.scan inclusive(%part : !p)")
        + "\n}",
        SUM,
    ),
    "omp.workdistribute": program(
        "omp.teams {\nomp.workdistribute { omp.terminator }\nomp.terminator\n}"
    ),
    "omp.workshare omp.workshare.loop_wrapper": program(
        f"omp.workshare {{\nomp.workshare.loop_wrapper {{\n{NEST.replace('BODY', '')}\n}}"
        "\nomp.terminator\n}"
    ),
}

STRIDED = """func.func @main(%address: i64, %n: i32) -> i32 {{
  %p = llvm.inttoptr %address : i64 to !llvm.ptr
  %all = arith.constant dense<true> : vector<4xi1>
  %v = arith.constant dense<1> : vector<4xi32>
  {}
}}"""
REFUSALS["llvm.intr.experimental.vp.strided.load"] = (
    STRIDED.format(
        """%r = "llvm.intr.experimental.vp.strided.load"(%p, %n, %all, %n)
        : (!llvm.ptr, i32, vector<4xi1>, i32) -> vector<4xi32>
    %x = vector.extract %r[0] : i32 from vector<4xi32>
    return %x : i32"""
    ),
    "cpu",
)
REFUSALS["llvm.intr.experimental.vp.strided.store"] = (
    STRIDED.format(
        """"llvm.intr.experimental.vp.strided.store"(%v, %p, %n, %all, %n)
        : (vector<4xi32>, !llvm.ptr, i32, vector<4xi1>, i32) -> ()
    return %n : i32"""
    ),
    "cpu",
)
