/* Chooses what runs on the device. Linalg is read and fused as for the CPU (schedule/), gathered
 * into groups, and given to the generator that suits each. What cannot be read so becomes loops,
 * which run on the device if they are parallel. */
#include "compiler/graph/fuse.h"
#include "compiler/graph/runs.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"
#include "compiler/spirv/group.h"
#include "compiler/spirv/indexes.h"
#include "compiler/spirv/loops.h"

enum { NARROW_BYTES = 32 }; /* as for kw_is_gemm */

static void launch_groups(const kw_nest_run *run) {
    kw_unit *unit = run->unit;
    kw_nests *nests = run->nests;
    kw_fuse_elementwise(&unit->arena, NARROW_BYTES, nests);
    kw_attach_epilogues(&unit->arena, NARROW_BYTES, nests);
    for (size_t next = 0; next < nests->count;) {
        const kw_nest *nest = nests->items[next];
        kw_contraction contraction = nest->contraction;
        bool is_product = kw_is_gemm(nest, NARROW_BYTES) && kw_repays_tiles(nest, &contraction);
        kw_group group =
            kw_gather_group(&unit->arena, nests, &next, nest->reductions && !is_product);
        kw_builder b = *run->site;
        b.location = nest->location;
        if (is_product)
            kw_launch_product(&unit->arena, &b, &group, &contraction);
        else
            (nest->reductions ? kw_launch_reductions : kw_launch_pointwise)(&unit->arena, &b,
                                                                            &group);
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
    enum { LONGEST_RUN = 256 };
    /* A source with launches of its own has chosen where its loops run. */
    bool has_launches = kw_contains(unit->module, "gpu.launch gpu.launch_func");
    kw_respell_indexes(unit->module);
    if (!unit->options->plain_loops) {
        kw_op_list generics = kw_collect(unit->module, "linalg.generic linalg.map linalg.reduce");
        KW_EACH (op, &generics)
            if (!kw_runs_on_device(*op))
                kw_mark_wide_indexes(*op, NULL);
        kw_vec_destroy(&generics);
        kw_replace_runs(unit, &(kw_backend){launch_groups, LONGEST_RUN, .refuses_overlap = true});
        kw_replace_runs(unit, &(kw_backend){launch_groups, 1, .refuses_overlap = true});
    }
    return has_launches && !kw_contains(unit->module, "linalg.") ? NULL : launch_loops(unit);
}

kw_error *kw_outline_launches(kw_unit *unit) {
    /* A kernel cannot name the host's globals, but can be passed them. */
    kw_op_list globals = kw_collect(unit->module, "memref.get_global");
    KW_EACH (global, &globals) {
        MlirOperation launch = kw_enclosing(*global, "gpu.launch");
        if (launch.ptr && !mlirMemRefTypeGetMemorySpace(kw_result_type(*global, 0)).ptr)
            mlirOperationMoveBefore(*global, launch);
    }
    kw_vec_destroy(&globals);
    return kw_run_passes(unit, unit->module,
                         "simplify, gpu-launch-sink-index-computations, gpu-kernel-outlining");
}
