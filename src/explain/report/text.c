/* The report for a terminal: the one or two loops that matter in full, a line for each of the next
 * few, and the CPUs side by side if there are several. */
#include "base/text.h"
#include "base/printable.h"
#include "base/vec.h"
#include "explain/report/phrases.h"

#include <inttypes.h>

enum {
    USUAL_COLUMNS = 100,
    FEWEST_COLUMNS = 40,
    INDENT = 3,
    LABEL_WIDTH = 8,
    MOST_LISTED = 4,
    MOST_QUOTED = 3,
    MOST_LAYERS = 12,
    CPU_WIDTH = 24,
};

static const double second_loop_share = 0.15, listed_share = 0.005, noted_gap = 0.05;

typedef enum ink { PLAIN, BOLD, FAINT, ALARM, GOOD, PLACE } ink;

typedef struct printer {
    kw_text text;
    kw_text_style style;
    const kw_explanation *explanation;
    kw_arena arena;
} printer;

/* Of UTF-8, taking each character for one column. */
static size_t width_of(kw_span text) {
    size_t width = 0;
    for (size_t i = 0; i < text.size; i++)
        width += (text.data[i] & 0xc0) != 0x80;
    return width;
}

/* Names and source text must not reach the terminal as its commands. */
static void put_span(printer *p, ink colour, kw_span text) {
    static const char *const codes[] = {"0", "1", "2", "1;31", "32", "1;36"};
    if (p->style.colour && colour != PLAIN)
        kw_text_printf(&p->text, "\033[%sm", codes[colour]);
    size_t start = p->text.size;
    for (size_t i = 0; i < text.size; i++)
        kw_text_repeat(&p->text, text.data[i] == '\t' || text.data[i] == '\n' ? ' ' : text.data[i],
                       1);
    if (text.size)
        kw_make_printable(p->text.data + start, text.size);
    if (p->style.colour && colour != PLAIN)
        kw_text_put(&p->text, "\033[0m");
}

static void put(printer *p, ink colour, const char *text) {
    put_span(p, colour, kw_span_of(text));
}

static void end_line(printer *p) {
    while (p->text.size && p->text.data[p->text.size - 1] == ' ')
        p->text.size--;
    kw_text_put(&p->text, "\n");
}

/* Pads the text to `width`, or cuts it there. */
static void put_cell(printer *p, ink colour, const char *text, size_t width) {
    kw_span span = kw_span_of(text);
    bool cut = width_of(span) > width;
    span.size = cut ? KW_MIN(span.size, 4 * width) : span.size;
    while (cut && span.size && (width_of(span) + 3 > width || (text[span.size] & 0xc0) == 0x80))
        span.size--;
    put_span(p, colour, span);
    put(p, colour, cut ? "..." : "");
    kw_text_repeat(&p->text, ' ', cut ? 0 : width - width_of(span));
}

/* Goes on from column `indent`, to which it also wraps. */
static void put_paragraph(printer *p, ink colour, const char *text, size_t indent) {
    for (kw_span rest = kw_span_of(text); rest.size;) {
        size_t size = 0;
        kw_span words = rest;
        for (kw_span word; kw_span_next(&words, ' ', &word);) {
            size_t longer = word.data + word.size - rest.data;
            if (size && indent + width_of((kw_span){rest.data, longer}) > p->style.columns)
                break;
            size = longer;
        }
        put_span(p, colour, (kw_span){rest.data, size});
        rest = kw_span_trim((kw_span){rest.data + size, rest.size - size});
        end_line(p);
        kw_text_repeat(&p->text, ' ', rest.size ? indent : 0);
    }
}

static void put_field(printer *p, ink colour, const char *label, const char *text) {
    kw_text_repeat(&p->text, ' ', INDENT);
    put_cell(p, colour, label, LABEL_WIDTH);
    put_paragraph(p, PLAIN, text, INDENT + LABEL_WIDTH);
}

static int is_numbered(const void *number, const void *item) {
    uint32_t a = *(const uint32_t *)number, b = ((const kw_source_line *)item)->line;
    return (a > b) - (a < b);
}

static void add_heat(const kw_loop *loop, uint32_t line, double heat, double *heats) {
    const kw_source_line *found =
        bsearch(&line, loop->source, loop->source_count, sizeof *found, is_numbered);
    if (found)
        heats[found - loop->source] += heat;
}

