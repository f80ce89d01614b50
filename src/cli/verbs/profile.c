/* `kernwright profile`: where a kernel's time goes, by source line. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/guard.h"
#include "cli/kernel.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "cli/stdout.h"
#include "cli/verbs/program.h"

#include <kernwright/block.h>
#include <kernwright/profile.h>

#include <inttypes.h>

enum { LONGEST_INSTRUCTION = 15, MOST_LAYERS_LISTED = 8 };

typedef struct profile {
    kw_kernel kernel;
    kw_program_flags program;
    kw_profile_options options;
    uint64_t frequency, instructions;
    bool json, folded, lines;
    kw_profile *taken;
    kw_model *model;
    kw_reader *reader; /* NULL if LLVM has no model of this CPU */
} profile;

static const kw_flag flags[] = {
    {"seconds", "S", kw_flag_seconds, offsetof(profile, options.seconds),
     "how long to keep calling, 1 by default; or the most that a program runs, 30"},
    {"frequency", "HZ", kw_flag_positive, offsetof(profile, frequency),
     "samples a second on each thread; 500 by default, and 800 for a program"},
    {"instructions", "N", kw_flag_count, offsetof(profile, instructions),
     "also show the N hottest instructions"},
    {"lines", NULL, kw_flag_switch, offsetof(profile, lines),
     "list the source lines of a large model too"},
    {"json", NULL, kw_flag_switch, offsetof(profile, json), "print JSON"},
    {"folded", NULL, kw_flag_switch, offsetof(profile, folded),
     "print folded stacks, for a flame graph"},
    {0},
};

static kw_error *sample(void *argument) {
    profile *job = argument;
    return kw_function_profile(job->kernel.function, job->kernel.arguments,
                               job->kernel.signature->argument_count, &job->options, &job->taken);
}

/* The function that holds an instruction. */
static kw_code_function function_of(const profile *job, uintptr_t address) {
    const kw_code *code = kw_module_code(job->kernel.module);
    size_t index = 0;
    while (index + 1 < code->function_count &&
           kw_code_function_at(code, index + 1).address <= address)
        index++;
    return kw_code_function_at(code, index);
}

static kw_error *create_reader(profile *job) {
    const kw_module_info *info = kw_module_describe(job->kernel.module);
    kw_target *target;
    KW_TRY(kw_target_create(
        kw_arena_format(job->kernel.arena, "-mtriple=%s -mcpu=%s", info->triple, info->cpu),
        &target));
    kw_error *error = kw_model_create(target, &job->model);
    kw_target_destroy(target);
    return error ? error : kw_reader_create(job->model, NULL, &job->reader);
}

/* The reader takes only whole instructions, and where this one ends is not known. */
static const char *disassemble(const profile *job, uintptr_t address) {
    kw_code_function function = function_of(job, address);
    size_t size = KW_MIN(function.address + function.size - address, LONGEST_INSTRUCTION);
    for (; job->reader && size > 0; size--) {
        kw_block *block = NULL;
        kw_error_destroy(
            kw_reader_decode(job->reader, (kw_span){(const char *)address, size}, &block));
        char *text = block && block->count
                         ? kw_arena_string(job->kernel.arena,
                                           kw_span_trim(kw_span_of(block->instructions->text)))
                         : NULL;
        kw_block_destroy(block);
        for (char *tab = text; tab && (tab = strchr(tab, '\t'));)
            *tab = ' ';
        if (text)
            return text;
    }
    return "?";
}

static json_t *json_hotspot(const kw_hotspot *hotspot) {
    return json_pack("{so si sf sI so}", "file", kw_json_text(hotspot->origin.location.file),
                     "line", hotspot->origin.location.line, "share", hotspot->share, "samples",
                     (json_int_t)hotspot->samples, "function",
                     kw_json_text(hotspot->origin.function));
}

static void print_json(const profile *job) {
    const kw_profile *taken = job->taken;
    json_t *lines = json_array(), *instructions = json_array();
    KW_EACH (line, &taken->lines)
        json_array_append_new(lines, json_hotspot(line));
    for (size_t i = 0; i < KW_MIN(job->instructions, taken->instructions.count); i++) {
        const kw_hotspot *hotspot = &taken->instructions.items[i];
        kw_code_function function = function_of(job, hotspot->address);
        json_t *item = json_hotspot(hotspot);
        json_object_update_new(
            item, json_pack("{so sI so}", "symbol", kw_json_text(function.name), "offset",
                            (json_int_t)(hotspot->address - function.address), "text",
                            kw_json_text(disassemble(job, hotspot->address))));
        json_array_append_new(instructions, item);
    }
    char *layers = kw_layers_json(&taken->layers);
    kw_json_print(json_pack(
        "{so sI sf sI sI si sb sf so so so}", "function", kw_json_text(job->kernel.signature->name),
        "calls", (json_int_t)taken->calls, "seconds_per_call", taken->seconds_per_call, "samples",
        (json_int_t)taken->samples, "outside_samples", (json_int_t)taken->outside_samples,
        "threads", taken->threads, "coarse", taken->coarse, "unplaced_share", taken->unplaced_share,
        "lines", lines, "instructions", instructions, "layers", json_loads(layers, 0, NULL)));
    free(layers);
}

/* A flame graph takes a count as a weight, and samples of two clocks weigh differently. */
static void print_folded(const kw_profile *taken) {
    KW_EACH (stack, &taken->stacks)
        kw_print_safely(stdout, "%s %.0f\n", stack->stack,
                        KW_MAX(stack->share * (double)taken->samples, 1));
}

