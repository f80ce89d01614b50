/* The inside of the child process: memory that appears when a program touches it, and the way into
 * and out of that program. There is one sandbox to a process, and it is never closed. Since the
 * parent may have had threads, nothing here allocates or locks. */
#ifndef KW_HARDWARE_MEASURE_SANDBOX_H
#define KW_HARDWARE_MEASURE_SANDBOX_H

#include "hardware/measure/program.h"

enum { KW_MOST_PAGES = 4096 };

/* Why a program was stopped. */
typedef struct kw_sandbox_stop {
    int signal; /* SIGPROF once its time is up */
    bool too_many_pages, has_address;
    uintptr_t address; /* that it touched */
    uintptr_t at;      /* of the instruction */
} kw_sandbox_stop;

/* False, with `errno` set, if the system refuses. */
bool kw_sandbox_open(double seconds);

/* Calls `work`, which may run programs. False, with `stop` filled in, if one was stopped. Once time
 * is up, no more work is done. */
bool kw_sandbox_try(void (*work)(void *context), void *context, kw_sandbox_stop *stop);

/* The code has room for two programs. */
enum { KW_SLOTS = 2, KW_SLOT_SIZE = KW_CODE_SIZE / KW_SLOTS };

/* Returns where the first copy is. */
uintptr_t kw_sandbox_load(unsigned slot, const kw_timed_program *program, size_t copies,
                          bool probe);

/* Runs the program in that slot, and returns when its last instruction has finished. */
void kw_sandbox_run(unsigned slot, const kw_timed_program *program, uint32_t trips);

/* Leaves out the few that the words of memory point to, of which a program uses little. */
size_t kw_sandbox_count_pages(void);

/* Undoes the program's stores. */
void kw_sandbox_refill(void);

/* Takes the setup for the runs to come, and unmaps all but the pages that its bases point to. Those
 * are mapped beforehand, since a masked access does not fault where there is nothing, but is slow.
 */
void kw_sandbox_reset(const kw_timed_program *program, const kw_setup *setup);

#endif
