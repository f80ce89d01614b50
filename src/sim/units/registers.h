/* The register files: the last writer of each alias class, which moves have been eliminated, and
 * how many physical registers are left. A reader whose writer has not issued hangs an edge on that
 * writer, which wakes it. */
#ifndef KW_SIM_UNITS_REGISTERS_H
#define KW_SIM_UNITS_REGISTERS_H

#include "sim/inflight.h"
#include "sim/snapshot.h"

typedef struct kw_edge {
    struct kw_edge *next;
    kw_inflight *reader;
    const kw_register_write *write;
    int32_t delay;   /* from the writer's issue to the reader's */
    int32_t operand; /* the read's number; for a merging write, a negative one */
} kw_edge;

typedef struct kw_registers {
    kw_edge *spare_edges;
    kw_packed_counts headroom; /* KW_LANE_TOP, plus the registers left in each file */
    uint16_t moves_eliminated[KW_MAX_REGISTER_FILES]; /* in this cycle */
} kw_registers;

void kw_registers_init(kw_registers *registers, const kw_sim_plan *plan);

/* Returns a list of new edges. */
kw_edge *kw_edges_create(kw_arena *arena);

/* Eliminates the instruction's move if the register file can in this cycle. */
bool kw_registers_eliminate(kw_registers *registers, const kw_cpu *cpu, kw_inflight *inst);

/* `horizon` is the oldest writer that can still hold up a read. */
void kw_registers_note(const kw_sim_plan *plan, int64_t horizon, kw_snapshot *snapshot);

static inline bool kw_registers_suffice(const kw_registers *registers, const kw_sim_op *op) {
    uint64_t files = op->files_needed.packed;
    return ((registers->headroom.packed - op->registers_needed.packed) & files) == files;
}

/* For an instruction that is no eliminated move. */
static inline void kw_registers_define(kw_inflight *inst) {
    const kw_sim_op *op = inst->op;
    int64_t sequence = inst->sequence;
    for (size_t i = 0, count = op->write_count; i < count; i++) {
        kw_last_writer *last = op->writes[i].last;
        last->sequence = sequence;
        last->writer = inst;
        last->write = op->writes[i].write;
        last->alias = NULL;
    }
    for (size_t i = 0; i < op->zero_count; i++)
        op->zeros[i].last->zero = op->instruction->is_zero_idiom;
}

static inline int32_t kw_read_advance(const kw_sim_op *op, const kw_op_read *read,
                                      const kw_register_write *write) {
    if (!read->picks_bypass)
        return read->advance;
    const kw_register_read *source = &op->instruction->reads[read->number];
    for (uint32_t i = 0; i < source->bypass_count; i++)
        if (!source->bypasses[i].write_kind || source->bypasses[i].write_kind == write->kind)
            return source->bypasses[i].cycles;
    return 0;
}

/* Cycles from `now` until a write that has issued can be read, which may be 0 or fewer. Its clock
 * stops while the writer waits to retire, and runs again from the end of execution once it has. */
static inline int64_t kw_last_writer_wait(const kw_last_writer *last, int32_t advance,
                                          int64_t now) {
    const kw_inflight *writer = last->writer;
    int64_t running = writer->done_at - now;
    if (writer->state == KW_RETIRED)
        return advance < 0 ? running - advance : 0;
    return KW_MAX(running, 0) + last->write->latency - writer->op->latency - advance;
}

#endif