/* The loop statement, and the lines with the most time, or else the most instructions. */
static void put_source(printer *p, const kw_loop *loop) {
    if (loop->source_count == 0)
        return;
    double *heats = kw_arena_alloc(&p->arena, loop->source_count, sizeof *heats);
    add_heat(loop, loop->location.line, (double)loop->instruction_count, heats);
    for (size_t i = 0; i < loop->instruction_count; i++)
        add_heat(loop, loop->instructions[i].line,
                 loop->share > 0 ? loop->instructions[i].share : 1, heats);
    for (size_t i = 0; i < loop->source_count; i++) {
        size_t hotter = 0;
        for (size_t j = 0; j < loop->source_count && hotter < MOST_QUOTED; j++)
            hotter += heats[j] > heats[i] || (heats[j] == heats[i] && j < i);
        if (heats[i] == 0 || hotter == MOST_QUOTED)
            continue;
        const char *text = loop->source[i].text;
        put(p, FAINT,
            kw_arena_format(&p->arena, "%*u | ", INDENT + LABEL_WIDTH - 3, loop->source[i].line));
        put_cell(p, PLAIN, text + strspn(text, " \t"), p->style.columns - INDENT - LABEL_WIDTH);
        end_line(p);
    }
}

static void put_assembly(printer *p, const kw_loop *loop) {
    const kw_prediction *prediction = loop->prediction;
    bool *chained = kw_arena_alloc(&p->arena, loop->instruction_count, sizeof *chained);
    for (size_t i = 0;
         prediction && prediction->bottleneck == KW_LIMIT_CHAIN && i < prediction->chain_length;
         i++)
        chained[prediction->chain[i].index] = true;
    for (size_t i = 0; i < loop->instruction_count; i++) {
        const kw_loop_instruction *instruction = &loop->instructions[i];
        put(p, FAINT,
            kw_arena_format(&p->arena, "%*" PRIx64 "  ", INDENT + LABEL_WIDTH - 2,
                            instruction->address));
        put(p, PLAIN, kw_arena_format(&p->arena, "%-52s", instruction->text));
        put(p, FAINT,
            instruction->line ? kw_arena_format(&p->arena, " line %u", instruction->line) : "");
        put(p, ALARM, chained[i] ? " chain" : "");
        put(p, ALARM, instruction->spills ? " stack" : "");
        end_line(p);
    }
}

static const char *timings(printer *p, const kw_loop *loop) {
    kw_arena *arena = &p->arena;
    const char *text = kw_arena_format(arena, "%s an iteration predicted",
                                       kw_figure(loop->prediction->cycles, arena));
    if (loop->cycles_alone > 0)
        text = kw_arena_format(arena, "%s; %s measured alone%s", text,
                               kw_figure(loop->cycles_alone, arena),
                               loop->disturbed ? ", on a busy core" : "");
    if (loop->cycles_in_kernel > 0)
        text = kw_arena_format(arena, "%s; %s measured in the %s", text,
                               kw_figure(loop->cycles_in_kernel, arena),
                               p->explanation->reports->is_program ? "program" : "kernel");
    return text;
}

static void put_title(printer *p, const kw_loop *loop, size_t index) {
    end_line(p);
    put(p, BOLD, kw_arena_format(&p->arena, "%zu. ", index + 1));
    put(p, PLACE, kw_loop_place(loop, &p->arena));
    const char *owner = kw_loop_owner(p->explanation, loop, &p->arena);
    if (*owner) {
        put(p, PLAIN, " in ");
        put_cell(p, PLAIN, owner, KW_MIN(width_of(kw_span_of(owner)), p->style.columns / 2));
    }
    if (loop->share > 0)
        put(p, BOLD, kw_arena_format(&p->arena, ": %.0f%% of the time", 100 * loop->share));
    if (loop->share > loop->own_share + noted_gap)
        put(p, PLAIN,
            kw_arena_format(&p->arena, ", %.0f%% in its own code", 100 * loop->own_share));
    if (p->explanation->reports->is_program && loop->function_share > loop->share + noted_gap)
        put(p, PLAIN,
            kw_arena_format(&p->arena, "; its function has %.0f%%", 100 * loop->function_share));
    end_line(p);
}

static void put_loop(printer *p, const kw_loop *loop) {
    if (loop->error) {
        put_field(p, ALARM, "Error", loop->bottleneck);
        return;
    }
    if (loop->inlining_count > 1)
        put_field(p, BOLD, "Inlined", kw_loop_inlining(loop, &p->arena));
    put_field(p, BOLD, "Code", kw_loop_summary(p->explanation->reports, loop, &p->arena));
    put_field(p, BOLD, "Cycles", timings(p, loop));
    put_field(p, ALARM, "Limit", loop->bottleneck);
    put_field(p, GOOD, "Gain", loop->gain);
    if (p->style.assembly)
        put_assembly(p, loop);
}

/* A loop that only leads to those inside it. */
static bool is_shell(const printer *p, const kw_loop *loop) {
    return !p->style.loops && loop->own_share < KW_MIN(second_loop_share, loop->share / 2);
}

