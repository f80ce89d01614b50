/* The child loads the object, times it, profiles it, and last of all rewrites it to count its
 * loops. It leaves what it learns in shared memory as it goes, so that a kernel which crashes,
 * exits or never ends costs only what had yet to be learnt. */
#include "explain/run/trial.h"

#include "base/error.h"
#include "base/process.h"
#include "engine/module.h"
#include "explain/record/proc.h"
#include "format/wire.h"

#include <kernwright/bench.h>
#include <kernwright/fault.h>
#include <kernwright/profile.h>

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30, FREQUENCY = 4000, MOST_HOTSPOTS = 1 << 16, LONGEST_TEXT = 1024 };
enum { ROOM_FOR_LAYERS = 16 << 20 };

static const double default_seconds = 0.5;

typedef struct hotspot {
    uint64_t address;
    double share;
    bool in_callee;
} hotspot;

typedef struct findings {
    kw_trial trial;
    bool profiled, counted;
    kw_error_kind error_kind; /* or 0 */
    char entry[LONGEST_TEXT], message[LONGEST_TEXT];
    size_t hotspot_count;
    hotspot hotspots[MOST_HOTSPOTS];
    size_t layers_size;
    char layers[ROOM_FOR_LAYERS];
    kw_loop_counts tallies[];
} findings;

/* The child frees nothing: it is about to end. */
typedef struct child {
    const kw_disassembly *disassembly;
    const kw_explain_options *options;
    findings *found;
    bool counts_loops;
    kw_module *module;
    const kw_function *function;
    const kw_signature *signature;
    kw_value *arguments, *results;
} child;

static void give_up(findings *found, kw_error_kind kind, const char *message) {
    size_t size = KW_MIN(strcspn(message, "\n"), sizeof found->message - 1);
    memcpy(found->message, message, size);
    found->error_kind = kind;
    _exit(1);
}

static void on_fault(void *context, const kw_fault *fault) {
    give_up(context, KW_ERROR_FAULT, fault->report);
}

/* The handlers and the buffered files that it has are the parent's. */
static void on_kernel_exit(int status, void *context) {
    (void)status;
    give_up(context, KW_ERROR_FAULT, "it calls exit");
}

/* A C program gets its name, and then the words that were given. */
static bool pass_command_line(child *c) {
    kw_names given = c->options->words;
    char **words = kw_alloc(given.count + 2, sizeof *words);
    for (size_t i = 0; i <= given.count; i++)
        words[i] = kw_strdup(i ? given.items[i - 1] : "main");
    const kw_signature *entry = c->signature;
    if (strcmp(entry->name, "main") != 0 || entry->argument_count != 2 ||
        entry->arguments[0].element != KW_I32 || entry->arguments[1].kind != KW_TYPE_POINTER)
        return false;
    c->arguments[0] = (kw_value){KW_VALUE_SCALAR, .scalar = {KW_I32, .i32 = 1 + (int)given.count}};
    c->arguments[1] = (kw_value){KW_VALUE_POINTER, .pointer = words};
    return true;
}

static kw_error *make_arguments(child *c) {
    const kw_explain_options *options = c->options;
    size_t count = c->signature->argument_count;
    size_t given = options->argument_count + options->inputs.count;
    c->arguments = kw_alloc(count, sizeof(kw_value));
    c->results = kw_alloc(c->signature->result_count, sizeof(kw_value));
    if (given == 0 && pass_command_line(c))
        return NULL;
    if (options->words.count)
        return kw_error_create(KW_ERROR_USAGE,
                               "words after -- are for a C main; give @%s its arguments with --in",
                               c->signature->name);
    /* The engine refuses a wrong count before it looks at any value, and words it best. */
    if (given > count)
        return kw_function_call(c->function, NULL, given, NULL, c->signature->result_count);
    for (size_t i = 0; i < count; i++) {
        const char *text = i < given && i >= options->argument_count
                               ? options->inputs.items[i - options->argument_count]
                               : NULL;
        if (i < options->argument_count)
            c->arguments[i] = options->arguments[i];
        else
            KW_TRY(kw_argument_parse(c->signature, i, text, options->seed, &c->arguments[i]));
    }
    return NULL;
}

