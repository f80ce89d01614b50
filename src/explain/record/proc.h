/* What /proc tells of processes. One that has gone has nothing to tell. */
#ifndef KW_EXPLAIN_RECORD_PROC_H
#define KW_EXPLAIN_RECORD_PROC_H

#include "explain/record/recording.h"

typedef KW_VEC(uint32_t) kw_task_ids;

/* The process, and then all that descend from it. */
kw_task_ids kw_process_family(uint32_t process);
kw_task_ids kw_process_threads(uint32_t process);

/* As in ps: 'R' if it runs or could, 'Z' if it has ended; 0 if there is none. */
char kw_task_state(uint32_t task);

/* Nanoseconds on a core, and in the queue for one. */
typedef struct kw_task_times {
    uint64_t running, waiting;
} kw_task_times;

kw_task_times kw_task_times_of(uint32_t task);
kw_task_times kw_process_times(uint32_t process);

/* The nanoseconds that the operating system has worked for it, in whole clock ticks. */
uint64_t kw_task_system_time(uint32_t task);

static inline double kw_waiting_share(kw_task_times start, kw_task_times end) {
    double waiting = (double)end.waiting - (double)start.waiting;
    double running = (double)end.running - (double)start.running;
    return waiting > 0 && running > 0 ? waiting / (waiting + running) : 0;
}

/* Adds the code that the process has mapped now, in place of what it had. */
void kw_record_maps(kw_recording *recording, uint32_t process, uint64_t time);

#endif