static void put_inner_loops(printer *p, const kw_report *report, const kw_loop *outer) {
    kw_text text = {0};
    size_t listed = 0;
    for (size_t i = 0; i < report->loop_count && listed < MOST_LISTED; i++)
        if (kw_loop_holds(outer, &report->loops[i]))
            kw_text_printf(&text, "%s%zu (%.0f%%)", listed++ ? ", " : "loop ", i + 1,
                           100 * report->loops[i].share);
    if (listed)
        put_field(p, BOLD, "Holds", text.data);
    kw_text_destroy(&text);
}

/* The first that is no shell, and the next if it matters. */
static size_t count_hot_leaders(const printer *p, const kw_report *report) {
    size_t count = 1;
    while (count < KW_MIN(report->loop_count, MOST_LISTED) &&
           is_shell(p, &report->loops[count - 1]))
        count++;
    return count + (count < report->loop_count && report->loops[count].share >= second_loop_share);
}

/* With no profile, the second loop matters if it is no mere part or remainder of the first. */
static size_t count_leaders(const printer *p, const kw_report *report) {
    if (p->style.loops || report->loop_count < 2)
        return KW_MIN(KW_MAX(p->style.loops, 1), report->loop_count);
    const kw_loop *first = &report->loops[0], *second = first + 1;
    if (first->share > 0)
        return count_hot_leaders(p, report);
    bool apart = strcmp(first->function, second->function) != 0 || first->kind == KW_LOOP_STRAIGHT;
    bool remainder =
        second->vector_bits < first->vector_bits || second->location.line == first->location.line;
    return 1 + (second->kind != KW_LOOP_OUTER &&
                (apart || (second->depth >= first->depth && !remainder)));
}

static void put_row(printer *p, const kw_loop *loop, size_t index) {
    kw_arena *arena = &p->arena;
    put(p, BOLD, kw_arena_format(arena, "%zu. ", index + 1));
    if (loop->share > 0)
        put(p, PLAIN, kw_arena_format(arena, "%4.1f%%  ", 100 * loop->share));
    const char *place = basename(kw_loop_place(loop, arena));
    put_cell(p, PLACE,
             kw_arena_format(arena, "%s %s", place, kw_loop_owner(p->explanation, loop, arena)),
             p->style.columns * 2 / 5);
    put(p, PLAIN, " ");
    put_cell(p, PLAIN, loop->kind == KW_LOOP_OUTER ? "outer" : kw_loop_width(loop, arena), 10);
    put_cell(p, PLAIN, loop->prediction ? kw_counted(loop->prediction->cycles, "cycle", arena) : "",
             14);
    put(p, PLAIN, loop->limit);
    end_line(p);
}

static void put_others(printer *p, const kw_report *report, size_t shown) {
    bool profiled = report->loop_count && report->loops[0].share > 0;
    double share = 0;
    for (size_t first = shown; shown < KW_MIN(first + MOST_LISTED, report->loop_count); shown++) {
        if (profiled && report->loops[shown].share < listed_share)
            break;
        if (shown == first)
            end_line(p);
        put_row(p, &report->loops[shown], shown);
    }
    for (size_t i = 0; i < report->loop_count; i++)
        share += report->loops[i].share;
    end_line(p);
    if (report->entry && !report->is_program && report->loops->kind != KW_LOOP_STRAIGHT &&
        share < 1 - second_loop_share)
        put_paragraph(p, PLAIN,
                      kw_arena_format(&p->arena,
                                      "%.0f%% of the time is in no loop: in straight code, in "
                                      "libraries, or waiting for threads.",
                                      100 * (1 - share)),
                      0);
    if (shown < report->loop_count)
        put_paragraph(
            p, FAINT,
            kw_arena_format(&p->arena, "%s not shown.",
                            kw_counted((double)(report->loop_count - shown),
                                       profiled ? "colder loop" : "more loop", &p->arena)),
            0);
}

static void put_layers(printer *p, const kw_layers *layers) {
    char *table = kw_layers_text(layers, MOST_LAYERS);
    kw_text_printf(&p->text, "%s%s", *table ? "\n" : "", table);
    free(table);
}

static void put_report(printer *p, const kw_explanation *explanation) {
    const kw_report *report = explanation->reports;
    put_paragraph(p, BOLD,
                  kw_arena_format(&p->arena, "%s on %s", explanation->name,
                                  kw_report_headline(report, &p->arena)),
                  0);
    put_layers(p, &explanation->layers);
    size_t leaders = count_leaders(p, report);
    for (size_t i = 0; i < leaders; i++) {
        put_title(p, &report->loops[i], i);
        if (!is_shell(p, &report->loops[i]))
            put_source(p, &report->loops[i]);
        put_inner_loops(p, report, &report->loops[i]);
        if (!is_shell(p, &report->loops[i]))
            put_loop(p, &report->loops[i]);
    }
    put_others(p, report, leaders);
}

