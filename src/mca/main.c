/* kernwright-mca: llvm-mca's command line over the simulator. Any failure exits with 1. */
#include "assembly/reader.h"
#include "base/error.h"
#include "base/file.h"
#include "cli/stdout.h"
#include "mca/settings.h"
#include "sim/report.h"

#include <malloc.h>
#include <stdio.h>

enum { FLUSH_SIZE = 64 << 10, HEAP_STEP = 16 << 20 };

static void print_warning(void *context, kw_location at, const char *message) {
    (void)context;
    if (at.line)
        kw_print_safely(stderr, "%s:%u: warning: %s\n", at.file, at.line, message);
    else
        kw_print_safely(stderr, "%s: warning: %s\n", at.file, message);
}

static kw_error *flush(kw_mca_report *report, kw_draft *output) {
    kw_text *text = &report->page.text;
    size_t size = text->size;
    text->size = report->page.line = 0;
    kw_make_printable(text->data, size);
    return kw_draft_write(output, text->data, size);
}

static kw_error *add_region(kw_reader *reader, size_t index, const kw_analysis_options *options,
                            kw_mca_report *report) {
    kw_block *block;
    kw_analysis *analysis = NULL;
    KW_TRY(kw_reader_region(reader, index, &block));
    kw_error *error = block->count ? kw_analyze(block, options, &analysis) : NULL;
    if (analysis)
        kw_mca_report_add(report, analysis);
    kw_analysis_destroy(analysis);
    kw_block_destroy(block);
    return error;
}

/* The text of the regions before a failure is written; half a JSON document is not. */
static kw_error *write_report(const kw_mca_settings *settings, kw_reader *reader, size_t count,
                              kw_draft *output) {
    kw_mca_report report = {settings->json};
    kw_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        error = add_region(reader, i, &settings->analysis, &report);
        if (!settings->json && (error || report.page.text.size > FLUSH_SIZE))
            KW_TRY(flush(&report, output));
    }
    if (error && error->kind == KW_ERROR_UNSUPPORTED && error->location.file)
        return kw_error_create_at(error->kind, error->location,
                                  "%s; -skip-unsupported-instructions=lack-sched leaves it out",
                                  error->message);
    if (error)
        return error;
    if (report.region_count == 0)
        return kw_error_create(KW_ERROR_INPUT, "no instructions are left to analyze");
    kw_mca_report_finish(&report);
    return flush(&report, output);
}

static kw_error *analyze_source(kw_mca_settings *settings, const kw_model *model) {
    kw_text source = {0};
    kw_reader *reader;
    size_t count;
    const char *name = strcmp(settings->input, "-") == 0 ? "<stdin>" : settings->input;
    settings->reader.on_warning = print_warning;
    KW_TRY(kw_file_read(settings->input, KW_MAX_ASSEMBLY_SIZE, &source));
    KW_TRY(kw_reader_create(model, &settings->reader, &reader));
    reader->shifts_tables = true;
    KW_TRY(kw_reader_parse(reader, (kw_source){name, kw_text_span(&source)}, &count));
    kw_text_destroy(&source);

    kw_draft output;
    KW_TRY(kw_draft_open(settings->output, 0666, &output));
    kw_error *error = write_report(settings, reader, count, &output);
    if (!error)
        return kw_draft_publish(&output);
    kw_draft_discard(&output);
    return kw_error_locate(error, (kw_location){name});
}

static kw_error *run(char **argv) {
    kw_arena arena = {0};
    kw_mca_settings settings;
    KW_TRY(kw_mca_settings_read(argv, &arena, &settings));
    if (settings.version) {
        printf("kernwright-mca %s\n", kw_version());
        return NULL;
    }
    kw_model *model;
    kw_error *error = kw_model_open(&settings.cpu, &model);
    if (error) /* LLVM lists the CPUs when it looks for one named "help" */
        return error->kind == KW_ERROR_NOT_FOUND && strcmp(settings.cpu.cpu, "help") == 0 ? NULL
                                                                                          : error;
    settings.analysis.views = kw_mca_views(&settings, &model->cpu);
    if (settings.analysis.views & KW_VIEW_BOTTLENECKS && !model->cpu.out_of_order)
        fprintf(stderr, "kernwright-mca: warning: %s is in order, so it has no critical sequence\n",
                model->cpu.name);
    return analyze_source(&settings, model);
}

int main(int argc, char **argv) {
    (void)argc;
    /* Each region's memory then goes to the next, and not back to the system. */
    mallopt(M_MMAP_THRESHOLD, HEAP_STEP);
    mallopt(M_TRIM_THRESHOLD, HEAP_STEP);
    mallopt(M_TOP_PAD, HEAP_STEP);

    kw_error *error = run(argv);
    if (!error)
        error = kw_flush_stdout();
    fflush(stdout);
    if (error)
        fprintf(stderr, "%s%s\n", error->location.file ? "" : "kernwright-mca: ", error->report);
    fflush(NULL);
    _Exit(error ? 1 : 0); /* LLVM's destructors would take longer than a small analysis */
}
