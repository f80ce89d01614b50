/* From a path through a loop to what is known of it: its place in the source, its work, and the
 * model's prediction. */
#include "explain/analysis.h"

#include "base/error.h"
#include "explain/code/names.h"
#include "explain/program/nests.h"
#include "format/manifest.h"

#include <inttypes.h>
#include <math.h>

/* With no profile, a loop is taken to turn this often. */
enum { USUAL_TRIPS = 16, DEEPEST = 12 };

typedef struct draft {
    kw_cpu_analysis *analysis;
    const kw_function_body *body;
    kw_path path;
    kw_finding *finding;
    kw_loop_instruction *instructions;
    kw_arena *arena, scratch;
} draft;

static const char *keep(const draft *d, const char *string) {
    return kw_arena_string(d->arena, kw_span_of(string));
}

/* The line of the assembly that an instruction came from; 0 if the source is not assembly. */
static uint32_t assembly_line_of(const kw_cpu_analysis *analysis, const kw_code_step *step,
                                 kw_arena *scratch) {
    kw_frames frames = {0};
    if (analysis->input->kind == KW_SOURCE_ASSEMBLY)
        kw_binary_locate(&analysis->disassembly.binary, step->address, scratch, &frames);
    uint32_t line = frames.count ? frames.items[0].location.line : 0;
    return line <= analysis->assembly.lines.count ? line : 0;
}

static void locate(draft *d, const kw_code_step *step, kw_frames *frames) {
    const kw_cpu_analysis *analysis = d->analysis;
    if (analysis->input->kind != KW_SOURCE_ASSEMBLY) {
        kw_binary_locate(&analysis->disassembly.binary, step->address, &d->scratch, frames);
        return;
    }
    const char *name = analysis->input->source.name;
    uint32_t line = assembly_line_of(analysis, step, &d->scratch);
    kw_origin named = line ? analysis->assembly.lines.items[line - 1].origin : (kw_origin){0};
    frames->items[0] = named.location.file ? named : (kw_origin){"", {name, line}, name};
    frames->count = 1;
}

static bool has_own_frame(draft *d, const kw_code_step *step, kw_frames *frames) {
    locate(d, step, frames);
    return kw_own_frame(frames);
}

/* A loop is where its last branch is, since compilers give that the line of the loop statement.
 * What is no loop is where it took the most time. */
static bool find_frames(draft *d, kw_frames *frames) {
    const kw_code_step *hottest = d->path.steps.items[0];
    KW_EACH (step, &d->path.steps)
        hottest = (*step)->share > hottest->share ? *step : hottest;
    if (d->finding->loop.kind == KW_LOOP_STRAIGHT && hottest->share > 0 &&
        has_own_frame(d, hottest, frames))
        return true;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = d->path.steps.count; i-- > 0;)
            if ((pass == 1 || d->path.steps.items[i]->transfer == KW_BRANCHES) &&
                has_own_frame(d, d->path.steps.items[i], frames))
                return true;
    return false;
}

static void keep_inlining(draft *d, const kw_frames *frames) {
    kw_origin *kept = kw_arena_copy(d->arena, frames->items, frames->count, sizeof *kept);
    for (kw_origin *frame = kept; frame < kept + frames->count; frame++)
        *frame = (kw_origin){keep(d, frame->function ? frame->function : ""),
                             {keep(d, frame->location.file), frame->location.line},
                             keep(d, frame->path)};
    d->finding->loop.inlining = kept;
    d->finding->loop.inlining_count = frames->count;
}

/* What was inlined into the loop counts for the line that called it. */
static uint32_t line_in(draft *d, const kw_code_step *step, const kw_origin *home) {
    kw_frames frames;
    locate(d, step, &frames);
    KW_EACH (frame, &frames)
        if (strcmp(frame->function, home->function) == 0 && strcmp(frame->path, home->path) == 0)
            return frame->location.line;
    return 0;
}

