/* Makes launches of linalg, by its plans. What cannot be read as nests becomes loops, which run on
 * the device if they are parallel. */
#include "compiler/gpu/indexes.h"
#include "compiler/gpu/kernels/kernels.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"
#include "compiler/plan/print.h"

static void launch_groups(const kw_nest_run *run) {
    static kw_launcher *const launchers[] = {[KW_POINTWISE] = kw_launch_pointwise,
                                             [KW_REDUCTION] = kw_launch_reduction,
                                             [KW_TILED_GEMM] = kw_launch_gemm};
    kw_fuse_for_gpu(run);
    for (size_t next = 0; next < run->nests->count;) {
        kw_builder b = *run->site;
        b.location = run->nests->items[next]->location;
        kw_kernel_plan plan = kw_plan_kernel(run, &b, &next);
        if (kw_stops_at(run->unit, "plan"))
            kw_describe_kernel(run->unit, &plan);
        const kw_gpu_point origin = {&run->unit->arena, &plan.group, .inside = {1}};
        kw_scope choice = {0};
        if (!kw_is(plan.on_host, 0)) {
            choice = kw_open_if(&b, plan.on_host);
            kw_run_serially(&b, &plan, &origin);
            kw_otherwise(&b, &choice);
        }
        launchers[plan.kind](&b, &plan, &origin);
        kw_close(&b, &choice);
    }
}

static kw_error *launch_loops(kw_unit *unit) {
    if (kw_contains(unit->module, "linalg."))
        KW_TRY(kw_run_passes(unit, unit->module, "func.func(convert-linalg-to-parallel-loops)"));
    if (kw_contains(unit->module, "affine.for"))
        KW_TRY(kw_run_passes_past_requirements(unit, "func.func(affine-parallelize)"));
    if (kw_contains(unit->module, "affine.for affine.parallel scf.forall scf.parallel"))
        KW_TRY(kw_run_passes(unit, unit->module,
                             "func.func(affine-expand-index-ops, lower-affine,"
                             "          scf-forall-to-parallel, simplify)"));
    kw_launch_parallel_loops(unit);
    kw_report_host_loops(unit);
    return NULL;
}

kw_error *kw_schedule_launches(kw_unit *unit) {
    /* A source with launches of its own has chosen where its loops run. */
    bool has_launches = kw_contains(unit->module, "gpu.launch gpu.launch_func");
    kw_lower_index_dialect(unit->module);
    if (!unit->options->plain_loops) {
        KW_EACH_UNDER (op, unit->module, "linalg.generic linalg.map linalg.reduce")
            if (!kw_runs_on_device(*op))
                kw_mark_wide_indexes(*op, NULL);
        kw_replace_runs(unit,
                        &(kw_run_consumer){launch_groups, KW_LONGEST_RUN, .refuses_overlap = true,
                                           .cuts_after_products = true});
        kw_replace_runs(unit, &(kw_run_consumer){launch_groups, 1, .refuses_overlap = true});
    }
    return has_launches && !kw_contains(unit->module, "linalg.") ? NULL : launch_loops(unit);
}

kw_error *kw_outline_launches(kw_unit *unit) {
    /* A kernel cannot name the host's globals, but can be passed them. */
    KW_EACH_UNDER (global, unit->module, "memref.get_global") {
        MlirOperation launch = kw_enclosing(*global, "gpu.launch");
        if (launch.ptr && !mlirMemRefTypeGetMemorySpace(kw_result_type(*global, 0)).ptr)
            mlirOperationMoveBefore(*global, launch);
    }
    return kw_run_passes(unit, unit->module,
                         "simplify, gpu-launch-sink-index-computations, gpu-kernel-outlining");
}
