/* A recording's samples, summed by function, line, instruction and stack. */
#include "base/error.h"
#include "engine/hotspots.h"
#include "explain/analysis.h"
#include "explain/code/names.h"
#include "explain/program/hot_code.h"

#include <inttypes.h>

/* What is known of a place that some sample names. */
typedef struct site {
    kw_file_place place;
    kw_origin function, line;
    uint64_t address;
    const char *text, *frames; /* the latter from the outermost, as a flame graph takes them */
} site;

typedef KW_VEC(kw_hotspot) hotspots;

typedef struct profiler {
    kw_recording *recording;
    kw_arena *arena;
    kw_cpu_analysis *analysis;
    KW_VEC(site) sites;
} profiler;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_place(const void *left, const void *right) {
    const kw_file_place *a = left, *b = right;
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->offset, b->offset);
}

static void list_sites(profiler *p) {
    KW_EACH (sample, &p->recording->samples)
        for (uint32_t i = 0; i <= sample->caller_count; i++)
            kw_vec_push(&p->sites, (site){i ? sample->callers[i - 1] : sample->place});
    if (p->sites.count)
        qsort(p->sites.items, p->sites.count, sizeof(site), by_place);
    size_t kept = 0;
    KW_EACH (next, &p->sites) {
        if (kept && by_place(&p->sites.items[kept - 1], next) == 0)
            continue;
        const char *path = p->recording->files.items[next->place.file].path;
        const char *name = *path == '/' ? kw_arena_format(p->arena, "[%s]", basename(path)) : path;
        p->sites.items[kept++] = (site){next->place, {name, .path = path}, .frames = name};
    }
    p->sites.count = kept;
}

static const char *keep(const profiler *p, const char *text) {
    return kw_arena_string(p->arena, kw_span_of(text));
}

static void describe_site(const profiler *p, const kw_disassembly *code, site *s) {
    s->address = kw_binary_address_of(&code->binary, s->place.offset);
    const kw_routine *routine = kw_binary_routine_at(&code->binary, s->address);
    const kw_code_step *step = kw_disassembly_step_at(code, s->address);
    if (!routine)
        return;
    s->frames = s->function.function =
        *routine->name ? kw_plain_name(&code->binary, routine->name, p->arena)
                       : kw_arena_format(p->arena, "%s+0x%" PRIx64, basename(s->function.path),
                                         routine->address);
    if (!step) /* only the lines of code that was read are known to be sound */
        return;
    char *text = kw_arena_string(p->arena, kw_span_of(step->text));
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    s->text = text;

    kw_arena scratch = {0};
    kw_frames frames;
    kw_binary_locate(&code->binary, step->address, &scratch, &frames);
    const kw_origin *own = kw_own_frame(&frames);
    if (own)
        s->line = (kw_origin){s->function.function,
                              {keep(p, own->location.file), own->location.line},
                              keep(p, own->path)};
    for (size_t i = frames.count; i-- > 1;)
        s->frames = kw_arena_format(p->arena, "%s;%s", s->frames, frames.items[i - 1].function);
    kw_arena_destroy(&scratch);
}

static kw_error *describe_file(profiler *p, uint32_t number) {
    const kw_sampled_file *file = &p->recording->files.items[number];
    kw_disassembly *code = &p->analysis->disassembly;
    kw_open_object(p->analysis, (kw_source){file->path, file->image});
    KW_TRY(kw_read_hot_code(p->recording, number, 0, code));
    KW_TRY(kw_open_lines(p->analysis));
    KW_EACH (s, &p->sites)
        if (s->place.file == number)
            describe_site(p, code, s);
    return NULL;
}

static int compare_text(const char *a, const char *b) {
    return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

/* A line is one wherever it was inlined. */
static int by_identity(const void *left, const void *right) {
    const kw_hotspot *a = left, *b = right;
    int order = compare_text(a->origin.path, b->origin.path);
    order = order ? order : COMPARE(a->origin.location.line, b->origin.location.line);
    order = order ? order : COMPARE(a->address, b->address);
    order = order ? order : compare_text(a->stack, b->stack);
    return order || a->origin.location.line ? order
                                            : compare_text(a->origin.function, b->origin.function);
}

static int hottest_first(const void *left, const void *right) {
    const kw_hotspot *a = left, *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share) : by_identity(a, b);
}

