/* Operations of the manual's dialects that nothing lowers, and what to write in their place. */
#include "compiler/import/import.h"
#include "compiler/ir/inspect.h"

static const struct {
    const char *names, *advice;
} unsupported[] = {
    {"tosa.custom", "its meaning is another compiler's, so call a function instead"},
    {"tosa.cast_from_block_scaled tosa.cast_to_block_scaled tosa.matmul_t_block_scaled",
     "apply the scales with arith.scaling_extf and arith.scaling_truncf"},
    {"shape.debug_print", "print an index with vector.print"},
    {"sparse_tensor.coiterate", "it runs only with one case, which has an iterator, and no "
                                "iter_args; use linalg.generic with sparse_tensor.binary"},

    {"omp.target", "nothing is offloaded through OpenMP, so use omp.parallel or gpu.launch"},
    {"omp.allocate_dir", "allocate with llvm.alloca or memref.alloc"},
    {"omp.loop omp.workshare omp.workdistribute", "use omp.wsloop"},
    {"omp.scan", "use a serial loop, or vector.scan"},

    {"gpu.set_default_device", "choose the device with --device vulkan:N"},
    {"gpu.printf", "store the values in a memref, and print them after the launch"},
    {"gpu.dynamic_shared_memory", "give the launch workgroup memory of a static size"},
    {"gpu.cluster_id gpu.cluster_dim gpu.cluster_dim_blocks gpu.cluster_block_id",
     "Vulkan has no clusters, so use gpu.block_id and gpu.grid_dim"},
    {"gpu.subgroup_broadcast", "use gpu.shuffle idx"},
    {"gpu.warp_execute_on_lane_0", "use scf.if on gpu.lane_id"},
    {"gpu.subgroup_mma_load_matrix gpu.subgroup_mma_store_matrix gpu.subgroup_mma_compute "
     "gpu.subgroup_mma_constant_matrix gpu.subgroup_mma_elementwise "
     "gpu.subgroup_mma_extract_thread_local gpu.subgroup_mma_insert_thread_local",
     "use linalg.matmul outside the launch"},
    {"gpu.create_dn_tensor gpu.destroy_dn_tensor gpu.create_coo gpu.create_coo_aos gpu.create_csr "
     "gpu.create_csc gpu.create_bsr gpu.create_2to4_spmat gpu.destroy_sp_mat gpu.spmat_get_size "
     "gpu.set_csr_pointers gpu.spmv gpu.spmv_buffer_size gpu.spmm gpu.spmm_buffer_size gpu.sddmm "
     "gpu.sddmm_buffer_size gpu.spgemm_create_descr gpu.spgemm_destroy_descr gpu.spgemm_copy "
     "gpu.spgemm_work_estimation_or_compute",
     "it calls cuSPARSE, so use linalg on sparse tensors instead"},
};

/* MLIR crashes on many others. Each case is a set of iterators, as bits. */
static bool is_simple_coiteration(MlirOperation op) {
    return !mlirOperationGetNumResults(op) && mlirOperationGetNumRegions(op) == 1 &&
           mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(kw_attribute(op, "cases"), 0));
}

/* A target's region is outlined, which works where the front end has given it a debug scope. */
static bool has_supported_form(MlirOperation op) {
    return (kw_op_is(op, "omp.target") && mlirLocationIsAFused(mlirOperationGetLocation(op))) ||
           (kw_op_is(op, "sparse_tensor.coiterate") && is_simple_coiteration(op));
}

kw_error *kw_refuse_unsupported(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "tosa. shape. omp. gpu. sparse_tensor.coiterate")
        for (size_t i = 0; i < KW_COUNT(unsupported); i++)
            if (kw_op_is(*op, unsupported[i].names) && !has_supported_form(*op))
                return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(*op),
                                          "%s is not supported; %s", kw_op_name(*op),
                                          unsupported[i].advice);
    return NULL;
}
