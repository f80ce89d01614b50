#include "explain/report/json.h"

#include "base/vec.h"
#include "explain/report/layers.h"

/* A figure that was not measured is null. */
static json_t *measured(double value) {
    return value > 0 ? json_real(value) : json_null();
}

static json_t *whole(uint64_t value) {
    return value ? json_integer((json_int_t)value) : json_null();
}

static json_t *instructions_json(const kw_loop *loop) {
    json_t *list = json_array();
    for (size_t i = 0; i < loop->instruction_count; i++) {
        const kw_loop_instruction *item = &loop->instructions[i];
        json_array_append_new(list, json_pack("{so sI so so sb}", "text", kw_json_text(item->text),
                                              "address", (json_int_t)item->address, "line",
                                              whole(item->line), "share", measured(item->share),
                                              "spills", item->spills));
    }
    return list;
}

static json_t *ranges_json(const kw_loop *loop) {
    json_t *list = json_array();
    for (size_t i = 0; i < loop->range_count; i++)
        json_array_append_new(list, json_pack("[II]", (json_int_t)loop->ranges[i].start,
                                              (json_int_t)loop->ranges[i].end));
    return list;
}

static json_t *limits_json(const kw_prediction *prediction) {
    json_t *limits = json_object();
    for (kw_limit limit = 0; prediction && limit < KW_LIMIT_COUNT; limit++)
        if (prediction->limits[limit] > 0)
            json_object_set_new(limits, kw_limit_name(limit), json_real(prediction->limits[limit]));
    return limits;
}

static json_t *chain_json(const kw_prediction *prediction) {
    json_t *chain = json_array();
    for (size_t i = 0; prediction && i < prediction->chain_length; i++) {
        const kw_chain_link *link = &prediction->chain[i];
        json_array_append_new(chain, json_pack("{si si so sb}", "instruction", link->index,
                                               "cycles", link->cycles, "via",
                                               kw_json_text(link->in_memory ? "memory" : link->via),
                                               "carried", link->carried));
    }
    return chain;
}

static json_t *inlining_json(const kw_loop *loop) {
    json_t *frames = json_array();
    for (size_t i = 0; i < loop->inlining_count; i++) {
        const kw_origin *frame = &loop->inlining[i];
        json_array_append_new(
            frames, json_pack("{so so si}", "function", kw_json_text(frame->function), "file",
                              kw_json_text(frame->location.file), "line", frame->location.line));
    }
    return frames;
}

typedef struct member {
    const char *key;
    json_t *value;
} member;

static json_t *object_of(const member *members, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, members[i].key, members[i].value);
    return object;
}

static json_t *loop_json(const kw_loop *loop) {
    static const char *const kinds[] = {"innermost", "outer", "straight"};
    static const char *const bounds[] = {"core", "calls", "memory", "overhead", "branches"};
    const kw_prediction *prediction = loop->prediction;
    const member members[] = {
        {"file", kw_json_text(loop->location.file)},
        {"line", json_integer(loop->location.line)},
        {"cycles_per_iteration", measured(prediction ? prediction->cycles : 0)},
        {"bottleneck", kw_json_text(loop->bottleneck)},
        {"limit", kw_json_text(loop->limit)},
        {"bound", kw_json_text(prediction ? bounds[loop->bound] : NULL)},
        {"gain", kw_json_text(loop->gain)},
        {"speedup", measured(loop->speedup)},
        {"error", kw_json_text(loop->error ? loop->error->report : NULL)},
        {"function", kw_json_text(loop->function)},
        {"first_line", whole(loop->first_line)},
        {"last_line", whole(loop->last_line)},
        {"assembly_line", whole(loop->assembly_line)},
        {"kind", json_string(kinds[loop->kind])},
        {"depth", json_integer(loop->depth)},
        {"branches", json_boolean(loop->branches)},
        {"callee", kw_json_text(loop->callee)},
        {"vector_bits", json_integer(loop->vector_bits)},
        {"element_bits", json_integer(loop->element_bits)},
        {"flops", json_integer(loop->flops)},
        {"bytes_loaded", json_integer(loop->bytes_loaded)},
        {"bytes_stored", json_integer(loop->bytes_stored)},
        {"spills", json_integer(loop->spills)},
        {"reloads", json_integer(loop->reloads)},
        {"stride", json_integer(loop->stride)},
        {"share", measured(loop->share)},
        {"cycles_alone", measured(loop->cycles_alone)},
        {"disturbed", json_boolean(loop->disturbed)},
        {"cycles_in_kernel", measured(loop->cycles_in_kernel)},
        {"iterations", whole(loop->iterations)},
        {"trips", measured(loop->trips)},
        {"object", kw_json_text(loop->object)},
        {"function_share", measured(loop->function_share)},
        {"own_share", measured(loop->own_share)},
        {"ranges", ranges_json(loop)},
        {"inlining", inlining_json(loop)},
        {"copies", json_integer(loop->copies)},
        {"small_loops", json_integer(loop->small_loops)},
        {"unused_vector_bits", json_integer(loop->unused_vector_bits)},
        {"limits", limits_json(prediction)},
        {"chain", chain_json(prediction)},
        {"instructions", instructions_json(loop)},
    };
    return object_of(members, KW_COUNT(members));
}

