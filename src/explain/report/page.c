/* The page is page.html, with its style, its script and the explanation's JSON pasted in. Nothing
 * of the user's goes anywhere but that JSON, and the script makes only text nodes of it. */
#include "base/bits.h"
#include "base/text.h"
#include "explain/report/json.h"
#include "explain/report/phrases.h"

extern const char kw_embedded_page_html[], kw_embedded_page_css[], kw_embedded_page_js[];

enum { MOST_LOOPS = 16, TIMELINE_ROWS = 72, LONGEST_TIMELINE = 1000 };

static json_t *port_names(const kw_cpu *cpu) {
    json_t *names = json_array();
    for (const kw_resource *unit = cpu->resources; unit < cpu->resources + cpu->unit_count; unit++)
        for (uint32_t port = 0; port < unit->port_count; port++)
            json_array_append_new(names, unit->port_count > 1
                                             ? json_sprintf("%s.%u", unit->name, port)
                                             : json_string(unit->name));
    return names;
}

static json_t *busiest_ports(const kw_prediction *prediction) {
    json_t *ports = json_array();
    KW_EACH_BIT (unit, prediction->busiest_units)
        KW_EACH_BIT (port, prediction->cpu->resources[unit].ports)
            json_array_append_new(ports, json_integer((json_int_t)port));
    return ports;
}

static json_t *pressure_rows(const kw_analysis *analysis, size_t instruction_count) {
    json_t *rows = json_array();
    const double *cycles = analysis->pressure;
    for (size_t i = 0; i <= instruction_count; i++) {
        json_t *row = json_array();
        for (uint32_t port = 0; port < analysis->block->cpu->port_count; port++)
            json_array_append_new(row, json_real(*cycles++));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *timeline_rows(const kw_timeline *timeline, size_t instruction_count) {
    json_t *rows = json_array();
    for (size_t i = 0; timeline && i < timeline->iterations * instruction_count; i++) {
        const kw_timeline_row *row = &timeline->rows[i];
        json_array_append_new(rows, json_pack("[IIIII]", (json_int_t)row->dispatched,
                                              (json_int_t)row->ready, (json_int_t)row->issued,
                                              (json_int_t)row->executed, (json_int_t)row->retired));
    }
    return rows;
}

static void add_pipeline(json_t *object, const kw_loop *loop) {
    size_t count = loop->instruction_count;
    kw_analysis_options options = {
        .views = KW_VIEW_PRESSURE | (count <= LONGEST_TIMELINE ? KW_VIEW_TIMELINE : 0),
        .timeline_iterations = KW_MIN(KW_MAX(TIMELINE_ROWS / count, 2), 8),
    };
    kw_analysis *analysis = NULL;
    kw_error_destroy(kw_prediction_analyze(loop->prediction, &options, &analysis));
    if (analysis)
        json_object_update_new(object, json_pack("{so so so so}", "ports",
                                                 port_names(loop->prediction->cpu), "busiest",
                                                 busiest_ports(loop->prediction), "pressure",
                                                 pressure_rows(analysis, count), "timeline",
                                                 timeline_rows(analysis->timeline, count)));
    kw_analysis_destroy(analysis);
}

static void add_details(json_t *object, const kw_explanation *explanation, const kw_report *report,
                        size_t index, kw_arena *arena) {
    const kw_loop *loop = &report->loops[index];
    json_t *source = json_array(), *counterparts = json_array();
    for (size_t i = 0; i < loop->source_count; i++)
        json_array_append_new(source, json_pack("{si so}", "line", loop->source[i].line, "text",
                                                kw_json_text(loop->source[i].text)));
    for (size_t i = 0; i < explanation->report_count; i++) {
        const kw_report *other = &explanation->reports[i];
        const kw_loop *found = kw_loop_counterpart(report, index, other);
        json_array_append_new(counterparts, json_integer(found ? found - other->loops : -1));
    }
    json_object_update_new(object, json_pack("{so so so so so}", "place",
                                             kw_json_text(kw_loop_place(loop, arena)), "width",
                                             kw_json_text(kw_loop_width(loop, arena)), "summary",
                                             kw_json_text(kw_loop_summary(report, loop, arena)),
                                             "source", source, "counterparts", counterparts));
    json_object_set_new(object, "owner", kw_json_text(kw_loop_owner(explanation, loop, arena)));
    json_object_set_new(object, "inlined", kw_json_text(kw_loop_inlining(loop, arena)));
    if (loop->prediction)
        add_pipeline(object, loop);
}

/* Inside a script element, only `<` can begin markup, and JSON has another way to write it. */
static void put_data(kw_text *page, const kw_explanation *explanation) {
    kw_arena arena = {0};
    json_t *reports = json_array(), *data = json_pack("{so}", "reports", reports);
    for (size_t i = 0; i < explanation->report_count; i++) {
        const kw_report *report = &explanation->reports[i];
        json_t *object = kw_report_json(report, MOST_LOOPS),
               *loops = json_object_get(object, "loops");
        json_object_set_new(object, "headline", kw_json_text(kw_report_headline(report, &arena)));
        json_object_set_new(object, "loop_count", json_integer((json_int_t)report->loop_count));
        for (size_t loop = 0; loop < json_array_size(loops); loop++)
            add_details(json_array_get(loops, loop), explanation, report, loop, &arena);
        json_array_append_new(reports, object);
    }
    kw_explanation_add_json(explanation, data);

    char *text = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(4));
    for (kw_span rest = kw_span_of(text), piece; kw_span_next(&rest, '<', &piece);) {
        kw_text_append(page, piece.data, piece.size);
        kw_text_put(page, rest.size ? "\\u003c" : "");
    }
    free(text);
    json_decref(data);
    kw_arena_destroy(&arena);
}

char *kw_explanation_html(const kw_explanation *explanation) {
    kw_text page = {0};
    for (kw_span rest = kw_span_of(kw_embedded_page_html), line;
         kw_span_next(&rest, '\n', &line);) {
        if (kw_span_is(line, "@page.css"))
            kw_text_put(&page, kw_embedded_page_css);
        else if (kw_span_is(line, "@page.js"))
            kw_text_put(&page, kw_embedded_page_js);
        else if (kw_span_is(line, "@data"))
            put_data(&page, explanation);
        else
            kw_text_append(&page, line.data, line.size);
        kw_text_put(&page, "\n");
    }
    return page.data;
}
