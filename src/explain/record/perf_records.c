/* The layouts are those of <linux/perf_event.h>. */
#include "explain/record/perf_records.h"

#include "base/bits.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { MOST_CALLERS = 128, MOST_CALLERS_IN_ALL = 50000000 };

void kw_perf_take(kw_span *rest, void *value, size_t size) {
    size_t present = KW_MIN(size, rest->size);
    if (value) {
        memset(value, 0, size);
        memcpy(value, rest->data, present);
    }
    *rest = (kw_span){rest->data + present, rest->size - present};
}

static uint64_t word(kw_span *rest) {
    uint64_t value;
    kw_perf_take(rest, &value, sizeof value);
    return value;
}

static uint64_t word_if(kw_span *rest, uint64_t present) {
    return present ? word(rest) : 0;
}

static void skip_words(kw_span *rest, uint64_t count) {
    kw_perf_take(rest, NULL, KW_MIN(count, UINT16_MAX) * sizeof(uint64_t));
}

int kw_perf_compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool is_wanted(const kw_perf_reader *reader, uint64_t id) {
    return !reader->ids.count ||
           bsearch(&id, reader->ids.items, reader->ids.count, sizeof id, kw_perf_compare_ids);
}

static void skip_counts(kw_span *rest, uint64_t format) {
    const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    uint64_t count = format & PERF_FORMAT_GROUP ? word(rest) : 1;
    uint64_t each = 1 + kw_count_bits(format & ~(times | PERF_FORMAT_GROUP));
    skip_words(rest, kw_count_bits(format & times) + KW_MIN(count, UINT16_MAX) * each);
}

/* The first of the program's own addresses is where it was, and no caller, unless it was in the
 * operating system. */
static void read_callers(kw_perf_reader *reader, kw_span *rest, kw_process_event *event) {
    uint64_t callers[MOST_CALLERS], context = 0;
    uint32_t count = 0;
    bool skips = event->sample.address;
    for (uint64_t left = word(rest); left && rest->size; left--) {
        uint64_t address = word(rest);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            context = address;
        else if (context == (uint64_t)PERF_CONTEXT_USER && skips)
            skips = false;
        else if (context == (uint64_t)PERF_CONTEXT_USER && count < MOST_CALLERS)
            callers[count++] = address;
    }
    if (!count || (reader->callers += count) > MOST_CALLERS_IN_ALL)
        return;
    event->sample.caller_count = count;
    event->sample.callers =
        kw_arena_copy(&reader->recording->arena, callers, count, sizeof *callers);
}

static const uint64_t *read_registers(kw_perf_reader *reader, kw_span *rest) {
    enum { R8_IN_PERF = 16, R8 = 8 };
    static const uint8_t codes[] = {0, 3, 1, 2, 6, 7, 5, 4}; /* of ax, bx, cx, dx, si, di, bp, sp */
    uint64_t mask = reader->event.sample_regs_user;
    if (word(rest) != PERF_SAMPLE_REGS_ABI_64 || !reader->is_x86 || ~mask & KW_PERF_REGISTERS)
        return NULL;
    uint64_t *values =
        kw_arena_alloc(&reader->recording->arena, KW_SAMPLED_REGISTERS, sizeof *values);
    KW_EACH_BIT (number, mask) {
        uint64_t value = word(rest);
        if (KW_PERF_REGISTERS >> number & 1)
            values[number < R8 ? codes[number] : number - R8_IN_PERF + R8] = value;
    }
    return values;
}