static uint64_t bytes_in(const kw_value *values, size_t count) {
    uint64_t bytes = 0;
    for (const kw_value *value = values; value < values + count; value++)
        if (value->kind == KW_VALUE_ARRAY)
            bytes += kw_array_count(&value->array) * kw_element_size(value->array.element);
    return bytes;
}

static kw_error *call_once(child *c) {
    size_t count = c->signature->argument_count, result_count = c->signature->result_count;
    KW_TRY(kw_function_call(c->function, c->arguments, count, c->results, result_count));
    c->found->trial.array_bytes =
        bytes_in(c->arguments, count) + bytes_in(c->results, result_count);
    return NULL;
}

static void keep_hotspots(child *c, const kw_hotspots *hotspots, bool in_callee) {
    findings *found = c->found;
    uintptr_t base = kw_module_code(c->module)->base;
    KW_EACH (hot, hotspots)
        if (found->hotspot_count < MOST_HOTSPOTS)
            found->hotspots[found->hotspot_count++] =
                (hotspot){hot->address - base, hot->share, in_callee};
}

static void wire_layer(kw_wire *wire, void *item) {
    kw_layer *layer = item;
    kw_wire_location(wire, &layer->location);
    kw_wire_string(wire, &layer->operation);
    kw_wire_string(wire, &layer->weight);
    kw_wire_string(wire, &layer->shapes);
    kw_wire_number(wire, &layer->fused);
    kw_wire_flag(wire, &layer->shares_code);
    double *const figures[] = {&layer->runs, &layer->seconds, &layer->share, &layer->flops,
                               &layer->share_of_peak};
    for (size_t i = 0; i < KW_COUNT(figures); i++)
        kw_wire_number(wire, figures[i]);
}

static void wire_layers(kw_wire *wire, kw_layers *layers) {
    kw_wire_list(wire, &layers->items, &layers->count, sizeof(kw_layer), wire_layer);
    kw_wire_number(wire, &layers->peak_flops_per_second);
}

static void keep_layers(findings *found, kw_layers layers) {
    kw_text bytes = {0};
    wire_layers(&(kw_wire){.out = &bytes}, &layers);
    found->layers_size = KW_MIN(bytes.size, sizeof found->layers);
    memcpy(found->layers, bytes.data, found->layers_size);
}

static kw_layers read_layers(const findings *found, kw_arena *arena) {
    size_t size = KW_MIN(found->layers_size, sizeof found->layers);
    kw_wire wire = {.in = {kw_arena_copy(arena, found->layers, size, 1), size}, .arena = arena};
    kw_layers layers = {0};
    wire_layers(&wire, &layers);
    return wire.damaged ? (kw_layers){0} : layers;
}

/* The profile's time is that of a typical call, and the fastest call is the least disturbed. */
static kw_error *profile(child *c, double seconds) {
    size_t count = c->signature->argument_count;
    kw_trial *trial = &c->found->trial;
    kw_profile *taken;
    KW_TRY(kw_function_profile(c->function, c->arguments, count,
                               &(kw_profile_options){seconds, FREQUENCY}, &taken));
    keep_hotspots(c, &taken->instructions, false);
    keep_hotspots(c, &taken->library_calls, true);
    keep_layers(c->found, taken->layers);
    trial->samples = taken->samples;
    trial->threads = KW_MAX(taken->threads, 1);
    trial->seconds_per_call = taken->seconds_per_call;
    trial->busy_seconds = taken->seconds / (double)taken->calls;
    c->found->profiled = true;

    kw_timing timing;
    if (taken->seconds_per_call > seconds / 2)
        return NULL;
    KW_TRY(kw_function_bench(c->function, c->arguments, count, &(kw_bench_options){seconds / 2},
                             &timing));
    trial->seconds_per_call = KW_MIN(trial->seconds_per_call, timing.min_seconds);
    trial->busy_seconds = KW_MIN(trial->busy_seconds, trial->seconds_per_call * trial->threads);
    return NULL;
}

