#include "explain/record/recording.h"

#include "explain/code/files.h"

/* The first two files of every recording. */
enum { OPERATING_SYSTEM, UNKNOWN };

typedef struct process {
    uint32_t id;
    KW_VEC(const kw_process_event *) maps; /* a later one hides an earlier */
} process;

typedef KW_VEC(process) processes;

kw_recording *kw_recording_create(const char *name) {
    kw_recording *recording = kw_alloc(1, sizeof *recording);
    recording->name = kw_arena_string(&recording->arena, kw_span_of(name));
    recording->exit_status = -1;
    kw_vec_push(&recording->files, (kw_sampled_file){"[operating system]"});
    kw_vec_push(&recording->files, (kw_sampled_file){"[no file]"});
    return recording;
}

void kw_recording_destroy(kw_recording *recording) {
    if (!recording)
        return;
    KW_EACH (file, &recording->files)
        kw_unmap_file(file->image);
    kw_vec_destroy(&recording->events);
    kw_vec_destroy(&recording->files);
    kw_vec_destroy(&recording->samples);
    kw_vec_destroy(&recording->notes);
    kw_arena_destroy(&recording->arena);
    free(recording);
}

void kw_recording_add_note(kw_recording *recording, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    kw_vec_push(&recording->notes, kw_arena_string(&recording->arena, kw_text_span(&text)));
    kw_text_destroy(&text);
}

void kw_recording_add(kw_recording *recording, kw_process_event event) {
    event.order = recording->events.count;
    kw_vec_push(&recording->events, event);
}

uint32_t kw_recording_file(kw_recording *recording, const char *path, uint32_t live) {
    if (!*path || strcmp(path, "//anon") == 0)
        return UNKNOWN;
    KW_EACH (known, &recording->files)
        if (strcmp(known->path, path) == 0)
            return known - recording->files.items;
    kw_sampled_file file = {kw_arena_string(&recording->arena, kw_span_of(path))};
    if (*path == '/' && live) {
        char *rooted = kw_format("/proc/%u/root%s", live, path);
        file.image = kw_map_file(rooted);
        free(rooted);
    }
    if (*path == '/' && !file.image.size)
        file.image = kw_map_file(path);
    kw_vec_push(&recording->files, file);
    return recording->files.count - 1;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_time(const void *left, const void *right) {
    const kw_process_event *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

static int by_thread(const void *left, const void *right) {
    const kw_program_sample *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time, b->time);
}

/* The latest are the likeliest to be alive. Finding one may move the others. */
static process *find_process(processes *all, uint32_t id) {
    for (size_t i = all->count; i-- > 0;)
        if (all->items[i].id == id)
            return &all->items[i];
    kw_vec_push(all, (process){id});
    return &all->items[all->count - 1];
}

static kw_file_place place_of(const process *owner, uint64_t address) {
    for (size_t i = owner->maps.count; address && i-- > 0;) {
        const kw_process_event *event = owner->maps.items[i];
        if (address - event->map.start < event->map.size)
            return (kw_file_place){event->map.place.file,
                                   address - event->map.start + event->map.place.offset};
    }
    return (kw_file_place){address ? UNKNOWN : OPERATING_SYSTEM};
}

static void add_sample(kw_recording *recording, const process *owner,
                       const kw_process_event *event) {
    uint32_t count = event->sample.caller_count;
    kw_file_place *callers =
        count ? kw_arena_alloc(&recording->arena, count, sizeof *callers) : NULL;
    for (uint32_t i = 0; i < count; i++)
        callers[i] = place_of(owner, event->sample.callers[i] - 1);
    kw_vec_push(&recording->samples,
                (kw_program_sample){place_of(owner, event->sample.address), event->sample.thread,
                                    count, event->time, (double)KW_MAX(event->sample.weight, 1),
                                    event->sample.registers, callers});
}

static void replay(kw_recording *recording) {
    processes all = {0};
    KW_EACH (event, &recording->events) {
        process parent =
            event->kind == KW_EVENT_FORK ? *find_process(&all, event->parent) : (process){0};
        process *owner = find_process(&all, event->process);
        if (event->kind == KW_EVENT_SAMPLE) {
            add_sample(recording, owner, event);
        } else if (event->kind == KW_EVENT_MAP) {
            kw_vec_push(&owner->maps, event);
        } else if (event->kind == KW_EVENT_EXEC || parent.id != owner->id) {
            owner->maps.count = 0;
            KW_EACH (map, &parent.maps)
                kw_vec_push(&owner->maps, *map);
        }
    }
    KW_EACH (done, &all)
        kw_vec_destroy(&done->maps);
    kw_vec_destroy(&all);
}

void kw_recording_finish(kw_recording *recording) {
    if (recording->events.count)
        qsort(recording->events.items, recording->events.count, sizeof(kw_process_event), by_time);
    replay(recording);
    kw_vec_destroy(&recording->events);
    if (!recording->samples.count)
        return;
    qsort(recording->samples.items, recording->samples.count, sizeof(kw_program_sample), by_thread);
    double total = 0;
    KW_EACH (sample, &recording->samples) {
        total += sample->share;
        recording->threads +=
            sample == recording->samples.items || sample[-1].thread != sample->thread;
    }
    KW_EACH (sample, &recording->samples)
        recording->files.items[sample->place.file].share += sample->share /= total;
    if (recording->period > 0) /* then a weight is in nanoseconds */
        recording->busy_seconds = total / 1e9;
}
