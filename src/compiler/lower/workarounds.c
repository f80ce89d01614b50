/* The known faults of MLIR 22, and what is done about each.
 *
 * A row's name is that of a program in tests/cli/workarounds/. test_workarounds.py holds that we
 * give its right answer and that MLIR's own passes do not. When they do, the row can go. */
#include "compiler/lower/workarounds.h"

#include "bridge/rewrites.h"
#include "compiler/ir/census.h"
#include "compiler/ir/map.h"
#include "compiler/ir/passes.h"
#include "compiler/lower/hazards.h"
#include "compiler/lower/legalize/legalize.h"
#include "compiler/memory/sparse.h"

enum { UNREPORTED }; /* no report of the fault was found */

typedef struct workaround {
    const char *name;
    unsigned report; /* the issue or pull request, at github.com/llvm/llvm-project */
    const char *ops; /* as for kw_op_is */

    /* In this phase, and in the order of the rows, those operations... */
    kw_phase phase;
    kw_legalization *legalize; /* are replaced, */
    const char *passes;        /* or call for these passes, */
    const char *refusal;       /* or are refused in these words. */

    const char *blocks; /* The folder or patterns that no pass may apply to them. */
    kw_hazard *when;    /* Narrows `passes`, `refusal` and `blocks` to some of them. */

    const char *see; /* The file that deals with the fault, where the row does not. */
} workaround;

#define TRANSFERS "vector.transfer_read vector.transfer_write"
#define CONTIGUOUS_ACCESSES "vector.load vector.store vector.maskedload vector.maskedstore"
#define ACCESSES                                                                                   \
    TRANSFERS " " CONTIGUOUS_ACCESSES                                                              \
              " vector.expandload vector.compressstore vector.gather vector.scatter"

static bool has_scattered_scalable_lanes(MlirOperation op) {
    return kw_has_scalable_vector(op) && kw_has_scattered_lanes(op);
}