typedef enum aspect {
    CPU,
    VECTORS,
    SIZE,
    SPILLS,
    CYCLES,
    MEASURED,
    RATE,
    LIMIT,
    GAIN,
    ASPECT_COUNT
} aspect;

static const char *cell_of(printer *p, const kw_report *report, const kw_loop *loop, aspect row) {
    kw_arena *arena = &p->arena;
    if (row == CPU)
        return report->model->cpu;
    if (!loop || loop->error)
        return row != LIMIT ? "" : loop ? "cannot run it" : "no such loop";
    double measured = loop->cycles_in_kernel > 0 ? loop->cycles_in_kernel : loop->cycles_alone;
    const char *const cells[ASPECT_COUNT] = {
        [VECTORS] = kw_loop_width(loop, arena),
        [SIZE] = kw_figure((double)loop->instruction_count, arena),
        [SPILLS] = kw_arena_format(arena, "%u, %u", loop->spills, loop->reloads),
        [CYCLES] = kw_figure(loop->prediction->cycles, arena),
        [MEASURED] = measured > 0 ? kw_figure(measured, arena) : "",
        [RATE] = loop->flops ? kw_figure(loop->flops / loop->prediction->cycles, arena) : "",
        [LIMIT] = loop->limit,
        [GAIN] = kw_arena_format(arena, "%.1fx", loop->speedup),
    };
    return cells[row];
}

static void put_table(printer *p, const kw_explanation *explanation, size_t index, size_t first,
                      size_t count) {
    static const char *const titles[ASPECT_COUNT] = {"",
                                                     "vectors",
                                                     "instructions",
                                                     "spills, reloads",
                                                     "cycles predicted",
                                                     "cycles measured",
                                                     "flops a cycle",
                                                     "limit",
                                                     "gain without it"};
    const kw_report *reports = explanation->reports + first;
    const char **cells = kw_arena_alloc(&p->arena, count, sizeof *cells);
    for (aspect row = 0; row < ASPECT_COUNT; row++) {
        bool any = false;
        for (size_t i = 0; i < count; i++) {
            cells[i] = cell_of(p, &reports[i],
                               kw_loop_counterpart(explanation->reports, index, &reports[i]), row);
            any |= *cells[i] != '\0';
        }
        if (!any)
            continue;
        kw_text_repeat(&p->text, ' ', INDENT);
        put_cell(p, PLAIN, titles[row], CPU_WIDTH - 2 * INDENT);
        for (size_t i = 0; i < count; i++)
            put_cell(p,
                     row == CPU || row == CYCLES ? BOLD
                     : row == LIMIT              ? ALARM
                                                 : PLAIN,
                     cells[i], CPU_WIDTH);
        end_line(p);
    }
}

static void put_comparison(printer *p, const kw_explanation *explanation) {
    const kw_report *report = explanation->reports;
    size_t total = explanation->report_count,
           abreast = KW_MAX((p->style.columns - CPU_WIDTH + INDENT + 2) / CPU_WIDTH, 1);
    put_paragraph(p, BOLD, kw_arena_format(&p->arena, "%s on %zu CPUs", explanation->name, total),
                  0);
    put_layers(p, &explanation->layers);
    for (size_t i = 0; i < count_leaders(p, report); i++) {
        put_title(p, &report->loops[i], i);
        put_source(p, &report->loops[i]);
        for (size_t first = 0; first < total; first += abreast) {
            end_line(p);
            put_table(p, explanation, i, first, KW_MIN(abreast, total - first));
        }
    }
    end_line(p);
}

char *kw_explanation_text(const kw_explanation *explanation, const kw_text_style *style) {
    printer p = {.style = style ? *style : (kw_text_style){0}, .explanation = explanation};
    p.style.columns = p.style.columns ? KW_MAX(p.style.columns, FEWEST_COLUMNS) : USUAL_COLUMNS;
    if (explanation->report_count > 1)
        put_comparison(&p, explanation);
    else
        put_report(&p, explanation);
    KW_EACH (note, &explanation->notes)
        put_paragraph(&p, PLAIN, *note, 0);
    for (size_t i = 0; i < explanation->report_count; i++) {
        const kw_predictor_info *model = explanation->reports[i].model;
        put_paragraph(&p, FAINT, kw_arena_format(&p.arena, "%s: %s.", model->cpu, model->evidence),
                      0);
    }
    kw_arena_destroy(&p.arena);
    return p.text.data;
}
