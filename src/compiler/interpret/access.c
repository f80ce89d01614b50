/* Reading and writing the elements of arrays. */
#include "compiler/interpret/array.h"

#include <inttypes.h>

void kwi_stop_out_of_bounds(const kwi_instr *in, int dimension, int64_t index, int64_t size) {
    kwi_stop(in, KW_FAILED_CHECK,
             "index %" PRId64 " is out of bounds for dimension %d of size %" PRId64, index,
             dimension, size);
}

static _Noreturn void stop_outside_buffer(const kwi_instr *in, const kwi_buffer *buffer) {
    if (buffer->cells)
        kwi_stop(in, KW_FAILED_CHECK,
                 "this access is out of bounds: its view reaches past the buffer");
    uint32_t line = kw_op_location(in->run->instrs.items[buffer->freed_by - 1]->op).line;
    kwi_stop(in, KW_MISUSED_MEMORY, "this uses memory that was freed at line %u%s", line,
             buffer->storage == KWI_ON_STACK ? ", where its scope ended" : "");
}

static inline kwi_cell *reach(const kwi_instr *in, const kwi_array *array, int64_t position,
                              kwi_access access) {
    kwi_buffer *buffer = array->buffer;
    int64_t count = kwi_cells_in_element(array);
    kwi_int first = array->base + (kwi_int)position * count;
    if (first < 0 || first + count > buffer->count)
        stop_outside_buffer(in, buffer);
    if (access != KWI_READS && buffer->storage == KWI_READ_ONLY)
        kwi_stop(in, KW_MISUSED_MEMORY, "this writes to a constant");
    in->run->wrote_global |= access != KWI_READS && buffer->storage == KWI_OF_GLOBAL;
    for (int64_t i = 0; in->run->parallel && buffer->storage != KWI_OF_VALUE && i < count; i++)
        kwi_track_access(in, buffer, (int64_t)first + i, access);
    return buffer->cells + first;
}

/* A loose number has no one encoding, so it comes back as any number at all. */
static kwi_cell join_bytes(const kwi_format *format, const kwi_cell *bytes) {
    kwi_uint bits = 0;
    uint32_t state = 0;
    for (int i = kwi_format_bytes(format); i-- > 0;) {
        if (bytes[i].state & KWI_UNDEFINED)
            return bytes[i];
        bits = bits << 8 | bytes[i].integer;
        state |= bytes[i].state;
    }
    kwi_cell cell = kwi_decode(format, bits);
    cell.origin = bytes->origin;
    cell.state = state;
    if (format->precision && state & KWI_LOOSE) {
        cell.state |= KWI_MAY_BE_NAN;
        cell.low = -(cell.high = INFINITY);
    }
    return cell;
}

static void split_into_bytes(const kwi_format *format, const kwi_cell *cell, kwi_cell *bytes) {
    kwi_uint bits = kwi_encode(format, cell);
    for (int i = 0; i < kwi_format_bytes(format); i++, bits >>= 8)
        bytes[i] = (kwi_cell){.integer = bits & 0xff,
                              .state = cell->state & (KWI_UNDEFINED | KWI_LOOSE),
                              .origin = cell->origin};
}

static inline void fetch(const kwi_instr *in, const kwi_array *array, int64_t position,
                         kwi_cell *cells) {
    const kwi_cell *from = reach(in, array, position, KWI_READS);
    const kwi_format *format = &array->element->format;
    for (int64_t i = 0; i < array->parts; i++)
        cells[i] =
            array->in_bytes ? join_bytes(format, from + i * kwi_format_bytes(format)) : from[i];
}

/* The one cell of an element that needs no more than its bounds checked; else NULL. */
static inline kwi_cell *plain_cell(const kwi_instr *in, const kwi_array *array, int64_t position) {
    uint64_t cell = (uint64_t)array->base + position;
    bool is_plain = array->parts == 1 && !array->in_bytes && !in->run->parallel &&
                    array->buffer->storage < KWI_OF_GLOBAL && cell < (uint64_t)array->buffer->count;
    return is_plain ? &array->buffer->cells[cell] : NULL;
}

void kwi_read(const kwi_instr *in, const kwi_array *array, int64_t position, kwi_cell *cells) {
    const kwi_cell *cell = plain_cell(in, array, position);
    if (cell && !(cell->state & KWI_UNWRITTEN)) {
        *cells = *cell;
        return;
    }
    fetch(in, array, position, cells);
    for (int64_t i = 0; i < array->parts; i++)
        if (cells[i].state & KWI_UNWRITTEN)
            cells[i] = (kwi_cell){.state = KWI_GARBAGE, .origin = in->id};
}

void kwi_write(const kwi_instr *in, const kwi_array *array, int64_t position,
               const kwi_cell *cells) {
    kwi_cell *to = plain_cell(in, array, position);
    if (to) {
        *to = *cells;
        return;
    }
    to = reach(in, array, position, KWI_WRITES);
    const kwi_format *format = &array->element->format;
    for (int64_t i = 0; i < array->parts; i++) {
        if (array->in_bytes)
            split_into_bytes(format, &cells[i], to + i * kwi_format_bytes(format));
        else
            to[i] = cells[i];
    }
}

void kwi_load(const kwi_instr *in, const kwi_array *array, int64_t position, kwi_value *slot) {
    const kwi_type *type = slot->type;
    if (type->kind == KWI_SCALAR) {
        kwi_read(in, array, position, slot->cells);
        return;
    }
    kwi_array *loaded;
    if (type->kind == KWI_VECTOR) {
        loaded = kwi_array_create(in, type->element, type->rank, type->shape);
        kwi_read(in, array, position, kwi_at(loaded, 0));
    } else {
        kwi_read(in, array, position, slot->cells);
        kwi_require_defined(in, slot->cells, "is used as a memref");
        loaded = kwi_retain(slot->cells->pointer);
    }
    kwi_release(slot->array);
    slot->array = loaded;
}

/* Cells do not count their references, so a memref that is stored stays described for good. */
void kwi_store(const kwi_instr *in, const kwi_array *array, int64_t position,
               const kwi_value *slot) {
    if (slot->type->kind == KWI_MEMREF)
        kwi_write(in, array, position, &(kwi_cell){.pointer = kwi_retain(slot->array)});
    else
        kwi_write(in, array, position, kwi_cells_of(slot));
}

void kwi_copy_element(const kwi_instr *in, const kwi_array *from, int64_t from_position,
                      const kwi_array *to, int64_t to_position) {
    kwi_cell cells[from->parts];
    fetch(in, from, from_position, cells);
    kwi_write(in, to, to_position, cells);
}

void kwi_copy(const kwi_instr *in, const kwi_array *from, const kwi_array *to) {
    kwi_require_same_sizes(in, to, from);
    kwi_spend(in, kwi_count(from));
    KWI_EACH_INDEX (n, index, from->rank, from->sizes)
        kwi_copy_element(in, from, kwi_position(in, from, index), to, kwi_position(in, to, index));
}
