/* Works out which entries of the last-writer table each operand of a block touches.
 *
 * Registers overlap: a write to eax defines seven of them, and a read of zmm0 must ask three. But
 * in any one block most of these always have the same last writer. So the registers are sorted
 * into alias classes, such that each write of the block covers a class either wholly or not at all.
 * A class that something reads gets an entry. Most operands then touch one entry, and a flag that
 * nothing reads touches none. */
#include "sim/units/last_writers.h"

#include "assembly/model.h"
#include "base/vec.h"
#include "sim/inflight.h"

/* Sets of registers around one. */
typedef enum shape {
    ASKED,   /* by a read: it and all its parts */
    DEFINED, /* by a write: it and its real parts */
    CLEARED, /* by a write that clears the whole: those, and the registers around it */
    SHAPE_COUNT
} shape;

/* What has been worked out for a register that the block names. */
typedef struct memo {
    const uint16_t *registers[SHAPE_COUNT];
    uint32_t sizes[SHAPE_COUNT];
    bool sorted[SHAPE_COUNT];
    kw_last_writers writers[SHAPE_COUNT]; /* with no `items` until they are listed */
} memo;

typedef struct alias_class {
    kw_last_writer *last; /* NULL until something reads it */
    uint32_t visit;       /* the last pass over a set that met it */
    uint32_t inside;      /* the alias class for its registers that are in that set */
} alias_class;

typedef KW_VEC(kw_op_write) write_list;

typedef struct planner {
    kw_sim_plan *plan;
    kw_arena *arena;
    uint32_t *class_of; /* each register; alias class 0 is never written */
    uint16_t *memo_of;  /* each register, counting from 1 */
    uint16_t *scratch;
    KW_VEC(memo *) memos;
    KW_VEC(alias_class) classes;
    uint32_t visit;
    kw_last_writer *unwritten; /* stands for all that has no entry */

    /* Of the instruction in hand. */
    KW_VEC(const kw_register_write *) standing;
    write_list writes, merges, zeros;
} planner;

static memo *recall(planner *p, uint16_t number, shape form) {
    if (!p->memo_of[number]) {
        kw_vec_push(&p->memos, kw_arena_alloc(p->arena, 1, sizeof(memo)));
        p->memo_of[number] = p->memos.count;
    }
    memo *known = p->memos.items[p->memo_of[number] - 1];
    if (known->registers[form])
        return known;

    const kw_cpu *cpu = p->plan->cpu;
    size_t size = 1;
    p->scratch[0] = number;
    size += kw_cpu_related(cpu, number, form == ASKED ? KW_MC_PARTS : KW_MC_REAL_PARTS,
                           p->scratch + size);
    if (form == CLEARED)
        size += kw_cpu_related(cpu, number, KW_MC_WHOLES, p->scratch + size);
    known->registers[form] = kw_arena_copy(p->arena, p->scratch, size, sizeof *p->scratch);
    known->sizes[form] = size;
    return known;
}

/* Splits each alias class that the set cuts through. */
static void sort_by(planner *p, uint16_t number, shape form) {
    memo *known = recall(p, number, form);
    if (known->sorted[form])
        return;
    known->sorted[form] = true;
    p->visit++;
    kw_vec_reserve(&p->classes, p->classes.count + known->sizes[form]);
    for (uint32_t i = 0; i < known->sizes[form]; i++) {
        uint32_t *class_number = &p->class_of[known->registers[form][i]];
        alias_class *old = &p->classes.items[*class_number];
        if (old->visit != p->visit) {
            *old = (alias_class){.visit = p->visit, .inside = p->classes.count};
            p->classes.items[p->classes.count++] = (alias_class){0};
        }
        *class_number = old->inside;
    }
}

static kw_last_writer *new_last_writer(planner *p) {
    kw_last_writer *last = kw_arena_alloc(p->arena, 1, sizeof *last);
    last->sequence = KW_LONG_AGO;
    last->next = p->plan->writers;
    return p->plan->writers = last;
}

/* NULL for a register that the block never writes. */
static kw_last_writer *watch(planner *p, uint16_t number) {
    alias_class *found = &p->classes.items[p->class_of[number]];
    if (!found->last && p->class_of[number])
        found->last = new_last_writer(p);
    return found->last;
}

/* Asking gives alias classes their entries, so all that is ASKED must be listed before any
 * other shape. */
static const kw_last_writers *writers_of(planner *p, uint16_t number, shape form) {
    memo *known = recall(p, number, form);
    kw_last_writers *writers = &known->writers[form];
    if (writers->items)
        return writers;
    writers->items = kw_arena_alloc(p->arena, known->sizes[form], sizeof *writers->items);
    p->visit++;
    for (uint32_t i = 0; i < known->sizes[form]; i++) {
        uint16_t member = known->registers[form][i];
        alias_class *found = &p->classes.items[p->class_of[member]];
        if ((form == ASKED ? watch(p, member) : found->last) && found->visit != p->visit)
            writers->items[writers->count++] = found->last;
        found->visit = p->visit;
    }
    kw_last_writer *own = p->classes.items[p->class_of[number]].last;
    writers->own = own ? own : p->unwritten;
    return writers;
}

