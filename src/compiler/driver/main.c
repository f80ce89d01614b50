/* The compiler process. It waits for jobs (format/job.h) and forks for each, so that every job
 * starts from clean LLVM state and a crash harms no other. */
#include "base/file.h"
#include "compiler/answer.h"
#include "compiler/driver/compile.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* False once the library has gone. */
static bool receive_opening(kw_job_opening *opening) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof opening->descriptors)];
    } control;
    *opening = (kw_job_opening){{-1, -1}};
    struct msghdr message = {.msg_iov = &(struct iovec){&opening->reports, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (TEMP_FAILURE_RETRY(recvmsg(STDIN_FILENO, &message, 0)) == 1 && CMSG_FIRSTHDR(&message))
        memcpy(&opening->descriptors, CMSG_DATA(&control.header),
               control.header.cmsg_len - CMSG_LEN(0));
    return opening->descriptors.stream >= 0;
}

/* The parsers want a NUL after the end, which a page of zeros gives where the file's last is full.
 */
static kw_error *map_source(int fd, kw_span *source) {
    struct stat status;
    char *start = fstat(fd, &status) != 0 ? MAP_FAILED
                                          : mmap(NULL, status.st_size + 1, PROT_READ,
                                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED ||
        mmap(start, status.st_size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
        return kw_error_from_errno("cannot map the source");
    *source = (kw_span){start, status.st_size};
    return NULL;
}

/* Once the request is read, the only news on the stream is that the caller has gone. That raises
 * SIGIO, which ends the job. */
static void end_with_caller(int stream) {
    signal(SIGIO, SIG_DFL);
    fcntl(stream, F_SETOWN, getpid());
    fcntl(stream, F_SETFL, O_ASYNC);
    if (poll(&(struct pollfd){.fd = stream}, 1, 0) != 0)
        _exit(1);
}

static _Noreturn void run_job(kw_job_opening opening) {
    int stream = opening.descriptors.stream;
    close(STDIN_FILENO);
    signal(SIGCHLD, SIG_DFL);
    kw_answer_to(stream);

    kw_text request = {0}, output = {0};
    kw_arena arena = {0};
    kw_job job;
    kw_error *error = kw_fd_read_all(stream, "the source", SIZE_MAX, &request);
    if (!error && !kw_job_decode(kw_text_span(&request), &arena, &job))
        error = kw_error_create(KW_ERROR_INTERNAL, "the compiler got a damaged request");
    if (!error && opening.descriptors.source >= 0)
        error = map_source(opening.descriptors.source, &job.source.bytes);
    if (!error) {
        end_with_caller(stream);
        if (opening.reports)
            kw_report_activities();
        error = kw_compile_job(&job, &output);
    }
    kw_answer(error, kw_text_span(&output));
}

int main(void) {
    if (isatty(STDIN_FILENO)) {
        fputs("This program serves libkernwright. To compile a file, use `kernwright run`.\n",
              stderr);
        return 2;
    }
    signal(SIGCHLD, SIG_IGN);
    for (kw_job_opening opening; receive_opening(&opening);) {
        pid_t job = fork();
        if (job == 0)
            run_job(opening);
        if (job < 0) {
            kw_text reply = {0};
            kw_error *error = kw_error_from_errno("cannot start a compile");
            kw_reply_encode(error, 0, &reply);
            send(opening.descriptors.stream, reply.data, reply.size, MSG_NOSIGNAL);
            kw_error_destroy(error);
            kw_text_destroy(&reply);
        }
        close(opening.descriptors.stream);
        if (opening.descriptors.source >= 0)
            close(opening.descriptors.source);
    }
    return 0;
}
