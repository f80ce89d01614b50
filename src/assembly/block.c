/* Describes one of a reader's regions as a block. That waits until the region is asked for, so that
 * a file of thousands need never have more than one block in memory. */
#include "assembly/reader.h"
#include "assembly/waitcnt.h"
#include "base/error.h"

typedef struct owned_block {
    kw_block block;
    kw_arena arena; /* which holds this too */
} owned_block;

void kw_block_destroy(kw_block *block) {
    if (!block)
        return;
    kw_arena arena = ((owned_block *)block)->arena;
    kw_arena_destroy(&arena);
}

static kw_error *first_fault_in(const kw_reader *reader, const kw_region *region) {
    size_t low = 0;
    for (size_t high = reader->faults.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (reader->faults.items[middle].position < region->begin)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == reader->faults.count || reader->faults.items[low].position > region->end)
        return NULL;
    const kw_error *error = reader->faults.items[low].error;
    return kw_error_create_at(error->kind, error->location, "%s", error->message);
}

/* What llvm-mca takes for the comment. After a block comment it shows some more of the line. */
static kw_span comment_on(const char *at) {
    enum { FARTHEST = 1024 }; /* since any number of statements may share the line */
    kw_span rest = {at, strnlen(at, FARTHEST)}, line = rest;
    kw_span_next(&rest, '\n', &line);
    const char *open = memchr(at, '/', line.size) ? memmem(at, line.size, "/*", 2) : at;
    if (open == at)
        return (kw_span){0};
    const char *close = open ? memmem(at, line.size, "*/", 2) : NULL;
    if (close)
        return (kw_span){open, KW_MIN(close - at, at + line.size - open)};
    open = memmem(at, line.size, "//", 2);
    return (kw_span){open, open ? at + line.size - open : 0};
}

static kw_span keep(kw_arena *arena, kw_span span) {
    return (kw_span){span.size ? kw_arena_string(arena, span) : "", span.size};
}

static void add_origin(kw_reader *reader, size_t number, kw_arena *arena,
                       kw_instruction *instruction) {
    kw_input_place where = reader->instructions.items[number];
    instruction->line = where.line;
    if (reader->name) {
        instruction->comment = keep(arena, where.at ? comment_on(where.at) : (kw_span){0});
        return;
    }
    bool last = number + 1 == reader->instructions.count;
    size_t end =
        last ? reader->input.size : (size_t)reader->instructions.items[number + 1].position;
    instruction->encoding = keep(arena, (kw_span){where.at, end - where.position});
}

static void warn_of_control_flow(kw_reader *reader, const kw_instruction *instruction) {
    kw_location location = {reader->name, instruction->line};
    if (instruction->is_call && !reader->warned_of_calls)
        kw_reader_warn(reader, location, "calls are not followed; each takes a fixed latency");
    if (instruction->is_return && !reader->warned_of_returns)
        kw_reader_warn(reader, location,
                       "returns are not followed; the next instruction runs all the same");
    reader->warned_of_calls |= instruction->is_call;
    reader->warned_of_returns |= instruction->is_return;
}

/* Consumes the cause. NULL if the instruction is to be skipped. */
static kw_error *refuse(kw_reader *reader, kw_error *cause, kw_input_place where,
                        const char *text) {
    kw_location location = kw_reader_location(reader, where);
    if (cause->kind != KW_ERROR_UNSUPPORTED)
        return kw_error_locate(cause, location);
    char *plain = kw_strdup(text);
    for (char *tab = plain; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    kw_error *error = kw_error_create_at(cause->kind, location, "%s's model cannot run '%s': %s",
                                         reader->model->cpu.name, plain, cause->message);
    free(plain);
    kw_error_destroy(cause);
    if (!reader->options.skip_unmodelled)
        return error;
    kw_reader_warn(reader, location, error->message);
    kw_error_destroy(error);
    return NULL;
}

/* With the instruments that hold at `position`. */
static kw_error *describe(kw_reader *reader, size_t number, kw_position position, kw_arena *arena,
                          kw_instruction *instruction) {
    uint32_t instruments[KW_MAX_INSTRUMENT_KINDS];
    size_t count = 0;
    for (size_t i = 0; i < reader->markers.track_count; i++) {
        const uint32_t *instrument = kw_track_find(&reader->markers.tracks[i], position);
        if (instrument)
            instruments[count++] = *instrument;
    }
    return reader->model->llvm->describe(reader->llvm, number, instruments, count, arena,
                                         instruction);
}

static kw_error *add_instruction(kw_reader *reader, size_t number, owned_block *owned) {
    const kw_model *model = reader->model;
    kw_input_place *found = &reader->instructions.items[number], where = *found;
    kw_instruction *instruction = &owned->block.instructions[owned->block.count];
    kw_error *error = describe(reader, number, where.position, &owned->arena, instruction);
    found->is_skipped = error;
    if (error)
        return refuse(reader, error, where, instruction->text);
    owned->block.count++;
    add_origin(reader, number, &owned->arena, instruction);
    warn_of_control_flow(reader, instruction);
    if (model->details.gpu_generation && !reader->options.no_target_quirks)
        kw_waitcnt_describe(&model->details, instruction);
    return NULL;
}

/* When llvm-mca skips instructions, the rest move up but their instruments stay behind. It runs
 * each as it should, but lists its table as if it stood where it has moved to. */
static void shift_tables(kw_reader *reader, const kw_region *region, owned_block *owned) {
    const kw_input_place *places = reader->instructions.items;
    for (size_t row = 0, own = region->first, slot = own; row < owned->block.count;
         row++, own++, slot++) {
        while (!kw_region_holds(region, places[own].position) || places[own].is_skipped)
            own++;
        while (!kw_region_holds(region, places[slot].position))
            slot++;
        if (slot == own)
            continue;
        kw_instruction moved;
        kw_position position = places[slot].is_skipped ? INT64_MIN : places[slot].position;
        kw_error *error = describe(reader, own, position, &owned->arena, &moved);
        if (!error)
            owned->block.instructions[row].table = moved.table;
        kw_error_destroy(error);
    }
}

kw_error *kw_reader_region(kw_reader *reader, size_t index, kw_block **block) {
    *block = NULL;
    if (index >= reader->markers.regions.count)
        return kw_error_create(KW_ERROR_USAGE, "there is no region %zu; the reader holds %zu",
                               index, reader->markers.regions.count);
    const kw_region *region = &reader->markers.regions.items[index];
    KW_TRY(first_fault_in(reader, region));
    kw_arena arena = {0};
    owned_block *owned = kw_arena_alloc(&arena, 1, sizeof *owned);
    owned->block = (kw_block){
        .cpu = &reader->model->cpu,
        .name = region->marked ? keep(&arena, region->name).data : NULL,
        .instructions =
            kw_arena_alloc(&arena, region->past_last - region->first, sizeof(kw_instruction)),
    };
    owned->arena = arena;

    kw_error *error = NULL;
    reader->model->llvm->begin_block(reader->llvm);
    for (size_t i = region->first; i < region->past_last && !error; i++)
        if (kw_region_holds(region, reader->instructions.items[i].position))
            error = add_instruction(reader, i, owned);
    if (!error && reader->shifts_tables && reader->markers.track_count)
        shift_tables(reader, region, owned);
    if (error)
        kw_block_destroy(&owned->block);
    else
        *block = &owned->block;
    return error;
}
