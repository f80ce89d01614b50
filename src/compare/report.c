/* A comparison in words, and as JSON. */
#include <kernwright/compare.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/printable.h"
#include "base/text.h"

#include <inttypes.h>

enum { MOST_LOOPS_SHOWN = 5 };

static const char *const version_names[KW_VERSIONS] = {"old", "new"};

bool kw_compare_is_slower(const kw_compare_report *report, double percent) {
    return report->low > 1 && report->ratio >= 1 + percent / 100;
}

static const char *verdict_of(const kw_compare_report *report) {
    return report->low > 1 ? "slower" : report->high < 1 ? "faster" : "same";
}

static json_t *loop_json(const kw_loop *loop) {
    if (!loop)
        return json_null();
    return json_pack("{so si so sf sI sI si si so so}", "file", kw_json_text(loop->location.file),
                     "line", loop->location.line, "function", kw_json_text(loop->function), "share",
                     loop->share, "iterations", (json_int_t)loop->iterations, "instructions",
                     (json_int_t)loop->instruction_count, "vector_bits", loop->vector_bits,
                     "spills", loop->spills, "cycles_per_iteration",
                     loop->prediction ? json_real(loop->prediction->cycles) : json_null(), "limit",
                     kw_json_text(loop->limit));
}

char *kw_compare_json(const kw_compare_report *report, double percent) {
    static const char *const agreements[] = {"identical", "close", "differ", "uncompared"};
    json_t *versions[KW_VERSIONS], *loops = report->loops_note ? json_null() : json_array();
    for (int i = 0; i < KW_VERSIONS; i++)
        versions[i] = json_pack("{so so sf}", "file", kw_json_text(report->names[i]), "function",
                                kw_json_text(report->entries[i]), "seconds", report->seconds[i]);
    for (size_t i = 0; i < report->change_count; i++) {
        const kw_loop_change *change = &report->changes[i];
        json_array_append_new(
            loops, json_pack("{so so sb}", "old", loop_json(change->loops[KW_OLD]), "new",
                             loop_json(change->loops[KW_NEW]), "same_code", change->same_code));
    }
    json_t *object = json_pack(
        "{so so sf s[ff] si ss sb ss so so}", "old", versions[KW_OLD], "new", versions[KW_NEW],
        "ratio", report->ratio, "interval", report->low, report->high, "rounds", report->rounds,
        "verdict", verdict_of(report), "failed", kw_compare_is_slower(report, percent), "agreement",
        agreements[report->agreement], "results", kw_json_text(report->results), "loops", loops);
    char *text = json_dumps(object, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(object);
    return text;
}

static void put_loop(kw_text *text, const char *version, const kw_loop *loop) {
    if (!loop) {
        kw_text_printf(text, "  %s  no such loop\n", version);
        return;
    }
    kw_text_printf(text, "  %s  %s:%u: ", version, loop->location.file, loop->location.line);
    if (loop->share > 0)
        kw_text_printf(text, "%.0f%% of the time, ", 100 * loop->share);
    if (loop->iterations)
        kw_text_printf(text, "%" PRIu64 " iterations of ", loop->iterations);
    kw_text_printf(text, "%zu instructions", loop->instruction_count);
    if (loop->vector_bits)
        kw_text_printf(text, ", %u-bit", loop->vector_bits);
    if (loop->spills)
        kw_text_printf(text, ", %u spilling", loop->spills);
    if (loop->prediction)
        kw_text_printf(text, ", %.3g cycles (%s)", loop->prediction->cycles, loop->limit);
    kw_text_put(text, "\n");
}

static void put_times(kw_text *text, const kw_compare_report *report) {
    kw_arena arena = {0};
    for (int i = 0; i < KW_VERSIONS; i++)
        kw_text_printf(text, "%s  %s: @%s takes %s\n", version_names[i], report->names[i],
                       report->entries[i], kw_duration(report->seconds[i], &arena));
    if (report->low > 1)
        kw_text_printf(text, "The new one is %.1f%% slower", 100 * (report->ratio - 1));
    else if (report->high < 1)
        kw_text_printf(text, "The new one is %.1f%% faster", 100 * (1 / report->ratio - 1));
    else
        kw_text_printf(text, "No difference shows");
    kw_text_printf(text,
                   ": the ratio of times is %.3f, from %.3f to %.3f with 99%% confidence.\n%s\n",
                   report->ratio, report->low, report->high, report->results);
    kw_arena_destroy(&arena);
}

static void put_changes(kw_text *text, const kw_compare_report *report) {
    if (report->loops_note && *report->loops_note)
        kw_text_printf(text, "The loops were not compared: %s.\n", report->loops_note);
    else if (!report->loops_note && !report->change_count)
        kw_text_put(text, "No hot loop changed.\n");
    for (size_t i = 0; i < KW_MIN(report->change_count, MOST_LOOPS_SHOWN); i++) {
        kw_text_put(text, i ? "\n" : "\nLoops that changed:\n");
        for (int version = 0; version < KW_VERSIONS; version++)
            put_loop(text, version_names[version], report->changes[i].loops[version]);
    }
    if (report->change_count > MOST_LOOPS_SHOWN)
        kw_text_printf(text, "\n--json lists %zu more.\n", report->change_count - MOST_LOOPS_SHOWN);
}

char *kw_compare_text(const kw_compare_report *report) {
    kw_text text = {0};
    put_times(&text, report);
    put_changes(&text, report);
    kw_make_printable(text.data, text.size);
    return text.data;
}