static const workaround workarounds[] = {
    /* Canonicalization patterns that `simplify` leaves out. */
    {"index_cast_round_trip", 90238, .see = "ir/simplify.c"},
    {"nsw_constants", 140328, .see = "ir/simplify.c"},
    {"index_cmp_of_sub", 216042, .see = "ir/simplify.c"},
    {"while_forwards_twice", 219456, .see = "ir/simplify.c"},
    {"broadcast_then_shape_cast", 190230, .see = "ir/simplify.c"},

    /* arith, index, math and complex */
    {"complex_add_sub", UNREPORTED, "complex.add complex.sub complex.mul complex.div",
     .blocks = KW_FOLDER},
    {"complex_log_exp", 212781, "complex.log complex.exp", .blocks = KW_FOLDER},
    {"atan2_of_zeros", UNREPORTED, "math.atan2", .blocks = KW_FOLDER},
    {"trunci_keeps_flags", UNREPORTED, "arith.trunci", .blocks = KW_FOLDER, kw_has_overflow_flags},
    {"dynamic_constant", UNREPORTED, "arith.xori arith.cmpi", .blocks = KW_FOLDER,
     kw_has_dynamic_result},
    {"division_of_product", UNREPORTED, "arith.divsi arith.divui", .blocks = KW_FOLDER,
     kw_has_variable_divisor},
    {"select_between_sizes", UNREPORTED, "arith.select", KW_PHASE_SOURCE,
     kw_legalize_tensor_select},
    {"index_cast_of_buffer", UNREPORTED, "arith.index_cast arith.index_castui", KW_PHASE_SOURCE,
     .refusal = "would change the width of a buffer's elements in place; cast each element into "
                "another buffer",
     .when = kw_resizes_buffer_elements},
    {"index_division", UNREPORTED, "index.ceildivs index.floordivs", KW_PHASE_SOURCE,
     kw_legalize_index_division},
    {"clampf", UNREPORTED, "math.clampf", KW_PHASE_ELEMENTS, kw_legalize_clampf},
    {"scaling_beside_maximum", UNREPORTED, "arith.scaling_extf arith.scaling_truncf",
     KW_PHASE_ELEMENTS, kw_legalize_scaling},
    {"truncf_rounding_mode", UNREPORTED, "arith.truncf", KW_PHASE_ELEMENTS,
     kw_legalize_rounding_mode},
    {"integer_to_bf16", UNREPORTED, "arith.sitofp arith.uitofp", KW_PHASE_ELEMENTS,
     kw_legalize_integer_to_bf16},
    {"bf16_fma", UNREPORTED, "math.fma", KW_PHASE_ELEMENTS, kw_legalize_bf16_fma},
    {"f4_rounding", UNREPORTED, "arith.extf arith.truncf", KW_PHASE_ELEMENTS,
     kw_legalize_microscaled_cast},
    {"fpowi_subnormal", UNREPORTED, .see = "math/choose.c"},
    {"math_on_index", UNREPORTED, "math.ipowi math.fpowi arith.addui_extended vector.deinterleave",
     KW_PHASE_ELEMENTS, kw_legalize_index_math},
    {"math_on_f8", UNREPORTED, "math.", KW_PHASE_ELEMENTS, kw_legalize_tiny_float_math},
    {"extended_on_2d", UNREPORTED,
     "arith.addui_extended arith.mulsi_extended arith.mului_extended math.sincos math.absi "
     "math.ctlz math.cttz math.isnan math.isfinite",
     KW_PHASE_ELEMENTS, kw_legalize_vector_rank},
    {"maximum_of_f128", UNREPORTED, "arith.maximumf arith.minimumf", KW_PHASE_ELEMENTS,
     kw_legalize_wide_extremum},
    {"complex_bitcast", UNREPORTED, "complex.bitcast", KW_PHASE_TENSORS,
     kw_legalize_complex_bitcast},
    {"complex_sine", UNREPORTED, "complex.sin complex.cos", KW_PHASE_ELEMENTS,
     kw_legalize_complex_sine},
    {"complex_logarithm", UNREPORTED, "complex.log complex.log1p", KW_PHASE_ELEMENTS,
     kw_legalize_complex_logarithm},
    {"complex_power_of_zero", UNREPORTED, "complex.pow", KW_PHASE_ELEMENTS,
     kw_legalize_complex_power},
    {"complex_atan2", UNREPORTED, "complex.atan2", KW_PHASE_ELEMENTS, kw_legalize_complex_atan2},
    {"float_class", UNREPORTED, "math.isinf math.isnormal", KW_PHASE_LOOPS,
     kw_legalize_float_class},

    /* scf and affine */
    {"parallel_sum_of_tensors", UNREPORTED, "scf.parallel", KW_PHASE_SOURCE,
     kw_legalize_tensor_reduction},
    {"step_past_largest_index", UNREPORTED, "scf.for scf.parallel", KW_PHASE_COUNTERS,
     kw_legalize_last_step},
    {"wrapping_loop", UNREPORTED, "scf.for", KW_PHASE_SOURCE, kw_legalize_wrapping_loop},
    {"switch_on_large_index", 111589, "scf.index_switch", KW_PHASE_ELEMENTS,
     kw_legalize_index_switch},
    {"switch_on_i128", UNREPORTED, "cf.switch", KW_PHASE_SOURCE, kw_legalize_wide_switch},
    {"if_between_sizes", UNREPORTED, "scf.if", .blocks = "ConvertTrivialIfToSelect",
     kw_has_dynamic_result},
    {"unreachable_block", UNREPORTED, "func.func scf.execute_region", KW_PHASE_LOOPS,
     .passes = "simplify", .when = kw_has_unreachable_block},
    {"growing_loop", UNREPORTED, "scf.for", .blocks = "ForOpTensorCastFolder"},
    {"parallel_assign", UNREPORTED, "affine.parallel", KW_PHASE_SOURCE,
     kw_legalize_affine_reduction},
    {"affine_sum", 181613, .see = "../bridge/rewrites.cpp"},
    {"affine_mod_bounds", UNREPORTED, "affine.", KW_PHASE_IMPORTED, .passes = "lower-affine",
     .blocks = KW_FOLDER, kw_has_unsafe_affine_map},
    {"affine_for_of_tensors", UNREPORTED, "affine.", KW_PHASE_IMPORTED, .passes = "lower-affine",
     .when = kw_holds_back_other_steps},
    {"affine_loop_bounds", UNREPORTED, "affine.for affine.parallel affine.if", .blocks = KW_FOLDER},
    {"merged_blocks", UNREPORTED, "builtin.module func.func gpu.module",
     .blocks = KW_BLOCK_MERGING},

    /* tensor, bufferization and linalg */
    {"dim_after_keepdims", UNREPORTED, "linalg.", .blocks = KW_RESULT_SIZES, kw_has_computed_size},
    {"copy_of_diagonal", UNREPORTED, "linalg.generic", .blocks = "EraseIdentityLinalgOp",
     kw_visits_part_of_operand},
    {"generic_writes_part", UNREPORTED, .see = "memory/effects.c"},
    {"pack_of_splat", UNREPORTED, "linalg.pack", .blocks = KW_FOLDER},
    {"pack_of_complex", UNREPORTED, .see = "lower/indexing.c"},
    {"nested_index", UNREPORTED, "linalg.index", KW_PHASE_SOURCE, kw_legalize_nested_index},
    {"slice_drops_wrong_size", UNREPORTED,
     "tensor.extract_slice tensor.insert_slice tensor.parallel_insert_slice",
     .blocks =
         "OpWithOffsetSizesAndStridesConstantArgumentFolder InsertSliceOpConstantArgumentFolder",
     kw_keeps_unit_size},
    {"unpack_one_tile", UNREPORTED, .see = "lower/rewrites.mlir"},
    {"tensor_bitcast", UNREPORTED, "tensor.bitcast", KW_PHASE_TENSORS, kw_legalize_tensor_bitcast},
    {"tensor_poison", UNREPORTED, "ub.poison", KW_PHASE_TENSORS, kw_legalize_tensor_poison},
    {"collapse_of_nothing", UNREPORTED, "tensor.collapse_shape", KW_PHASE_TENSORS,
     kw_legalize_empty_collapse},
    {"softmax_on_buffer", UNREPORTED, "linalg.softmax", KW_PHASE_TENSORS,
     kw_legalize_buffer_softmax},
    {"aliased_to_tensor", UNREPORTED, .see = "memory/snapshots.c"},

    /* In-place writes, globals and sparse tensors */
    {"callee_returns_constant", UNREPORTED, .see = "memory/copies.c"},
    {"callee_returns_value_and_slice", UNREPORTED, .see = "memory/copies.c"},
    {"loop_yields_one_value_twice", UNREPORTED, .see = "memory/copies.c"},
    {"constant_in_variable", UNREPORTED, .see = "memory/bufferize.c"},
    {"slice_passed_as_dense", UNREPORTED, .see = "memory/bufferize.c"},
    {"slice_with_no_stride", UNREPORTED, .see = "memory/copies.c"},
    {"tensor_through_indirect_call", UNREPORTED, .see = "import/functions.c"},
    {"global_old_value", UNREPORTED, .see = "memory/globals.c"},
    {"global_store", UNREPORTED, .see = "memory/globals.c"},
    {"sparse_dot_in_loop", 218091, .see = "memory/sparse.c"},
    {"sparse_relu", 218097, .see = "memory/sparse.c"},
    {"sampled_matmul", UNREPORTED, .see = "memory/sparse.c"},
    {"sparse_entry_also_called", UNREPORTED, .see = "memory/sparse_entries.c"},
    {"sparse_index_reordered", UNREPORTED, .see = "memory/sparse.c"},
    {"sparse_select_to_dense", UNREPORTED, .see = "memory/sparse.c"},
    {"converted_producer", UNREPORTED, "sparse_tensor.convert", .blocks = "FoldConvertIntoProducer",
     kw_converts_unsuitable_producer},
    {"sampled_sum", UNREPORTED, "linalg.generic", .blocks = "FuseSparseMultiplyOverAdd",
     kw_reads_unfusable_sum},
    {"fused_update", UNREPORTED, "linalg.generic", .blocks = "FuseElementwiseOps", kw_reads_update},

    /* memref */
    {"rank_reducing_slice", UNREPORTED, "memref.subview", KW_PHASE_LOOPS, kw_legalize_subview},
    {"dim_of_reduced_view", 183995, "memref.dim memref.subview",
     .blocks = KW_FOLDER " OpWithOffsetSizesAndStridesConstantArgumentFolder "
                         "SubViewOpMemRefCastFolder",
     kw_measures_ambiguous_view},
    {"negative_padding", UNREPORTED, "memref.subview",
     .blocks = "OpWithOffsetSizesAndStridesConstantArgumentFolder SubViewOpMemRefCastFolder",
     kw_has_negative_offset},
    {"expand_two_dynamic", UNREPORTED, "memref.expand_shape", KW_PHASE_LOOPS,
     kw_legalize_expansion},
    {"collapse_dynamic_unit", 61158, "memref.collapse_shape", KW_PHASE_LOOPS, kw_legalize_collapse},
    {"reinterpret_same_type", UNREPORTED, "memref.reinterpret_cast", .blocks = KW_FOLDER,
     kw_restates_dynamic_layout},
    {"dim_of_tiled_buffer", UNREPORTED, .see = "lower/layouts.c"},
    {"strided_allocation", UNREPORTED, "memref.alloc memref.alloca", KW_PHASE_LOOPS,
     kw_legalize_strided_allocation},
    {"scope_with_result", UNREPORTED, "memref.alloca_scope", KW_PHASE_LOOPS,
     kw_legalize_alloca_scope},
    {"atomic_product", UNREPORTED, "memref.atomic_rmw", KW_PHASE_LOOPS, kw_legalize_atomic_product},
    {"atomic_yields_constant", UNREPORTED, "memref.atomic_yield", KW_PHASE_LOOPS,
     kw_legalize_atomic_yield},
    {"atomic_on_bit", UNREPORTED, "memref.atomic_rmw memref.generic_atomic_rmw", KW_PHASE_SOURCE,
     .refusal = "needs elements of 8, 16, 32 or 64 bits; widen the buffer's type",
     .when = kw_has_odd_width},
    {"atomic_float_update", UNREPORTED, "llvm.cmpxchg", KW_PHASE_LLVM, kw_legalize_float_exchange},
    {"free_in_memory_space", UNREPORTED, "llvm.call", KW_PHASE_LLVM, kw_legalize_free},

    /* Locations */
    {"call_site_without_file", UNREPORTED, .see = "lower/translate.c"},

    /* vector */
    {"mixed_contraction", UNREPORTED, "vector.contract", KW_PHASE_SOURCE, kw_legalize_contraction},
    {"masked_transposed_product", UNREPORTED, .see = "lower/legalize/reductions.c"},
    {"fma_rounds_twice", UNREPORTED, "vector.fma", KW_PHASE_SOURCE, kw_legalize_fma},
    {"masked_maximum", 222275, "vector.mask", KW_PHASE_SOURCE, kw_legalize_masked_reduction},
    {"sum_of_negative_zeros", UNREPORTED, "vector.reduction", KW_PHASE_SOURCE,
     kw_legalize_sum_of_floats},
    {"reduction_over_no_dims", 188983, "vector.multi_reduction", KW_PHASE_SOURCE,
     kw_legalize_empty_reduction},
    {"masked_gather", UNREPORTED, "vector.mask", KW_PHASE_SOURCE, kw_legalize_masked_gather},
    {"masked_copy", 192966, TRANSFERS, .blocks = KW_FOLDER, kw_is_irregular_transfer},
    {"transfer_writes_part", UNREPORTED, .see = "memory/effects.c"},
    {"slice_of_inserted_slice", UNREPORTED, "vector.extract_strided_slice", .blocks = KW_FOLDER,
     kw_reads_inserted_slice},
    {"bitcast_to_odd_width", UNREPORTED, "vector.bitcast", KW_PHASE_TENSORS,
     kw_legalize_odd_bitcast},
    {"large_mask_bound", UNREPORTED, "vector.create_mask", KW_PHASE_TENSORS,
     kw_legalize_mask_bounds},
    {"dynamic_outer_position", UNREPORTED, "vector.extract vector.insert", KW_PHASE_TENSORS,
     kw_legalize_dynamic_position},
    {"load_2d", UNREPORTED, CONTIGUOUS_ACCESSES, KW_PHASE_TENSORS, kw_legalize_nd_access},
    {"scatter_2d", UNREPORTED, "vector.scatter vector.expandload vector.compressstore",
     KW_PHASE_TENSORS, kw_legalize_vector_rank},
    {"type_cast_of_odd_rows", UNREPORTED, "vector.type_cast", KW_PHASE_TENSORS,
     kw_legalize_type_cast},
    {"type_cast_escapes", UNREPORTED, "vector.type_cast", KW_PHASE_TENSORS,
     .refusal = "gives a vector whose rows are padded in memory, which the buffer's are not; only "
                "load and store through it, or use vector.transfer_read and transfer_write",
     .when = kw_casts_to_padded_vector},
    {"masked_transfer_with_gap", UNREPORTED, TRANSFERS, KW_PHASE_TRANSFERS,
     kw_legalize_permuted_transfer},
    {"insert_into_transfer", UNREPORTED, "vector.transfer_read",
     .blocks = "UnrollTransferReadConversion", kw_feeds_later_insert},
    {"transfer_far_outside", UNREPORTED, TRANSFERS, KW_PHASE_LOOPS, kw_legalize_transfer_bounds},
    {"scattered_lanes", 210952, ACCESSES, KW_PHASE_LOOPS, kw_legalize_scattered_lanes},
    {"scattered_scalable_lanes", 210952, ACCESSES, KW_PHASE_LOOPS,
     .refusal = "of a scalable vector needs a last stride of 1, and elements of 8, 16, 32 or 64 "
                "bits; copy the data to such a buffer, or use a vector of fixed size",
     .when = has_scattered_scalable_lanes},

    /* TOSA, quant and OpenMP */
    {"tosa_cast_true_to_float", UNREPORTED, .see = "import/tosa/"},
    {"tosa_mul_by_zero", UNREPORTED, .see = "import/tosa/"},
    {"tosa_broadcast_empty", UNREPORTED, .see = "import/tosa/"},
    {"tosa_max_of_minus_infinity", 222140, .see = "import/tosa/"},
    {"quantize_out_of_range", UNREPORTED, .see = "import/quant.c"},
    {"quantize_round_trip", UNREPORTED, .see = "import/quant.c"},
    {"taskloop_runs_once_more", UNREPORTED, .see = "import/openmp.c"},

    /* The conversion to SPIR-V */
    {"spirv_remainder_of_least", UNREPORTED, .see = "gpu/legalize/arithmetic.c"},
    {"spirv_index_cast_of_i1", UNREPORTED, .see = "gpu/legalize/arithmetic.c"},
    {"spirv_extrema_of_zeros", UNREPORTED, .see = "gpu/legalize/arithmetic.c"},
};

