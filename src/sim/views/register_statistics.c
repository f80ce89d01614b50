/* Register file statistics: the physical registers taken, and the moves eliminated. */
#include "assembly/model.h"
#include "sim/views/views.h"

enum { MAPPINGS, MOVES, ELIMINATED_MOVES, ZERO_MOVES, TOTAL_COUNT };

typedef struct file_counts {
    kw_tally totals;
    kw_occupancy_meter mappings;
    uint64_t eliminated, eliminated_in_cycle, peak_eliminated;
} file_counts;

typedef struct counts {
    const kw_cpu *cpu;
    file_counts files[KW_MAX_REGISTER_FILES];
} counts;

static void count_move(counts *seen, const kw_sim_event *event) {
    const kw_instruction *move = event->instruction;
    if (!move->write_count || move->write_count != move->read_count)
        return;
    file_counts *file = &seen->files[kw_cpu_renaming(seen->cpu, move->writes[0].number).file];
    file->totals.counts[MOVES] += move->write_count;
    file->totals.counts[ZERO_MOVES] += event->dispatched.zero_moves;
    if (!event->dispatched.eliminated)
        return;
    file->totals.counts[ELIMINATED_MOVES] += move->write_count;
    if (file->eliminated_in_cycle != event->cycle)
        file->eliminated = 0;
    file->eliminated_in_cycle = event->cycle;
    file->eliminated += move->write_count;
    file->peak_eliminated = KW_MAX(file->peak_eliminated, file->eliminated);
}

static void on_event(void *context, const kw_sim_event *event) {
    counts *seen = context;
    for (uint32_t i = 0; i < seen->cpu->file_count; i++) {
        file_counts *file = &seen->files[i];
        if (event->kind == KW_SIM_DISPATCHED) {
            file->totals.counts[MAPPINGS] += event->dispatched.registers.in_file[i];
            file->mappings.level += event->dispatched.registers.in_file[i];
            kw_occupancy_meter_sample(&file->mappings);
        } else if (event->kind == KW_SIM_RETIRED) {
            file->mappings.level -= event->retired.registers.in_file[i];
        } else {
            kw_tally_repeat(&file->totals, event);
            kw_occupancy_meter_repeat(&file->mappings, event);
        }
    }
    if (event->kind == KW_SIM_DISPATCHED && event->instruction->is_move)
        count_move(seen, event);
}

static kw_sim_listener listen(const kw_analysis *analysis, kw_arena *arena) {
    counts *seen = kw_arena_alloc(arena, 1, sizeof *seen);
    seen->cpu = analysis->block->cpu;
    for (uint32_t i = 0; i < seen->cpu->file_count; i++)
        seen->files[i].totals = kw_tally_create(arena, TOTAL_COUNT);
    return (kw_sim_listener){on_event, seen, KW_SIM_DISPATCHED | KW_SIM_RETIRED | KW_SIM_REPEATS};
}

static void conclude(void *context, kw_analysis *analysis, kw_arena *arena) {
    const counts *seen = context;
    kw_register_file_statistics *files =
        kw_arena_alloc(arena, seen->cpu->file_count, sizeof *files);
    for (uint32_t i = 0; i < seen->cpu->file_count; i++) {
        const file_counts *file = &seen->files[i];
        const uint64_t *totals = file->totals.counts;
        files[i] = (kw_register_file_statistics){
            .mappings = totals[MAPPINGS],
            .peak_mappings = kw_occupancy_meter_read(&file->mappings, analysis->cycles).peak,
            .moves = totals[MOVES],
            .eliminated_moves = totals[ELIMINATED_MOVES],
            .zero_moves = totals[ZERO_MOVES],
            .peak_eliminated_moves = file->peak_eliminated,
        };
    }
    analysis->register_files = files;
}

static void print_moves(const kw_register_file_statistics *file, kw_page *page) {
    kw_put_between(page, "   Number of optimizable moves:      ", file->moves, "\n");
    kw_put(page, "   Number of moves eliminated:       ");
    kw_put_share(page, kw_put_rounded, file->eliminated_moves, file->moves);
    kw_put(page, "\n   Number of zero moves:             ");
    kw_put_share(page, kw_put_rounded, file->zero_moves, file->moves);
    kw_put_between(page, "\n   Max moves eliminated per cycle:   ", file->peak_eliminated_moves,
                   "\n");
}

static void print(const kw_analysis *analysis, kw_page *page) {
    const kw_cpu *cpu = analysis->block->cpu;
    const kw_register_file_statistics *files = analysis->register_files;
    kw_put(page, "\n\nRegister File statistics:\n");
    kw_put_between(page, "Total number of mappings created:    ", files[0].mappings, "\n");
    kw_put_between(page, "Max number of mappings used:         ", files[0].peak_mappings, "\n");
    for (uint32_t i = 1; i < cpu->file_count; i++) {
        if (!cpu->files[i].size)
            continue;
        kw_put_between(page, "\n*  Register File #", i, " -- ");
        kw_put(page, cpu->files[i].name);
        kw_put_between(page, ":\n   Number of physical registers:     ", cpu->files[i].size, "\n");
        kw_put_between(page, "   Total number of mappings created: ", files[i].mappings, "\n");
        kw_put_between(page, "   Max number of mappings used:      ", files[i].peak_mappings, "\n");
        if (files[i].moves)
            print_moves(&files[i], page);
    }
}

const kw_view_kind kw_register_file_view = {KW_VIEW_REGISTER_FILES, listen, conclude, print};