static void place(draft *d) {
    kw_loop *loop = &d->finding->loop;
    kw_frames frames = {0};
    loop->object = d->analysis->object;
    loop->location.file = loop->object ? loop->object : d->analysis->storage->shown.name;
    loop->assembly_line = assembly_line_of(d->analysis, d->path.steps.items[0], &d->scratch);
    if (!find_frames(d, &frames))
        return;
    kw_origin home = *kw_own_frame(&frames);
    keep_inlining(d, &frames);
    d->finding->reassociates |= frames.reassociates;
    loop->first_line = loop->last_line = home.location.line;
    for (size_t i = 0; i < loop->instruction_count; i++) {
        uint32_t line = d->instructions[i].line = line_in(d, d->path.steps.items[i], &home);
        loop->first_line = line ? KW_MIN(loop->first_line, line) : loop->first_line;
        loop->last_line = KW_MAX(loop->last_line, line);
    }
    bool in_assembly = loop->assembly_line && strcmp(home.path, loop->location.file) == 0;
    loop->location = (kw_location){keep(d, home.location.file),
                                   in_assembly ? loop->first_line : home.location.line};
    kw_excerpts_quote(d->analysis->excerpts, home.path, d->arena, loop);
}

/* What the code before the loop has set up, going by the order of addresses. */
static kw_isa_state state_before(const draft *d) {
    enum { PROLOGUE = 16, LOOK_BACK = 4096 };
    const kw_code_step *first = d->body->listing.items, *start = d->path.steps.items[0];
    kw_isa_state state = {KW_MAX(d->analysis->report->vector_bits, 128)};
    for (const kw_code_step *step = first; step < start; step++) {
        d->analysis->isa->follow(step, &state);
        if (step - first == PROLOGUE && start - step > LOOK_BACK)
            step = start - LOOK_BACK;
    }
    return state;
}

static kw_error *check_steps(draft *d) {
    const kw_cpu_analysis *analysis = d->analysis;
    KW_EACH (step, &d->path.steps) {
        uint32_t line =
            analysis->assembly.fault_count ? assembly_line_of(analysis, *step, &d->scratch) : 0;
        const char *fault = line ? analysis->assembly.lines.items[line - 1].fault : NULL;
        if (fault)
            return kw_error_create_at(
                KW_ERROR_INPUT, (kw_location){analysis->input->source.name, line}, "%s", fault);
        if (!*(*step)->text)
            return kw_error_create(
                KW_ERROR_UNSUPPORTED,
                "%s has no instruction like that at 0x%" PRIx64 "; name another CPU with -mcpu",
                analysis->report->model->cpu,
                kw_binary_shown_address(&analysis->disassembly.binary, (*step)->address));
    }
    return NULL;
}

static bool is_hint(const draft *d, const kw_code_step *step) {
    return d->analysis->isa->hints && kw_is_among(step->mnemonic, d->analysis->isa->hints);
}

/* The reader must see RISC-V's vsetvli, which is then no part of the loop. */
static kw_error *decode(draft *d, const kw_code_step *setup) {
    kw_text code = {0};
    if (setup)
        kw_text_append(&code, setup->bytes.data, setup->bytes.size);
    KW_EACH (step, &d->path.steps) {
        kw_span bytes = is_hint(d, *step) ? d->analysis->isa->nop : (*step)->bytes;
        kw_text_append(&code, bytes.data, bytes.size);
    }
    kw_block *block;
    kw_error *error = kw_reader_decode(d->analysis->reader, kw_text_span(&code), &block);
    kw_text_destroy(&code);
    if (error)
        return error;
    kw_vec_push(&d->analysis->storage->blocks, block);
    size_t skipped = setup != NULL;
    if (block->count != skipped + d->path.steps.count)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "it jumps into the middle of an instruction");
    d->finding->block =
        (kw_block){block->cpu, NULL, block->instructions + skipped, block->count - skipped};
    return NULL;
}

