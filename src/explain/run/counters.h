/* Counts the iterations of loops in loaded x86-64 code, by rewriting that code for good. */
#ifndef KW_EXPLAIN_COUNTERS_H
#define KW_EXPLAIN_COUNTERS_H

#include "explain/code/disassembly.h"

/* Either stays 0 where the loop's code leaves no room to count it. */
typedef struct kw_loop_counts {
    uint64_t iterations, exits;
} kw_loop_counts;

/* There is a tally for each cycle of each body, in their order. They are exact only while one
 * thread runs the code. */
void kw_count_loops(const kw_disassembly *disassembly, const kw_code *code,
                    kw_loop_counts *tallies);

#endif