static const struct {
    const workaround *items;
    size_t count;
} table = {workarounds, KW_COUNT(workarounds)};

typedef KW_VEC(const workaround *) row_list;

/* The filter is asked of every operation many times, so each name's rows are looked up once. */
static const row_list *rows_that_block(MlirOperation op) {
    static kw_map by_name;
    const void *name = mlirOperationGetName(op).ptr;
    row_list *rows = kw_map_get(&by_name, name);
    if (rows)
        return rows;
    kw_map_put(&by_name, name, rows = kw_alloc(1, sizeof *rows));
    KW_EACH (w, &table)
        if (w->blocks && kw_op_is(op, w->ops))
            kw_vec_push(rows, w);
    return rows;
}

static bool concerns(const workaround *w, MlirOperation op) {
    return !w->when || w->when(op);
}

static bool is_sound(MlirOperation op, MlirStringRef pattern) {
    const row_list *rows = rows_that_block(op);
    KW_EACH (row, rows)
        if (kw_is_listed(kw_span_of_ref(pattern), (*row)->blocks) && concerns(*row, op))
            return false;
    return true;
}

void kw_block_faulty_rewrites(void) {
    kw_bridge_filter_rewrites(is_sound);
}

kw_error *kw_run_stock_passes(kw_unit *unit, const char *pipeline) {
    kw_bridge_filter_rewrites(NULL);
    kw_error *error = kw_run_passes(unit, unit->module, pipeline);
    kw_block_faulty_rewrites();
    return error;
}

