/* What a source is, which CPU it is explained for, and how it is disassembled. */
#include "explain/analysis.h"

#include "assembly/trial_parse.h"
#include "base/error.h"
#include "engine/module.h"
#include "explain/code/files.h"
#include "format/elf.h"

#include <sys/utsname.h>

static const kw_isa *isa_named(const char *architecture) {
    for (size_t i = 0; i < KW_ISA_COUNT; i++)
        if (strcmp(kw_isas[i]->architecture, architecture) == 0)
            return kw_isas[i];
    return NULL;
}

static const kw_isa *host_isa(void) {
    struct utsname host;
    return uname(&host) == 0 ? isa_named(host.machine) : NULL;
}

static kw_error *refuse_architecture(void) {
    return kw_error_create(KW_ERROR_UNSUPPORTED,
                           "loops are found only in code for x86-64, AArch64 and 64-bit RISC-V");
}

static kw_error *create_usual_target(const kw_isa *isa, kw_target **target) {
    char *spec = kw_format("-mtriple=%s -mcpu=%s", isa->triple, isa->usual_cpu);
    kw_error *error = kw_target_create(spec, target);
    free(spec);
    return error;
}

/* By the first line that is no comment. */
static bool looks_like_ir(kw_span text) {
    static const char keywords[] = "module* define declare target source_filename attributes";
    for (kw_span rest = kw_span_without_bom(text), line; kw_span_next_line(&rest, &line);) {
        line = kw_span_trim(line);
        if (!line.size || strchr(";#/", line.data[0]))
            continue;
        char word[32] = {0};
        memcpy(word, line.data, KW_MIN(line.size, sizeof word - 1));
        word[strcspn(word, " \t")] = '\0';
        bool names_symbol = word[0] != '.' && strchr(word, '.') && !strchr(word, ':') &&
                            memchr(line.data, '@', line.size);
        return strchr("\"!@%$", word[0]) || kw_is_among(word, keywords) || names_symbol;
    }
    return false;
}

static bool is_ir(kw_source source) {
    const char *extension = strrchr(source.name, '.');
    if (kw_span_starts_with(source.bytes, "BC\xc0\xde") ||
        kw_span_starts_with(source.bytes, "ML\xefR"))
        return true;
    if (extension && kw_is_among(extension, ".mlir .ll .s .S .asm"))
        return kw_is_among(extension, ".mlir .ll");
    return looks_like_ir(source.bytes);
}

static kw_error *count_faults(const kw_input *input, size_t *count) {
    kw_target *target = NULL;
    kw_model *model = NULL;
    kw_tools tools;
    kw_error *error = create_usual_target(input->isa, &target);
    error = error ? error : kw_model_create(target, &model);
    error = error ? error : kw_tools_open(model, &tools);
    if (!error) {
        kw_arena arena = {0};
        kw_assembly assembly;
        kw_source sample = {input->source.name, kw_assembly_opening(input->source.bytes)};
        kw_error *fault = kw_assemble(sample, input->preamble, tools, &arena, &assembly);
        *count = assembly.fault_count + (fault != NULL);
        if (fault && fault->kind == KW_ERROR_LIMIT)
            error = fault;
        else
            kw_error_destroy(fault);
        kw_assembly_destroy(&assembly);
        kw_arena_destroy(&arena);
    }
    kw_model_destroy(model);
    kw_target_destroy(target);
    return error;
}

/* Assembly does not say what it is for, so it is for whatever finds fewest faults in its start. */
static kw_error *identify_assembly(kw_input *input) {
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < 2 * KW_ISA_COUNT && fewest; i++) {
        kw_input candidate = {input->source, KW_SOURCE_ASSEMBLY, kw_isas[i / 2]};
        candidate.preamble = i % 2 ? candidate.isa->other_syntax : NULL;
        size_t faults = SIZE_MAX;
        if (i % 2 == 0 || candidate.preamble)
            KW_TRY(count_faults(&candidate, &faults));
        if (faults < fewest)
            *input = candidate;
        fewest = KW_MIN(faults, fewest);
    }
    return NULL;
}