json_t *kw_report_json(const kw_report *report, size_t most_loops) {
    json_t *loops = json_array(), *roofs = json_array();
    for (size_t i = 0; i < KW_MIN(report->loop_count, most_loops); i++)
        json_array_append_new(loops, loop_json(&report->loops[i]));
    for (const kw_roof *roof = report->roofs; roof < report->roofs + report->roof_count; roof++)
        json_array_append_new(roofs, json_pack("{ss so so}", "name", roof->name, "bytes",
                                               whole(roof->bytes), "bytes_per_cycle",
                                               measured(roof->bytes_per_cycle)));
    const member members[] = {
        {"cpu", kw_json_text(report->model->cpu)},
        {"architecture", json_string(report->architecture)},
        {"is_host", json_boolean(report->is_host)},
        {"checked", json_boolean(report->model->checked)},
        {"evidence", kw_json_text(report->model->evidence)},
        {"entry", kw_json_text(report->entry)},
        {"seconds_per_call", measured(report->seconds_per_call)},
        {"threads", whole(report->threads)},
        {"cycles_per_second", measured(report->cycles_per_second)},
        {"array_bytes", whole(report->array_bytes)},
        {"samples", whole(report->samples)},
        {"busy", json_boolean(report->busy)},
        {"is_program", json_boolean(report->is_program)},
        {"exit_status", report->is_program && report->exit_status >= 0
                            ? json_integer(report->exit_status)
                            : json_null()},
        {"peak_flops", measured(report->peak_flops)},
        {"roofs", roofs},
        {"loops", loops},
    };
    return object_of(members, KW_COUNT(members));
}

void kw_explanation_add_json(const kw_explanation *explanation, json_t *object) {
    json_t *notes = json_array(), *problems = json_array();
    KW_EACH (note, &explanation->notes)
        json_array_append_new(notes, kw_json_text(*note));
    for (size_t i = 0; i < explanation->problem_count; i++)
        json_array_append_new(problems, kw_json_text(explanation->problems[i]->report));
    json_object_set_new(object, "name", kw_json_text(explanation->name));
    json_object_set_new(object, "layers", kw_layers_array(&explanation->layers));
    json_object_set_new(object, "notes", notes);
    json_object_set_new(object, "problems", problems);
}

/* The first report is the whole object, so that a script written for one CPU reads any. */
char *kw_explanation_json(const kw_explanation *explanation) {
    json_t *object = kw_report_json(explanation->reports, SIZE_MAX), *others = json_array();
    for (size_t i = 1; i < explanation->report_count; i++)
        json_array_append_new(others, kw_report_json(&explanation->reports[i], SIZE_MAX));
    json_object_set_new(object, "other_cpus", others);
    kw_explanation_add_json(explanation, object);
    char *text = json_dumps(object, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(object);
    return text;
}
