/* The lowering, as a table of steps. A step runs only when the module holds something for it, so
 * a program pays for the dialects that it uses and no others. */
#include "compiler/driver/pipeline.h"

#include "compiler/checks/checks.h"
#include "compiler/cpu/cpu.h"
#include "compiler/cpu/loops/loops.h"
#include "compiler/gpu/gpu.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/products/products.h"
#include "compiler/idioms/idioms.h"
#include "compiler/import/import.h"
#include "compiler/ir/census.h"
#include "compiler/ir/passes.h"
#include "compiler/layers/layers.h"
#include "compiler/lower/refusals.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/translate.h"
#include "compiler/lower/user_passes.h"
#include "compiler/lower/workarounds.h"
#include "compiler/math/math.h"
#include "compiler/memory/memory.h"
#include "compiler/plan/print.h"
#include "compiler/shapes/shapes.h"
#include "compiler/weights/weights.h"

/* Which compiles a step belongs to. */
typedef enum scope {
    DEFAULT_LOWERING, /* those whose --passes, if any, stop short of the LLVM dialect */
    TUNED,            /* of those, the ones with no --plain-loops */
    TUNED_FOR_CPU,    /* and of those, the ones for the CPU */
    FOR_VULKAN,       /* of the first, the ones for a Vulkan device */
    EVERY_LOWERING,
} scope;

typedef struct step {
    const char *name; /* for `verify` and the report of a crash */
    const char *when; /* it runs if one of these operations is present; NULL for always... */
    unsigned with;    /* ...and the module has these traits, */
    unsigned without; /* and none of these */
    scope scope;
    const char *passes; /* what it does: this, and then */
    kw_step *run;
    bool is_local;       /* its passes need see only the functions that call for it */
    kw_phase legalize;   /* or else the workarounds of this phase */
    const char *recheck; /* what it turns into accesses that are not yet known to be in bounds */
    const char *stage;   /* or the name of the place that the lowering has reached */
} step;

static kw_error *run_first_user_passes(kw_unit *unit) {
    return kw_run_user_passes(unit, "input");
}

/* A schedule that vectorizes without tiling makes these, and LLVM would take hours over them. */
static kw_error *refuse_huge_vector(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, NULL)
        for (intptr_t i = 0; i < mlirOperationGetNumResults(*op); i++)
            if (kw_is_huge_vector(kw_result_type(*op, i)))
                return kw_error_create_at(KW_ERROR_LIMIT, kw_op_location(*op),
                                          "this %s makes a vector of more than the limit of %d "
                                          "elements; tile it first",
                                          kw_op_name(*op), KW_MOST_LANES);
    return NULL;
}

/* The sparsifier's code trusts the arrays that these give it. */
#define RAW_SPARSE_BUFFERS                                                                         \
    "sparse_tensor.assemble sparse_tensor.disassemble sparse_tensor.sort "                         \
    "sparse_tensor.compress sparse_tensor.push_back"

