#include "verify/report.h"

#include "array/element.h"
#include "base/memory.h"

enum { ELEMENTS_SHOWN = 12 };

static void begin(kw_location at, kw_verdict *verdict, kw_text *report) {
    verdict->location = at;
    kw_text_printf(report, "%s:%u:%u: error: ", at.file ? at.file : "<source>", at.line, at.column);
}

static void put_ending(kw_witness witness, kw_text *report) {
    const kw_outcome *outcome = witness.outcome;
    if (outcome->ending == KW_RETURNED)
        kw_text_printf(report, "%s returns", witness.name);
    else
        kw_text_printf(report, "%s stops at line %u (%s)", witness.name, outcome->location.line,
                       outcome->message);
}

static const char *name_output(const kw_signature *entry, size_t output, kw_arena *arena) {
    if (output < entry->result_count)
        return kw_arena_format(arena, "result %zu", output + 1);
    for (size_t i = 0, next = entry->result_count; i < entry->argument_count; i++)
        if ((entry->arguments[i].kind == KW_TYPE_MEMREF ||
             entry->arguments[i].kind == KW_TYPE_POINTER) &&
            next++ == output)
            return kw_arena_format(arena, "argument %zu", i + 1);
    return "the printed output";
}

static void put_element(const kw_comparison *c, kw_verdict *verdict, kw_text *report) {
    const kw_dense *dense = c->expected;
    bool is_complex = kw_elements[dense->element].family == KW_COMPLEX;
    int64_t rest = is_complex ? c->number / 2 : c->number;
    verdict->rank = dense->rank;
    for (int i = dense->rank; i-- > 0; rest /= dense->shape[i])
        verdict->element[i] = rest % dense->shape[i];
    for (int i = 0; i < dense->rank; i++)
        kw_text_printf(report, "%s%lld%s", i ? ", " : " at element [",
                       (long long)verdict->element[i], i + 1 < dense->rank ? "" : "]");
    if (is_complex)
        kw_text_printf(report, " in its %s part", c->number % 2 ? "imaginary" : "real");
}

static void put_side(kw_witness witness, const kw_dense *dense, int64_t number, kw_text *report) {
    kw_text_printf(report, "%s gives ", witness.name);
    kw_array array = kw_array_view(dense->element, dense->rank, dense->shape, NULL);
    if (number < 0)
        kw_array_describe(&array, report);
    else
        kw_describe_number(dense, number, report);
}

/* The line that computes the number, in the first version that can tell. */
static kw_location origin_of(kw_witness witness, const kw_dense *dense, int64_t number,
                             kw_location otherwise) {
    uint32_t origin = witness.answer && number >= 0 ? kw_tolerance_of(dense, number).origin : 0;
    return origin && origin < witness.answer->origins.count &&
                   witness.answer->origins.items[origin].line
               ? witness.answer->origins.items[origin]
               : otherwise;
}

void kw_report_difference(const kw_signature *entry, kw_witness expected, kw_witness actual,
                          const kw_comparison *c, kw_arena *arena, kw_verdict *verdict,
                          kw_text *report) {
    if (!c->expected) {
        begin((actual.outcome->ending == KW_RETURNED ? expected : actual).outcome->location,
              verdict, report);
        kw_text_printf(report, "@%s differs: ", entry->name);
        put_ending(actual, report);
        kw_text_put(report, ", but ");
        put_ending(expected, report);
        kw_text_put(report, "\n");
        return;
    }
    begin(origin_of(actual, c->actual, c->number,
                    origin_of(expected, c->expected, c->number, entry->location)),
          verdict, report);
    verdict->output = name_output(entry, c->output, arena);
    kw_text_printf(report, "%s of @%s differs", verdict->output, entry->name);
    if (c->number >= 0)
        put_element(c, verdict, report);
    kw_text_put(report, ": ");
    put_side(actual, c->actual, c->number, report);
    kw_text_put(report, ", but ");
    put_side(expected, c->expected, c->number, report);
    kw_text_put(report, "\n");
    if (c->wrong > 1)
        kw_text_printf(report, "%zu of its numbers differ.\n", c->wrong);
}

void kw_report_fault(const kw_outcome *outcome, kw_verdict *verdict, kw_text *report) {
    begin(outcome->location, verdict, report);
    kw_text_printf(report, "%s\nThe source itself is at fault, so no result is right.\n",
                   outcome->message);
}

void kw_report_arguments(const kw_signature *entry, const kw_value *arguments, kw_text *report) {
    for (size_t i = 0; i < entry->argument_count; i++) {
        kw_text_printf(report, "Argument %zu is ", i + 1);
        if (arguments[i].kind == KW_VALUE_ARRAY &&
            kw_array_count(&arguments[i].array) > ELEMENTS_SHOWN) {
            kw_array_describe(&arguments[i].array, report);
        } else {
            char *text = kw_value_format(&arguments[i], ELEMENTS_SHOWN);
            kw_text_put(report, text);
            free(text);
        }
        kw_text_put(report, "\n");
    }
}
