/* The file of `perf record`: a header, the events with their ids, the records, and then a section
 * for each feature that the header names. */
#include "explain/record/perf_records.h"

#include "base/bits.h"
#include "base/error.h"
#include "explain/code/files.h"

#include <unistd.h>

enum {
    FEATURE_BUILD_ID = 2,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMPRESSED = 27,
    FEATURE_FOLDER = 24
};
enum { RECORD_TRACE = 71, HAS_ID_SIZE = 1 << 15 };

typedef struct section {
    uint64_t offset, size;
} section;

typedef struct file_header {
    char magic[8];
    uint64_t size, event_size;
    section events, records, unused;
    uint64_t features;
} file_header;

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

/* perf may put an event before the user's that only tracks what is mapped. */
static kw_error *choose_event(kw_span file, const file_header *header, kw_perf_reader *reader) {
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    kw_span events;
    if (header->event_size <= sizeof(section) || !slice(file, header->events, &events))
        return kw_error_create(KW_ERROR_INPUT, "the recording's list of events is damaged");
    for (bool several = events.size > header->event_size; events.size >= header->event_size;) {
        size_t size = header->event_size - sizeof(section);
        section ids;
        kw_perf_take(&(kw_span){events.data, size}, &reader->event, sizeof reader->event);
        kw_perf_take(&events, NULL, size);
        kw_perf_take(&events, &ids, sizeof ids);
        if (reader->event.type == PERF_TYPE_SOFTWARE && reader->event.config == PERF_COUNT_SW_DUMMY)
            continue;
        if (several)
            slice(file, ids, &reader->ids);
        if ((reader->event.sample_type & needed) == needed)
            return NULL;
    }
    return kw_error_create(KW_ERROR_INPUT, "the recording has no event that samples addresses");
}

/* False if they end within one. */
static bool next_record(kw_span *rest, struct perf_event_header *header, kw_span *record) {
    kw_perf_take(&(kw_span){rest->data, rest->size}, header, sizeof *header);
    if (header->size < sizeof *header || header->size > rest->size)
        return false;
    *record = (kw_span){rest->data, header->size};
    kw_perf_take(rest, NULL, header->size);
    return true;
}

static void read_build_ids(kw_span rest, kw_recording *recording) {
    struct perf_event_header header;
    for (kw_span record; next_record(&rest, &header, &record);) {
        struct {
            struct perf_event_header header;
            uint32_t process;
            char id[20];
            uint8_t id_size, unused[3];
        } entry;
        kw_perf_take(&record, &entry, sizeof entry);
        kw_span path = {record.data, strnlen(record.data, record.size)};
        size_t size = header.misc & HAS_ID_SIZE ? entry.id_size : sizeof entry.id;
        KW_EACH (file, &recording->files)
            if (kw_span_is(path, file->path))
                file->build_id =
                    (kw_span){kw_arena_copy(&recording->arena, entry.id, sizeof entry.id, 1),
                              KW_MIN(size, sizeof entry.id)};
    }
}

static void read_records(kw_span rest, kw_perf_reader *reader) {
    struct perf_event_header header;
    for (kw_span record; next_record(&rest, &header, &record);) {
        kw_perf_read_record(reader, record);
        uint64_t words[2]; /* the second of a trace's is the size of what follows it */
        kw_perf_take(&record, words, sizeof words);
        kw_perf_take(&rest, NULL, header.type == RECORD_TRACE ? words[1] : 0);
    }
    if (rest.size)
        kw_recording_add_note(reader->recording,
                              "The recording is cut short or damaged, so only its start was read.");
    kw_perf_reader_finish(reader);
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

static kw_error *read_file(kw_span file, kw_recording *recording) {
    file_header header;
    kw_perf_take(&(kw_span){file.data, file.size}, &header, sizeof header);
    if (!kw_span_starts_with(file, "PERFILE2"))
        return kw_error_create(KW_ERROR_INPUT, "this is no recording of `perf record`");
    if (header.size < sizeof header || header.features & kw_bit(FEATURE_FOLDER))
        return kw_error_create(
            KW_ERROR_UNSUPPORTED,
            "this was recorded into a pipe or a folder; give `perf record` a file with -o");
    if (header.features & kw_bit(FEATURE_COMPRESSED))
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "this recording is compressed; record without -z");
    kw_perf_reader reader = {recording};
    KW_TRY(choose_event(file, &header, &reader));
    reader.is_x86 = kw_span_find(feature(file, &header, FEATURE_ARCHITECTURE), "x86_64");

    /* perf writes the size last, so one that was killed has none. */
    section records = header.records;
    records.offset = KW_MIN(records.offset, file.size);
    if (!records.size || records.size > file.size - records.offset)
        records.size = file.size - records.offset;
    read_records((kw_span){file.data + records.offset, records.size}, &reader);
    read_build_ids(feature(file, &header, FEATURE_BUILD_ID), recording);
    read_clock(&reader.event, recording);
    kw_recording_finish(recording);
    return NULL;
}

kw_error *kw_recording_read(const char *path, kw_recording **recording) {
    *recording = NULL;
    if (access(path, R_OK) != 0)
        return kw_error_from_errno("cannot read %s", path);
    kw_span file = kw_map_file(path);
    kw_recording *made = kw_recording_create(path);
    kw_error *error =
        kw_error_locate(read_file(file.size ? file : kw_span_of(""), made), (kw_location){path});
    kw_unmap_file(file);
    if (error)
        kw_recording_destroy(made);
    else
        *recording = made;
    return error;
}
