/* Whether two versions give the same results, and leave the same in their arguments.
 *
 * Tuning reorders sums, so reals need only agree in half of their digits. An element that is small
 * because its terms cancelled has the error of a typical one, so that is the least scale. */
#include "compare/parts.h"

#include "array/element.h"
#include "base/error.h"
#include "base/memory.h"

#include <inttypes.h>
#include <math.h>

typedef struct judgement {
    kw_arena *arena;
    kw_compare_report *report;
    double largest; /* difference, over its scale */
} judgement;

static kw_element part_of(kw_element element) {
    return element == KW_C64 ? KW_F32 : element == KW_C128 ? KW_F64 : element;
}

static double tolerance_of(kw_element part) {
    int digits = part == KW_F64 ? 53 : part == KW_F32 ? 24 : part == KW_F16 ? 11 : 8;
    return exp2(-digits / 2.0);
}

static kw_scalar number_at(const kw_array *dense, int64_t index) {
    kw_scalar number = {part_of(dense->element), .u64 = 0};
    size_t size = kw_element_size(number.element);
    memcpy(&number.u64, (const char *)dense->data + index * size, size);
    return number;
}

static double typical_magnitude(const kw_array *dense, int64_t count) {
    double mean = 0;
    for (int64_t i = 0; i < count; i++) {
        kw_scalar number = number_at(dense, i);
        double magnitude = fabs(kw_scalar_real(&number));
        mean += isfinite(magnitude) ? magnitude / (double)count : 0;
    }
    return mean;
}

static double distance(const kw_scalar *old, const kw_scalar *new, double least_scale) {
    if (old->u64 == new->u64 || kw_elements[old->element].family != KW_REAL)
        return old->u64 == new->u64 ? 0 : INFINITY;
    double a = kw_scalar_real(old), b = kw_scalar_real(new);
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) / fmax(fabs(a), least_scale) : INFINITY;
}

static void tell_of_difference(judgement *j, const char *what, const kw_array *dense, int64_t first,
                               int64_t wrong) {
    int64_t parts = kw_elements[dense->element].family == KW_COMPLEX ? 2 : 1;
    kw_text text = {0};
    kw_text_printf(&text, "The results differ: %s", what);
    int64_t stride = kw_array_count(dense);
    for (int32_t d = 0; d < dense->rank; d++) {
        stride /= dense->shape[d];
        kw_text_printf(&text, "%s%" PRId64 "%s", d ? ", " : " at [",
                       first / parts / stride % dense->shape[d], d + 1 == dense->rank ? "]" : "");
    }
    for (int version = 0; version < KW_VERSIONS; version++) {
        kw_value value = {KW_VALUE_SCALAR, .scalar = number_at(&dense[version], first)};
        char *words = kw_value_format(&value, 1);
        kw_text_printf(&text, version == KW_OLD ? " was %s" : " and is %s", words);
        free(words);
    }
    if (wrong > 1)
        kw_text_printf(&text, ", and %" PRId64 " more of its numbers changed", wrong - 1);
    j->report->agreement = KW_RESULTS_DIFFER;
    j->report->results = kw_arena_format(j->arena, "%s.", text.data);
    kw_text_destroy(&text);
}

static void judge_arrays(judgement *j, const char *what, const kw_array dense[KW_VERSIONS]) {
    const kw_array *old = &dense[KW_OLD], *new = &dense[KW_NEW];
    if (old->element != new->element || old->rank != new->rank ||
        memcmp(old->shape, new->shape, old->rank * sizeof(int64_t)) != 0) {
        j->report->agreement = KW_RESULTS_DIFFER;
        j->report->results =
            kw_arena_format(j->arena, "The results differ: %s has another shape or type.", what);
        return;
    }
    size_t bytes = kw_array_count(old) * kw_element_size(old->element);
    if (!bytes || memcmp(old->data, new->data, bytes) == 0)
        return;
    kw_element part = part_of(old->element);
    int64_t count = (int64_t)(bytes / kw_element_size(part)), wrong = 0, first = 0;
    double least_scale = typical_magnitude(old, count), tolerance = tolerance_of(part);
    for (int64_t i = 0; i < count; i++) {
        kw_scalar a = number_at(old, i), b = number_at(new, i);
        double apart = distance(&a, &b, least_scale);
        j->largest = fmax(j->largest, apart);
        if (apart > tolerance && wrong++ == 0)
            first = i;
    }
    if (wrong)
        tell_of_difference(j, what, dense, first, wrong);
    else
        j->report->agreement = KW_RESULTS_CLOSE;
}

static kw_error *judge_values(judgement *j, const char *what, kw_value *const values[KW_VERSIONS],
                              size_t count) {
    kw_error *error = NULL;
    for (size_t i = 0; i < count && !error && j->report->agreement != KW_RESULTS_DIFFER; i++) {
        kw_array dense[KW_VERSIONS] = {0};
        for (int version = 0; version < KW_VERSIONS && !error; version++) {
            kw_value *value = &values[version][i];
            if (value->kind == KW_VALUE_ARRAY)
                error = kw_array_clone(&value->array, &dense[version]);
            else if (value->kind == KW_VALUE_SCALAR)
                dense[version] =
                    kw_array_view(value->scalar.element, 0, NULL, KW_SCALAR_BYTES(&value->scalar));
        }
        if (!error && dense[KW_OLD].data && dense[KW_NEW].data)
            judge_arrays(j, kw_arena_format(j->arena, "%s %zu", what, i + 1), dense);
        kw_array_destroy(&dense[KW_OLD]);
        kw_array_destroy(&dense[KW_NEW]);
    }
    return error;
}

kw_error *kw_compare_results(const kw_compared versions[KW_VERSIONS], kw_arena *arena,
                             kw_compare_report *report) {
    if (!kw_compared_are_alike(versions)) {
        report->agreement = KW_RESULTS_UNCOMPARED;
        report->results = "The results were not compared, since the two have different signatures.";
        return NULL;
    }
    size_t count = kw_function_signature(versions->function)->result_count;
    kw_value *results[KW_VERSIONS], *arguments[KW_VERSIONS];
    kw_error *error = NULL;
    int called = 0;
    for (; called < KW_VERSIONS && !error; called += !error) {
        const kw_compared *version = &versions[called];
        results[called] = kw_arena_alloc(arena, count, sizeof(kw_value));
        arguments[called] = version->arguments;
        error = kw_function_call(version->function, version->arguments, version->argument_count,
                                 results[called], count);
    }
    judgement j = {arena, report};
    error = error ? error : judge_values(&j, "result", results, count);
    error = error ? error : judge_values(&j, "argument", arguments, versions->argument_count);
    while (called--)
        for (size_t i = 0; i < count; i++)
            kw_value_destroy(&results[called][i]);
    if (report->agreement == KW_RESULTS_IDENTICAL)
        report->results = "The results are identical.";
    else if (report->agreement == KW_RESULTS_CLOSE)
        report->results = kw_arena_format(
            arena, "The results agree but for rounding, by %.1e at most.", j.largest);
    return error;
}
