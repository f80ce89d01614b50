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
#include <sys/socket.h>
#include <unistd.h>

/* The next job's stream, or -1 once the library has gone. */
static int receive_stream(bool *reports) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){reports, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int stream = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(STDIN_FILENO, &message, 0)) == 1 && CMSG_FIRSTHDR(&message))
        memcpy(&stream, CMSG_DATA(&control.header), sizeof stream);
    return stream;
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

static _Noreturn void run_job(int stream, bool reports) {
    close(STDIN_FILENO);
    signal(SIGCHLD, SIG_DFL);
    kw_answer_to(stream);

    kw_text request = {0}, output = {0};
    kw_arena arena = {0};
    kw_job job;
    kw_error *error = kw_fd_read_all(stream, "the source", SIZE_MAX, &request);
    if (!error && !kw_job_decode(kw_text_span(&request), &arena, &job))
        error = kw_error_create(KW_ERROR_INTERNAL, "the compiler got a damaged request");
    if (!error) {
        end_with_caller(stream);
        if (reports)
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
    bool reports = false;
    for (int stream; (stream = receive_stream(&reports)) >= 0; close(stream)) {
        pid_t job = fork();
        if (job == 0)
            run_job(stream, reports);
        if (job < 0) {
            kw_text reply = {0};
            kw_error *error = kw_error_from_errno("cannot start a compile");
            kw_reply_encode(error, 0, &reply);
            send(stream, reply.data, reply.size, MSG_NOSIGNAL);
            kw_error_destroy(error);
            kw_text_destroy(&reply);
        }
    }
    return 0;
}