static kw_error *identify_object(kw_input *input) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    kw_span image = input->source.bytes, content;
    bool readable = kw_elf_header(image, &header);
    if (readable && header.e_shoff && !header.e_shnum) /* the number then stands elsewhere */
        return kw_error_create(
            KW_ERROR_LIMIT, "this ELF file has more sections than the limit of %d; link it first",
            SHN_LORESERVE - 1);
    if (image.size < sizeof header ||
        (readable && !kw_elf_section_at(image, 0, &section, &content)))
        return kw_error_create(KW_ERROR_INPUT, "this ELF file is cut short, or has no sections");
    input->kind = KW_SOURCE_OBJECT;
    input->isa = readable ? kw_isa_of(header.e_machine) : NULL;
    return input->isa ? NULL : refuse_architecture();
}

kw_error *kw_input_identify(kw_source source, kw_input *input) {
    *input = (kw_input){source, KW_SOURCE_IR};
    if (source.bytes.size == 0)
        return kw_error_create(KW_ERROR_INPUT, "the file is empty");
    if (kw_span_starts_with(source.bytes, ELFMAG))
        return identify_object(input);
    if (kw_span_starts_with(source.bytes, "!<arch>") ||
        kw_span_starts_with(source.bytes, "!<thin>"))
        return kw_identify_archive(input);
    if (is_ir(source))
        return NULL;
    if (!kw_is_text(source.bytes))
        return kw_error_create(KW_ERROR_INPUT, "this is neither UTF-8 text nor an ELF file");
    return identify_assembly(input);
}

/* A CPU of another architecture needs no triple beside it. */
static kw_error *create_target(const char *spec, const kw_isa *likeliest, kw_target **target) {
    bool open = !strstr(spec, "triple") && !strchr(spec, '{') && !strstr(spec, "native");
    kw_error *first = NULL;
    for (size_t i = 0; open && likeliest && i <= KW_ISA_COUNT; i++) {
        char *whole = kw_format("%s -mtriple=%s", spec, (i ? kw_isas[i - 1] : likeliest)->triple);
        kw_error *error = kw_target_create(whole, target);
        free(whole);
        if (!error) {
            kw_error_destroy(first);
            return NULL;
        }
        kw_error_destroy(first ? error : NULL);
        first = first ? first : error;
    }
    return first ? first : kw_target_create(spec, target);
}

static bool is_cpu_name(const char *spec) {
    return !strpbrk(spec, " ={") && !strstr(spec, "-linux") && !kw_is_among(spec, "native llvm");
}

kw_error *kw_choose_analysis_target(kw_cpu_analysis *analysis, const char *spec) {
    const kw_isa *given = analysis->input->isa, *host = host_isa();
    kw_arena *arena = &analysis->storage->arena;
    if (!spec)
        spec = !given || given == host ? "native" : given->usual_cpu;
    if (is_cpu_name(spec))
        spec = kw_arena_format(arena, "-mcpu=%s", spec);
    KW_TRY(create_target(spec, given ? given : host, &analysis->target));

    const kw_target_info *info = kw_target_describe(analysis->target);
    analysis->isa = isa_named(info->architecture);
    if (!analysis->isa)
        return refuse_architecture();
    if (strstr(info->triple, "apple") || strstr(info->triple, "windows"))
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "%s does not use ELF; name only the CPU, or a triple for Linux",
                               info->triple);
    if (given && given != analysis->isa)
        return kw_error_create(KW_ERROR_INPUT, "this is code for %s, but %s is a CPU of %s",
                               given->architecture, info->cpu, info->architecture);
    if (strstr(spec, "cpu") || strstr(spec, "native") || strchr(spec, '{'))
        return NULL;

    /* An architecture's baseline is no real CPU. */
    spec = kw_arena_format(arena, "%s -mcpu=%s", spec, analysis->isa->usual_cpu);
    kw_target_destroy(analysis->target);
    return create_target(spec, analysis->isa, &analysis->target);
}

static kw_error *compile(kw_cpu_analysis *analysis, kw_span *image) {
    kw_module_options options = analysis->options->module;
    if (options.compile.device && strcmp(options.compile.device, "cpu") != 0)
        return kw_error_create(KW_ERROR_USAGE, "only code for a CPU can be explained");
    if (analysis->options->targets.count || options.compile.target)
        options.compile.target = kw_target_describe(analysis->target)->text;
    KW_TRY(kw_compile(analysis->input->source, &options, NULL, &analysis->compiled, &image->size));
    image->data = analysis->compiled;
    return NULL;
}

