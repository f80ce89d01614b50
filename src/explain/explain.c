/* An explanation from start to end; analysis.h has the map. */
#include "explain/analysis.h"

#include "base/error.h"
#include "explain/record/recording.h"
#include "explain/roofs.h"
#include "format/elf.h"
#include "format/manifest.h"
#include "format/weights/bundle.h"
#include "hardware/host.h"

#include <kernwright/measure.h>

enum { MOST_MEASURED = 4, FEWEST_SAMPLES = 20, MOST_TARGETS = 64, LONGEST_SECONDS = 3600 };

static const double least_share_measured = 0.05, most_waiting = 0.15;
static const char unnamed[] = "<input>";

void kw_storage_add_note(kw_report_storage *storage, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    bool known = false;
    KW_EACH (note, &storage->notes)
        known |= strcmp(*note, text.data) == 0;
    if (!known)
        kw_vec_push(&storage->notes, kw_arena_string(&storage->arena, kw_text_span(&text)));
    kw_text_destroy(&text);
}

const kw_error *kw_storage_add_problem(kw_report_storage *storage, kw_error *error) {
    KW_EACH (known, &storage->problems) {
        if ((*known)->location.line == error->location.line &&
            strcmp((*known)->report, error->report) == 0) {
            kw_error_destroy(error);
            return *known;
        }
    }
    kw_vec_push(&storage->problems, error);
    return error;
}

bool kw_storage_note_waiting(kw_report_storage *storage, double share) {
    if (share > most_waiting)
        kw_storage_add_note(storage,
                            "The machine was busy: threads waited for a core for %.0f%% of their "
                            "time. That spoils the measured times, though hardly the shares.",
                            100 * share);
    return share > most_waiting;
}

kw_error *kw_open_cpu(kw_cpu_analysis *analysis, const char *spec) {
    KW_TRY(kw_choose_analysis_target(analysis, spec));
    kw_predictor *predictor;
    KW_TRY(kw_predictor_create_calibrated(analysis->target, analysis->options->calibration,
                                          &predictor));
    kw_vec_push(&analysis->storage->predictors, predictor);
    analysis->predictor = predictor;
    KW_TRY(kw_tools_open(kw_predictor_model(predictor), &analysis->tools));

    const kw_target_info *info = kw_target_describe(analysis->target);
    *analysis->report = (kw_report){kw_predictor_describe(predictor), analysis->isa->architecture,
                                    kw_is_host_cpu(analysis->target), info->vector_bits};
    /* A callee's time is told apart from the loop's. */
    kw_reader_options options = {.encode = true, .set_call_latency = true, .call_latency = 1};
    return kw_reader_create(kw_predictor_model(predictor), &options, &analysis->reader);
}

