#include "engine/client.h"

#include "base/error.h"
#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/process.h"
#include "engine/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char compiler_part[] = "libexec/kernwright/compiler";

static struct {
    pthread_mutex_t lock;
    pid_t process; /* 0 while there is none */
    int socket;
    struct stat folder; /* its working folder, which was the caller's when it started */
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_idle(void) {
    pthread_mutex_lock(&idle.lock);
}

static void unlock_idle(void) {
    pthread_mutex_unlock(&idle.lock);
}

/* A forked child starts a compiler of its own, so that each ends with the process it serves. */
static void disown_idle(void) {
    if (idle.process)
        close(idle.socket);
    idle.process = 0;
    unlock_idle();
}

static void guard_forks(void) {
    pthread_atfork(lock_idle, unlock_idle, disown_idle);
}

/* LLVM makes millions of small allocations, which huge pages and a deep thread cache speed up. Only
 * the environment can ask glibc for those. */
#define HEAP_TUNING                                                                                \
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:"                         \
    "glibc.malloc.tcache_count=30000"

static kw_error *spawn(const char *path, int socket) {
    const char *seconds = getenv("KERNWRIGHT_COMPILE_SECONDS");
    char *limit = seconds ? kw_format("KERNWRIGHT_COMPILE_SECONDS=%s", seconds) : NULL;
    kw_error *error = kw_spawn(path, socket, (char *[]){HEAP_TUNING, limit, NULL}, &idle.process);
    free(limit);
    return error;
}

static bool open_socket_pair(int type, int ends[2]) {
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    ends[0] = kw_fd_private(ends[0]);
    ends[1] = kw_fd_private(ends[1]);
    if (ends[0] >= 0 && ends[1] >= 0)
        return true;
    for (int i = 0; i < 2; i++)
        if (ends[i] >= 0)
            close(ends[i]);
    return false;
}

static kw_error *start_idle(void) {
    char *path;
    KW_TRY(kw_home_find(compiler_part, &path));
    int ends[2];
    kw_error *error;
    if (open_socket_pair(SOCK_SEQPACKET, ends)) {
        error = spawn(path, ends[1]);
        idle.socket = ends[0];
        close(ends[1]);
        if (error)
            close(ends[0]);
    } else {
        error = kw_error_from_errno("cannot start %s", path);
    }
    if (error)
        idle.process = 0;
    free(path);
    return error;
}

static bool send_opening(int socket, kw_job_opening opening) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof opening.descriptors)];
    } control = {.bytes = {0}};
    size_t size = (opening.descriptors.source < 0 ? 1 : 2) * sizeof(int);
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &opening.descriptors, size);
    struct msghdr message = {.msg_iov = &(struct iovec){&opening.reports, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == 1;
}

/* Hands the job to the idle compiler, replacing one that has died, or that would look for a
 * source's relative paths in a folder that the caller has left. */
static kw_error *start_job(kw_job_opening opening) {
    struct stat here = {0};
    stat(".", &here);
    if (idle.process) {
        if (here.st_dev == idle.folder.st_dev && here.st_ino == idle.folder.st_ino &&
            send_opening(idle.socket, opening))
            return NULL;
        shutdown(idle.socket, SHUT_RDWR);
        close(idle.socket);
        TEMP_FAILURE_RETRY(waitpid(idle.process, NULL, 0));
        idle.process = 0;
    }
    KW_TRY(start_idle());
    idle.folder = here;
    if (!send_opening(idle.socket, opening))
        return kw_error_create(
            KW_ERROR_SYSTEM, "the compiler was killed as it started, as by a low limit on memory");
    return NULL;
}

/* Stops early if the job has ended, whose reply then tells why. */
static void send_all(int stream, kw_span bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t sent = send(stream, bytes.data + done, bytes.size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return;
        done += KW_MAX(sent, 0);
    }
}

/* Takes the notes of progress that come before the reply. If the caller gives up, closing the
 * stream ends the job. */
static kw_error *await_reply(int stream, kw_progress_report *progress) {
    enum { ASKING_MS = 100 };
    const kw_module_options *options = progress->options;
    kw_progress_message last = {.activity = "reading the source"}, next;
    while (options->gives_up || options->shows_progress) {
        if (poll(&(struct pollfd){stream, POLLIN}, 1, ASKING_MS) > 0) {
            if (recv(stream, &next, sizeof next, MSG_PEEK) != sizeof next ||
                next.mark != KW_PROGRESS_MARK)
                break;
            recv(stream, &last, sizeof last, 0);
        }
        KW_TRY(kw_progress_note(progress, last.activity));
    }
    return NULL;
}

static kw_error *converse(int stream, const kw_job *job, const kw_module_options *options,
                          kw_text *output) {
    kw_progress_report progress = kw_progress_begin(options);
    kw_text request = {0};
    kw_job_encode(job, &request);
    send_all(stream, kw_text_span(&request));
    kw_text_destroy(&request);
    send_all(stream, job->source.bytes);
    shutdown(stream, SHUT_WR);
    kw_error *interruption = await_reply(stream, &progress);
    kw_progress_end(&progress);
    KW_TRY(interruption);

    /* A job that dies with input unread resets the stream; what it managed to say still counts. */
    kw_error *error = kw_fd_read_all(stream, "the compiler's output", SIZE_MAX, output);
    if (error && error->kind == KW_ERROR_LIMIT)
        return error;
    kw_error_destroy(error);

    kw_span content;
    KW_TRY(kw_reply_decode(kw_text_span(output), &content));
    memmove(output->data, content.data, content.size + 1);
    output->size = content.size;
    return NULL;
}

kw_error *kw_compiler_run(const kw_job *job, int source, const kw_module_options *options,
                          kw_text *output) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);

    /* The lock keeps a fork from inheriting the job's end, which would hide the job's exit. */
    int ends[2];
    lock_idle();
    if (!open_socket_pair(SOCK_STREAM, ends)) {
        unlock_idle();
        return kw_error_from_errno("cannot reach the compiler");
    }
    kw_error *error = start_job((kw_job_opening){{ends[1], source}, options->shows_progress});
    close(ends[1]);
    unlock_idle();

    if (!error)
        error = converse(ends[0], job, options, output);
    close(ends[0]);
    return kw_error_locate(error, (kw_location){job->source.name});
}

/* lld puts the build ID, a hash of the whole program, right after the program headers. */
kw_error *kw_compiler_identity(kw_text *identity) {
    enum { HEADERS_SIZE = 1024 };
    char *path;
    KW_TRY(kw_home_find(compiler_part, &path));
    kw_error *error = NULL;
    int fd = kw_fd_private(open(path, O_RDONLY | O_CLOEXEC));
    if (fd >= 0 && read(fd, kw_text_reserve(identity, HEADERS_SIZE), HEADERS_SIZE) == HEADERS_SIZE)
        identity->size += HEADERS_SIZE;
    else
        error = kw_error_from_errno("cannot read %s", path);
    if (fd >= 0)
        close(fd);
    free(path);
    return error;
}
