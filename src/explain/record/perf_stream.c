#include "explain/record/perf_stream.h"

#include "base/error.h"
#include "explain/code/binary.h"
#include "explain/record/perf_records.h"

/* perf's own records. The first two are followed by data that their size leaves out. */
enum { TRACING_DATA = 66, AUXILIARY_TRACE = 71, COMPRESSED = 81, PADDED_COMPRESSED = 83 };

/* The stacks of --call-graph dwarf are the most repetitive, and shrink some hundredfold. */
enum { BUFFER_SIZE = 1 << 18, FREE_EXPANSION = 1 << 30, MOST_EXPANSION = 1000 };

/* All the compressed records make one stream, in which a record may start in one and end in the
 * next. */
typedef struct expander {
    const kw_mc_objects *llvm;
    kw_mc_zstd *stream;
    char *buffer;
    size_t held;
    uint64_t allowance; /* the bytes that may still come out */
} expander;

/* False if `rest` does not start with a whole one. */
static bool next_record(kw_span *rest, struct perf_event_header *header, kw_span *record) {
    kw_perf_take(&(kw_span){rest->data, rest->size}, header, sizeof *header);
    if (header->size < sizeof *header || header->size > rest->size)
        return false;
    *record = (kw_span){rest->data, header->size};
    kw_perf_take(rest, NULL, header->size);
    return true;
}

static kw_error *drain(expander *e, kw_perf_visitor *visitor) {
    kw_span rest = {e->buffer, e->held}, record;
    for (struct perf_event_header header; next_record(&rest, &header, &record);)
        KW_TRY(visitor->visit(visitor->context, header, record));
    memmove(e->buffer, rest.data, e->held = rest.size);
    return NULL;
}

static kw_error *expand(expander *e, kw_span input, kw_perf_visitor *visitor) {
    if (!e->stream) {
        KW_TRY(kw_objects_open(&e->llvm));
        e->stream = e->llvm->zstd_open();
        e->buffer = kw_alloc(BUFFER_SIZE, 1);
    }
    for (bool filled = false; input.size || filled;) {
        size_t room = BUFFER_SIZE - e->held, made;
        if (!room || !e->llvm->zstd_expand(e->stream, &input, e->buffer + e->held, room, &made)) {
            visitor->damaged = true;
            return NULL;
        }
        if (made > e->allowance)
            return kw_error_create(KW_ERROR_LIMIT,
                                   "a recording may expand to at most 1 GiB more than %d times its "
                                   "size; record without -z",
                                   MOST_EXPANSION);
        e->allowance -= made;
        e->held += made;
        filled = made == room;
        KW_TRY(drain(e, visitor));
    }
    return NULL;
}

static kw_error *walk(kw_span rest, expander *e, kw_perf_visitor *visitor) {
    struct perf_event_header header;
    for (kw_span record; !visitor->damaged && next_record(&rest, &header, &record);) {
        kw_span body = {record.data + sizeof header, record.size - sizeof header}, after = body;
        uint64_t size;
        kw_perf_take(&after, &size, sizeof size);
        if (header.type == COMPRESSED)
            KW_TRY(expand(e, body, visitor));
        else if (header.type == PADDED_COMPRESSED)
            KW_TRY(expand(e, (kw_span){after.data, KW_MIN(size, after.size)}, visitor));
        else if (header.type == TRACING_DATA || header.type == AUXILIARY_TRACE)
            kw_perf_take(&rest, NULL, header.type == TRACING_DATA ? (uint32_t)size : size);
        else
            KW_TRY(visitor->visit(visitor->context, header, record));
    }
    visitor->damaged |= rest.size || e->held;
    return NULL;
}

kw_error *kw_perf_walk(kw_span records, kw_perf_visitor *visitor) {
    expander e = {.allowance = FREE_EXPANSION + (uint64_t)MOST_EXPANSION * records.size};
    kw_perf_visitor own = {visitor->visit, visitor->context};
    kw_error *error = walk(records, &e, &own);
    visitor->damaged |= own.damaged;
    if (e.stream)
        e.llvm->zstd_close(e.stream);
    free(e.buffer);
    return error;
}
