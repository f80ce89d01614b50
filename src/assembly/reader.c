/* Takes in assembly or machine code. LLVM finds the instructions and the comments, and the markers
 * sort them into regions. */
#include "assembly/reader.h"

#include "assembly/normalize.h"
#include "assembly/trial_parse.h"
#include "base/error.h"

enum { DEFAULT_CALL_LATENCY = 100, MOST_ERRORS_SHOWN = 20 };

/* Consumes the error. */
static void add_error(kw_reader *reader, kw_error *error) {
    kw_error *first = reader->error;
    if (!error)
        return;
    reader->error_count++;
    if (!first) {
        reader->error = error;
        return;
    }
    if (reader->error_count <= MOST_ERRORS_SHOWN) {
        reader->error = kw_error_create_at(first->kind, first->location, "%s\n%s", first->message,
                                           error->report);
        kw_error_destroy(first);
    }
    kw_error_destroy(error);
}

static uint32_t count_lines(const char *from, const char *to) {
    uint32_t count = 0;
    for (; (from = memchr(from, '\n', to - from)); from++)
        count++;
    return count;
}

/* What a macro expands to stands just after the last thing that was seen in the source itself. */
static kw_input_place locate(kw_reader *reader, const char *at) {
    kw_input_place *latest = &reader->latest;
    size_t offset = (uintptr_t)at - (uintptr_t)reader->input.data;
    if (!at)
        return (kw_input_place){.position = -1};
    if (offset > reader->input.size)
        return (kw_input_place){at, ++latest->position};
    if (reader->name && at < latest->at)
        latest->line -= count_lines(at, latest->at);
    else if (reader->name)
        latest->line += count_lines(latest->at, at);
    return *latest = (kw_input_place){at, offset, latest->line};
}

static void on_instruction(void *context, const char *at) {
    kw_reader *reader = context;
    kw_input_place where = locate(reader, at);
    kw_vec_push(&reader->instructions, where);
    kw_markers_add_instruction(&reader->markers, where.position);
}

static void on_instrument(void *context, kw_span kind, uint32_t instrument) {
    kw_reader *reader = context;
    kw_input_place where = reader->instructions.items[reader->instructions.count - 1];
    kw_markers_add_instrument(&reader->markers, kind, where.position, instrument);
}

/* Text that is all blanks stays whole: llvm-mca takes it for a region's name. */
static kw_span without_indent(kw_span text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != ' ' && text.data[i] != '\t')
            return (kw_span){text.data + i, text.size - i};
    return text;
}

static kw_error *read_marker(kw_reader *reader, kw_span text, kw_position position) {
    if (kw_span_skip(&text, "BEGIN"))
        return kw_markers_begin(&reader->markers, without_indent(text), position);
    if (kw_span_skip(&text, "END"))
        return kw_markers_end(&reader->markers, without_indent(text), position);
    if (reader->options.no_instruments)
        return NULL;

    kw_span kind = text;
    uint32_t instrument;
    kw_span_next(&text, ' ', &kind);
    KW_TRY(reader->model->llvm->add_instrument(reader->llvm, kind, text, &instrument));
    kw_markers_add_instrument(&reader->markers, kind, position, instrument);
    return NULL;
}

static void on_comment(void *context, const char *at, kw_span text) {
    kw_reader *reader = context;
    text = without_indent(text);
    if (!kw_span_skip(&text, "LLVM-MCA-"))
        return;
    kw_input_place where = locate(reader, at);
    kw_error *error = read_marker(reader, text, where.position);
    add_error(reader, kw_error_locate(error, kw_reader_location(reader, where)));
}

/* Somewhere on that line of the source. */
static kw_position find_line(kw_reader *reader, kw_location location) {
    const char *start = reader->input.data, *at = reader->latest.at, *end;
    if (!location.line || strcmp(location.file, reader->name) != 0)
        return reader->latest.position;
    for (uint32_t line = reader->latest.line; line > location.line; line--)
        at = memrchr(start, '\n', at - start);
    for (uint32_t line = reader->latest.line; line < location.line; line++)
        at = (end = memchr(at, '\n', start + reader->input.size - at)) ? end + 1 : at;
    return locate(reader, at).position;
}

static void add_fault(kw_reader *reader, kw_location location, const char *message) {
    kw_vec_push(&reader->faults,
                (kw_line_fault){find_line(reader, location),
                                kw_error_create_at(KW_ERROR_INPUT, location, "%s", message)});
}

/* A fault in a macro's expansion is followed by a note that tells where the macro was used. */
static void on_message(void *context, kw_mc_severity severity, kw_location location,
                       const char *message) {
    kw_reader *reader = context;
    const kw_reader_options *options = &reader->options;
    if (severity != KW_MC_NOTE)
        reader->is_failing = severity == KW_MC_ERROR && reader->is_parsing &&
                             (options->confine_errors || !options->skip_unparsable);
    if (reader->is_failing && options->confine_errors)
        add_fault(reader, location, message);
    else if (reader->is_failing)
        add_error(reader, kw_error_create_at(KW_ERROR_INPUT, location, "%s", message));
    else
        kw_reader_warn(reader, location, message);
}