static kw_error *apply(kw_unit *unit, MlirOperation root, const workaround *w, const char *only) {
    MlirOperation found = {0};
    kw_op_list ops = kw_collect(root, w->ops);
    KW_EACH (op, &ops) {
        if (only && !kw_op_is(*op, only))
            continue;
        if (w->legalize)
            w->legalize((kw_builder[]){kw_build_before(*op)}, *op);
        else if (!found.ptr && concerns(w, *op))
            found = *op;
    }
    kw_vec_destroy(&ops);
    if (!found.ptr)
        return NULL;
    if (w->passes)
        return kw_run_passes(unit, root, w->passes);
    return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(found), "this %s %s",
                              kw_op_name(found), w->refusal);
}

kw_error *kw_legalize_some(kw_unit *unit, MlirOperation root, kw_phase phase, const char *only) {
    kw_census census = {0};
    bool stale = true;
    KW_EACH (w, &table) {
        if (w->phase != phase)
            continue;
        if (stale)
            kw_census_take(root, &census);
        stale = kw_census_has(&census, w->ops);
        if (stale)
            KW_TRY(apply(unit, root, w, only));
    }
    return NULL;
}

kw_error *kw_legalize(kw_unit *unit, MlirOperation root, kw_phase phase) {
    return kw_legalize_some(unit, root, phase, NULL);
}
