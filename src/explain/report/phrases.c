#include "explain/report/phrases.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>

const char *kw_figure(double value, kw_arena *arena) {
    return kw_arena_format(arena, value < 999.5 ? "%.3g" : "%.0f", value);
}

const char *kw_counted(double count, const char *noun, kw_arena *arena) {
    const char *figure = kw_figure(count, arena);
    return kw_arena_format(arena, "%s %s%s", figure, noun, strcmp(figure, "1") == 0 ? "" : "s");
}

const char *kw_byte_size(uint64_t bytes, kw_arena *arena) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < KW_COUNT(units); unit++)
        size /= 1024;
    return kw_arena_format(arena, "%s %s", kw_figure(size, arena), units[unit]);
}

const char *kw_loop_place(const kw_loop *loop, kw_arena *arena) {
    if (loop->location.line)
        return kw_arena_format(arena, "%s:%u", loop->location.file, loop->location.line);
    return kw_arena_format(arena, "0x%" PRIx64, loop->instructions->address);
}

const char *kw_loop_owner(const kw_explanation *explanation, const kw_loop *loop, kw_arena *arena) {
    if (!loop->object || strcmp(basename(loop->object), basename(explanation->name)) == 0)
        return loop->function;
    return kw_arena_format(arena, *loop->function ? "%s of %s" : "%s%s", loop->function,
                           basename(loop->object));
}

/* Of a long chain, its ends and the user's own line say enough. */
const char *kw_loop_inlining(const kw_loop *loop, kw_arena *arena) {
    enum { MOST_SHOWN = 6, LONGEST_NAME = 32 };
    kw_text text = {0};
    bool skipping = false;
    for (size_t i = 0; i < loop->inlining_count && loop->inlining_count > 1; i++) {
        const kw_origin *frame = &loop->inlining[i];
        bool is_shown = loop->inlining_count <= MOST_SHOWN || i < 2 ||
                        i + 1 == loop->inlining_count ||
                        strcmp(frame->location.file, loop->location.file) == 0 ||
                        strcmp(frame[1].location.file, loop->location.file) == 0;
        if (is_shown)
            kw_text_printf(&text, "%s%.*s (%s:%u)", i ? " into " : "",
                           (int)KW_MIN(strncmp(frame->function, "operator", strlen("operator")) == 0
                                           ? LONGEST_NAME
                                           : strcspn(frame->function, "<"),
                                       LONGEST_NAME),
                           frame->function, basename(frame->location.file), frame->location.line);
        else if (!skipping)
            kw_text_put(&text, " ...");
        skipping = !is_shown;
    }
    const char *chain = kw_arena_string(arena, kw_text_span(&text));
    kw_text_destroy(&text);
    return chain;
}

const char *kw_loop_width(const kw_loop *loop, kw_arena *arena) {
    if (!loop->vector_bits)
        return "scalar";
    if (loop->flops == loop->scalar_flops)
        return kw_arena_format(arena, "%u-bit", loop->vector_bits);
    return kw_arena_format(arena, "%u x f%u", loop->vector_bits / loop->element_bits,
                           loop->element_bits);
}

static void put_vectors(kw_text *text, const kw_loop *loop, kw_arena *arena) {
    if (!loop->vector_bits) {
        kw_text_put(text, ", all scalar");
        return;
    }
    kw_text_printf(text, ", on %u-bit vectors", loop->vector_bits);
    if (loop->flops > loop->scalar_flops)
        kw_text_printf(text, " (%s)", kw_loop_width(loop, arena));
    if (4 * loop->scalar_flops > loop->flops)
        kw_text_printf(text, ", though %u of its %u flops are scalar", loop->scalar_flops,
                       loop->flops);
}

bool kw_loop_holds(const kw_loop *outer, const kw_loop *inner) {
    if (outer == inner || outer->share < inner->share || outer->object != inner->object)
        return false;
    uint64_t address = inner->instructions->address;
    for (size_t i = 0; i < outer->range_count; i++)
        if (address >= outer->ranges[i].start && address < outer->ranges[i].end)
            return true;
    return false;
}