/* With single spaces, and a branch's target by name or address in place of its distance. */
static const char *spell(const draft *d, const kw_code_step *step, const char *text) {
    char *plain = kw_arena_string(d->arena, kw_span_trim(kw_span_of(text)));
    for (char *tab = plain; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    char *operand = strrchr(plain, ' ');
    if (!operand || (!step->target && !step->target_name))
        return plain;
    *operand = '\0';
    if (step->target_name)
        return kw_arena_format(d->arena, "%s %s", plain, step->target_name);
    return kw_arena_format(d->arena, "%s 0x%" PRIx64, plain,
                           kw_binary_shown_address(&d->analysis->disassembly.binary, step->target));
}

static void add_work(kw_loop *loop, const kw_instruction *instruction, kw_effect work) {
    loop->vector_bits = KW_MAX(loop->vector_bits, work.vector_bits);
    loop->element_bits = KW_MAX(loop->element_bits, work.element_bits);
    loop->flops += work.flops;
    loop->scalar_flops += work.vector_bits ? 0 : work.flops;
    loop->bytes_loaded += instruction->loads ? work.bytes : 0;
    loop->bytes_stored += instruction->stores ? work.bytes : 0;
    loop->spills += work.in_frame && instruction->stores;
    loop->reloads += work.in_frame && instruction->loads;
}

/* 0 for what only moves, counts or branches, in which the copies of a loop may differ. */
static uint64_t hash_operation(const kw_code_step *step) {
    uint64_t hash = 0;
    if (step->transfer != KW_BRANCHES && step->transfer != KW_JUMPS &&
        !kw_is_among(step->mnemonic,
                     "mov* vmov* mv lea nop* add adds addi sub subs inc dec cmp test"))
        for (const char *letter = step->mnemonic; *letter; letter++)
            hash = (hash + (uint8_t)*letter) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static void read_instructions(draft *d, kw_isa_state state) {
    kw_finding *finding = d->finding;
    kw_effect *work = kw_arena_alloc(d->arena, d->path.steps.count, sizeof *work);
    finding->work = work;
    for (size_t i = 0; i < d->path.steps.count; i++) {
        const kw_code_step *step = d->path.steps.items[i];
        const kw_instruction *modelled =
            finding->block.count ? &finding->block.instructions[i] : &(kw_instruction){step->text};
        d->analysis->isa->follow(step, &state);
        work[i] = d->analysis->isa->read(step, &state);
        add_work(&finding->loop, modelled, work[i]);
        finding->operations += hash_operation(step);
        finding->bytes += work[i].in_frame ? 0 : work[i].bytes;
        kw_loop_instruction *shown = &d->instructions[i];
        shown->text = spell(d, step, is_hint(d, step) ? step->text : modelled->text);
        shown->address = kw_binary_shown_address(&d->analysis->disassembly.binary, step->address);
        shown->share = step->share + step->callee_share;
        shown->spills = work[i].in_frame;
        finding->callee_share += step->callee_share;
        if (step->transfer == KW_CALLS && !finding->loop.callee)
            finding->loop.callee =
                kw_plain_name(&d->analysis->disassembly.binary,
                              step->target_name ? step->target_name : "", d->arena);
    }
}

static kw_error *predict(draft *d) {
    kw_prediction *prediction;
    kw_predict_options options = {.address = d->path.steps.items[0]->address};
    KW_TRY(kw_predict(d->analysis->predictor, &d->finding->block, &options, &prediction));
    kw_vec_push(&d->analysis->storage->predictions, prediction);
    d->finding->loop.prediction = prediction;
    if (d->analysis->isa == &kw_isa_x86)
        d->finding->walk = kw_walk_of(&d->finding->block);
    d->finding->loop.stride = d->finding->walk.stride;
    return NULL;
}

static const kw_error *blame(const draft *d, kw_error *cause) {
    const kw_loop *loop = &d->finding->loop;
    if (!cause->location.file) {
        kw_error *error =
            kw_error_create_at(cause->kind, loop->location, "a loop%s%s cannot be explained: %s",
                               *loop->function ? " in " : "", loop->function, cause->message);
        kw_error_destroy(cause);
        cause = error;
    }
    return kw_storage_add_problem(d->analysis->storage, cause);
}

/* A scalar loop beside a vector one is most often its remainder. */
static double weigh(const draft *d) {
    const kw_loop *loop = &d->finding->loop;
    uint32_t depth = KW_MIN(d->body->depth + loop->depth, DEEPEST);
    return pow(USUAL_TRIPS, depth) * (double)loop->instruction_count *
           (loop->vector_bits ? loop->vector_bits / 32 : 1);
}

/* Consumes the path. */
static kw_finding *describe(kw_cpu_analysis *analysis, const kw_function_body *body, kw_path path,
                            kw_loop loop) {
    kw_arena *arena = &analysis->storage->arena;
    draft d = {analysis,
               body,
               path,
               kw_arena_alloc(arena, 1, sizeof(kw_finding)),
               kw_arena_alloc(arena, path.steps.count, sizeof(kw_loop_instruction)),
               arena};
    loop.function = kw_plain_name(&analysis->disassembly.binary, loop.function, arena);
    loop.instructions = d.instructions;
    loop.instruction_count = path.steps.count;
    loop.branches = path.has_rivals;
    if (analysis->input->kind != KW_SOURCE_RECORDING)
        loop.share = loop.own_share = path.share;
    loop.function_share = body->share;
    loop.copies = 1;
    *d.finding = (kw_finding){loop, .body_share = path.share, .routine = body->routine->address,
                              .reassociates = analysis->reassociates};
    place(&d);

    /* Of a program's cold loops, only the width matters. */
    bool is_wanted = analysis->input->kind != KW_SOURCE_RECORDING || loop.share > 0;
    kw_isa_state state = state_before(&d);
    kw_error *error = is_wanted ? check_steps(&d) : NULL;
    error = error || !is_wanted ? error : decode(&d, state.vector_setup);
    read_instructions(&d, state);
    error = error || !is_wanted ? error : predict(&d);
    d.finding->loop.error = error ? blame(&d, error) : NULL;
    d.finding->weight = weigh(&d);

    kw_vec_push(&analysis->findings, d.finding);
    kw_vec_destroy(&path.steps);
    kw_arena_destroy(&d.scratch);
    return d.finding;
}

static void describe_straight(kw_cpu_analysis *analysis, const kw_function_body *body, kw_path path,
                              const char *name) {
    KW_EACH (step, &path.steps)
        path.share += (*step)->share + (*step)->callee_share;
    if (path.steps.count)
        describe(analysis, body, path,
                 (kw_loop){*name ? name : body->routine->name, .kind = KW_LOOP_STRAIGHT});
}

/* All of a function but its ways out. */
static void describe_whole(kw_cpu_analysis *analysis, const kw_function_body *body) {
    kw_path path = {0};
    bool ended = false;
    KW_EACH (step, &body->listing) {
        ended = step->transfer == KW_STOPS || (ended && kw_step_is_padding(step));
        if (!ended)
            kw_vec_push(&path.steps, step);
    }
    describe_straight(analysis, body, path, "");
}

/* The parts of a function that came from marked lines. */
static void describe_regions(kw_cpu_analysis *analysis, const kw_function_body *body) {
    kw_arena scratch = {0};
    uint32_t *lines = kw_arena_alloc(&scratch, body->listing.count, sizeof *lines);
    uint32_t highest = 0;
    bool ascending = true; /* unless subsections reorder the code */
    for (size_t i = 0; i < body->listing.count; i++) {
        lines[i] = assembly_line_of(analysis, &body->listing.items[i], &scratch);
        ascending &= !lines[i] || lines[i] >= highest;
        highest = KW_MAX(highest, lines[i]);
    }
    size_t start = 0;
    KW_EACH (marked, &analysis->assembly.regions) {
        while (start < body->listing.count && lines[start] < marked->first)
            start++;
        kw_path path = {0};
        for (size_t i = start; i < body->listing.count && !(ascending && lines[i] > marked->last);
             i++)
            if (lines[i] >= marked->first && lines[i] <= marked->last)
                kw_vec_push(&path.steps, &body->listing.items[i]);
        describe_straight(analysis, body, path, marked->name);
    }
    kw_arena_destroy(&scratch);
}

static kw_loop loop_of(const kw_function_body *body, const kw_cycle *cycle) {
    return (kw_loop){body->routine->name, .depth = cycle->depth,
                     .kind = cycle->inner_count ? KW_LOOP_OUTER : KW_LOOP_INNERMOST,
                     .iterations = cycle->iterations, .trips = cycle->trips};
}

static void describe_cycles(kw_cpu_analysis *analysis, const kw_function_body *body) {
    const kw_explain_options *options = analysis->options;
    KW_EACH (cycle, &body->graph.cycles) {
        describe(analysis, body, kw_cycle_path(&body->graph, cycle), loop_of(body, cycle));
        if (options->on_progress && analysis->input->kind != KW_SOURCE_ARCHIVE)
            options->on_progress(options->context, analysis->findings.count,
                                 analysis->disassembly.cycle_count);
    }
}

/* The nodes of a cycle, or else of the function, joined where they are neighbours. */
static void find_ranges(kw_cpu_analysis *analysis, const kw_cfg *graph, const kw_cycle *extent,
                        kw_loop *loop) {
    KW_VEC(kw_address_range) ranges = {0};
    KW_EACH (node, &graph->nodes) {
        if (extent && !kw_cycle_holds(extent, node))
            continue;
        const kw_code_step *last = &node->items[node->count - 1];
        uint64_t start =
            kw_binary_shown_address(&analysis->disassembly.binary, node->items->address);
        if (!ranges.count || ranges.items[ranges.count - 1].end != start)
            kw_vec_push(&ranges, (kw_address_range){start});
        ranges.items[ranges.count - 1].end =
            start + last->address + last->bytes.size - node->items->address;
    }
    loop->ranges =
        kw_arena_copy(&analysis->storage->arena, ranges.items, ranges.count, sizeof *ranges.items);
    loop->range_count = ranges.count;
    kw_vec_destroy(&ranges);
}

/* An innermost loop that never ran is described too, as it may be the vector version of another. */
static void describe_sampled(kw_cpu_analysis *analysis, const kw_function_body *body) {
    const kw_cfg *graph = &body->graph;
    kw_sampled_nest *nests = kw_find_sampled_nests(graph);
    for (size_t i = 0; i <= graph->cycles.count; i++) {
        const kw_cycle *cycle = i < graph->cycles.count ? &graph->cycles.items[i] : NULL;
        const kw_sampled_nest *nest = &nests[i];
        if (!nest->has_entry && (!cycle || cycle->inner_count || nest->own_share > 0))
            continue;
        kw_loop loop =
            cycle ? loop_of(body, cycle) : (kw_loop){body->routine->name, .kind = KW_LOOP_STRAIGHT};
        loop.share = nest->share;
        loop.own_share = nest->own_share;
        loop.small_loops = nest->small_loops;
        if (nest->has_entry)
            find_ranges(analysis, graph, nest->extent, &loop);
        kw_path path = cycle ? kw_cycle_path(graph, cycle) : kw_straight_path(graph);
        describe(analysis, body, path, loop)->is_sum = nest->is_sum;
    }
    free(nests);
}

/* A program that was linked with fast math has a constructor of this name. */
static bool has_fast_math(const kw_cpu_analysis *analysis) {
    if (analysis->input->kind == KW_SOURCE_IR)
        return analysis->options->module.compile.fast_math;
    if (analysis->input->kind == KW_SOURCE_ASSEMBLY)
        return kw_names_fast_math(analysis->input->source.bytes);
    KW_EACH (routine, &analysis->disassembly.binary.routines)
        if (strcmp(routine->name, "set_fast_math") == 0)
            return true;
    return false;
}

void kw_find_loops(kw_cpu_analysis *analysis) {
    analysis->reassociates = has_fast_math(analysis);
    KW_EACH (body, &analysis->disassembly.bodies) {
        if (!body->routine)
            continue;
        if (analysis->input->kind == KW_SOURCE_RECORDING)
            describe_sampled(analysis, body);
        else if (analysis->assembly.regions.count)
            describe_regions(analysis, body);
        else if (analysis->disassembly.cycle_count)
            describe_cycles(analysis, body);
        else if (!kw_span_starts_with(kw_span_of(body->routine->name), KW_PACKED_PREFIX))
            describe_whole(analysis, body);
    }
}