static uint16_t renamed(const planner *p, uint16_t number) {
    uint16_t whole = kw_cpu_renaming(p->plan->cpu, number).whole;
    return whole ? whole : number;
}

static shape shape_of(const kw_register_write *write) {
    return write->clears_whole ? CLEARED : DEFINED;
}

static bool merges(const planner *p, const kw_register_write *write) {
    return !write->clears_whole && renamed(p, write->number) != write->number;
}

static bool can_eliminate(const planner *p, const kw_instruction *move) {
    const kw_cpu *cpu = p->plan->cpu;
    uint32_t count = move->write_count;
    if (!move->is_move || !cpu->out_of_order || move->read_count != count || !count || count > 2)
        return false;
    uint8_t file = kw_cpu_renaming(cpu, move->writes[0].number).file;
    for (uint32_t i = 0; i < count; i++) {
        kw_renaming target = kw_cpu_renaming(cpu, move->writes[i].number);
        if (kw_cpu_renaming(cpu, move->reads[i].number).file != file || target.file != file ||
            !kw_cpu_renaming(cpu, target.whole).eliminates_moves || merges(p, &move->writes[i]))
            return false;
    }
    return true;
}

static void sort_registers(planner *p, const kw_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->write_count; i++) {
        const kw_register_write *write = &instruction->writes[i];
        if (!write->number)
            continue;
        sort_by(p, renamed(p, write->number), shape_of(write));
        if (p->plan->has_moves) {
            sort_by(p, renamed(p, write->number), DEFINED);
            if (merges(p, write))
                sort_by(p, write->number, DEFINED);
        }
    }
}

static void plan_reads(planner *p, kw_sim_op *op) {
    const kw_instruction *instruction = op->instruction;
    kw_op_read *reads = kw_arena_alloc(p->arena, instruction->read_count, sizeof *reads);
    op->reads = reads;
    for (uint32_t i = 0; i < instruction->read_count; i++) {
        const kw_register_read *read = &instruction->reads[i];
        const kw_last_writers *writers = writers_of(p, read->number, ASKED);
        /* Only renaming can see through an idiom. */
        if (writers->count == 0 || (read->independent && p->plan->cpu->out_of_order))
            continue;
        bool picks = read->bypass_count && read->bypasses[0].write_kind;
        int32_t advance = read->bypass_count && !picks ? read->bypasses[0].cycles : 0;
        reads[op->read_count++] = (kw_op_read){
            writers->own, writers,
            advance,      i,
            picks,        !picks && writers->count == 1 && writers->items[0] == writers->own};
        for (uint32_t j = 0; j < read->bypass_count; j++)
            p->plan->latest_read = KW_MAX((int32_t)p->plan->latest_read, -read->bypasses[j].cycles);
    }
}

/* The other things that look at the table: merging writes, and the readers of eliminated moves.
 */
static void watch_sources(planner *p, const kw_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->write_count; i++)
        if (merges(p, &instruction->writes[i]))
            watch(p, renamed(p, instruction->writes[i].number));
    if (can_eliminate(p, instruction))
        for (uint32_t i = 0; i < instruction->read_count; i++)
            writers_of(p, renamed(p, instruction->reads[i].number), ASKED);
}

static bool covers(planner *p, const kw_register_write *write, uint16_t number) {
    shape form = shape_of(write);
    const memo *known = recall(p, renamed(p, write->number), form);
    for (uint32_t i = 0; i < known->sizes[form]; i++)
        if (known->registers[form][i] == number)
            return true;
    return false;
}

/* The last of an instruction's earlier writes that defined the register, or NULL. */
static const kw_register_write *find_earlier(planner *p, uint16_t number) {
    for (size_t i = p->standing.count; i-- > 0;)
        if (covers(p, p->standing.items[i], number))
            return p->standing.items[i];
    return NULL;
}

static void count_registers(const kw_cpu *cpu, uint16_t number, kw_packed_counts *lanes) {
    kw_renaming renaming = kw_cpu_renaming(cpu, number);
    lanes->counts.in_file[0] += renaming.cost;
    if (renaming.file)
        lanes->counts.in_file[renaming.file] += renaming.cost;
}

static void add_writes(write_list *list, const kw_last_writers *writers,
                       const kw_register_write *write) {
    KW_EACH (last, writers)
        kw_vec_push(list, (kw_op_write){*last, write});
}

