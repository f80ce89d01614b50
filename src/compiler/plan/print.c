#include "compiler/plan/print.h"

#include "compiler/plan/gpu.h"
#include "compiler/plan/products/attention.h"

/* Appends `format` with an index value in place of each `#`, and "?" for one that is dynamic. */
static void say(kw_text *text, const char *format, const kw_index *values) {
    for (; *format; format++)
        if (*format != '#')
            kw_text_append(text, format, 1);
        else if (kw_is_known(*values++))
            kw_text_printf(text, "%lld", (long long)values[-1].constant);
        else
            kw_text_put(text, "?");
}

#define SAY(text, format, ...) say(text, format, (const kw_index[]){__VA_ARGS__})

static void describe_nest(kw_text *text, const char *kind, const kw_nest *nest) {
    kw_text_printf(text, "%s over", kind);
    KW_EACH_DIM (dim, kw_nest_dims(nest))
        SAY(text, nest->reductions & KW_DIM(dim) ? " d#=# (reduced)" : " d#=#", {dim},
            nest->extents[dim]);
    if (kw_has_epilogue(nest))
        kw_text_put(text, ", with an epilogue");
}

static void describe_vectors(kw_text *text, const char *role, const kw_vector_loop *loop) {
    kw_text_printf(text, "\n  %s: ", role);
    SAY(text, loop->along == KW_NONE ? "scalars" : "# x # lanes along d#",
        {loop->wide / KW_MAX(loop->narrow, 1)}, {loop->narrow}, {loop->along});
    if (loop->across != KW_NONE)
        SAY(text, ", # rows of d# at once", {loop->rows}, {loop->across});
    if (loop->beside != KW_NONE)
        SAY(text, " by # of d#", {loop->columns}, {loop->beside});
    kw_text_put(text, loop->transposes ? ", transposed" : loop->interleaves ? ", interleaved" : "");
    kw_text_put(text, loop->slides ? ", sharing their windows' loads" : "");
    if (loop->blocked != KW_NONE)
        SAY(text, ", d# in blocks of #", {loop->blocked}, {loop->block});
    kw_text_put(text, loop->lookahead ? ", prefetching" : "");
}

static void describe_gemm(kw_text *text, const kw_gemm *g) {
    SAY(text, "\n  microkernel: # rows of d# by # x # lanes of d#, with ", {g->rows}, {g->row},
        {g->vectors}, {g->lanes}, {g->column});
    kw_text_put(text, g->dot       ? g->dot->intrinsic
                      : g->unfused ? "rounded products"
                                   : "multiply-adds");
    SAY(text, "\n  blocks: # of d# by # of d#", g->blocks.columns, {g->column}, g->blocks.steps,
        {g->k_dims[g->split]});
    if (g->packs_lhs)
        describe_vectors(text, "LHS packed", &g->strip.loop);
    else
        kw_text_put(text, "\n  LHS read in place");
    if (g->prepacked_panel || kw_is(g->blocks.in_place, 1))
        kw_text_put(text, g->prepacked_panel ? "\n  RHS packed while compiling"
                                             : "\n  RHS read in place");
    else
        describe_vectors(text,
                         kw_is(g->blocks.in_place, 0) ? "RHS packed" : "RHS packed if that pays",
                         &g->panel.loop);
    kw_text_put(text, g->rhs_streams ? ", and prefetched" : "");
    if (g->finishes)
        kw_text_put(text, "\n  epilogue: in registers");
    else if (g->epilogue.count)
        describe_vectors(text, "epilogue", &g->epilogue);
    for (int i = 0; i < 2; i++)
        if (g->thin[i].most)
            describe_vectors(text, i ? "if rows are few" : "if columns are few", &g->thin[i].dots);
}

static void describe_matvec(kw_text *text, const kw_matvec *m) {
    SAY(text, "\n  matrix: one row at a time, # lanes along d#", {m->lanes}, {m->along});
    kw_text_put(text, m->code != KW_NONE       ? ", looked up in registers"
                      : m->matrix != m->stream ? ", computed in registers"
                                               : "");
    describe_vectors(text, "vector packed", &m->packing.loop);
}

