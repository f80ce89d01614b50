/* How `kernwright profile` shows a whole program. */
#include "cli/verbs/program.h"

#include "cli/listing.h"
#include "cli/output.h"
#include "cli/stdout.h"

#include <inttypes.h>

enum { MOST_FUNCTIONS = 12, WIDEST_NAME = 64 };

static const double least_share_shown = 0.005;

static json_t *hotspots_json(const kw_hotspots *hotspots, size_t most) {
    json_t *list = json_array();
    for (size_t i = 0; i < KW_MIN(hotspots->count, most); i++) {
        const kw_hotspot *hotspot = &hotspots->items[i];
        const kw_origin *origin = &hotspot->origin;
        json_t *item =
            json_pack("{so si sf sI so}", "file",
                      kw_json_text(origin->location.file ? origin->location.file : origin->path),
                      "line", origin->location.line, "share", hotspot->share, "samples",
                      (json_int_t)hotspot->samples, "function", kw_json_text(origin->function));
        if (hotspot->stack)
            json_object_update_new(item,
                                   json_pack("{sI so}", "address", (json_int_t)hotspot->address,
                                             "text", kw_json_text(hotspot->stack)));
        json_array_append_new(list, item);
    }
    return list;
}

static void print_json(const kw_program_profile *profile, uint64_t instructions) {
    json_t *notes = json_array();
    KW_EACH (note, &profile->notes)
        json_array_append_new(notes, kw_json_text(*note));
    kw_json_print(json_pack("{so sf sI si sf so so so so}", "name", kw_json_text(profile->name),
                            "seconds", profile->seconds, "samples", (json_int_t)profile->samples,
                            "threads", profile->threads, "unplaced_share", profile->unplaced_share,
                            "functions", hotspots_json(&profile->functions, SIZE_MAX), "lines",
                            hotspots_json(&profile->lines, SIZE_MAX), "instructions",
                            hotspots_json(&profile->instructions, instructions), "notes", notes));
}

static kw_hotspots worth_showing(kw_hotspots hotspots) {
    while (hotspots.count && hotspots.items[hotspots.count - 1].share < least_share_shown)
        hotspots.count--;
    return hotspots;
}

static void print_text(const kw_program_profile *profile, uint64_t instructions, kw_arena *arena) {
    kw_print_safely(stdout, "%s: %" PRIu64 " samples in %s, on %u thread%s\n\n", profile->name,
                    profile->samples, kw_duration(profile->seconds, arena), profile->threads,
                    profile->threads == 1 ? "" : "s");
    kw_hotspots functions = worth_showing(profile->functions),
                lines = worth_showing(profile->lines);
    functions.count = KW_MIN(functions.count, MOST_FUNCTIONS);
    KW_EACH (hot, &functions)
        kw_print_safely(stdout, "%6.1f%%  %-*.*s %s\n", 100 * hot->share, WIDEST_NAME, WIDEST_NAME,
                        hot->origin.function,
                        *hot->origin.path == '/' ? basename(hot->origin.path) : "");
    kw_print_listing(&lines, (kw_source){"", kw_span_of("")}, arena);
    if (lines.count && profile->unplaced_share >= least_share_shown)
        printf("\n%6.1f%%  in code with no source line\n", 100 * profile->unplaced_share);
    if (instructions)
        puts("\nHottest instructions (a sample tends to fall on the one after the slow one)");
    for (size_t i = 0; i < KW_MIN(instructions, profile->instructions.count); i++) {
        const kw_hotspot *hot = &profile->instructions.items[i];
        kw_print_safely(stdout, "%6.1f%%  %-44s 0x%" PRIxPTR " in %.*s\n", 100 * hot->share,
                        hot->stack, hot->address, WIDEST_NAME, hot->origin.function);
    }
}

void kw_print_program_profile(const kw_program_profile *profile, kw_profile_view view,
                              kw_arena *arena) {
    if (view.json) {
        print_json(profile, view.instructions);
        return;
    }
    if (view.folded) {
        KW_EACH (stack, &profile->stacks)
            kw_print_safely(stdout, "%s %" PRIu64 "\n", stack->stack, stack->samples);
    } else {
        print_text(profile, view.instructions, arena);
    }
    fflush(stdout);
    KW_EACH (note, &profile->notes)
        kw_print_safely(stderr, "kernwright: note: %s\n", *note);
}
