/* The CPU's generator: what it makes of each run of nests, and in which order. */
#include "compiler/cpu/cpu.h"

#include "compiler/cpu/launch/launch.h"
#include "compiler/graph/fuse.h"
#include "compiler/graph/padding.h"
#include "compiler/graph/reduction.h"
#include "compiler/graph/runs.h"
#include "compiler/plan/rewrite.h"

enum {
    LONGEST_RUN = 256,  /* the analyses compare each nest of a run with the others */
    FEWEST_POINTS = 64, /* up to here, plain loops are as fast and compile sooner */
};

typedef enum order { BEFORE, AFTER } order;

/* Puts what the rewrite adds next to each nest. Returns whether it added any. */
static bool rewrite_each(kw_arena *arena, const kw_machine *machine, kw_builder *site,
                         kw_nests *nests, kw_rewrite *rewrite, order place) {
    kw_nests all = {0};
    KW_EACH (nest, nests) {
        kw_nest *added = rewrite(arena, machine, site, *nest);
        if (added && place == BEFORE)
            kw_vec_push(&all, added);
        kw_vec_push(&all, *nest);
        if (added && place == AFTER)
            kw_vec_push(&all, added);
    }
    bool changed = all.count > nests->count;
    kw_vec_destroy(nests);
    *nests = all;
    return changed;
}

static void fuse_and_rewrite(kw_arena *arena, const kw_machine *machine, kw_builder *site,
                             kw_nests *nests) {
    kw_forward_padding(arena, machine, nests);
    kw_fuse_elementwise(arena, machine, nests);
    if (rewrite_each(arena, machine, site, nests, kw_turn_result, AFTER))
        kw_fuse_elementwise(arena, machine, nests);
    kw_attach_epilogues(arena, machine, nests);
    rewrite_each(arena, machine, site, nests, kw_turn_narrow_factor, BEFORE);
    rewrite_each(arena, machine, site, nests, kw_split_reduction, AFTER);
}

static void launch_bands(kw_unit *unit, const kw_machine *machine, const kw_nest_reader *reader,
                         kw_builder *site, const kw_nests *nests) {
    for (size_t first = 0; first < nests->count;) {
        kw_band band = kw_gather_band(machine, nests, first);
        kw_launch_band(&unit->arena, machine, reader->symbols, site, &band);
        first += band.stages.count;
        kw_band_destroy(&band);
    }
}

kw_error *kw_schedule_buffers(kw_unit *unit) {
    kw_replace_runs(unit,
                    &(kw_generator){launch_bands, LONGEST_RUN, FEWEST_POINTS, .reads_tables = true,
                                    .fuse = fuse_and_rewrite, .leaves_block_moves = true});
    return NULL;
}