static const step steps[] = {
    {.stage = "input"},
    {"lower-ml-functions", "ml_program.func ml_program.subgraph", .scope = EVERY_LOWERING,
     .run = kw_lower_ml_functions},
    {"read-entries", .scope = EVERY_LOWERING, .run = kw_read_entries},
    {"import-generic-forms", KW_GENERIC_DIALECTS, .scope = EVERY_LOWERING,
     .run = kw_import_generic_forms},
    {"transform schedule", "transform.", .scope = EVERY_LOWERING, .run = kw_apply_own_schedule},
    {"--passes", .scope = EVERY_LOWERING, .run = run_first_user_passes},
    {"drop-private-attributes", "transform.", .scope = EVERY_LOWERING,
     .run = kw_drop_private_attributes},
    {"erase-schedules", "transform.", .scope = EVERY_LOWERING, .run = kw_erase_schedules},
    {"drop-unreached", .scope = EVERY_LOWERING, .run = kw_drop_unreached},
    {"refuse-huge-vector", NULL, KW_HAS_HUGE_VECTORS, .scope = EVERY_LOWERING,
     .run = refuse_huge_vector},
    {"refuse-unsupported", "tosa. shape. omp. gpu. sparse_tensor.coiterate",
     .run = kw_refuse_unsupported},
    {"normalize-taskloops", "omp.taskloop", .run = kw_normalize_taskloops},
    {"rename-clashing-symbols", "func.func", .run = kw_rename_clashing_symbols},
    {"resolve-indirect-calls", "func.constant", .run = kw_resolve_indirect_calls},
    {"drop-mapped-layouts", NULL, KW_HAS_MAPPED_LAYOUTS, .run = kw_drop_mapped_layouts},
    {"legalize-source", "func.func", .legalize = KW_PHASE_SOURCE},
    {"scalarize-tensors", "linalg.", KW_HAS_TENSORS, KW_HAS_SPARSE_TENSORS, TUNED,
     .run = kw_scalarize_tensors},
    {"hoist-assertions", "cf.assert", KW_HAS_TENSORS, .scope = TUNED_FOR_CPU,
     .run = kw_hoist_assertions},
    {"mark-own-buffers", "func.func", .run = kw_mark_own_buffers},
    {"check-freed-memory", "memref.dealloc memref.realloc", .run = kw_check_freed_memory},
    {"unify-sizes", "tensor.dim tensor.reshape", 0, KW_HAS_SPARSE_TENSORS, TUNED,
     .run = kw_unify_sizes},
    {"check-bounds", "memref. tensor. affine. vector. linalg.", .run = kw_check_bounds},
    {"separate-buffers", "bufferization.to_buffer memref.copy", .run = kw_separate_buffers},

    /* Front ends' dialects become linalg on tensors. */
    {"keep-endless-loops", "scf.while cf.br cf.cond_br cf.switch", KW_HAS_TENSORS,
     .run = kw_keep_endless_loops},
    {"import-dialects", "tosa. quant. shape. builtin.unrealized_conversion_cast",
     .run = kw_import_dialects, .recheck = "tosa. shape."},
    {"lower-globals", "ml_program.", .run = kw_lower_globals},
    {"legalize-imported", "affine.", .legalize = KW_PHASE_IMPORTED},
    {"lift-cf-to-scf", "cf.br cf.cond_br cf.switch", KW_HAS_TENSORS,
     .passes = "lift-cf-to-scf, simplify"},
    {"lower-dma", "memref.dma_start memref.dma_wait", .run = kw_lower_dma,
     .recheck = "memref.dma_start"},
    {"legalize-tensors", "func.func", .legalize = KW_PHASE_TENSORS},
    {"lower-indexing", "tensor.gather tensor.scatter linalg.pack linalg.unpack",
     .run = kw_lower_indexing, .recheck = "tensor.gather tensor.scatter"},
    {"adopt-gpu-memory", "gpu.", .scope = FOR_VULKAN, .run = kw_adopt_gpu_memory},
    {"decompose-softmax", "linalg.softmax", .run = kw_decompose_softmax},
    {"decompose-packs", "linalg.pack linalg.unpack", .run = kw_decompose_packs},
    {"decompose-winograd",
     "linalg.winograd_filter_transform linalg.winograd_input_transform "
     "linalg.winograd_output_transform",
     .run = kw_decompose_winograd},
    {"check-sizes", "linalg. tensor. memref. bufferization. arith. math. complex.",
     .run = kw_check_sizes},
    {"elementwise-to-linalg", "arith. math. complex.", KW_HAS_TENSORS,
     .passes = "convert-elementwise-to-linalg"},
    {"legalize-elements", "func.func", .legalize = KW_PHASE_ELEMENTS},
    {"simplify-checks", "func.call", .run = kw_simplify_checks},
    {"keep-endless-loops", "scf.while cf.br cf.cond_br cf.switch", .run = kw_keep_endless_loops},
    {.stage = "tensors"},

    /* Tensors become buffers. */
    {"linearize-maps", "linalg.generic", .scope = TUNED_FOR_CPU, .run = kw_linearize_maps},
    {"split-complex-tensors", "complex.", KW_HAS_TENSORS, KW_HAS_SPARSE_TENSORS, TUNED_FOR_CPU,
     .run = kw_split_complex_tensors},
    {"describe-operations", "linalg.", .scope = TUNED_FOR_CPU, .run = kw_describe_operations},
    {"hoist-slices", "tensor.extract_slice", 0, KW_HAS_SPARSE_TENSORS, TUNED_FOR_CPU,
     .run = kw_hoist_slices},
    {"sink-concatenations", "tensor.concat", 0, KW_HAS_SPARSE_TENSORS, TUNED_FOR_CPU,
     .run = kw_sink_concatenations},
    {"choose-layouts", "linalg.", KW_HAS_TENSORS, KW_HAS_SPARSE_TENSORS, TUNED_FOR_CPU,
     .run = kw_choose_layouts},
    {"lift-invariants", "math. arith.divf", KW_HAS_TENSORS, KW_HAS_SPARSE_TENSORS, TUNED_FOR_CPU,
     .run = kw_lift_invariants},
    {"schedule-reshapes", "tensor.expand_shape tensor.collapse_shape", 0, KW_HAS_SPARSE_TENSORS,
     TUNED_FOR_CPU, .run = kw_schedule_reshapes},
    {"gather-products", "linalg.", KW_HAS_TENSORS, KW_HAS_SPARSE_TENSORS, TUNED_FOR_CPU,
     .run = kw_gather_products},
    {"hoist-constant-work", "linalg. tensor.", KW_HAS_TENSORS, KW_HAS_SPARSE_TENSORS, TUNED_FOR_CPU,
     .run = kw_hoist_constant_work},
    {"schedule-tensors", "linalg.", KW_HAS_TENSORS, KW_HAS_SPARSE_TENSORS, TUNED,
     .run = kw_schedule_tensors},
    {"bufferize", NULL, KW_HAS_TENSORS, .run = kw_bufferize, .recheck = RAW_SPARSE_BUFFERS},
    {"bufferize", "sparse_tensor.sort sparse_tensor.push_back", .run = kw_bufferize,
     .recheck = RAW_SPARSE_BUFFERS},
    {"unpack-complex-elements", "complex.", .scope = TUNED_FOR_CPU,
     .passes = "convert-complex-to-standard", .run = kw_unpack_complex_elements},
    {"widen-half-sums", "linalg.", .scope = TUNED, .run = kw_widen_half_sums},
    {"simplify", "linalg.", .passes = "simplify, cse, simplify"},
    {"check-allocation-sizes", "memref.alloc memref.alloca memref.realloc",
     .run = kw_check_allocation_sizes},
    {"hoist-checks-from-linalg", "linalg.", .run = kw_hoist_checks_from_linalg},
    {"schedule-loops", "affine.for affine.parallel scf.for scf.parallel scf.forall scf.while",
     .scope = TUNED_FOR_CPU, .run = kw_schedule_loops},
    {"lower-light-steps", "linalg.", .scope = TUNED_FOR_CPU, .run = kw_lower_light_steps},
    {"schedule-buffers", "linalg. memref.copy", .scope = TUNED_FOR_CPU, .run = kw_schedule_buffers},
    {"share-layers", "func.call", .scope = TUNED_FOR_CPU, .run = kw_share_layers},
    {"schedule-launches", .scope = FOR_VULKAN, .run = kw_schedule_launches},
    {"await-dependencies", "async.execute", .run = kw_await_dependencies},
    {"free-buffers", "memref.alloc memref.realloc bufferization.", .run = kw_free_buffers},
    {.stage = "buffers"},

    /* Kernels for a device leave the module, as SPIR-V. */
    {"lower-assertions", "cf.assert", .scope = FOR_VULKAN, .run = kw_lower_assertions},
    {"outline-launches", "gpu.launch", .scope = FOR_VULKAN, .run = kw_outline_launches},
    {.stage = "gpu"},
    {"offload-launches", "func.func", .scope = FOR_VULKAN, .run = kw_offload_launches},
    {.stage = "spirv"},

    /* Whatever is structured becomes loops over scalars and flat vectors. */
    {"linalg-to-loops", "linalg.", .passes = "convert-linalg-to-loops"},
    {"lower-complex-bitcasts", "complex.bitcast", .run = kw_lower_complex_bitcasts},
    {"inline-checked-calls", "func.call", .run = kw_inline_checked_calls},
    {"hoist-checks", "scf. affine.", .run = kw_hoist_checks},
    {"lower-vector-mask", "vector.mask", .passes = "func.func(lower-vector-mask)"},
    {"lower-vector-multi-reduction", "vector.multi_reduction",
     .passes = "func.func(lower-vector-multi-reduction)"},
    {"lower-scans", "vector.scan", .run = kw_lower_scans},
    {"legalize-transfers", "vector.transfer_read vector.transfer_write",
     .legalize = KW_PHASE_TRANSFERS},
    {"vector-to-scf", "vector.transfer_read vector.transfer_write",
     .passes = "convert-vector-to-scf{full-unroll}"},
    {"vector-to-scf", "vector.transfer_read vector.transfer_write vector.print",
     .passes = "convert-vector-to-scf"},
    {"legalize-loops", "func.func", .legalize = KW_PHASE_LOOPS},
    {"memref-expand", "memref.reshape memref.atomic_rmw", .passes = "memref-expand"},
    {"expand-strided-metadata",
     "memref.subview memref.expand_shape memref.collapse_shape memref.extract_strided_metadata",
     .passes = "expand-strided-metadata", .is_local = true},
    {"affine-expand-index-ops", "affine.delinearize_index affine.linearize_index",
     .passes = "affine-expand-index-ops"},
    {"lower-affine", "affine.", .passes = "lower-affine"},
    {"legalize-counters", "scf.for scf.parallel", .legalize = KW_PHASE_COUNTERS},
    {.stage = "loops"},

    /* And all of that becomes the LLVM dialect. */
    {"free-futures", "async.", .run = kw_free_futures},
    {"group-values-as-tokens", "async.add_to_group async.runtime.add_to_group",
     .run = kw_group_values_as_tokens},
    {"outline-nested-awaits", "async.execute async.func", .run = kw_outline_nested_awaits},
    /* A function that never awaits is left a block that nothing reaches, and nothing converts. */
    {"async-func-to-async-runtime", "async.func",
     .passes = "async-func-to-async-runtime, simplify"},
    {"async-to-llvm", "async.", .passes = "async-to-async-runtime, convert-async-to-llvm",
     .run = kw_retype_futures},
    {"lower-assertions", "cf.assert", .run = kw_lower_assertions},
    {"scf-forall-to-parallel", "scf.forall", .scope = TUNED_FOR_CPU,
     .passes = "scf-forall-to-parallel"},
    {"schedule-parallel-loops", "scf.parallel", .scope = TUNED_FOR_CPU, .passes = "simplify",
     .run = kw_schedule_parallel_loops},
    {"plan-arenas", "memref.dealloc", .scope = TUNED_FOR_CPU, .run = kw_plan_arenas},
    {.stage = "plan"},
    {"split-functions", "scf.for scf.while", .scope = TUNED_FOR_CPU, .run = kw_split_functions},
    {"complex-to-standard", "complex.", .passes = "convert-complex-to-standard"},
    {"arith-to-apfloat", "arith.", KW_HAS_TINY_FLOATS, .passes = "convert-arith-to-apfloat"},
    {"choose-inline-math", "math.", .run = kw_choose_inline_math},
    {"math-to-funcs", "math.ipowi math.fpowi", .passes = "convert-math-to-funcs"},
    {"math-to-llvm", "math.", .passes = "convert-math-to-llvm{approximate-log1p=false}"},
    {"math-to-libm", "math.", .passes = "convert-math-to-libm"},
    {"scf-to-cf", "scf.", .passes = "convert-scf-to-cf"},
    {"vector-to-llvm", "x86vector. amx.",
     .passes = "convert-vector-to-llvm{enable-x86vector enable-amx}"},
    {"arm-neon-2d-to-intr", "arm_neon.2d.sdot", .passes = "arm-neon-2d-to-intr"},
    {"vector-to-llvm", "arm_neon. arm_sve.",
     .passes = "convert-vector-to-llvm{enable-arm-neon enable-arm-sve}"},
    {"vector-to-llvm", "vector.",
     .passes = "convert-vector-to-llvm{vector-contract-lowering=outerproduct}"},
    {"note-noalias", "memref.", .run = kw_note_noalias},
    {"assign-slots", .scope = EVERY_LOWERING, .run = kw_assign_slots},
    {"finalize-memref-to-llvm", "memref.",
     .passes = "finalize-memref-to-llvm{use-generic-functions}"},
    {"to-llvm", "func. arith. cf. index. ub. complex. vector.", .passes = "convert-to-llvm"},
    {"reconcile-unrealized-casts", "builtin.unrealized_conversion_cast",
     .passes = "reconcile-unrealized-casts"},
    {"restore-noalias", "llvm.func", .run = kw_restore_noalias},
    {"legalize-llvm", "llvm.call llvm.cmpxchg", .legalize = KW_PHASE_LLVM},
    {"track-coroutine-frames", "llvm.intr.coro.begin", .run = kw_track_coroutine_frames},
    {.stage = "llvm-dialect"},
};

