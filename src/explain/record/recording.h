/* A recording is made in two steps. A source of samples adds events, in any order:
 *
 *     perf_events.c    the kernel's own sampling          ─┐
 *     perf_file.c      a file of `perf record`             ├─> events ──> samples in files
 *     tracer.c         ptrace, where the first is refused ─┘
 *
 * Then they are replayed in order of time, which tells what file each sampled address was in. */
#ifndef KW_EXPLAIN_RECORD_RECORDING_H
#define KW_EXPLAIN_RECORD_RECORDING_H

#include "base/arena.h"
#include "base/text.h"
#include "base/vec.h"

#include <kernwright/program.h>

/* x86-64's general registers, in the order of their codes. */
enum { KW_SAMPLED_REGISTERS = 16 };

/* A file that held code, or a name in brackets for code that had none. */
typedef struct kw_sampled_file {
    const char *path;
    kw_span image;    /* mapped; empty if it cannot be read, or is not what ran */
    kw_span build_id; /* of what ran, if that is known */
    double share;
    bool is_named; /* by a sample, or by one of its callers */
} kw_sampled_file;

typedef struct kw_file_place {
    uint32_t file;
    uint64_t offset;
} kw_file_place;

typedef struct kw_program_sample {
    kw_file_place place;
    uint32_t thread, caller_count;
    uint64_t time;                /* in nanoseconds */
    double share;                 /* of all */
    const uint64_t *registers;    /* or NULL */
    const kw_file_place *callers; /* from the nearest; each within its call */
} kw_program_sample;

typedef struct kw_process_event {
    enum { KW_EVENT_MAP, KW_EVENT_FORK, KW_EVENT_EXEC, KW_EVENT_SAMPLE } kind;
    uint32_t process;
    uint64_t time, order;
    union {
        struct {
            uint64_t start, size;
            kw_file_place place;
        } map;
        uint32_t parent;
        struct {
            uint32_t thread, caller_count;
            uint64_t address, weight; /* the address is 0 in the operating system */
            const uint64_t *registers, *callers;
        } sample;
    };
} kw_process_event;

struct kw_recording {
    const char *name;
    KW_VEC(kw_process_event) events;
    KW_VEC(kw_sampled_file) files;
    void *files_by_path;               /* a tree of tsearch's */
    KW_VEC(kw_program_sample) samples; /* each thread's are together, in order of time */
    uint32_t threads;
    double seconds, busy_seconds; /* by the wall's clock, and of all threads; 0 if unknown */
    double period;                /* seconds of a thread's time between its samples; likewise */
    double waiting_share;         /* of the time in which a thread could run: it had no core */
    int exit_status;              /* as a shell gives it; -1 if there is none */
    bool has_copied_stacks;       /* in place of callers */
    kw_strings notes;
    kw_arena arena;
};

kw_recording *kw_recording_create(const char *name);
void kw_recording_add_note(kw_recording *recording, const char *format, ...) KW_PRINTF(2, 3);
void kw_recording_add(kw_recording *recording, kw_process_event event);

/* The number of the file at that path. `live` is 0, or the process that has it mapped, which may
 * have a root folder of its own. The file is then opened at once, since it may soon be gone. */
uint32_t kw_recording_file(kw_recording *recording, const char *path, uint32_t live);

/* Turns the events into samples. */
void kw_recording_finish(kw_recording *recording);

#define KW_PERF_MAGIC "PERFILE2"

/* As kw_recording_read, of a file that has been read. It must have a name. */
kw_error *kw_recording_parse(kw_source source, kw_recording **recording);

#endif
