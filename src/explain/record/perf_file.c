/* What `perf record` writes, in each of its forms:
 *
 *     a file      a header, the events with their ids, the records, and a section for each feature
 *     a pipe      a short header and records, the first of which hold the events and the features
 *     a folder    such a file named `data`, and more records in `data.0`, `data.1` and so on
 *
 * The records are walked twice. The first walk keeps no sample, so that a recording that is too
 * large is refused before it takes any memory. */
#include "explain/record/perf_records.h"

#include "base/bits.h"
#include "base/error.h"
#include "explain/code/files.h"
#include "explain/record/perf_stream.h"

#include <unistd.h>

enum { FEATURE_BUILD_ID = 2, FEATURE_ARCHITECTURE = 6, FEATURE_FOLDER = 24 };
enum { RECORD_EVENT = 64, RECORD_BUILD_ID = 67, RECORD_FEATURE = 80, HAS_ID_SIZE = 1 << 15 };
enum { PIPE_HEADER_SIZE = 16, MOST_SAMPLES = 10000000, MOST_OTHERS = 2000000, MOST_IDS = 1 << 20 };

typedef struct section {
    uint64_t offset, size;
} section;

typedef struct file_header {
    char magic[8];
    uint64_t size, event_size;
    section events, records, unused;
    uint64_t features;
} file_header;

typedef struct perf_file {
    kw_perf_reader reader;
    KW_VEC(kw_span) parts; /* of records; all but the first are files that were mapped */
    size_t events, samples, others;
} perf_file;

static bool slice(kw_span file, section part, kw_span *content) {
    if (part.offset > file.size || part.size > file.size - part.offset)
        return false;
    *content = (kw_span){file.data + part.offset, part.size};
    return true;
}

/* Empty if the file lacks it. */
static kw_span feature(kw_span file, const file_header *header, unsigned number) {
    section part = {header->records.offset + header->records.size +
                        kw_count_bits(header->features & (kw_bit(number) - 1)) * sizeof part,
                    sizeof part};
    kw_span content = {"", 0}, entry;
    if (header->features >> number & 1 && slice(file, part, &entry)) {
        kw_perf_take(&entry, &part, sizeof part);
        slice(file, part, &content);
    }
    return content;
}

/* Where a CPU has two kinds of core, perf makes an event for each, and names the kind in the high
 * half of its configuration. */
static bool is_twin(const struct perf_event_attr *a, const struct perf_event_attr *b) {
    return a->type == PERF_TYPE_HARDWARE && b->type == a->type && a->config != b->config &&
           (uint32_t)a->config == (uint32_t)b->config && a->sample_type == b->sample_type;
}

/* The first counts, though perf may put one before the user's that only tracks what is mapped. */
static void add_event(perf_file *file, kw_span description, kw_span ids) {
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    kw_perf_reader *reader = &file->reader;
    struct perf_event_attr event;
    kw_perf_take(&description, &event, sizeof event);
    file->events++;
    if ((event.type == PERF_TYPE_SOFTWARE && event.config == PERF_COUNT_SW_DUMMY) ||
        (event.sample_type & needed) != needed)
        return;
    if (!reader->event.sample_type)
        reader->event = event;
    else if (!is_twin(&reader->event, &event))
        return;
    for (uint64_t id; ids.size && reader->ids.count < MOST_IDS; kw_vec_push(&reader->ids, id))
        kw_perf_take(&ids, &id, sizeof id);
}

static kw_error *read_events(kw_span bytes, const file_header *header, perf_file *file) {
    kw_span events;
    if (header->event_size <= sizeof(section) || !slice(bytes, header->events, &events))
        return kw_error_create(KW_ERROR_INPUT, "the recording's list of events is damaged");
    while (events.size >= header->event_size) {
        kw_span description = {events.data, header->event_size - sizeof(section)}, ids = {0};
        section place;
        kw_perf_take(&events, NULL, description.size);
        kw_perf_take(&events, &place, sizeof place);
        slice(bytes, place, &ids);
        add_event(file, description, ids);
    }
    return NULL;
}

static kw_error *survey_record(void *context, struct perf_event_header header, kw_span record) {
    perf_file *file = context;
    kw_span body = {record.data + sizeof header, record.size - sizeof header};
    uint32_t words[2]; /* an event's type and size, or a feature's number */
    kw_perf_take(&(kw_span){body.data, body.size}, words, sizeof words);
    if (header.type == RECORD_EVENT && words[1] <= body.size)
        add_event(file, (kw_span){body.data, words[1]},
                  (kw_span){body.data + words[1], body.size - words[1]});
    if (header.type == RECORD_FEATURE && words[0] == FEATURE_ARCHITECTURE)
        file->reader.is_x86 = kw_span_find(body, "x86_64");
    file->samples += header.type == PERF_RECORD_SAMPLE;
    file->others += header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2 ||
                    header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_COMM ||
                    header.type == RECORD_BUILD_ID;
    if (file->samples > MOST_SAMPLES)
        return kw_error_create(KW_ERROR_LIMIT,
                               "a recording has at most %d samples; record with a lower -F",
                               MOST_SAMPLES);
    if (file->others > MOST_OTHERS)
        return kw_error_create(KW_ERROR_LIMIT, "a recording has at most %d mappings and tasks",
                               MOST_OTHERS);
    return NULL;
}