/* Whether the caller's passes have left work for the default lowering. */
static bool is_unfinished(const kw_census *census) {
    return kw_census_has(census, "affine. arith. async. bufferization. cf. complex. func. index. "
                                 "linalg. math. memref. ml_program. quant. scf. shape. "
                                 "sparse_tensor. tensor. tosa. ub. vector. "
                                 "builtin.unrealized_conversion_cast");
}

static bool applies(const kw_unit *unit, const kw_census *census, const step *s) {
    const kw_compile_options *options = unit->options;
    if ((options->plain_loops && (s->scope == TUNED || s->scope == TUNED_FOR_CPU)) ||
        s->scope == (unit->on_vulkan ? TUNED_FOR_CPU : FOR_VULKAN))
        return false;
    return (census->traits & s->with) == s->with && !(census->traits & s->without) &&
           (!s->when || kw_census_has(census, s->when));
}

/* A greedy pass takes its time over every function, though it may have no work there. An observer
 * is shown each pass once. */
static kw_error *run_passes_of(kw_unit *unit, const step *s) {
    if (!s->is_local || unit->observer)
        return kw_run_passes(unit, unit->module, s->passes);
    KW_EACH_OP (op, kw_body(unit->module))
        if (!kw_op_is(op, "func.func llvm.func") &&
            (kw_op_is(op, s->when) || kw_contains(op, s->when)))
            return kw_run_passes(unit, unit->module, s->passes);
    KW_EACH_OP (function, kw_body(unit->module))
        if (kw_contains(function, s->when))
            KW_TRY(kw_run_passes(unit, function, s->passes));
    return NULL;
}