static void read_sample(kw_perf_reader *reader, uint16_t misc, kw_span rest) {
    uint64_t type = reader->event.sample_type;
    uint64_t id = word_if(&rest, type & PERF_SAMPLE_IDENTIFIER);
    uint64_t address = word_if(&rest, type & PERF_SAMPLE_IP);
    uint64_t task = word_if(&rest, type & PERF_SAMPLE_TID);
    kw_process_event event = {KW_EVENT_SAMPLE, (uint32_t)task,
                              word_if(&rest, type & PERF_SAMPLE_TIME)};
    word_if(&rest, type & PERF_SAMPLE_ADDR);
    id |= word_if(&rest, type & PERF_SAMPLE_ID);
    skip_words(&rest, kw_count_bits(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
    if (!is_wanted(reader, id))
        return;
    bool in_program = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    event.sample.thread = task >> 32;
    event.sample.address = in_program ? address : 0;
    event.sample.weight = type & PERF_SAMPLE_PERIOD ? word(&rest) : reader->event.sample_period;
    if (type & PERF_SAMPLE_READ)
        skip_counts(&rest, reader->event.read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_callers(reader, &rest, &event);
    if (type & PERF_SAMPLE_REGS_USER && !(type & (PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK)))
        event.sample.registers = read_registers(reader, &rest);
    reader->latest_process = event.process;
    reader->latest_thread = event.sample.thread;
    kw_recording_add(reader->recording, event);
}

/* Any other record ends with some of a sample's fields. */
static uint64_t time_at_end(const kw_perf_reader *reader, kw_span body) {
    const uint64_t later =
        PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    uint64_t type = reader->event.sample_type;
    size_t back = (1 + kw_count_bits(type & later)) * sizeof(uint64_t);
    if (!reader->event.sample_id_all || !(type & PERF_SAMPLE_TIME) || back > body.size)
        return 0;
    return word(&(kw_span){body.data + body.size - back, back});
}

static void read_map(kw_perf_reader *reader, struct perf_event_header header, kw_span rest,
                     kw_process_event event) {
    struct {
        uint8_t id_size, reserved[3];
        char id[20];
        uint32_t protection, flags;
    } more = {.protection = PROT_EXEC};
    event.map.start = word(&rest);
    event.map.size = word(&rest);
    event.map.place.offset = word(&rest);
    if (header.type == PERF_RECORD_MMAP2)
        kw_perf_take(&rest, &more, sizeof more);
    if (!(more.protection & PROT_EXEC) || header.misc & PERF_RECORD_MISC_MMAP_DATA ||
        (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
        !memchr(rest.data, '\0', rest.size))
        return;
    kw_recording *recording = reader->recording;
    event.map.place.file =
        kw_recording_file(recording, rest.data, reader->is_live ? event.process : 0);
    if (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        recording->files.items[event.map.place.file].build_id =
            (kw_span){kw_arena_copy(&recording->arena, more.id, sizeof more.id, 1),
                      KW_MIN(more.id_size, sizeof more.id)};
    kw_recording_add(recording, event);
}

void kw_perf_read_record(kw_perf_reader *reader, kw_span record) {
    struct perf_event_header header;
    kw_perf_take(&record, &header, sizeof header);
    if (header.type == PERF_RECORD_SAMPLE) {
        read_sample(reader, header.misc, record);
        return;
    }
    uint64_t time = time_at_end(reader, record), ids = word(&record);
    kw_process_event event = {KW_EVENT_MAP, (uint32_t)ids, time};
    if (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2) {
        read_map(reader, header, record, event);
    } else if (header.type == PERF_RECORD_FORK) {
        event.kind = KW_EVENT_FORK;
        event.parent = ids >> 32;
        kw_recording_add(reader->recording, event);
    } else if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        event.kind = KW_EVENT_EXEC;
        kw_recording_add(reader->recording, event);
    } else if (header.type == PERF_RECORD_LOST) {
        reader->lost += word(&record);
    }
}

void kw_perf_reader_finish(const kw_perf_reader *reader) {
    if (reader->lost)
        kw_recording_add_note(reader->recording,
                              "%" PRIu64
                              " samples were lost, since they came faster than they were read.",
                              reader->lost);
    if (reader->callers > MOST_CALLERS_IN_ALL)
        kw_recording_add_note(reader->recording,
                              "The later samples have no callers, since only %d are kept in all.",
                              MOST_CALLERS_IN_ALL);
}