static kw_error *read_build_id(void *context, struct perf_event_header header, kw_span record) {
    kw_recording *recording = ((perf_file *)context)->reader.recording;
    struct {
        struct perf_event_header header;
        uint32_t process;
        char id[20];
        uint8_t id_size, unused[3];
    } entry;
    kw_perf_take(&record, &entry, sizeof entry);
    if (!memchr(record.data, '\0', record.size))
        return NULL;
    uint32_t number = kw_recording_file(recording, record.data, 0);
    size_t size = header.misc & HAS_ID_SIZE ? entry.id_size : sizeof entry.id;
    recording->files.items[number].build_id =
        (kw_span){kw_arena_copy(&recording->arena, entry.id, sizeof entry.id, 1),
                  KW_MIN(size, sizeof entry.id)};
    return NULL;
}

static kw_error *read_record(void *context, struct perf_event_header header, kw_span record) {
    if (header.type == RECORD_BUILD_ID)
        return read_build_id(context, header, record);
    kw_perf_read_record(&((perf_file *)context)->reader, record);
    return NULL;
}

static void read_clock(const struct perf_event_attr *event, kw_recording *recording) {
    bool counts_time =
        event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
    if (counts_time && event->sample_period &&
        (!event->freq || event->sample_type & PERF_SAMPLE_PERIOD))
        recording->period =
            event->freq ? 1 / (double)event->sample_freq : (double)event->sample_period / 1e9;
    uint64_t first = UINT64_MAX, last = 0;
    KW_EACH (sampled, &recording->events) {
        if (sampled->kind == KW_EVENT_SAMPLE) {
            first = KW_MIN(first, sampled->time);
            last = KW_MAX(last, sampled->time);
        }
    }
    recording->seconds = last > first ? (double)(last - first) / 1e9 : 0;
}

/* A thread that had no samples leaves an empty file. */
static void map_siblings(const char *path, perf_file *file) {
    for (bool exists = true; exists;) {
        char *sibling = kw_format("%s.%zu", path, file->parts.count - 1);
        if ((exists = access(sibling, F_OK) == 0))
            kw_vec_push(&file->parts, kw_map_file(sibling));
        free(sibling);
    }
}

static kw_error *read_header(kw_source source, perf_file *file) {
    kw_span bytes = source.bytes;
    file_header header;
    kw_perf_take(&(kw_span){bytes.data, bytes.size}, &header, sizeof header);
    if (header.size == PIPE_HEADER_SIZE) {
        kw_perf_take(&bytes, NULL, PIPE_HEADER_SIZE);
        kw_vec_push(&file->parts, bytes);
        return NULL;
    }
    KW_TRY(read_events(bytes, &header, file));
    file->reader.is_x86 = kw_span_find(feature(bytes, &header, FEATURE_ARCHITECTURE), "x86_64");

    /* perf writes the size last, so one that was killed has none. */
    section records = header.records;
    records.offset = KW_MIN(records.offset, bytes.size);
    if (!records.size || records.size > bytes.size - records.offset)
        records.size = bytes.size - records.offset;
    kw_vec_push(&file->parts, (kw_span){bytes.data + records.offset, records.size});
    if (header.features & kw_bit(FEATURE_FOLDER))
        map_siblings(source.name, file);
    return kw_perf_walk(feature(bytes, &header, FEATURE_BUILD_ID),
                        &(kw_perf_visitor){read_build_id, file});
}

static kw_error *walk_parts(const perf_file *file, kw_perf_visitor *visitor) {
    KW_EACH (part, &file->parts)
        if (part->size)
            KW_TRY(kw_perf_walk(*part, visitor));
    return NULL;
}

static kw_error *read_file(kw_source source, perf_file *file) {
    kw_perf_reader *reader = &file->reader;
    if (!kw_span_starts_with(source.bytes, KW_PERF_MAGIC))
        return kw_error_create(KW_ERROR_INPUT, "this is no recording of `perf record`");
    KW_TRY(read_header(source, file));
    KW_TRY(walk_parts(file, &(kw_perf_visitor){survey_record, file}));
    if (!reader->event.sample_type)
        return kw_error_create(KW_ERROR_INPUT, "the recording has no event that samples addresses");
    if (file->events == 1) /* and then samples do not say whose they are */
        reader->ids.count = 0;
    if (reader->ids.count)
        qsort(reader->ids.items, reader->ids.count, sizeof(uint64_t), kw_perf_compare_ids);

    kw_perf_visitor visitor = {read_record, file};
    kw_vec_reserve(&reader->recording->events, file->samples + file->others);
    KW_TRY(walk_parts(file, &visitor));
    if (visitor.damaged)
        kw_recording_add_note(reader->recording,
                              "The recording is cut short or damaged, so only its start was read.");
    kw_perf_reader_finish(reader);
    reader->recording->has_copied_stacks = reader->event.sample_type & PERF_SAMPLE_STACK_USER;
    read_clock(&reader->event, reader->recording);
    kw_recording_finish(reader->recording);
    return NULL;
}

kw_error *kw_recording_parse(kw_source source, kw_recording **recording) {
    perf_file file = {{ *recording = kw_recording_create(source.name)}};
    kw_error *error = kw_error_locate(read_file(source, &file), (kw_location){source.name});
    for (size_t i = 1; i < file.parts.count; i++)
        kw_unmap_file(file.parts.items[i]);
    kw_vec_destroy(&file.parts);
    kw_vec_destroy(&file.reader.ids);
    if (error) {
        kw_recording_destroy(*recording);
        *recording = NULL;
    }
    return error;
}

kw_error *kw_recording_read(const char *path, kw_recording **recording) {
    *recording = NULL;
    if (access(path, R_OK) != 0)
        return kw_error_from_errno("cannot read %s", path);
    char *inner = kw_format("%s/data", path);
    const char *name = access(inner, F_OK) == 0 ? inner : path;
    kw_span bytes = kw_map_file(name);
    kw_error *error =
        kw_recording_parse((kw_source){name, bytes.size ? bytes : kw_span_of("")}, recording);
    kw_unmap_file(bytes);
    free(inner);
    return error;
}
