#include "mca/settings.h"

#include "assembly/model.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/flags.h"

#include <ctype.h>

enum { SUMMARY, BOTTLENECKS, INSTRUCTIONS, DISPATCH, SCHEDULER, RETIRE, FILES, PRESSURE, TIMELINE };

static const struct {
    kw_view view;
    bool is_statistics, needs_out_of_order;
} views[KW_MCA_VIEW_COUNT] = {
    [SUMMARY] = {KW_VIEW_SUMMARY},
    [BOTTLENECKS] = {KW_VIEW_BOTTLENECKS, false, true},
    [INSTRUCTIONS] = {KW_VIEW_INSTRUCTIONS},
    [DISPATCH] = {KW_VIEW_DISPATCH, true},
    [SCHEDULER] = {KW_VIEW_SCHEDULER, true},
    [RETIRE] = {KW_VIEW_RETIRE, true, true},
    [FILES] = {KW_VIEW_REGISTER_FILES, true},
    [PRESSURE] = {KW_VIEW_PRESSURE},
    [TIMELINE] = {KW_VIEW_TIMELINE},
};

static kw_error *wanted(const char *what) {
    return kw_error_create(KW_ERROR_USAGE, "%s", what);
}

/* LLVM reads 0x10 and 010 as C does. */
static kw_error *read_number(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    char *end;
    unsigned long long number = strtoull(value, &end, 0);
    *(uint32_t *)field = number;
    bool fits = isdigit((unsigned char)*value) && !*end && number <= UINT32_MAX;
    return fits ? NULL : wanted("a whole number below 2^32");
}

static kw_error *read_wide_number(const char *value, void *field, kw_arena *arena) {
    uint32_t number;
    KW_TRY(read_number(value, &number, arena));
    *(uint64_t *)field = number;
    return NULL;
}

static kw_error *read_cycle_limit(const char *value, void *field, kw_arena *arena) {
    uint64_t *limit = field;
    KW_TRY(read_wide_number(value, limit, arena));
    *limit = *limit ? *limit : UINT64_MAX;
    return NULL;
}

static kw_error *read_opposite(const char *value, void *field, kw_arena *arena) {
    KW_TRY(kw_flag_switch(value, field, arena));
    *(bool *)field ^= true;
    return NULL;
}

static kw_error *read_view(const char *value, void *field, kw_arena *arena) {
    static unsigned position;
    kw_mca_switch *view = field;
    view->position = ++position;
    return kw_flag_switch(value, &view->on, arena);
}