static kw_error *run_step(kw_unit *unit, const step *s) {
    kw_begin_step(unit, s->name);
    bool rechecks = s->recheck && kw_contains(unit->module, s->recheck);
    if (s->passes)
        KW_TRY(kw_explain_refusal(unit, run_passes_of(unit, s)));
    if (s->run)
        KW_TRY(kw_explain_refusal(unit, s->run(unit)));
    if (s->legalize)
        KW_TRY(kw_explain_refusal(unit, kw_legalize(unit, unit->module, s->legalize)));
    if (rechecks)
        KW_TRY(kw_check_bounds(unit));
    if ((s->run || s->legalize) && unit->observer)
        unit->observer(unit, s->name);
    return NULL;
}

/* Up to the stage at which the job stops, if that is one of these. */
static kw_error *run_steps(kw_unit *unit, bool *stopped) {
    kw_census census = {0};
    kw_census_take(unit->module, &census);
    bool by_default = !unit->options->passes;
    for (const step *s = steps; s < steps + KW_COUNT(steps) && !*stopped; s++) {
        if (s->stage) {
            /* The user's passes for the input have a row, after the entries have been read. */
            if (unit->options->passes && s != steps) {
                KW_TRY(kw_run_user_passes(unit, s->stage));
                kw_census_take(unit->module, &census);
            }
            *stopped = kw_stops_at(unit, s->stage);
            continue;
        }
        if (!by_default && s->scope != EVERY_LOWERING)
            by_default = is_unfinished(&census);
        if ((by_default || s->scope == EVERY_LOWERING) && applies(unit, &census, s)) {
            KW_TRY(run_step(unit, s));
            kw_census_take(unit->module, &census);
        }
    }
    return NULL;
}

kw_error *kw_lower(kw_unit *unit, kw_span source, LLVMContextRef context, LLVMModuleRef *module,
                   kw_text *output) {
    kw_open_context(unit);
    kw_block_faulty_rewrites();
    KW_TRY(kw_parse_source(unit, source));

    bool stopped = false;
    if (kw_stops_at(unit, "passes")) {
        kw_list_passes(unit, output);
        return kw_with_last_listed(run_steps(unit, &stopped));
    }
    KW_TRY(run_steps(unit, &stopped));
    if (!stopped) {
        kw_begin_step(unit, "translate-to-llvm-ir");
        return kw_translate(unit, context, module);
    }
    if (kw_stops_at(unit, "plan"))
        kw_print_plan(unit, output);
    else
        mlirOperationPrint(unit->module, kw_append_ref, output);
    return kw_verify(unit, unit->module);
}