static kw_error *assemble(kw_cpu_analysis *analysis, kw_tools tools, kw_span *image) {
    kw_source source = analysis->input->source;
    kw_assembly *assembly = &analysis->assembly;
    KW_TRY(
        kw_assemble(source, analysis->input->preamble, tools, &analysis->storage->arena, assembly));
    KW_EACH (line, &assembly->lines) {
        kw_location at = {source.name, line - assembly->lines.items + 1};
        if (line->fault)
            kw_storage_add_problem(analysis->storage,
                                   kw_error_create_at(KW_ERROR_INPUT, at, "%s", line->fault));
        if (line->doubt)
            kw_storage_add_note(analysis->storage, "Line %u was left out: %s.", at.line,
                                line->doubt);
    }
    *image = kw_text_span(&assembly->object);
    return NULL;
}

static kw_error *try_lines(const kw_disassembly *code, bool *survived) {
    kw_text addresses = {0};
    KW_EACH (body, &code->bodies)
        KW_EACH (step, &body->listing)
            kw_text_append(&addresses, &step->address, sizeof(uint64_t));
    kw_trial_parse trial = {KW_TRIAL_LOCATE, .addresses = kw_text_span(&addresses),
                            .input = code->binary.debug};
    kw_error *error = kw_trial_parse_run(&trial, survived);
    kw_text_destroy(&addresses);
    return error;
}

/* DWARF that we did not write may be damaged. */
kw_error *kw_open_lines(kw_cpu_analysis *analysis) {
    kw_binary *binary = &analysis->disassembly.binary;
    if (!kw_elf_section(binary->debug, ".debug_info", &(kw_span){0}))
        return NULL;
    bool sound = true;
    if (analysis->object)
        KW_TRY(try_lines(&analysis->disassembly, &sound));
    if (sound)
        kw_binary_open_lines(binary);
    else
        kw_storage_add_note(analysis->storage,
                            "The DWARF of %s is damaged, so there are no source lines.",
                            analysis->object);
    return NULL;
}

void kw_open_object(kw_cpu_analysis *analysis, kw_source object) {
    const kw_explain_options *options = analysis->options;
    analysis->object = kw_arena_string(&analysis->storage->arena, kw_span_of(object.name));
    analysis->debug_file = kw_find_debug_file(analysis->tools.llvm, object, options->debug_folder);
    kw_disassembly_open(object.bytes, analysis->debug_file, analysis->tools,
                        options->module.compile.entries, &analysis->disassembly);
}

void kw_close_object(kw_cpu_analysis *analysis) {
    kw_disassembly_destroy(&analysis->disassembly);
    kw_unmap_file(analysis->debug_file);
    analysis->disassembly = (kw_disassembly){0};
    analysis->debug_file = (kw_span){0};
}

kw_error *kw_disassemble_input(kw_cpu_analysis *analysis) {
    kw_source source = analysis->input->source;
    kw_span image = source.bytes, inner;
    kw_names wanted = analysis->options->module.compile.entries;
    if (analysis->input->kind == KW_SOURCE_IR) {
        KW_TRY(compile(analysis, &image));
        wanted.count = 0; /* the compiler has already left out the rest */
    } else if (analysis->input->kind == KW_SOURCE_ASSEMBLY) {
        KW_TRY(assemble(analysis, analysis->tools, &image));
    } else if (kw_has_arguments(analysis->options) && kw_choose_variant(image, &inner)) {
        image = inner; /* the copy of an exported kernel that the engine can load */
    }
    if (analysis->input->kind == KW_SOURCE_OBJECT)
        kw_open_object(analysis, (kw_source){source.name, image});
    else
        kw_disassembly_open(image, (kw_span){0}, analysis->tools, wanted, &analysis->disassembly);
    KW_TRY(kw_disassembly_read(&analysis->disassembly, wanted, NULL));
    return kw_open_lines(analysis);
}