static kw_error *read_features(const char *value, void *field, kw_arena *arena) {
    const char **features = field;
    for (kw_span rest = kw_span_of(value), name; kw_span_next(&rest, ',', &name);) {
        if (name.size == 0)
            continue;
        char *longer = kw_arena_format(arena, "%s%s%s%.*s", *features, **features ? "," : "",
                                       strchr("+-", *name.data) ? "" : "+", KW_SPAN_ARGS(name));
        for (char *letter = longer; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        *features = longer;
    }
    return NULL;
}

/* The value's place among the words, which are separated by commas. */
static kw_error *choose(const char *value, const char *words, unsigned *place) {
    *place = 0;
    for (kw_span rest = kw_span_of(words), word; kw_span_next(&rest, ',', &word); ++*place)
        if (kw_span_is(kw_span_trim(word), value))
            return NULL;
    return kw_error_create(KW_ERROR_USAGE, "one of %s", words);
}

static kw_error *read_tables(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    unsigned place;
    KW_TRY(choose(value && *value ? value : "normal", "none, normal, full", &place));
    *(kw_tables_detail *)field = place;
    return NULL;
}

static kw_error *read_skipping(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    kw_reader_options *options = field;
    unsigned place;
    KW_TRY(choose(value, "none, lack-sched, parse-failure, any", &place));
    options->skip_unmodelled = place & 1;
    options->skip_unparsable = place & 2;
    return NULL;
}

static kw_error *read_syntax(const char *value, void *field, kw_arena *arena) {
    kw_reader_options *options = field;
    options->set_syntax = strcmp(value, "-1") != 0;
    return options->set_syntax ? read_number(value, &options->syntax, arena) : NULL;
}

static kw_error *read_call_latency(const char *value, void *field, kw_arena *arena) {
    kw_reader_options *options = field;
    options->set_call_latency = true;
    return read_number(value, &options->call_latency, arena);
}

#define AT(field) offsetof(kw_mca_settings, field)
#define RUN(field) AT(analysis.simulation.field)

static const kw_flag input_flags[] = {
    {"mtriple", "TRIPLE", kw_flag_text, AT(cpu.triple), "the target; this machine's by default"},
    {"march", "NAME", kw_flag_text, AT(cpu.architecture), "the architecture, over the triple's"},
    {"mcpu", "CPU", kw_flag_text, AT(cpu.cpu), "this machine's by default; `help` lists them"},
    {"mattr", "+A,-B", read_features, AT(cpu.features), "features to turn on or off"},
    {"skip-unsupported-instructions", "WHICH", read_skipping, AT(reader),
     "none, lack-sched, parse-failure or any"},
    {"disable-im", NULL, kw_flag_switch, AT(reader.no_instruments), "ignore instrument comments"},
    {"disable-cb", NULL, kw_flag_switch, AT(reader.no_target_quirks),
     "ignore x86's fences and stack engine, and AMDGPU's counters"},
    {0},
};

static const kw_flag run_flags[] = {
    {"iterations", "N", read_wide_number, RUN(iterations), "100 by default"},
    {"dispatch", "N", read_number, RUN(dispatch_width), "micro-ops dispatched in a cycle"},
    {"register-file-size", "N", read_number, RUN(register_file_size), "physical registers"},
    {"lqueue", "N", read_number, RUN(load_queue_size), "entries in the load queue"},
    {"squeue", "N", read_number, RUN(store_queue_size), "entries in the store queue"},
    {"micro-op-queue-size", "N", read_number, RUN(micro_op_queue_size),
     "entries in a queue before dispatch"},
    {"decoder-throughput", "N", read_number, RUN(decoder_throughput),
     "instructions that enter that queue in a cycle"},
    {"call-latency", "N", read_call_latency, AT(reader), "cycles for a call; 100 by default"},
    {"noalias", NULL, read_opposite, RUN(aliasing), "=false lets loads and stores alias"},
    {"fast-forward", NULL, read_opposite, RUN(no_fast_forward),
     "=false simulates every cycle, for the same result"},
    {0},
};

static const kw_flag view_flags[] = {
    {"summary-view", NULL, read_view, AT(views[SUMMARY]), "totals and rates (on)"},
    {"instruction-info", NULL, read_view, AT(views[INSTRUCTIONS]), "each instruction alone (on)"},
    {"resource-pressure", NULL, read_view, AT(views[PRESSURE]), "how busy each port is (on)"},
    {"bottleneck-analysis", NULL, read_view, AT(views[BOTTLENECKS]), "what limits throughput"},
    {"timeline", NULL, read_view, AT(views[TIMELINE]), "the first iterations, cycle by cycle"},
    {"dispatch-stats", NULL, read_view, AT(views[DISPATCH]), "stalls and width of dispatch"},
    {"scheduler-stats", NULL, read_view, AT(views[SCHEDULER]), "width of issue, use of queues"},
    {"retire-stats", NULL, read_view, AT(views[RETIRE]), "use of the reorder buffer"},
    {"register-file-stats", NULL, read_view, AT(views[FILES]), "use of physical registers"},
    {"all-stats", NULL, read_view, AT(all_statistics), "those four"},
    {"all-views", NULL, read_view, AT(all_views), "all of the above"},
    {"instruction-tables", NULL, read_tables, AT(analysis.tables),
     "LLVM's tables, with no simulation; =full adds more"},
    {0},
};

static const kw_flag output_flags[] = {
    {"o", "FILE", kw_flag_text, AT(output), "where to write the report"},
    {"json", NULL, kw_flag_switch, AT(json), "write JSON"},
    {"timeline-max-iterations", "N", read_wide_number, AT(analysis.timeline_iterations),
     "10 by default"},
    {"timeline-max-cycles", "N", read_cycle_limit, AT(analysis.timeline_cycles),
     "80 by default; 0 for all"},
    {"show-encoding", NULL, kw_flag_switch, AT(analysis.show_encoding), "add machine code"},
    {"show-barriers", NULL, kw_flag_switch, AT(analysis.show_barriers), "mark memory barriers"},
    {"print-imm-hex", NULL, kw_flag_switch, AT(reader.hex_immediates), "immediates in hex"},
    {"output-asm-variant", "N", read_syntax, AT(reader), "the syntax; on x86, 1 is Intel's"},
    {"version", NULL, kw_flag_switch, AT(version), "print the version"},
    {0},
};

static bool is_ours(const kw_flag_group *groups, const char *word) {
    kw_span name = {word + strspn(word, "-")};
    name.size = strcspn(name.data, "=");
    for (; groups->flags; groups++)
        for (const kw_flag *flag = groups->flags; flag->name; flag++)
            if (kw_span_is(name, flag->name))
                return true;
    return name.size == 0 || kw_span_is(name, "h") || kw_span_is(name, "help");
}

/* llvm-mca also takes the options of LLVM's libraries. This sets those, and takes them out. */
static kw_error *set_llvm_options(const kw_flag_group *groups, char **argv, kw_arena *arena,
                                  kw_names *taken) {
    const kw_assembler *llvm;
    KW_TRY(kw_assembler_open(&llvm));
    char **kept = ++argv;
    for (bool past_dashes = false; *argv;) {
        size_t used = 0;
        past_dashes |= strcmp(*argv, "--") == 0;
        bool is_flag = !past_dashes && **argv == '-';
        if (is_flag && strncmp(*argv + strspn(*argv, "-"), "help-", 5) == 0)
            *argv = "--help"; /* --help-hidden and its like: nothing is hidden here */
        if (is_flag && !is_ours(groups, *argv))
            KW_TRY(llvm->set_option((const char *const *)argv, &used));
        for (size_t i = 0; i < used; i++)
            KW_TRY(kw_flag_each(argv[i], taken, arena));
        if (used)
            argv += used;
        else
            *kept++ = *argv++;
    }
    *kept = NULL;
    return NULL;
}

static const char *unless_empty(const char *text, const char *otherwise) {
    return text && *text ? text : otherwise;
}

kw_error *kw_mca_settings_read(char **argv, kw_arena *arena, kw_mca_settings *settings) {
    *settings = (kw_mca_settings){.cpu = {.cpu = "native", .features = ""}};
    const kw_flag_group groups[] = {{"The CPU and the input", input_flags, settings},
                                    {"The run", run_flags, settings},
                                    {"Views, each of which takes =false", view_flags, settings},
                                    {"The report", output_flags, settings},
                                    {0}};
    const kw_command command = {
        "kernwright-mca [FILE] [flags]",
        "Simulates assembly as the body of a loop on a CPU, and reports what llvm-mca 22 does.\n"
        "With no FILE, it reads standard input.",
        "kernwright-mca loop.s -mcpu=znver4 -timeline -bottleneck-analysis\n"
        "clang -O2 -S -o - kernel.c | kernwright-mca -json",
        groups};
    kw_operands files;
    KW_TRY(set_llvm_options(groups, argv, arena, &settings->cpu.llvm_options));
    KW_TRY(kw_flags_parse(&command, argv, arena, &files));
    if (files.count > 1)
        return kw_error_create(KW_ERROR_USAGE, "one file at a time, not both %s and %s",
                               files.items[0], files.items[1]);
    settings->input = files.count ? files.items[0] : "-";
    settings->output = unless_empty(settings->output, "-");
    settings->cpu.triple = unless_empty(settings->cpu.triple, NULL);
    settings->cpu.architecture = unless_empty(settings->cpu.architecture, NULL);
    settings->reader.encode = settings->analysis.show_encoding;
    return NULL;
}

static kw_mca_switch later(kw_mca_switch a, kw_mca_switch b) {
    return b.position > a.position ? b : a;
}

uint32_t kw_mca_views(const kw_mca_settings *settings, const kw_cpu *cpu) {
    uint32_t shown = KW_VIEW_NONE;
    for (size_t i = 0; i < KW_MCA_VIEW_COUNT; i++) {
        kw_mca_switch choice = {views[i].view & KW_VIEW_DEFAULT};
        choice = later(choice, settings->views[i]);
        if (cpu->out_of_order || !views[i].needs_out_of_order) {
            choice = later(choice, settings->all_views);
            if (views[i].is_statistics)
                choice = later(choice, settings->all_statistics);
        }
        shown |= choice.on ? views[i].view : 0;
    }
    return shown;
}
