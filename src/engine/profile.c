/* From samples to shares. Each sample becomes one hotspot in three of the lists, and then equal
 * hotspots are merged. */
#include <kernwright/profile.h>

#include "base/error.h"
#include "engine/hotspots.h"
#include "engine/module.h"
#include "engine/repeat.h"
#include "listeners/layers.h"
#include "listeners/sampler.h"

#include <dlfcn.h>

enum { DEFAULT_FREQUENCY = 500, HIGHEST_FREQUENCY = 50000, INLINED_DEPTH = 16 };

typedef KW_VEC(kw_hotspot) hotspots;
typedef int comparison(const void *, const void *);

typedef struct profile {
    kw_profile shown;
    kw_arena arena;
    const kw_code *code;
    hotspots lines, instructions, library_calls, stacks;
} profile;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_line(const void *left, const void *right) {
    const kw_location *a = &((const kw_hotspot *)left)->origin.location;
    const kw_location *b = &((const kw_hotspot *)right)->origin.location;
    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->file, b->file);
}

static int by_address(const void *left, const void *right) {
    return COMPARE(((const kw_hotspot *)left)->address, ((const kw_hotspot *)right)->address);
}

static int by_stack(const void *left, const void *right) {
    return strcmp(((const kw_hotspot *)left)->stack, ((const kw_hotspot *)right)->stack);
}

static int hottest_first(const void *left, const void *right) {
    return COMPARE(((const kw_hotspot *)right)->share, ((const kw_hotspot *)left)->share);
}

/* Until now a share has been a weight. */
static kw_hotspots merge(hotspots *spots, comparison *compare, double total) {
    if (spots->count == 0)
        return (kw_hotspots){0};
    spots->count = kw_merge_hotspots(spots->items, spots->count, compare);
    KW_EACH (spot, spots)
        spot->share /= total;
    qsort(spots->items, spots->count, sizeof(kw_hotspot), hottest_first);
    return (kw_hotspots){spots->items, spots->count};
}

/* A semicolon or a line break in a name would be taken for a separator. */
static void put_frame(kw_text *stack, const char *name, kw_location at) {
    kw_text_put(stack, stack->size ? ";" : "");
    size_t start = stack->size;
    kw_text_put(stack, name);
    if (at.line)
        kw_text_printf(stack, " (%s:%u)", at.file, at.line);
    for (char *byte = stack->data + start; (byte = strpbrk(byte, ";\r\n"));)
        *byte = '_';
}

static const char *library_function(uintptr_t address) {
    Dl_info found;
    if (!dladdr((void *)address, &found))
        return "[unknown]";
    return found.dli_sname ? found.dli_sname : basename(found.dli_fname);
}

/* Also finds the innermost origin. Of the frames that are not the module's, such as the thread
 * pool's, only the first beyond its innermost one is kept. */
static const char *fold(profile *result, const kw_sample *sample, kw_origin *innermost) {
    kw_text stack = {0};
    uintptr_t callee = 0;
    for (size_t i = sample->depth; i-- > 0;) {
        kw_origin origins[INLINED_DEPTH];
        size_t count = kw_code_locate(result->code, sample->addresses[i], origins, INLINED_DEPTH);
        if (count == 0) {
            callee = callee ? callee : sample->addresses[i];
            continue;
        }
        callee = 0;
        *innermost = origins[0];
        if (i > 0 && kw_span_starts_with(kw_span_of(origins->function), KW_PACKED_PREFIX))
            continue;
        while (count-- > 0)
            put_frame(&stack, origins[count].function, origins[count].location);
    }
    if (callee)
        put_frame(&stack, library_function(callee), (kw_location){0});
    const char *folded = kw_arena_string(&result->arena, kw_text_span(&stack));
    kw_text_destroy(&stack);
    return folded;
}

static void add_sample(profile *result, const kw_sample *sample) {
    kw_hotspot spot = {sample->weight, 1};
    const char *stack = fold(result, sample, &spot.origin);
    const kw_layers *layers = &result->shown.layers;
    if (sample->layer && sample->layer <= layers->count &&
        layers->items[sample->layer - 1].shares_code)
        spot.origin.location = layers->items[sample->layer - 1].location;
    if (spot.origin.location.line) {
        kw_vec_push(&result->lines, spot);
        result->lines.items[result->lines.count - 1].origin.location.column = 0;
    } else {
        result->shown.unplaced_share += sample->weight;
    }
    for (size_t i = 0; i < sample->depth; i++) {
        if (kw_code_locate(result->code, sample->addresses[i], &(kw_origin){0}, 1)) {
            hotspots *list = i ? &result->library_calls : &result->instructions;
            kw_vec_push(list, (kw_hotspot){spot.share, 1, spot.origin, sample->addresses[i]});
            break;
        }
    }
    spot.stack = stack;
    kw_vec_push(&result->stacks, spot);
}

