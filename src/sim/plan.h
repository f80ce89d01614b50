/* A block, digested for one run. Whatever does not change from one iteration to the next is worked
 * out here once, so that the stages only test masks and follow short lists. */
#ifndef KW_SIM_PLAN_H
#define KW_SIM_PLAN_H

#include "base/arena.h"

#include <kernwright/simulator.h>

/* Counts for all the register files in one word, so that one addition serves them all. */
typedef union kw_packed_counts {
    uint64_t packed;
    kw_register_counts counts;
} kw_packed_counts;

enum { KW_LANE_TOP = 0x8000 };

/* An entry of the last-writer table. Registers that this block always writes together share one;
 * see units/last_writers.c.
 */
typedef struct kw_last_writer {
    int64_t sequence; /* of the last writer, which may be gone from the ring */
    struct kw_inflight *writer;
    const kw_register_write *write;
    const struct kw_last_writers *alias; /* where readers look instead, after an eliminated move */
    bool zero;
    struct kw_last_writer *next; /* of all the plan's */
} kw_last_writer;

typedef struct kw_last_writers {
    kw_last_writer **items;
    size_t count;
    kw_last_writer *own; /* of the register itself, as against its parts; never NULL */
} kw_last_writers;

typedef struct kw_op_read {
    kw_last_writer *own;
    const kw_last_writers *writers;
    int32_t advance;   /* by which it takes any result early */
    uint16_t number;   /* among the instruction's reads */
    bool picks_bypass; /* its advance depends on the write */
    bool is_plain;     /* it does not, and its own entry is the only one */
} kw_op_read;

/* A write, and one entry that it sets. */
typedef struct kw_op_write {
    kw_last_writer *last;
    const kw_register_write *write;
} kw_op_write;

/* A move or swap that renaming can eliminate. */
typedef struct kw_op_move {
    uint32_t file, count;
    struct {
        const kw_last_writer *zero;     /* tells whether the source is zero */
        const kw_last_writers *source;  /* where its readers will look */
        const kw_last_writers *aliases; /* the entries that then stand for the source */
        const kw_last_writers *zeros;   /* those that are then zero if it is */
    } to[2];                            /* one for each write */
} kw_op_move;

typedef struct kw_sim_op {
    const struct kw_sim_op *next; /* the last leads back to the first */
    const kw_instruction *instruction;
    const struct kw_demand *demand;
    const kw_op_read *reads;
    const kw_op_write *writes; /* the entries that it sets, in order */
    const kw_op_write *merges; /* writes to part of a register, with the entry of the whole */
    const kw_op_write *zeros;  /* with moves: the entries that it makes known to be zero, or not */
    const kw_op_move *move;
    uint32_t read_count, write_count, merge_count, zero_count;
    uint32_t index, lane;
    uint32_t micro_ops, latency;
    uint32_t width_needed; /* that must be left in this cycle for it to be dispatched */
    uint32_t reorder_entries;
    uint32_t first_result;            /* the shortest of its latencies */
    uint64_t queues;                  /* its buffers that have entries to count */
    uint64_t unqueued;                /* those that have none, and so hold up dispatch */
    kw_packed_counts registers_taken; /* from dispatch to retirement */
    kw_packed_counts registers_needed,
        files_needed; /* before dispatch; the top bit of each lane in use */
    bool loads, stores, accesses_memory, ends_group, issues_at_dispatch;
} kw_sim_op;

typedef struct kw_sim_plan {
    const kw_cpu *cpu;
    kw_sim_options options; /* with the CPU's own values for the zeros */
    kw_sim_op *ops;
    uint32_t count;

    kw_last_writer *writers; /* a list; these change as the block runs */
    bool has_moves;          /* that may be eliminated */
    struct kw_demand **demands;
    size_t demand_count;
    uint32_t longest_wait; /* for any latency, resource or dispatch */
    uint32_t latest_read;  /* cycles after a result is written in which it still holds up a read */
    uint64_t window;       /* the most instructions that can be in flight */
    uint64_t memory;       /* the most retired ones that a late read may ask about */
} kw_sim_plan;

/* 0 if it is unbounded, as one is that no window of instructions could fill. */
static inline uint32_t kw_plan_file_size(const kw_sim_plan *plan, uint32_t file) {
    uint32_t size = file ? plan->cpu->files[file].size : plan->options.register_file_size;
    return size < KW_LANE_TOP ? size : 0;
}

/* A run that is empty or too long is an error. */
kw_error *kw_plan_count_iterations(const kw_block *block, const kw_sim_options *options,
                                   uint64_t *iterations);

/* Everything lives in `arena`. */
kw_error *kw_plan_make(const kw_block *block, const kw_sim_options *options, kw_arena *arena,
                       kw_sim_plan *plan);

#endif