static void print_instructions(const profile *job) {
    puts("\nHottest instructions (a sample tends to fall on the one after the slow one)");
    for (size_t i = 0; i < KW_MIN(job->instructions, job->taken->instructions.count); i++) {
        const kw_hotspot *hotspot = &job->taken->instructions.items[i];
        kw_code_function function = function_of(job, hotspot->address);
        kw_print_safely(stdout, "%6.1f%%  %-44s %s+0x%" PRIxPTR, 100 * hotspot->share,
                        disassemble(job, hotspot->address), function.name,
                        hotspot->address - function.address);
        if (hotspot->origin.location.line)
            kw_print_safely(stdout, "  %s:%u", hotspot->origin.location.file,
                            hotspot->origin.location.line);
        putchar('\n');
    }
}

static void print_text(const profile *job) {
    const kw_profile *taken = job->taken;
    kw_print_safely(stdout, "@%s: %" PRIu64 " call%s of %s; %" PRIu64 " samples on %u thread%s\n",
                    job->kernel.signature->name, taken->calls, taken->calls == 1 ? "" : "s",
                    kw_duration(taken->seconds_per_call, job->kernel.arena), taken->samples,
                    taken->threads, taken->threads == 1 ? "" : "s");
    char *table = kw_layers_text(&taken->layers, 0);
    printf("%s%s", *table ? "\n" : "", table);
    free(table);
    bool lists = job->lines || taken->layers.count <= MOST_LAYERS_LISTED;
    if (lists)
        kw_print_listing(&taken->lines, job->kernel.source, job->kernel.arena);
    if (lists && taken->unplaced_share > 0)
        printf("\n%6.1f%%  in code with no source line\n", 100 * taken->unplaced_share);
    if (job->instructions)
        print_instructions(job);
}

static kw_error *profile_kernel(profile *job) {
    KW_TRY(kw_refuse_program_flags(&job->program));
    job->options.frequency = KW_MIN(job->frequency, UINT32_MAX);
    KW_TRY(kw_kernel_prepare_call(&job->kernel, true));
    KW_TRY(kw_run_silenced(sample, job));
    if (job->taken->coarse)
        fputs("kernwright: note: this system forbids perf events, so samples are fewer; "
              "--seconds takes more\n",
              stderr);
    else if (job->taken->samples == 0)
        fputs("kernwright: note: no sample fell in the kernel; --seconds takes more\n", stderr);
    if (job->instructions)
        kw_error_destroy(create_reader(job));
    if (job->json)
        print_json(job);
    else if (job->folded)
        print_folded(job->taken);
    else
        print_text(job);
    return NULL;
}

static kw_error *profile_program(const profile *job, kw_subject_kind kind,
                                 const kw_operands *operands, kw_arena *arena) {
    if (job->kernel.inputs.count)
        return kw_error_create(KW_ERROR_USAGE,
                               "--in is for a kernel; a program's arguments go after --");
    kw_record_options options = {job->options.seconds > 0 ? job->options.seconds
                                                          : job->kernel.options.timeout,
                                 KW_MIN(job->frequency, UINT32_MAX), job->folded};
    kw_recording *recording;
    const kw_program_profile *taken;
    KW_TRY(kw_record_subject(kind, operands, &job->program, options, &recording));
    kw_error *error = kw_profile_recording(
        recording, &(kw_explain_options){.debug_folder = job->program.debug_folder}, &taken);
    if (!error)
        kw_print_program_profile(
            taken, (kw_profile_view){job->instructions, job->json, job->folded}, arena);
    kw_recording_destroy(recording);
    return error;
}

kw_error *kw_verb_profile(kw_invocation *invocation) {
    profile job = {.kernel = KW_KERNEL_TO_CALL};
    kw_kernel *kernel = &job.kernel;
    const kw_command command = {
        "kernwright profile FILE [flags] [-- ARGUMENT...]",
        "Calls a kernel for a second, samples all its threads, and shows each source line's share\n"
        "of the time, or each layer's of a model. Arguments that --in does not give are random.\n"
        "FILE may also be any program, which is run once, or a recording of `perf record`.",
        "kernwright profile softmax.mlir --instructions 10\n"
        "kernwright profile mlp.mlir --folded > mlp.folded\n"
        "kernwright profile gzip --stdout /dev/null -- -c /bin/sh",
        (kw_flag_group[]){{"Profiling", flags, &job},
                          {"Programs", kw_program_flag_table, &job.program},
                          KW_CALL_FLAGS(kernel),
                          KW_LOAD_FLAGS(kernel),
                          KW_COMPILE_FLAGS(kernel),
                          {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    if (job.json && job.folded)
        return kw_error_create(KW_ERROR_USAGE, "give either --json or --folded, not both");
    kw_subject_kind kind = kw_subject_of(invocation, &operands, &job.program, true);
    if (kind != KW_SUBJECT_SOURCE)
        return profile_program(&job, kind, &operands, &invocation->arena);
    kw_error *error = kw_kernel_read(kernel, &operands, &invocation->arena);
    if (!error)
        error = profile_kernel(&job);
    kw_kernel_destroy(kernel);
    kw_reader_destroy(job.reader);
    kw_model_destroy(job.model);
    kw_profile_destroy(job.taken);
    return error;
}
