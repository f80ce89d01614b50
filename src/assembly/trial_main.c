/* libexec/kernwright/trial-parse, the helper of trial_parse.h. It hands the input to LLVM as its
 * caller is about to, and drops all that comes of it. */
#include "assembly/trial_parse.h"

#include "base/error.h"
#include "base/file.h"
#include "base/process.h"
#include "bridge/objects.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SECONDS_PER_MIB = 1, MEMORY_PER_BYTE = 64, ASSEMBLY_PER_CODE_BYTE = 8 };

extern const kw_assembler kw_llvm_assembler;
extern const kw_mc_objects kw_llvm_objects;

static void count_instruction(void *count, const char *at) {
    (void)at;
    ++*(size_t *)count;
}

static void drop_comment(void *context, const char *at, kw_span text) {
    (void)context, (void)at, (void)text;
}

static void drop_instrument(void *context, kw_span kind, uint32_t instrument) {
    (void)context, (void)kind, (void)instrument;
}

static void drop_message(void *context, kw_mc_severity severity, kw_location location,
                         const char *message) {
    (void)context, (void)severity, (void)location, (void)message;
}

static void drop_frame(void *context, const kw_mc_frame *frame) {
    (void)context, (void)frame;
}

static void locate_all(const kw_trial_parse *trial) {
    kw_mc_dwarf *dwarf = kw_llvm_objects.dwarf_open(trial->input);
    uint64_t address;
    for (size_t at = 0; at < trial->addresses.size; at += sizeof address) {
        memcpy(&address, trial->addresses.data + at, sizeof address);
        kw_llvm_objects.locate(dwarf, address, drop_frame, NULL);
    }
}

static kw_error *read_code(const kw_trial_parse *trial, kw_arena *arena) {
    const kw_assembler *llvm = &kw_llvm_assembler;
    const kw_names *words = &trial->cpu.llvm_options;
    for (size_t i = 0, used = 1; used && i < words->count; i += used) {
        const char *pair[] = {words->items[i], i + 1 < words->count ? words->items[i + 1] : NULL};
        KW_TRY(llvm->set_option(pair, &used));
    }
    kw_mc_cpu *cpu;
    KW_TRY(llvm->cpu_create(&trial->cpu, arena, &(kw_cpu){0}, &(kw_mc_details){0}, &cpu));

    size_t count = 0;
    kw_mc_visitor visitor = {count_instruction, drop_comment, drop_instrument, drop_message,
                             &count};
    kw_source source = {"<input>", trial->input};
    if (trial->kind == KW_TRIAL_ASSEMBLE)
        return kw_llvm_objects.assemble(cpu, source, &visitor, &(kw_text){0});
    kw_mc_reader *reader;
    KW_TRY(llvm->reader_create(cpu, &trial->options, &reader));
    if (trial->kind == KW_TRIAL_PARSE)
        return llvm->parse(reader, source, &visitor);
    KW_TRY(llvm->decode(reader, trial->input, &visitor, &(size_t){0}));
    llvm->begin_block(reader);
    for (size_t i = 0; i < count; i++)
        kw_error_destroy(llvm->describe(reader, i, NULL, 0, arena, &(kw_instruction){0}));
    return NULL;
}

static void set_limits(const kw_trial_parse *trial) {
    size_t size = trial->input.size * (trial->kind == KW_TRIAL_DECODE ? ASSEMBLY_PER_CODE_BYTE : 1);
    kw_lower_limit(RLIMIT_CORE, 0);
    kw_lower_limit(RLIMIT_CPU, KW_TRIAL_SECONDS + (size >> 20) * SECONDS_PER_MIB);
    kw_lower_limit(RLIMIT_DATA, ((size_t)KW_TRIAL_MIB << 20) + size * MEMORY_PER_BYTE);
}

int main(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    kw_text request = {0}, input = {0};
    kw_arena arena = {0};
    kw_trial_parse trial = {0};
    if (lseek(STDIN_FILENO, 0, SEEK_SET) != 0 ||
        kw_fd_read_all(STDIN_FILENO, "", SIZE_MAX, &request))
        return 2;
    kw_wire wire = {.in = kw_text_span(&request), .arena = &arena};
    kw_trial_parse_describe(&wire, &trial);
    if (wire.damaged)
        return 2;
    kw_text_append(&input, trial.input.data, trial.input.size); /* aligned, and with a NUL */
    trial.input = kw_text_span(&input);
    set_limits(&trial);

    kw_error *error = NULL;
    if (trial.kind == KW_TRIAL_LOCATE)
        locate_all(&trial);
    else
        error = read_code(&trial, &arena);
    _exit((error && error->kind == KW_ERROR_LIMIT) || !kw_fd_write_all(STDIN_FILENO, "", 1));
}
