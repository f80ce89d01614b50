#include "sim/report.h"

#include "sim/views/views.h"

static void add_text(kw_mca_report *report, const kw_analysis *analysis) {
    const char *name = analysis->block->name;
    if (name) {
        kw_put_between(&report->page, "\n[", report->region_count,
                       *name ? "] Code Region - " : "] Code Region");
        kw_put(&report->page, name);
        kw_put_lines(&report->page, "\n\n");
    }
    for (size_t i = 0; i < KW_VIEW_COUNT; i++)
        if (analysis->options.views & kw_views[i]->view)
            kw_views[i]->print(analysis, &report->page);
}

static void add_json_view(kw_json *json, const kw_view_kind *kind, const kw_analysis *analysis) {
    if (!(analysis->options.views & kind->view))
        return;
    kw_json_open(json, kind->json_key, '{');
    kind->print_json(analysis, json);
    kw_json_close(json, '}');
}

static void add_json(kw_json *json, const kw_analysis *analysis) {
    const kw_block *block = analysis->block;
    kw_json_open(json, NULL, '{');
    add_json_view(json, &kw_bottleneck_view, analysis);
    add_json_view(json, &kw_dispatch_view, analysis);
    add_json_view(json, &kw_instruction_view, analysis);
    kw_json_open(json, "Instructions", '[');
    for (size_t i = 0; i < block->count; i++)
        kw_json_string(json, NULL, kw_span_of(block->instructions[i].text));
    kw_json_close(json, ']');
    kw_json_string(json, "Name", kw_span_of(block->name ? block->name : ""));
    add_json_view(json, &kw_pressure_view, analysis);
    add_json_view(json, &kw_summary_view, analysis);
    add_json_view(json, &kw_timeline_view, analysis);
    kw_json_close(json, '}');
}

void kw_mca_report_add(kw_mca_report *report, const kw_analysis *analysis) {
    report->cpu = analysis->block->cpu;
    report->options = analysis->options.simulation;
    if (report->as_json && report->region_count == 0) {
        report->json = (kw_json){&report->page};
        kw_json_open(&report->json, NULL, '{');
        kw_json_open(&report->json, "CodeRegions", '[');
    }
    if (report->as_json)
        add_json(&report->json, analysis);
    else
        add_text(report, analysis);
    report->region_count++;
}

static void add_setting(kw_json *json, const char *flag, uint32_t value) {
    if (value)
        kw_json_count(json, flag, value);
}

static void add_parameters(kw_json *json, const kw_cpu *cpu, const kw_sim_options *given) {
    kw_sim_options options = cpu->out_of_order ? *given : (kw_sim_options){0};
    kw_json_open(json, "SimulationParameters", '{');
    add_setting(json, "-decoder-throughput", options.decoder_throughput);
    add_setting(json, "-dispatch", options.dispatch_width);
    add_setting(json, "-lqueue", options.load_queue_size);
    kw_json_string(json, "-march", kw_span_of(cpu->architecture));
    kw_json_string(json, "-mcpu", kw_span_of(cpu->name));
    add_setting(json, "-micro-op-queue-size", options.micro_op_queue_size);
    kw_json_string(json, "-mtriple", kw_span_of(cpu->triple));
    if (options.aliasing)
        kw_json_bool(json, "-noalias", false);
    add_setting(json, "-register-file-size", options.register_file_size);
    add_setting(json, "-squeue", options.store_queue_size);
    kw_json_close(json, '}');
}

static void add_target(kw_json *json, const kw_cpu *cpu) {
    kw_json_open(json, "TargetInfo", '{');
    kw_json_string(json, "CPUName", kw_span_of(cpu->name));
    kw_json_open(json, "Resources", '[');
    for (const kw_resource *unit = cpu->resources; unit < cpu->resources + cpu->unit_count;
         unit++) {
        for (uint32_t port = 0; port < unit->port_count; port++) {
            /* llvm-mca appends the port's number as a character code, not as a digit. */
            kw_text name = {0};
            kw_text_put(&name, unit->name);
            if (unit->port_count > 1)
                kw_text_append(&name, (char[]){'.', (char)port}, 2);
            kw_json_string(json, NULL, kw_text_span(&name));
            kw_text_destroy(&name);
        }
    }
    kw_json_close(json, ']');
    kw_json_close(json, '}');
}

void kw_mca_report_finish(kw_mca_report *report) {
    if (!report->as_json)
        return;
    kw_json_close(&report->json, ']');
    add_parameters(&report->json, report->cpu, &report->options);
    add_target(&report->json, report->cpu);
    kw_json_close(&report->json, '}');
    kw_put_lines(&report->page, "\n");
}

static char *report_all(const kw_analysis *const *analyses, size_t count, bool as_json) {
    kw_mca_report report = {as_json};
    for (size_t i = 0; i < count; i++)
        kw_mca_report_add(&report, analyses[i]);
    if (count)
        kw_mca_report_finish(&report);
    return kw_page_finish(&report.page);
}

char *kw_analysis_text(const kw_analysis *const *analyses, size_t count) {
    return report_all(analyses, count, false);
}

char *kw_analysis_json(const kw_analysis *const *analyses, size_t count) {
    return report_all(analyses, count, true);
}
