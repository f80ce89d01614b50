/* The inputs that hold many objects: an archive, and a recording. Each object is read, has its
 * loops described, and is closed again. */
#include "explain/analysis.h"

#include "base/error.h"
#include "explain/program/hot_code.h"
#include "format/elf.h"

static const double least_share = 0.001, noted_share = 0.02;

typedef struct archive {
    const char *name;
    KW_VEC(kw_source) members;
    kw_arena arena;
} archive;

/* A member is copied, since LLVM's readers need it aligned. */
static void add_member(void *context, kw_span name, kw_span bytes) {
    archive *a = context;
    if (kw_span_starts_with(bytes, ELFMAG))
        kw_vec_push(&a->members,
                    (kw_source){kw_arena_format(&a->arena, "%s(%.*s)", a->name, KW_SPAN_ARGS(name)),
                                {kw_arena_copy(&a->arena, bytes.data, bytes.size, 1), bytes.size}});
}

static kw_error *open_archive(kw_source source, archive *a) {
    const kw_mc_objects *llvm;
    *a = (archive){source.name};
    KW_TRY(kw_objects_open(&llvm));
    KW_TRY(llvm->read_archive(source, add_member, a));
    return a->members.count ? NULL
                            : kw_error_create(KW_ERROR_INPUT, "this archive holds no ELF object");
}

static void close_archive(archive *a) {
    kw_vec_destroy(&a->members);
    kw_arena_destroy(&a->arena);
}

kw_error *kw_identify_archive(kw_input *input) {
    archive a;
    kw_input first = {0};
    kw_error *error = open_archive(input->source, &a);
    error = error ? error : kw_input_identify(*a.members.items, &first);
    *input = (kw_input){input->source, KW_SOURCE_ARCHIVE, first.isa};
    close_archive(&a);
    return error;
}

/* Sets `found` for each wanted name that the member has. */
static kw_error *read_member(kw_cpu_analysis *analysis, kw_source member, bool *found,
                             bool loopless) {
    kw_names wanted = analysis->options->module.compile.entries;
    Elf64_Ehdr header;
    if (!kw_elf_header(member.bytes, &header) || header.e_machine != analysis->isa->elf_machine)
        return NULL;
    kw_open_object(analysis, member);
    KW_TRY(kw_disassembly_read(&analysis->disassembly, wanted, found));
    if (!analysis->disassembly.cycle_count && !loopless)
        return NULL;
    KW_TRY(kw_open_lines(analysis));
    kw_find_loops(analysis);
    return NULL;
}

kw_error *kw_find_loops_of_archive(kw_cpu_analysis *analysis) {
    kw_names wanted = analysis->options->module.compile.entries;
    bool *found = kw_alloc(wanted.count + 1, sizeof *found);
    archive a;
    kw_error *error = open_archive(analysis->input->source, &a);
    for (int loopless = 0; loopless < 2 && !analysis->findings.count; loopless++) {
        for (size_t i = 0; i < a.members.count && !error; i++) {
            error = read_member(analysis, a.members.items[i], found, loopless);
            kw_close_object(analysis);
        }
    }
    for (size_t i = 0; i < wanted.count && !error; i++)
        if (!found[i])
            error = kw_error_create(KW_ERROR_NOT_FOUND, "no member has a function named '%s'",
                                    wanted.items[i]);
    close_archive(&a);
    free(found);
    return error;
}

kw_input kw_input_of_recording(const kw_recording *recording) {
    kw_input input = {
        {recording->name, kw_span_of("")}, KW_SOURCE_RECORDING, .recording = recording};
    double most = 0;
    KW_EACH (file, &recording->files) {
        Elf64_Ehdr header;
        if (file->share > most && kw_elf_header(file->image, &header) &&
            kw_isa_of(header.e_machine)) {
            input.isa = kw_isa_of(header.e_machine);
            most = file->share;
        }
    }
    return input;
}

void kw_add_recording_notes(kw_report_storage *storage, const kw_recording *recording) {
    enum { ENOUGH_SAMPLES = 100 };
    KW_EACH (note, &recording->notes)
        kw_storage_add_note(storage, "%s", *note);
    if (recording->samples.count < ENOUGH_SAMPLES)
        kw_storage_add_note(
            storage, "It ran for too little time on a CPU to be judged well, with %zu sample%s.",
            recording->samples.count, recording->samples.count == 1 ? "" : "s");
    kw_storage_note_waiting(storage, recording->waiting_share);
}

bool kw_can_read_sampled(kw_cpu_analysis *analysis, uint32_t number) {
    const kw_sampled_file *file = &analysis->input->recording->files.items[number];
    const char *cause =
        kw_unreadable_because(file, analysis->tools.llvm, analysis->isa->elf_machine);
    if (cause && file->share >= noted_share)
        kw_storage_add_note(analysis->storage, "%.0f%% of the time is in %s%s.", 100 * file->share,
                            file->path, cause);
    return !cause;
}

void kw_leave_out_sampled(kw_cpu_analysis *analysis, uint32_t number, kw_error *error) {
    if (error)
        kw_storage_add_note(analysis->storage, "%s was left out: %s.",
                            analysis->input->recording->files.items[number].path, error->message);
    kw_error_destroy(error);
    kw_close_object(analysis);
}

static kw_error *read_sampled(kw_cpu_analysis *analysis, uint32_t number, bool *found) {
    const kw_recording *recording = analysis->input->recording;
    const kw_sampled_file *file = &recording->files.items[number];
    kw_names wanted = analysis->options->module.compile.entries;
    kw_disassembly *code = &analysis->disassembly;
    kw_open_object(analysis, (kw_source){file->path, file->image});
    if (wanted.count)
        KW_TRY(kw_disassembly_read(code, wanted, found));
    KW_TRY(kw_read_hot_code(recording, number, wanted.count ? 2 : least_share, code));
    KW_TRY(kw_open_lines(analysis));
    if (analysis->isa == &kw_isa_x86)
        analysis->trial.counted |= kw_estimate_trips(recording, number, code);
    kw_find_loops(analysis);
    return NULL;
}

kw_error *kw_find_loops_of_recording(kw_cpu_analysis *analysis) {
    const kw_recording *recording = analysis->input->recording;
    kw_names wanted = analysis->options->module.compile.entries;
    kw_add_recording_notes(analysis->storage, recording);
    analysis->trial =
        (kw_trial){kw_arena_string(&analysis->storage->arena, kw_span_of(recording->name)),
                   recording->seconds,
                   recording->busy_seconds,
                   recording->samples.count,
                   .threads = recording->threads,
                   .waiting_share = recording->waiting_share};
    analysis->report->is_program = true;
    analysis->report->exit_status = recording->exit_status;
    bool *found = kw_alloc(wanted.count + 1, sizeof *found);
    for (uint32_t i = 0; i < recording->files.count; i++)
        if (recording->files.items[i].share >= least_share && kw_can_read_sampled(analysis, i))
            kw_leave_out_sampled(analysis, i, read_sampled(analysis, i, found));
    for (size_t i = 0; i < wanted.count; i++)
        if (!found[i])
            kw_storage_add_note(analysis->storage,
                                "No file that took time has a function named '%s'.",
                                wanted.items[i]);
    free(found);
    return NULL;
}