static void describe_winograd(kw_text *text, const kw_winograd *w) {
    SAY(text,
        "\n  microkernel: # patches by # x # lanes of d#\n  blocks: # by # patches of d# and d#\n  "
        "groups: # of d#",
        {w->rows}, {w->vectors}, {w->lanes}, {w->feature}, {w->patches[0]}, {w->patches[1]},
        {w->places[0]}, {w->places[1]}, {w->group}, {w->channel});
    kw_text_put(text, w->is_late ? ", whose filter is transformed in the call" : "");
}

static void describe_buffer(kw_text *text, const kw_buffer_plan *buffer) {
    MlirValue root = buffer->view->root;
    MlirOperation owner = kw_owner(root);
    if (kw_op_is(owner, "func.func"))
        SAY(text, "\n  argument #: ", {mlirBlockArgumentGetArgNumber(root) + 1});
    else
        SAY(text, buffer->view->constant.ptr ? "\n  constant: " : "\n  buffer from line #: ",
            {kw_op_location(owner).line});
    mlirTypePrint(mlirValueGetType(buffer->view->memref), kw_append_ref, text);
    kw_text_put(text, buffer->in_scratch ? ", in scratch as " : "");
    for (int axis = 0; buffer->in_scratch && axis < buffer->view->rank; axis++)
        SAY(text, "#x", buffer->layout.sizes[axis]);
    if (buffer->in_scratch)
        mlirTypePrint(buffer->view->element, kw_append_ref, text);
}

static void describe_tiles(kw_text *text, const kw_band_plan *plan) {
    const kw_tiling *tiling = &plan->tiling;
    SAY(text, kw_is(tiling->tiles, 1) ? "\n  tiles: one" : "\n  tiles: #", tiling->tiles);
    for (int i = 0; i < plan->band.shared; i++) {
        kw_index size = tiling->loops[i].size, dim = {plan->band.stages.items->dims[i]};
        if (tiling->loops[i].grain && kw_is_known(size))
            SAY(text, ", each # of d#", size, dim);
        else if (tiling->loops[i].grain)
            SAY(text, ", each a multiple of # of d#", {tiling->loops[i].grain}, dim);
    }
    if (plan->band.halo.span)
        SAY(text, ", with a halo for windows of #", {plan->band.halo.span});
    SAY(text, kw_is(tiling->workers, 1) ? "\n  threads: one" : "\n  threads: up to #",
        kw_useful_workers(NULL, tiling->cycles));
    if (!kw_is(plan->scratch_bytes, 0))
        SAY(text,
            plan->scratch_on_stack ? "\n  scratch: # bytes a thread, on its stack"
                                   : "\n  scratch: # bytes a thread, on the heap",
            plan->scratch_bytes);
    KW_EACH (buffer, &plan->buffers)
        if (!plan->band.attention || !buffer->in_scratch)
            describe_buffer(text, buffer);
}

static void describe_attention(kw_unit *unit, const kw_band_plan *plan) {
    const kw_attention_plan *a = plan->band.attention;
    const kw_attention *match = &a->match;
    kw_text text = {0};
    describe_nest(&text, "attention", match->result);
    SAY(&text, "\n  scores: sums of # terms, never stored; # keys of d# at a time",
        match->products->extents[match->inner], {a->key_block}, {match->k});
    SAY(&text, "\n  microkernel: # rows by # x # lanes of d#, with ", {a->rows}, {a->vectors},
        {a->lanes}, {match->q});
    kw_text_put(&text, a->dot ? a->dot->intrinsic : "multiply-adds");
    for (int i = 0; i < a->mask_count; i++)
        describe_vectors(&text, "mask packed", &a->masks[i].loop);
    kw_text_put(&text, a->skips_blocks ? "\n  masked blocks: skipped" : "");
    describe_tiles(&text, plan);
    kw_remark(unit, kw_location_of(match->result->location), "%s", text.data);
    kw_text_destroy(&text);
}