static const kw_op_write *keep_writes(planner *p, write_list *list, uint32_t *count) {
    *count = list->count;
    list->count = 0;
    return *count ? kw_arena_copy(p->arena, list->items, *count, sizeof *list->items) : NULL;
}

/* Where an instruction writes a register twice, the slower write stands. */
static void plan_write(planner *p, kw_sim_op *op, const kw_register_write *write) {
    uint16_t whole = renamed(p, write->number);
    const kw_last_writers *writers = writers_of(p, whole, shape_of(write));
    const kw_register_write *earlier = find_earlier(p, whole);
    bool stands = !earlier || earlier->latency <= write->latency, partial = merges(p, write);
    if (stands) {
        kw_vec_push(&p->standing, write);
        add_writes(&p->writes, writers, write);
    }
    if (partial && !earlier)
        kw_vec_push(&p->merges, (kw_op_write){writers->own, write});
    if (!partial && !op->instruction->is_zero_idiom)
        count_registers(p->plan->cpu, whole, &op->registers_taken);
    if (p->plan->has_moves && (partial || !stands))
        writers = writers_of(p, partial ? write->number : whole, DEFINED);
    if (p->plan->has_moves)
        add_writes(&p->zeros, writers, write);
}

static void plan_writes(planner *p, kw_sim_op *op) {
    const kw_instruction *instruction = op->instruction;
    p->standing.count = 0;
    for (uint32_t i = 0; i < instruction->write_count; i++) {
        count_registers(p->plan->cpu, instruction->writes[i].number, &op->registers_needed);
        if (instruction->writes[i].number)
            plan_write(p, op, &instruction->writes[i]);
    }
    op->writes = keep_writes(p, &p->writes, &op->write_count);
    op->merges = keep_writes(p, &p->merges, &op->merge_count);
    op->zeros = keep_writes(p, &p->zeros, &op->zero_count);
}

/* A swap's first write takes its last read. */
static const kw_op_move *plan_move(planner *p, const kw_instruction *instruction) {
    kw_op_move *move = kw_arena_alloc(p->arena, 1, sizeof *move);
    move->file = kw_cpu_renaming(p->plan->cpu, instruction->writes[0].number).file;
    move->count = instruction->write_count;
    for (uint32_t i = 0; i < move->count; i++) {
        const kw_register_write *write = &instruction->writes[i];
        uint16_t source = instruction->reads[move->count - 1 - i].number;
        move->to[i].zero = writers_of(p, source, ASKED)->own;
        move->to[i].source = writers_of(p, renamed(p, source), ASKED);
        move->to[i].aliases = writers_of(p, renamed(p, write->number), DEFINED);
        move->to[i].zeros = writers_of(p, renamed(p, write->number), shape_of(write));
    }
    return move;
}

/* An instruction that needs more than a file has must find the whole file free. */
static void fit_to_files(const kw_sim_plan *plan, kw_sim_op *op) {
    for (uint32_t i = 0; i < plan->cpu->file_count; i++) {
        uint32_t size = kw_plan_file_size(plan, i);
        uint16_t *needed = &op->registers_needed.counts.in_file[i];
        *needed = KW_MIN(*needed, size);
        op->files_needed.counts.in_file[i] = *needed ? KW_LANE_TOP : 0;
    }
}

void kw_plan_last_writers(kw_sim_plan *plan, kw_arena *arena) {
    size_t registers = plan->cpu->register_count;
    planner p = {plan, arena, .class_of = kw_arena_alloc(arena, registers, sizeof *p.class_of),
                 .memo_of = kw_arena_alloc(arena, registers, sizeof *p.memo_of),
                 .scratch = kw_arena_alloc(arena, registers, sizeof *p.scratch)};
    kw_vec_push(&p.classes, (alias_class){0});
    p.unwritten = new_last_writer(&p);

    kw_sim_op *end = plan->ops + plan->count;
    for (kw_sim_op *op = plan->ops; op < end; op++)
        plan->has_moves |= can_eliminate(&p, op->instruction);
    for (kw_sim_op *op = plan->ops; op < end; op++)
        sort_registers(&p, op->instruction);
    for (kw_sim_op *op = plan->ops; op < end; op++) {
        plan_reads(&p, op);
        watch_sources(&p, op->instruction);
    }
    for (kw_sim_op *op = plan->ops; op < end; op++) {
        plan_writes(&p, op);
        fit_to_files(plan, op);
        if (can_eliminate(&p, op->instruction))
            op->move = plan_move(&p, op->instruction);
    }
    kw_vec_destroy(&p.memos);
    kw_vec_destroy(&p.classes);
    kw_vec_destroy(&p.standing);
    kw_vec_destroy(&p.writes);
    kw_vec_destroy(&p.merges);
    kw_vec_destroy(&p.zeros);
}