/* Consumes them. */
static kw_hotspots sum_up(hotspots *all, kw_arena *arena) {
    if (!all->count)
        return (kw_hotspots){0};
    size_t count = kw_merge_hotspots(all->items, all->count, by_identity);
    qsort(all->items, count, sizeof(kw_hotspot), hottest_first);
    kw_hotspots sums = {kw_arena_copy(arena, all->items, count, sizeof(kw_hotspot)), count};
    kw_vec_destroy(all);
    return sums;
}

static const site *site_at(const profiler *p, const kw_file_place *place) {
    return bsearch(place, p->sites.items, p->sites.count, sizeof(site), by_place);
}

static const char *stack_of(const profiler *p, const kw_program_sample *sample) {
    if (!sample->caller_count)
        return site_at(p, &sample->place)->frames;
    kw_text text = {0};
    for (uint32_t i = sample->caller_count; i-- > 0;)
        kw_text_printf(&text, "%s;", site_at(p, &sample->callers[i])->frames);
    kw_text_put(&text, site_at(p, &sample->place)->frames);
    const char *stack = keep(p, text.data);
    kw_text_destroy(&text);
    return stack;
}

static void sum_samples(const profiler *p, kw_program_profile *profile) {
    hotspots functions = {0}, lines = {0}, instructions = {0}, stacks = {0};
    KW_EACH (sample, &p->recording->samples) {
        const site *s = site_at(p, &sample->place);
        kw_origin where = s->line.path ? s->line : s->function;
        kw_vec_push(&functions, (kw_hotspot){sample->share, 1, s->function});
        kw_vec_push(&stacks, (kw_hotspot){sample->share, 1, .stack = stack_of(p, sample)});
        if (s->text)
            kw_vec_push(&instructions, (kw_hotspot){sample->share, 1, where, s->address, s->text});
        if (s->line.path)
            kw_vec_push(&lines, (kw_hotspot){sample->share, 1, s->line});
        else
            profile->unplaced_share += sample->share;
    }
    profile->functions = sum_up(&functions, p->arena);
    profile->lines = sum_up(&lines, p->arena);
    profile->instructions = sum_up(&instructions, p->arena);
    profile->stacks = sum_up(&stacks, p->arena);
}

static kw_error *take_profile(profiler *p, kw_program_profile *profile) {
    kw_cpu_analysis *analysis = p->analysis;
    kw_add_recording_notes(analysis->storage, p->recording);
    if (p->recording->has_copied_stacks)
        kw_storage_add_note(analysis->storage,
                            "Callers are read from `perf record -g`, and not from "
                            "the stacks that --call-graph dwarf copies.");
    list_sites(p);
    if (!p->sites.items)
        return NULL;
    KW_TRY(kw_open_cpu(analysis, NULL));
    for (size_t i = 0; i < p->sites.count; i++) {
        uint32_t number = p->sites.items[i].place.file;
        if ((i && p->sites.items[i - 1].place.file == number) ||
            !kw_can_read_sampled(analysis, number))
            continue;
        kw_error *error = describe_file(p, number);
        kw_leave_out_sampled(analysis, number, error);
    }
    sum_samples(p, profile);
    return NULL;
}

kw_error *kw_profile_recording(kw_recording *recording, const kw_explain_options *options,
                               const kw_program_profile **profile) {
    kw_arena *arena = &recording->arena;
    kw_program_profile *made = kw_arena_alloc(arena, 1, sizeof *made);
    *made =
        (kw_program_profile){recording->name, .seconds = recording->seconds,
                             .samples = recording->samples.count, .threads = recording->threads};
    kw_explain_options used = {.calibration = KW_NO_CALIBRATION,
                               .debug_folder = options ? options->debug_folder : NULL};
    kw_input input = kw_input_of_recording(recording);
    kw_cpu_analysis analysis = {kw_alloc(1, sizeof(kw_report_storage)), &used, &input,
                                .report = &(kw_report){0}};
    profiler p = {recording, arena, &analysis};
    kw_error *error = take_profile(&p, made);

    const kw_strings *notes = &analysis.storage->notes;
    const char **kept = kw_arena_alloc(arena, notes->count, sizeof *kept);
    for (size_t i = 0; i < notes->count; i++)
        kept[i] = keep(&p, notes->items[i]);
    made->notes = (kw_names){kept, notes->count};
    kw_vec_destroy(&p.sites);
    kw_analysis_release(&analysis);
    kw_explanation_destroy(&analysis.storage->shown);
    *profile = error ? NULL : made;
    return error;
}
