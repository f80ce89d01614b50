/* An event that children inherit can have a buffer only if it is tied to a CPU. So each thread gets
 * an event on each CPU, and those of one CPU share a buffer. The clock is a timer, and no counter.
 */
#include "explain/record/samplers.h"

#include "base/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 << 10 }; /* half of what any user may lock for each CPU */

static size_t mapped_size(void) {
    return BUFFER_BYTES + (size_t)sysconf(_SC_PAGESIZE);
}

static struct perf_event_attr describe_event(double period, bool on_exec, bool stacks) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = (uint64_t)(period * 1e9),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       (stacks ? PERF_SAMPLE_CALLCHAIN : 0),
        .disabled = on_exec,
        .enable_on_exec = on_exec,
        .inherit = 1,
        .exclude_hv = 1,
        .exclude_callchain_kernel = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = BUFFER_BYTES / 2,
    };
#ifdef __x86_64__
    event.sample_type |= PERF_SAMPLE_REGS_USER;
    event.sample_regs_user = KW_PERF_REGISTERS;
#endif
    return event;
}

/* As with perf, time in the operating system counts if the user may see it. */
static int open_event(struct perf_event_attr *event, uint32_t thread, int cpu) {
    int fd = (int)syscall(SYS_perf_event_open, event, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0 || errno != EACCES || event->exclude_kernel)
        return kw_fd_private(fd);
    event->exclude_kernel = 1;
    return open_event(event, thread, cpu);
}

/* A thread may have ended, and a CPU may be offline. */
static bool cover_cpu(kw_perf_sampler *sampler, const kw_task_ids *threads, int cpu) {
    int first = -1;
    KW_EACH (thread, threads) {
        int fd = open_event(&sampler->reader.event, *thread, cpu);
        if (fd < 0 && (errno == ESRCH || errno == ENODEV))
            continue;
        if (fd < 0)
            return false;
        kw_vec_push(&sampler->events, fd);
        if (first >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, first) != 0)
            return false;
        if (first >= 0)
            continue;
        void *buffer = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, first = fd, 0);
        if (buffer == MAP_FAILED)
            return false;
        kw_vec_push(&sampler->buffers, buffer);
        kw_vec_push(&sampler->watched, (struct pollfd){fd, POLLIN});
    }
    return true;
}

bool kw_perf_sampler_open(kw_recording *recording, const kw_task_ids *threads, bool on_exec,
                          bool stacks, kw_perf_sampler *sampler) {
    *sampler = (kw_perf_sampler){{recording, describe_event(recording->period, on_exec, stacks),
                                  .is_live = true, .is_x86 = true}};
    bool opened = true;
    for (int cpu = 0; opened && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        opened = cover_cpu(sampler, threads, cpu);
    kw_vec_push(&sampler->watched, (struct pollfd){-1, POLLIN});
    if (opened && sampler->buffers.count)
        return true;
    int refusal = errno;
    kw_perf_sampler_close(sampler);
    errno = refusal;
    return false;
}

/* A record may wrap round the buffer's end, but its header cannot. */
static void drain(kw_perf_reader *reader, struct perf_event_mmap_page *buffer) {
    const char *ring = (const char *)buffer + buffer->data_offset;
    uint64_t head = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE), tail = buffer->data_tail;
    kw_text record = {0};
    while (tail < head) {
        struct perf_event_header header;
        size_t at = tail % BUFFER_BYTES;
        memcpy(&header, ring + at, sizeof header);
        size_t before_end = KW_MIN(header.size, BUFFER_BYTES - at);
        record.size = 0;
        kw_text_append(&record, ring + at, before_end);
        kw_text_append(&record, ring, header.size - before_end);
        kw_perf_read_record(reader, kw_text_span(&record));
        tail += header.size;
    }
    __atomic_store_n(&buffer->data_tail, tail, __ATOMIC_RELEASE);
    kw_text_destroy(&record);
}

/* An event whose thread has ended hangs up for good, though its buffer still serves the others. */
void kw_perf_sampler_work(kw_perf_sampler *sampler, int wake) {
    sampler->watched.items[sampler->buffers.count].fd = wake;
    poll(sampler->watched.items, sampler->watched.count, KW_SAMPLING_TURN_MS);
    KW_EACH (watched, &sampler->watched)
        watched->fd = watched->revents & POLLHUP ? -1 : watched->fd;
    KW_EACH (buffer, &sampler->buffers)
        drain(&sampler->reader, *buffer);
}

void kw_perf_sampler_close(kw_perf_sampler *sampler) {
    KW_EACH (buffer, &sampler->buffers) {
        drain(&sampler->reader, *buffer);
        munmap(*buffer, mapped_size());
    }
    KW_EACH (fd, &sampler->events)
        close(*fd);
    kw_perf_reader_finish(&sampler->reader);
    kw_vec_destroy(&sampler->events);
    kw_vec_destroy(&sampler->watched);
    kw_vec_destroy(&sampler->buffers);
}
