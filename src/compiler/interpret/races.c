/* Finds races between the rounds of parallel loops, which run one after another here. Each cell
 * remembers its last write, and the one read that can race with the most. */
#include "compiler/interpret/array.h"

typedef struct access_record {
    uint64_t time; /* 0 for none */
    uint32_t instr;
    bool is_atomic;
} access_record;

typedef struct kwi_history {
    access_record write, read;
} kwi_history;

/* The loop in one of whose earlier rounds the access was made, if it is still running. */
static const kwi_parallel_loop *concurrent_in(const kwi_run *run, const access_record *earlier) {
    const kwi_parallel_loop *loop = run->parallel;
    while (loop && earlier->time < loop->start)
        loop = loop->outer;
    return loop && earlier->time < loop->round_start ? loop : NULL;
}

static void refuse_race(const kwi_instr *in, kwi_access access, const access_record *earlier,
                        const char *did) {
    const kwi_parallel_loop *loop = concurrent_in(in->run, earlier);
    if (loop)
        kwi_stop(in, KW_MISUSED_MEMORY,
                 "a race: this %s an element that line %u %s in another round of the parallel "
                 "loop at line %u",
                 access == KWI_READS ? "reads" : "writes",
                 kw_op_location(in->run->instrs.items[earlier->instr - 1]->op).line, did,
                 kw_op_location(loop->in->op).line);
}

void kwi_track_access(const kwi_instr *in, kwi_buffer *buffer, int64_t cell, kwi_access access) {
    if (!buffer->history)
        buffer->history = kw_alloc(buffer->count, sizeof(kwi_history));
    kwi_history *history = &buffer->history[cell];
    access_record now = {in->run->clock, in->id, in->run->is_atomic};
    if (!(now.is_atomic && history->write.is_atomic))
        refuse_race(in, access, &history->write, "wrote");
    if (access == KWI_WRITES) {
        refuse_race(in, access, &history->read, "read");
        history->write = now;
    } else if (!now.is_atomic && !concurrent_in(in->run, &history->read)) {
        history->read = now;
    }
}
