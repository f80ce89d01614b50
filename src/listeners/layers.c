#include "listeners/layers.h"

#include "base/clock.h"
#include "format/layers.h"
#include "listeners/peak.h"
#include "runtime/layers.h"

#include <pthread.h>
#include <stdatomic.h>

static struct {
    _Atomic pthread_t thread;
    kw_layer_times tallies;
    _Atomic uint32_t current;
    uint32_t latest; /* the same, but it is not cleared between calls */
    uint64_t since;
} timer;

/* Layers mostly come in the same order, so the search starts after the latest. */
static uint32_t number_of(const char *record) {
    size_t count = timer.tallies.count;
    for (size_t i = 0; i < count; i++)
        if (timer.tallies.items[(timer.latest + i) % count].record == record)
            return (timer.latest + i) % count + 1;
    kw_vec_push(&timer.tallies, (kw_layer_time){record});
    return count + 1;
}

static void on_layer(const void *record, int64_t resumes) {
    if (!pthread_equal(pthread_self(), timer.thread))
        return;
    uint64_t now = kw_clock_ns();
    if (timer.current)
        timer.tallies.items[timer.current - 1].nanoseconds += now - timer.since;
    timer.since = now;
    if (record) {
        timer.latest = number_of(record);
        timer.tallies.items[timer.latest - 1].runs += !resumes;
    }
    atomic_store_explicit(&timer.current, record ? timer.latest : 0, memory_order_relaxed);
}

void kw_layer_timer_start(void) {
    timer.thread = pthread_self();
    timer.tallies = (kw_layer_times){0};
    timer.latest = 0;
    kw_rt_layer_observer = on_layer;
}

kw_layer_times kw_layer_timer_stop(void) {
    kw_rt_layer_observer = NULL;
    timer.current = 0;
    return timer.tallies;
}

uint32_t kw_layer_timer_current(void) {
    return timer.current;
}

/* Negative if it is not known. */
static double evaluate(const kw_size_formula *formula, const kw_layer_record *record,
                       const kw_timed_calls *calls) {
    double value = formula->factor;
    for (uint32_t i = 0; i < formula->count; i++) {
        uint32_t argument = formula->sizes[i].argument, axis = formula->sizes[i].axis;
        if (strcmp(record->function, calls->function) != 0 || argument >= calls->argument_count ||
            calls->arguments[argument].kind != KW_VALUE_ARRAY ||
            (int64_t)axis >= calls->arguments[argument].array.rank)
            return -1;
        value *= (double)calls->arguments[argument].array.shape[axis];
    }
    return value;
}

static const char *spell_shapes(const kw_layer_record *record, const kw_timed_calls *calls,
                                kw_arena *arena) {
    kw_text text = {0};
    size_t next = 0;
    for (const char *c = record->shapes; *c; c++) {
        bool is_size = *c == '#' && next < record->sizes.count;
        double size = is_size ? evaluate(&record->sizes.items[next++], record, calls) : -1;
        if (size >= 0)
            kw_text_printf(&text, "%.0f", size);
        else
            kw_text_append(&text, is_size ? "?" : c, 1);
    }
    const char *shapes = kw_arena_string(arena, kw_text_span(&text));
    kw_text_destroy(&text);
    return shapes;
}

static double count_flops(const kw_layer_record *record, const kw_timed_calls *calls) {
    double total = 0;
    KW_EACH (term, &record->flops) {
        double flops = evaluate(term, record, calls);
        if (flops < 0)
            return 0;
        total += flops;
    }
    return total;
}

static kw_layer describe(const kw_layer_time *timed, const kw_timed_calls *calls, kw_arena *arena) {
    uint32_t size;
    memcpy(&size, timed->record, sizeof size);
    kw_span bytes = {timed->record + sizeof size, size};
    kw_layer_record record = {0};
    kw_wire_layer_record(&(kw_wire){.in = bytes, .arena = arena}, &record);
    kw_layer layer = {record.location, record.operation,
                      record.weight,   spell_shapes(&record, calls, arena),
                      record.fused,    record.shares_code};
    layer.runs = (double)timed->runs / (double)calls->count;
    layer.seconds = (double)timed->nanoseconds / 1e9 / (double)calls->count;
    layer.share = layer.seconds / calls->seconds;
    layer.flops = layer.runs * count_flops(&record, calls);
    return layer;
}

kw_layers kw_describe_layers(kw_layer_times *times, const kw_timed_calls *calls, kw_arena *arena) {
    size_t count = calls->count ? times->count : 0;
    kw_layer *layers = kw_arena_alloc(arena, count, sizeof *layers);
    double peak = count ? kw_measure_peak_flops() * KW_MAX(calls->threads, 1) : 0;
    for (size_t i = 0; i < count; i++) {
        layers[i] = describe(&times->items[i], calls, arena);
        if (layers[i].seconds > 0 && peak > 0)
            layers[i].share_of_peak = layers[i].flops / layers[i].seconds / peak;
    }
    kw_vec_destroy(times);
    return (kw_layers){layers, count, peak};
}
