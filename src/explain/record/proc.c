#include "explain/record/proc.h"

#include "base/file.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST_PATH = 64, LARGEST_FILE = 64 << 20 };

/* For kw_text_destroy. */
static kw_text read_entry(uint32_t task, const char *name) {
    char path[LONGEST_PATH];
    kw_text content = {0};
    snprintf(path, sizeof path, "/proc/%u/task/%u/%s", task, task, name);
    kw_error_destroy(kw_file_read(path, LARGEST_FILE, &content));
    return content;
}

static kw_task_ids list_numbers(const char *path) {
    kw_task_ids numbers = {0};
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (*entry->d_name > '0' && *entry->d_name <= '9')
            kw_vec_push(&numbers, strtoul(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    return numbers;
}

typedef struct task_status {
    char state;
    uint32_t parent;
    uint64_t system_ticks;
} task_status;

/* They follow the name, which may hold anything. */
static task_status read_status(uint32_t task) {
    enum { PARENT = 4, SYSTEM_TICKS = 15 }; /* as proc(5) numbers the fields */
    kw_text content = read_entry(task, "stat");
    char *rest = strrchr(kw_text_string(&content), ')');
    task_status status = {rest && rest[1] ? rest[2] : '\0'};
    if (status.state) {
        status.parent = strtoul(rest + 3, &rest, 10);
        for (int field = PARENT; field < SYSTEM_TICKS; field++)
            status.system_ticks = strtoull(rest, &rest, 10);
    }
    kw_text_destroy(&content);
    return status;
}

char kw_task_state(uint32_t task) {
    return read_status(task).state;
}

uint64_t kw_task_system_time(uint32_t task) {
    return read_status(task).system_ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

kw_task_ids kw_process_family(uint32_t process) {
    kw_task_ids all = list_numbers("/proc"), family = {0};
    uint32_t *parents = kw_alloc(all.count, sizeof *parents);
    for (size_t i = 0; i < all.count; i++)
        parents[i] = read_status(all.items[i]).parent;
    kw_vec_push(&family, process);
    for (size_t next = 0; next < family.count; next++) {
        for (size_t i = 0; i < all.count; i++) {
            if (parents[i] == family.items[next]) {
                kw_vec_push(&family, all.items[i]);
                parents[i] = 0;
            }
        }
    }
    free(parents);
    kw_vec_destroy(&all);
    return family;
}

kw_task_ids kw_process_threads(uint32_t process) {
    char path[LONGEST_PATH];
    snprintf(path, sizeof path, "/proc/%u/task", process);
    return list_numbers(path);
}

kw_task_times kw_task_times_of(uint32_t task) {
    kw_text content = read_entry(task, "schedstat");
    char *rest;
    kw_task_times times = {strtoull(kw_text_string(&content), &rest, 10)};
    times.waiting = strtoull(rest, NULL, 10);
    kw_text_destroy(&content);
    return times;
}

kw_task_times kw_process_times(uint32_t process) {
    kw_task_times total = {0};
    KW_EACH_OF (thread, kw_process_threads(process)) {
        kw_task_times times = kw_task_times_of(*thread);
        total.running += times.running;
        total.waiting += times.waiting;
    }
    return total;
}

/* "7f00-7f80 r-xp 0001000 08:01 1234    /usr/lib/libz.so" */
void kw_record_maps(kw_recording *recording, uint32_t process, uint64_t time) {
    kw_text content = read_entry(process, "maps");
    if (content.size)
        kw_recording_add(recording, (kw_process_event){KW_EVENT_EXEC, process, time});
    for (kw_span rest = kw_text_span(&content), line; kw_span_next(&rest, '\n', &line);) {
        kw_span fields[5] = {0};
        for (size_t i = 0; i < KW_COUNT(fields); i++)
            kw_span_next(&line, ' ', &fields[i]);
        if (!fields[4].size || !memchr(fields[1].data, 'x', fields[1].size))
            continue;
        char *end, *path = kw_format("%.*s", KW_SPAN_ARGS(kw_span_trim(line)));
        kw_process_event event = {KW_EVENT_MAP, process, time};
        event.map.start = strtoull(fields[0].data, &end, 16);
        event.map.size = strtoull(end + 1, NULL, 16) - event.map.start;
        event.map.place = (kw_file_place){kw_recording_file(recording, path, process),
                                          strtoull(fields[2].data, NULL, 16)};
        kw_recording_add(recording, event);
        free(path);
    }
    kw_text_destroy(&content);
}