static kw_error *try_kernel(child *c, double seconds) {
    kw_names entries = c->options->module.compile.entries;
    if (entries.count > 1)
        return kw_error_create(KW_ERROR_USAGE, "more than one entry is named");
    KW_TRY(kw_module_load(c->disassembly->binary.image, &c->options->module, &c->module));
    KW_TRY(kw_module_find(c->module, entries.count ? entries.items[0] : NULL, &c->function));
    c->signature = kw_function_signature(c->function);
    snprintf(c->found->entry, sizeof c->found->entry, "%s", c->signature->name);
    KW_TRY(make_arguments(c));
    KW_TRY(call_once(c));
    kw_task_times start = kw_process_times(getpid());
    KW_TRY(profile(c, seconds));
    c->found->trial.waiting_share = kw_waiting_share(start, kw_process_times(getpid()));
    if (c->counts_loops) {
        c->module->threads = 1;
        kw_count_loops(c->disassembly, kw_module_code(c->module), c->found->tallies);
        KW_TRY(call_once(c));
        c->found->counted = true;
    }
    return NULL;
}

static void run_child(void *context) {
    child *c = context;
    double seconds = c->options->seconds > 0 ? c->options->seconds : default_seconds;
    on_exit(on_kernel_exit, c->found);
    kw_faults_catch(on_fault, c->found);
    alarm(PATIENCE_SECONDS + (unsigned)(2 * seconds));
    kw_error *error = try_kernel(c, seconds);
    if (error)
        give_up(c->found, error->kind, error->message);
}

/* A kernel that strays may have written anything here. */
static kw_error *read_findings(findings *found, int signal, kw_disassembly *disassembly,
                               kw_arena *arena, kw_trial *trial) {
    found->entry[LONGEST_TEXT - 1] = found->message[LONGEST_TEXT - 1] = '\0';
    if (!found->profiled && found->error_kind)
        return kw_error_create(found->error_kind, "%s", found->message);
    if (!found->profiled && signal == SIGALRM)
        return kw_error_create(KW_ERROR_LIMIT, "two calls take more than %d seconds",
                               PATIENCE_SECONDS);
    if (!found->profiled)
        return kw_error_create(KW_ERROR_FAULT, "it ended its process");

    for (size_t i = 0; i < KW_MIN(found->hotspot_count, MOST_HOTSPOTS); i++) {
        kw_code_step *step = kw_disassembly_step_at(disassembly, found->hotspots[i].address);
        if (step)
            *(found->hotspots[i].in_callee ? &step->callee_share : &step->share) +=
                found->hotspots[i].share;
    }
    *trial = found->trial;
    trial->entry = kw_arena_string(arena, kw_span_of(found->entry));
    trial->layers = read_layers(found, arena);
    trial->counted = found->counted && disassembly->cycle_count;
    const kw_loop_counts *tally = found->tallies;
    KW_EACH (body, &disassembly->bodies) {
        KW_EACH (step, &body->listing)
            body->share += step->share + step->callee_share;
        KW_EACH (cycle, &body->graph.cycles) {
            kw_loop_counts counts = trial->counted ? *tally++ : (kw_loop_counts){0};
            cycle->iterations = counts.iterations;
            cycle->trips = counts.exits ? (double)counts.iterations / (double)counts.exits : 0;
        }
    }
    return NULL;
}

kw_error *kw_trial_run(kw_disassembly *disassembly, const kw_explain_options *options, bool count,
                       kw_arena *arena, kw_trial *trial) {
    size_t size = sizeof(findings) + disassembly->cycle_count * sizeof(kw_loop_counts);
    findings *found;
    KW_TRY(kw_map_shared(size, (void **)&found));
    int signal;
    kw_error *error =
        kw_child_run(run_child, &(child){disassembly, options, found, count}, &signal);
    if (!error)
        error = read_findings(found, signal, disassembly, arena, trial);
    munmap(found, size);
    return error;
}