const char *kw_loop_summary(const kw_report *report, const kw_loop *loop, kw_arena *arena) {
    kw_text text = {0};
    kw_text_put(&text, kw_counted((double)loop->instruction_count, "instruction", arena));
    if (loop->kind == KW_LOOP_OUTER)
        kw_text_put(&text, " outside its inner loops");
    if (loop->branches)
        kw_text_printf(&text, " along its %s path", loop->share > 0 ? "usual" : "longest");
    put_vectors(&text, loop, arena);
    if (loop->spills || loop->reloads)
        kw_text_printf(&text, ", with %s to the stack and %s.",
                       kw_counted(loop->spills, "spill", arena),
                       kw_counted(loop->reloads, "reload", arena));
    else
        kw_text_put(&text, ", with no spills.");
    if (loop->trips > 0)
        kw_text_printf(&text, " It makes %s%s each time it is entered.",
                       report->is_program ? "about " : "",
                       kw_counted(loop->trips, "iteration", arena));
    if (loop->kind == KW_LOOP_STRAIGHT)
        kw_text_put(&text,
                    report->is_program
                        ? " It is in no loop of this function, but is taken as the body of one."
                        : " It is taken as the body of a loop.");
    if (loop->copies > 1)
        kw_text_printf(&text, " It stands for %u copies in the machine code.", loop->copies);
    if (loop->small_loops)
        kw_text_printf(&text, " Its time includes %s.",
                       kw_counted(loop->small_loops, "small inner loop", arena));
    const char *summary = kw_arena_string(arena, kw_text_span(&text));
    kw_text_destroy(&text);
    return summary;
}

const char *kw_report_headline(const kw_report *report, kw_arena *arena) {
    const char *cpu = kw_arena_format(arena, "%s (%s)", report->model->cpu,
                                      report->is_host ? "this machine" : report->architecture);
    if (report->is_program)
        return kw_arena_format(arena, "%s: %s in %s, on %s", cpu,
                               kw_counted((double)report->samples, "sample", arena),
                               kw_duration(report->seconds_per_call, arena),
                               kw_counted(report->threads, "thread", arena));
    if (!report->entry)
        return report->loop_count > 1 && report->loops->kind != KW_LOOP_STRAIGHT
                   ? kw_arena_format(arena, "%s, ranked by nesting and size", cpu)
                   : cpu;
    if (!report->is_host)
        return kw_arena_format(arena, "%s, ranked by a run of @%s on this machine", cpu,
                               report->entry);
    double flops = 0;
    for (size_t i = 0; i < report->loop_count; i++)
        flops += (double)report->loops[i].iterations * report->loops[i].flops;
    double rate = flops / report->seconds_per_call / 1e9;
    return kw_arena_format(
        arena, "%s: @%s takes %s on %s%s", cpu, report->entry,
        kw_duration(report->seconds_per_call, arena), kw_counted(report->threads, "thread", arena),
        rate >= 0.01 ? kw_arena_format(arena, ", at %s GFLOP/s", kw_figure(rate, arena)) : "");
}

static bool are_from_one_place(const kw_loop *a, const kw_loop *b) {
    return a->kind == b->kind && a->location.line == b->location.line &&
           strcmp(a->location.file, b->location.file) == 0;
}

static bool are_one_code(const kw_loop *a, const kw_loop *b) {
    return are_from_one_place(a, b) && a->instruction_count == b->instruction_count &&
           a->instructions->address == b->instructions->address &&
           strcmp(a->function, b->function) == 0;
}

/* Code that was compiled for each CPU differs. Then the Nth hottest loop of a line stands for the
 * Nth of the same line. */
const kw_loop *kw_loop_counterpart(const kw_report *report, size_t index, const kw_report *other) {
    const kw_loop *loop = &report->loops[index];
    for (size_t i = 0; i < other->loop_count; i++)
        if (are_one_code(loop, &other->loops[i]))
            return &other->loops[i];
    size_t rank = 0;
    for (size_t i = 0; i < index; i++)
        rank += are_from_one_place(loop, &report->loops[i]);
    for (size_t i = 0; i < other->loop_count; i++)
        if (are_from_one_place(loop, &other->loops[i]) && rank-- == 0)
            return &other->loops[i];
    return NULL;
}
