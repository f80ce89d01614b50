#include "explain/record/recording.h"

#include "explain/code/files.h"

#include <search.h>

/* The first two files of every recording. */
enum { OPERATING_SYSTEM, UNKNOWN };

enum { RECENT_BITS = 14 };

/* A process's mappings are a list that starts with the latest, which hides any earlier one. A child
 * shares the tail that its parent had. */
typedef struct mapping {
    uint64_t start, size;
    kw_file_place place;
    const struct mapping *earlier;
} mapping;

typedef struct process {
    uint32_t id;
    const mapping *mappings;
} process;

typedef struct lookup {
    const mapping *mappings;
    uint64_t address;
    kw_file_place place;
} lookup;

typedef struct replayer {
    kw_recording *recording;
    void *processes; /* a tree of tsearch's */
    lookup *recent;  /* by a hash of the address */
    kw_arena arena;
} replayer;

typedef struct numbered_path {
    const char *path;
    uint32_t number;
} numbered_path;

/* The keys of the trees are in arenas. */
static void leave_key(void *key) {
    (void)key;
}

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
    tdestroy(recording->files_by_path, leave_key);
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

static int by_path(const void *left, const void *right) {
    return strcmp(((const numbered_path *)left)->path, ((const numbered_path *)right)->path);
}

uint32_t kw_recording_file(kw_recording *recording, const char *path, uint32_t live) {
    if (!*path || strcmp(path, "//anon") == 0)
        return UNKNOWN;
    numbered_path **known = tfind(&(numbered_path){path}, &recording->files_by_path, by_path);
    if (known)
        return (*known)->number;
    kw_sampled_file file = {kw_arena_string(&recording->arena, kw_span_of(path))};
    if (*path == '/' && live) {
        char *rooted = kw_format("/proc/%u/root%s", live, path);
        file.image = kw_map_file(rooted);
        file.image = file.image.size ? file.image : kw_map_file(path);
        free(rooted);
    }
    numbered_path key = {file.path, recording->files.count};
    tsearch(kw_arena_copy(&recording->arena, &key, 1, sizeof key), &recording->files_by_path,
            by_path);
    kw_vec_push(&recording->files, file);
    return key.number;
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

static int by_id(const void *left, const void *right) {
    return COMPARE(((const process *)left)->id, ((const process *)right)->id);
}

static process *find_process(replayer *r, uint32_t id) {
    process key = {id}, **known = tfind(&key, &r->processes, by_id);
    if (known)
        return *known;
    process *added = kw_arena_copy(&r->arena, &key, 1, sizeof key);
    tsearch(added, &r->processes, by_id);
    return added;
}

/* A JIT maps memory without end. That matters only where it hides a file. */
static void add_mapping(replayer *r, process *owner, const kw_process_event *event) {
    mapping next = {event->map.start, event->map.size, event->map.place, owner->mappings};
    bool matters = next.place.file != UNKNOWN;
    for (const mapping *m = owner->mappings; m && !matters; m = m->earlier) {
        if (m->start == next.start && m->size == next.size && m->place.file == UNKNOWN)
            break;
        matters = m->place.file != UNKNOWN &&
                  (m->start - next.start < next.size || next.start - m->start < m->size);
    }
    if (matters)
        owner->mappings = kw_arena_copy(&r->arena, &next, 1, sizeof next);
}

static kw_file_place place_of(const replayer *r, const process *owner, uint64_t address) {
    lookup *recent = &r->recent[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    if (!address)
        return (kw_file_place){OPERATING_SYSTEM};
    if (recent->address == address && recent->mappings == owner->mappings)
        return recent->place;
    const mapping *m = owner->mappings;
    while (m && address - m->start >= m->size)
        m = m->earlier;
    *recent = (lookup){owner->mappings, address, {UNKNOWN}};
    if (m)
        recent->place = (kw_file_place){m->place.file, address - m->start + m->place.offset};
    r->recording->files.items[recent->place.file].is_named = true;
    return recent->place;
}

static void add_sample(const replayer *r, const process *owner, const kw_process_event *event) {
    uint32_t count = event->sample.caller_count;
    kw_file_place *callers =
        count ? kw_arena_alloc(&r->recording->arena, count, sizeof *callers) : NULL;
    for (uint32_t i = 0; i < count; i++)
        callers[i] = place_of(r, owner, event->sample.callers[i] - 1);
    kw_vec_push(&r->recording->samples,
                (kw_program_sample){place_of(r, owner, event->sample.address), event->sample.thread,
                                    count, event->time, (double)KW_MAX(event->sample.weight, 1),
                                    event->sample.registers, callers});
}

static void replay(kw_recording *recording) {
    replayer r = {recording, .recent = kw_alloc(1 << RECENT_BITS, sizeof(lookup))};
    kw_vec_reserve(&recording->samples, recording->events.count);
    KW_EACH (event, &recording->events) {
        process *owner = find_process(&r, event->process);
        if (event->kind == KW_EVENT_SAMPLE)
            add_sample(&r, owner, event);
        else if (event->kind == KW_EVENT_MAP)
            add_mapping(&r, owner, event);
        else
            owner->mappings =
                event->kind == KW_EVENT_FORK ? find_process(&r, event->parent)->mappings : NULL;
    }
    tdestroy(r.processes, leave_key);
    kw_arena_destroy(&r.arena);
    free(r.recent);
}

void kw_recording_finish(kw_recording *recording) {
    if (recording->events.count)
        qsort(recording->events.items, recording->events.count, sizeof(kw_process_event), by_time);
    replay(recording);
    kw_vec_destroy(&recording->events);
    KW_EACH (file, &recording->files)
        if (file->is_named && *file->path == '/' && !file->image.size)
            file->image = kw_map_file(file->path);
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