static const kw_sample *next_sample(const kw_samples *samples, size_t *offset) {
    const kw_sample *sample = (const kw_sample *)((const char *)samples->memory + *offset);
    *offset += kw_sample_size(sample->depth);
    return sample;
}

static uint32_t count_threads(const kw_samples *samples) {
    KW_VEC(uint32_t) threads = {0};
    for (size_t offset = 0; offset < samples->size;) {
        const kw_sample *sample = next_sample(samples, &offset);
        bool seen = false;
        KW_EACH (thread, &threads)
            seen |= *thread == sample->thread;
        if (!seen)
            kw_vec_push(&threads, sample->thread);
    }
    uint32_t count = threads.count;
    kw_vec_destroy(&threads);
    return count;
}

static void add_samples(profile *result, const kw_samples *samples) {
    double total = 0;
    for (size_t offset = 0; offset < samples->size; result->shown.samples++) {
        const kw_sample *sample = next_sample(samples, &offset);
        total += sample->weight;
        add_sample(result, sample);
    }
    kw_profile *shown = &result->shown;
    shown->lines = merge(&result->lines, by_line, total);
    shown->instructions = merge(&result->instructions, by_address, total);
    shown->library_calls = merge(&result->library_calls, by_address, total);
    shown->seconds = total / 1e6;
    shown->stacks = merge(&result->stacks, by_stack, total);
    shown->unplaced_share /= KW_MAX(total, 1);
    shown->outside_samples = samples->outside;
    shown->coarse = samples->coarse;
}

static kw_error *keep_calling(const kw_function *function, const kw_value *arguments,
                              size_t argument_count, double budget, kw_profile *shown) {
    double spent = 0, seconds;
    uint64_t batch = 1;
    while (spent < budget) {
        KW_TRY(kw_function_repeat(function, arguments, argument_count, batch, &seconds));
        spent += seconds;
        shown->calls += batch;
        batch *= seconds < budget / 100 ? 2 : 1;
    }
    shown->seconds_per_call = spent / (double)shown->calls;
    return NULL;
}

kw_error *kw_function_profile(const kw_function *function, const kw_value *arguments,
                              size_t argument_count, const kw_profile_options *options,
                              kw_profile **taken) {
    *taken = NULL;
    double budget = options && options->seconds > 0 ? options->seconds : 1;
    uint32_t frequency = options && options->frequency ? options->frequency : DEFAULT_FREQUENCY;
    if (options && !(options->seconds >= 0))
        return kw_error_create(KW_ERROR_USAGE, "%g is not a number of seconds", options->seconds);
    if (frequency > HIGHEST_FREQUENCY)
        return kw_error_create(KW_ERROR_USAGE, "the highest frequency is %d samples a second",
                               HIGHEST_FREQUENCY);
    const kw_code *code = kw_module_code(function->module);
    KW_TRY(kw_sampler_start(code, frequency));
    profile *result = kw_alloc(1, sizeof *result);
    result->code = code;
    kw_profile *shown = &result->shown;
    kw_layer_timer_start();
    kw_error *error = keep_calling(function, arguments, argument_count, budget, shown);
    kw_layer_times times = kw_layer_timer_stop();
    kw_samples samples = kw_sampler_stop();
    shown->threads = count_threads(&samples);
    kw_timed_calls calls = {
        function->signature->name, arguments,     argument_count, error ? 0 : shown->calls,
        shown->seconds_per_call,   shown->threads};
    shown->layers = kw_describe_layers(&times, &calls, &result->arena);
    if (error) {
        kw_profile_destroy(shown);
    } else {
        add_samples(result, &samples);
        *taken = shown;
    }
    free(samples.memory);
    return error;
}

void kw_profile_destroy(kw_profile *shown) {
    profile *whole = (profile *)shown;
    if (!whole)
        return;
    kw_vec_destroy(&whole->lines);
    kw_vec_destroy(&whole->instructions);
    kw_vec_destroy(&whole->library_calls);
    kw_vec_destroy(&whole->stacks);
    kw_arena_destroy(&whole->arena);
    free(whole);
}