static void forget_faults(kw_reader *reader) {
    while (reader->faults.count)
        kw_error_destroy(reader->faults.items[--reader->faults.count].error);
}

static kw_mc_visitor visitor_for(kw_reader *reader) {
    return (kw_mc_visitor){on_instruction, on_comment, on_instrument, on_message, reader};
}

static void start_input(kw_reader *reader, const char *name, kw_span input) {
    forget_faults(reader);
    free(reader->name);
    reader->name = kw_strdup(name);
    reader->input = input;
    reader->latest = (kw_input_place){input.data, 0, name != NULL};
    reader->instructions.count = reader->error_count = 0;
    reader->error = NULL;
    reader->warned_of_calls = reader->warned_of_returns = false;
    kw_markers_reset(&reader->markers);
}

static bool has_instructions(const kw_reader *reader) {
    KW_EACH (region, &reader->markers.regions)
        for (size_t i = region->first; i < region->past_last; i++)
            if (kw_region_holds(region, reader->instructions.items[i].position))
                return true;
    return false;
}

static kw_trial_parse trial_of(const kw_reader *reader, kw_trial_kind kind) {
    return (kw_trial_parse){kind, reader->model->spec, reader->options, .input = reader->input};
}

static kw_error *parse(kw_reader *reader) {
    kw_trial_parse trial = trial_of(reader, KW_TRIAL_PARSE);
    KW_TRY(kw_trial_parse_assembly(&trial, reader->name));
    kw_mc_visitor visitor = visitor_for(reader);
    return reader->model->llvm->parse(reader->llvm, (kw_source){reader->name, reader->input},
                                      &visitor);
}

kw_error *kw_reader_parse(kw_reader *reader, kw_source assembly, size_t *region_count) {
    assembly.name = assembly.name ? assembly.name : "<input>";
    *region_count = reader->markers.regions.count = 0;
    KW_TRY(kw_assembly_normalize(assembly, &reader->source));

    start_input(reader, assembly.name, kw_text_span(&reader->source));
    kw_location file = {reader->name};
    reader->is_parsing = true;
    add_error(reader, kw_error_locate(parse(reader), file));
    reader->is_parsing = reader->is_failing = false;
    if (!reader->error && !reader->faults.count && !has_instructions(reader))
        add_error(reader, kw_error_create_at(KW_ERROR_INPUT, file, "found no instructions"));
    if (reader->error)
        reader->markers.regions.count = 0;
    *region_count = reader->markers.regions.count;
    return reader->error;
}

static kw_error *decode(kw_reader *reader, kw_block **block) {
    const kw_cpu *cpu = &reader->model->cpu;
    kw_trial_parse trial = trial_of(reader, KW_TRIAL_DECODE);
    bool survived = true;
    if (strcmp(cpu->architecture, "amdgcn") == 0)
        KW_TRY(kw_trial_parse_run(&trial, &survived));
    if (!survived)
        return kw_error_create(KW_ERROR_INPUT, "the bytes are no code of %s that LLVM can decode",
                               cpu->name);
    kw_mc_visitor visitor = visitor_for(reader);
    size_t decoded;
    KW_TRY(reader->model->llvm->decode(reader->llvm, reader->input, &visitor, &decoded));
    if (decoded < reader->input.size)
        return kw_error_create(KW_ERROR_INPUT, "the bytes at offset %zu are no instruction of %s",
                               decoded, reader->model->cpu.name);
    return kw_reader_region(reader, 0, block);
}

kw_error *kw_reader_decode(kw_reader *reader, kw_span code, kw_block **block) {
    *block = NULL;
    start_input(reader, NULL, code);
    kw_error *error = decode(reader, block);
    reader->markers.regions.count = 0; /* the code is the caller's, and may soon be gone */
    return error;
}

kw_error *kw_reader_create(const kw_model *model, const kw_reader_options *options,
                           kw_reader **created) {
    kw_reader *reader = kw_alloc(1, sizeof *reader);
    reader->model = model;
    if (options)
        reader->options = *options;
    if (!reader->options.set_call_latency)
        reader->options.call_latency = DEFAULT_CALL_LATENCY;
    kw_error *error = model->llvm->reader_create(model->tables, &reader->options, &reader->llvm);
    if (error)
        kw_reader_destroy(reader);
    *created = error ? NULL : reader;
    return error;
}

void kw_reader_destroy(kw_reader *reader) {
    if (!reader)
        return;
    reader->model->llvm->reader_destroy(reader->llvm);
    kw_markers_destroy(&reader->markers);
    kw_vec_destroy(&reader->instructions);
    forget_faults(reader);
    kw_vec_destroy(&reader->faults);
    kw_text_destroy(&reader->source);
    free(reader->name);
    free(reader);
}