static kw_error *try_running(kw_cpu_analysis *analysis) {
    const kw_explain_options *options = analysis->options;
    bool asked = kw_has_arguments(options);
    kw_span manifest;
    if (options->words.count && analysis->input->kind != KW_SOURCE_IR)
        return kw_error_create(KW_ERROR_USAGE,
                               "words after -- are for a program or a C main, and this is neither");
    Elf64_Ehdr header;
    if (!options->no_run && !options->module.compile.entries.count && !asked &&
        kw_elf_header(analysis->input->source.bytes, &header) && header.e_entry)
        kw_storage_add_note(
            analysis->storage,
            "The program was not run. With -- and its arguments after it, a run ranks its loops.");
    if (options->no_run || (analysis->input->kind != KW_SOURCE_IR && !asked))
        return NULL;
    if (!kw_elf_section(analysis->disassembly.binary.image, KW_MANIFEST_SECTION, &manifest))
        return kw_error_create(KW_ERROR_USAGE,
                               "arguments are given, but only what Kernwright compiled can be run");
    if (kw_target_describe(analysis->target)->missing.count)
        return NULL;

    bool count = analysis->report->is_host && analysis->isa == &kw_isa_x86;
    kw_explain_options trial = *options; /* an export holds its weights beside the object */
    kw_span bundle;
    if (!trial.module.weights.saved.size &&
        kw_elf_section(analysis->input->source.bytes, KW_BUNDLE_SECTION, &bundle))
        trial.module.weights.saved = bundle;
    kw_error *error = kw_trial_run(&analysis->disassembly, &trial, count, &analysis->storage->arena,
                                   &analysis->trial);
    if (!error || asked || options->words.count)
        return error;
    kw_storage_add_note(analysis->storage, "The kernel was not run, so the order is a guess: %s.",
                        error->message);
    kw_error_destroy(error);
    return NULL;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int hottest_first(const void *left, const void *right) {
    const kw_finding *a = *(kw_finding *const *)left, *b = *(kw_finding *const *)right;
    if (a->rank != b->rank)
        return COMPARE(b->rank, a->rank);
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return COMPARE(a->loop.instructions->address, b->loop.instructions->address);
}

/* A program's hottest function is the place to start, even if another's first loop is a little
 * hotter. So the hottest loop of each function ranks by the time of all of it. */
static void rank(kw_cpu_analysis *analysis) {
    kw_finding *leader = NULL;
    KW_EACH (each, &analysis->findings) {
        kw_finding *finding = *each;
        bool is_beside = leader && leader->routine == finding->routine &&
                         leader->loop.object == finding->loop.object;
        finding->rank = finding->loop.share;
        if (!analysis->report->is_program ||
            (is_beside && leader->loop.share >= finding->loop.share))
            continue;
        if (is_beside)
            leader->rank = leader->loop.share;
        leader = finding;
        leader->rank = leader->loop.function_share;
    }
    if (analysis->assembly.regions.count == 0 && analysis->findings.count)
        qsort(analysis->findings.items, analysis->findings.count, sizeof(kw_finding *),
              hottest_first);
}

/* A loop that cannot run alone, such as one with a call, simply has no such figure. */
static kw_measurement measure_alone(const kw_block *block, uint64_t address, kw_report *report) {
    kw_measurement measurement;
    kw_error *error =
        kw_measure(block, &(kw_measure_options){.patience = 0.2, .address = address}, &measurement);
    kw_error_destroy(error);
    if (error)
        return (kw_measurement){0};
    report->cycles_per_second = KW_MAX(report->cycles_per_second, measurement.hertz);
    return measurement;
}

static void read_clock(kw_cpu_analysis *analysis) {
    static const char multiply[] = "\x48\x0f\xaf\xc0"; /* imul rax, rax */
    kw_block *block;
    kw_error_destroy(kw_reader_decode(analysis->reader, kw_span_of(multiply), &block));
    if (block)
        measure_alone(block, 0, analysis->report);
    kw_block_destroy(block);
}

static void measure(kw_cpu_analysis *analysis) {
    kw_report *report = analysis->report;
    const kw_trial *trial = &analysis->trial;
    for (size_t i = 0, tried = 0; i < analysis->findings.count && tried < MOST_MEASURED; i++) {
        kw_finding *finding = analysis->findings.items[i];
        if (i > 0 && trial->entry && finding->loop.own_share < least_share_measured)
            continue;
        tried++;
        /* Long strides fall into few of the cache's sets, so it cannot hold their data. */
        if (!finding->loop.prediction || finding->loop.stride)
            continue;
        kw_measurement alone =
            measure_alone(&finding->block, finding->loop.instructions->address, report);
        finding->loop.cycles_alone = alone.cycles;
        finding->loop.disturbed = alone.disturbed;
    }
    if (!trial->counted)
        return;
    if (report->cycles_per_second == 0)
        read_clock(analysis);
    if (report->cycles_per_second == 0)
        return;
    kw_roofs_measure(report);
    KW_EACH (finding, &analysis->findings) {
        kw_loop *loop = &(*finding)->loop;
        if (loop->iterations && (*finding)->body_share * (double)trial->samples >= FEWEST_SAMPLES)
            loop->cycles_in_kernel = (*finding)->body_share * trial->busy_seconds *
                                     report->cycles_per_second / (double)loop->iterations;
    }
}

static kw_error *find_all_loops(kw_cpu_analysis *analysis) {
    if (analysis->input->kind == KW_SOURCE_RECORDING)
        return kw_find_loops_of_recording(analysis);
    if (analysis->input->kind == KW_SOURCE_ARCHIVE) {
        KW_TRY(try_running(analysis));
        KW_TRY(kw_find_loops_of_archive(analysis));
    } else {
        KW_TRY(kw_disassemble_input(analysis));
        KW_TRY(try_running(analysis));
        kw_find_loops(analysis);
    }
    return analysis->findings.count
               ? NULL
               : kw_error_create(KW_ERROR_INPUT, "found no instructions to explain");
}

static kw_error *conduct(kw_cpu_analysis *analysis, const char *spec) {
    KW_TRY(kw_open_cpu(analysis, spec));
    KW_TRY(find_all_loops(analysis));
    kw_relate_versions(analysis);
    rank(analysis);

    kw_report *report = analysis->report;
    report->entry = analysis->trial.entry;
    report->seconds_per_call = analysis->trial.seconds_per_call;
    report->samples = analysis->trial.samples;
    report->waiting_share = analysis->trial.waiting_share;
    report->busy = kw_storage_note_waiting(analysis->storage, report->waiting_share);
    report->threads = analysis->trial.threads;
    report->array_bytes = analysis->trial.array_bytes;
    if (!analysis->storage->shown.layers.count)
        analysis->storage->shown.layers = analysis->trial.layers;
    kw_roofs_predict(analysis);
    if (report->is_host && !analysis->options->no_run)
        measure(analysis);

    kw_arena *arena = &analysis->storage->arena;
    kw_loop *loops = kw_arena_alloc(arena, analysis->findings.count, sizeof *loops);
    report->loops = loops;
    KW_EACH (finding, &analysis->findings) {
        kw_judge(report, *finding, arena);
        loops[report->loop_count++] = (*finding)->loop;
    }
    return NULL;
}

void kw_analysis_release(kw_cpu_analysis *analysis) {
    kw_vec_destroy(&analysis->findings);
    kw_close_object(analysis);
    kw_assembly_destroy(&analysis->assembly);
    free(analysis->compiled);
    kw_reader_destroy(analysis->reader);
    kw_target_destroy(analysis->target);
}

static kw_error *analyze_for(kw_cpu_analysis analysis, const char *spec) {
    kw_error *error = conduct(&analysis, spec);
    if (error && analysis.predictor && error->kind != KW_ERROR_USAGE)
        error = kw_error_locate(error, (kw_location){analysis.input->source.name});
    kw_analysis_release(&analysis);
    return error;
}

/* As AVX-512 is on many machines. */
static bool is_beyond_host(const kw_input *input, const kw_report *report) {
    const kw_error *error = report->loop_count ? report->loops->error : NULL;
    return input->isa && report->is_host && error && error->kind == KW_ERROR_UNSUPPORTED &&
           strcmp(report->model->cpu, input->isa->usual_cpu) != 0;
}

static kw_error *fill(kw_report_storage *storage, kw_input input,
                      const kw_explain_options *options) {
    kw_source source = input.source;
    if (options->targets.count > MOST_TARGETS)
        return kw_error_create(KW_ERROR_USAGE, "at most %d CPUs can be compared", MOST_TARGETS);
    if (!(options->seconds >= 0 && options->seconds <= LONGEST_SECONDS))
        return kw_error_create(KW_ERROR_USAGE, "a profile lasts from 0 to %d seconds",
                               LONGEST_SECONDS);
    if (!input.recording)
        KW_TRY(kw_error_locate(kw_input_identify(source, &input), (kw_location){source.name}));

    kw_names targets =
        options->targets.count ? options->targets : (kw_names){&options->module.compile.target, 1};
    kw_report *reports = kw_arena_alloc(&storage->arena, targets.count, sizeof *reports);
    kw_excerpts excerpts = {source};
    kw_error *error = NULL;
    for (size_t i = 0; i < targets.count && !error; i++) {
        const kw_cpu_analysis blank = {storage, options, &input, &excerpts, &reports[i]};
        error = analyze_for(blank, targets.items[i]);
        if (!error && !targets.items[i] && is_beyond_host(&input, &reports[i])) {
            kw_storage_add_note(storage,
                                "This machine, a %s, cannot run the code; -mcpu names another CPU.",
                                reports[i].model->cpu);
            while (storage->problems.count)
                kw_error_destroy(storage->problems.items[--storage->problems.count]);
            error = analyze_for(blank, input.isa->usual_cpu);
        }
    }
    kw_excerpts_destroy(&excerpts);
    storage->shown = (kw_explanation){source.name,
                                      reports,
                                      targets.count,
                                      {storage->notes.items, storage->notes.count},
                                      (const kw_error *const *)storage->problems.items,
                                      storage->problems.count,
                                      storage->shown.layers};
    return error;
}

static kw_error *explain(kw_input input, const kw_explain_options *options,
                         kw_explanation **explanation) {
    kw_report_storage *storage = kw_alloc(1, sizeof *storage);
    const char *name = input.source.name ? input.source.name : unnamed;
    input.source.name = storage->shown.name = kw_arena_string(&storage->arena, kw_span_of(name));
    kw_error *error = fill(storage, input, options ? options : &(kw_explain_options){0});
    if (error)
        kw_explanation_destroy(&storage->shown);
    *explanation = error ? NULL : &storage->shown;
    return error;
}

kw_error *kw_explain(kw_source source, const kw_explain_options *options,
                     kw_explanation **explanation) {
    if (!kw_span_starts_with(source.bytes, KW_PERF_MAGIC))
        return explain((kw_input){source}, options, explanation);
    kw_recording *recording;
    *explanation = NULL;
    KW_TRY(kw_recording_parse((kw_source){source.name ? source.name : unnamed, source.bytes},
                              &recording));
    kw_error *error = kw_explain_recording(recording, options, explanation);
    kw_recording_destroy(recording);
    return error;
}

kw_error *kw_explain_recording(const kw_recording *recording, const kw_explain_options *options,
                               kw_explanation **explanation) {
    return explain(kw_input_of_recording(recording), options, explanation);
}

void kw_explanation_destroy(kw_explanation *explanation) {
    kw_report_storage *storage = (kw_report_storage *)explanation;
    if (!storage)
        return;
    KW_EACH (prediction, &storage->predictions)
        kw_prediction_destroy(*prediction);
    KW_EACH (block, &storage->blocks)
        kw_block_destroy(*block);
    KW_EACH (predictor, &storage->predictors)
        kw_predictor_destroy(*predictor);
    KW_EACH (problem, &storage->problems)
        kw_error_destroy(*problem);
    kw_vec_destroy(&storage->predictions);
    kw_vec_destroy(&storage->blocks);
    kw_vec_destroy(&storage->predictors);
    kw_vec_destroy(&storage->problems);
    kw_vec_destroy(&storage->notes);
    kw_arena_destroy(&storage->arena);
    free(storage);
}