void kw_describe_band(kw_unit *unit, const kw_band_plan *plan) {
    if (plan->band.attention) {
        describe_attention(unit, plan);
        return;
    }
    const kw_stage *first = plan->band.stages.items;
    KW_EACH (stage, &plan->band.stages) {
        const kw_stage_plan *own = &plan->stages[stage - first];
        kw_text text = {0};
        describe_nest(&text,
                      stage->gemm         ? "GEMM"
                      : stage->winograd   ? "Winograd"
                      : stage->matvec     ? "matvec"
                      : own->argmax_lanes ? "argmax"
                                          : "vector loop",
                      stage->nest);
        if (stage->winograd)
            describe_winograd(&text, stage->winograd);
        else if (stage->gemm)
            describe_gemm(&text, stage->gemm);
        else if (stage->matvec)
            describe_matvec(&text, stage->matvec);
        else if (own->argmax_lanes)
            SAY(&text, "\n  vectors: # lanes along d#", {own->argmax_lanes},
                {stage->nest->argmax.dim});
        else
            describe_vectors(&text, "vectors", &own->loop);
        if (stage->nest->parts)
            SAY(&text, "\n  parts: d# shares out d#", {__builtin_ctz(stage->nest->parts)},
                {own->split.dim});
        if (stage == first)
            describe_tiles(&text, plan);
        else
            SAY(&text, "\n  tiles: those of line #", {kw_location_of(first->nest->location).line});
        kw_remark(unit, kw_location_of(stage->nest->location), "%s", text.data);
        kw_text_destroy(&text);
    }
}

void kw_describe_kernel(kw_unit *unit, const kw_kernel_plan *plan) {
    static const char *const kinds[] = {"pointwise kernel", "reduction kernel", "GEMM kernel"};
    kw_text text = {0};
    describe_nest(&text, kinds[plan->kind], plan->group.first);
    for (const kw_group_phase *phase = plan->group.phases + 1;
         phase < plan->group.phases + plan->group.phase_count; phase++)
        if (phase->nest != phase[-1].nest)
            SAY(&text, "\n  and then: the nest of line #",
                {kw_location_of(phase->nest->location).line});
    if (plan->kind == KW_POINTWISE)
        SAY(&text,
            plan->columns.count   ? "\n  points a thread: #, in transposed squares"
            : plan->rows.in_quads ? "\n  points a thread: #, in quads"
                                  : "\n  points a thread: #",
            {plan->points});
    if (plan->kind == KW_REDUCTION) {
        SAY(&text, "\n  threads a row: #\n  workgroups a row: #\n  columns in registers: #",
            plan->lanes.count, kw_is_known(plan->is_split) ? kw_known(plan->splits) : kw_dynamic(),
            {kw_is(plan->is_split, 1) ? 0 : plan->lanes.held});
        kw_text_put(&text, plan->columns.in_quads ? "\n  columns in quads" : "");
    }
    for (const kw_gpu_tile *t = plan->tiles; t < plan->tiles + plan->tile_count; t++) {
        SAY(&text, "\n  tiles: # of #x#, each on # threads, # of K at a time", t->count, {t->side},
            {t->side}, {t->threads}, {t->k});
        if (t->splits > 1)
            SAY(&text, ", K split # ways", {t->splits});
        kw_text_put(&text, t->on_matrices ? ", as cooperative matrices" : "");
        kw_text_put(&text,
                    kw_is_known(t->suits) ? "" : ", if that suits the device and the sizes; or");
    }
    if (!kw_is(plan->on_host, 0))
        kw_text_put(&text, "\n  on the host, if a software device would cut its loops short");
    kw_remark(unit, kw_location_of(plan->group.first->location), "%s", text.data);
    kw_text_destroy(&text);
}

static int compare_lines(const void *x, const void *y) {
    const kw_note *first = *(const kw_note *const *)x, *second = *(const kw_note *const *)y;
    int64_t order = (int64_t)first->location.line - second->location.line;
    return order ? (order > 0) - (order < 0) : (first > second) - (first < second);
}

void kw_print_plan(const kw_unit *unit, kw_text *output) {
    const kw_note **notes = kw_alloc(unit->remarks.count, sizeof(kw_note *));
    for (size_t i = 0; i < unit->remarks.count; i++)
        notes[i] = &unit->remarks.items[i];
    qsort(notes, unit->remarks.count, sizeof(kw_note *), compare_lines);
    for (size_t i = 0; i < unit->remarks.count; i++) {
        kw_location at = notes[i]->location;
        kw_text_printf(output, "%s:%u: %s\n", at.file ? at.file : unit->name, at.line,
                       notes[i]->text);
    }
    free(notes);
}
