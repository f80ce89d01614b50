/* What the library asks of the compiler process, and what comes back.
 *
 * The process waits on a SOCK_SEQPACKET socket, its standard input. Each message there carries one
 * end of a new stream socket, and starts a job. On that stream the library sends the encoded job
 * and its source, and shuts its side; the job answers with a reply and its output, and exits. */
#ifndef KW_FORMAT_JOB_H
#define KW_FORMAT_JOB_H

#include "format/wire.h"

#define KW_SOURCE_LIMIT ((size_t)2 << 30)

/* The message that starts a job: its descriptors, and one byte. */
typedef struct kw_job_opening {
    struct {
        int stream;
        int source; /* a file for the job to map, whose own source is then empty; or -1 */
    } descriptors;
    bool reports; /* the caller wants to hear of its progress */
} kw_job_opening;

typedef struct kw_job {
    kw_source source;
    const char *folder; /* the caller's working folder, which a relative source name is under */
    kw_compile_options options;
    const char *emit; /* the stage to stop at and return; NULL for a loadable shared object */
    kw_span request;  /* for the interpreter; see interpretation.h */
    kw_span
        weights; /* a bundle (weights/bundle.h), for the interpreter and for what must hold them */
} kw_job;

/* Encodes all but the source's bytes, which may be large and follow on their own. Two jobs with
 * equal encodings and equal sources give the same output on the same machine. */
void kw_job_encode(const kw_job *job, kw_text *out);

/* `bytes` is an encoded job followed by its source. False if it is damaged. */
bool kw_job_decode(kw_span bytes, kw_arena *arena, kw_job *job);

/* From a job that reports, any number of these come before the reply. */
#define KW_PROGRESS_MARK UINT64_MAX /* where a reply has the size of its output */
typedef struct kw_progress_message {
    uint64_t mark;
    char activity[56]; /* it ends in a NUL */
} kw_progress_message;

/* The compiler's answer: the size of its output, or why there is none. */
void kw_reply_encode(const kw_error *error, uint64_t output_size, kw_text *out);

/* `bytes` is an encoded reply followed by the output, whose place is stored in `output`. */
kw_error *kw_reply_decode(kw_span bytes, kw_span *output);

#endif
