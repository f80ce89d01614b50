/* Finds what to put in a block's registers and memory. */
#ifndef KW_HARDWARE_MEASURE_SETUPS_H
#define KW_HARDWARE_MEASURE_SETUPS_H

#include "hardware/measure/program.h"

enum { KW_MOST_SETUPS = 3 };

/* Runs the program in the sandbox. Stores the setups to try, best first, and returns their count.
 */
size_t kw_find_setups(const kw_timed_program *program, kw_setup setups[KW_MOST_SETUPS]);

/* Where all data is equal, the updates of a histogram or a hash table all meet in one slot and wait
 * for each other, as real ones seldom do. These have random data, and any of them may fault. */
enum { KW_VARIED_SETUPS = 6 };
void kw_vary_setup(const kw_timed_program *program, const kw_setup *plain,
                   kw_setup varied[KW_VARIED_SETUPS]);

#endif
