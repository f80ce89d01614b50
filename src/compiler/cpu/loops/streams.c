/* A square of rounds, in which the lanes' rows are moved as vectors and transposed. Columns are
 * numbered in the direction of travel, from the first that the square's stores reach. */
#include "compiler/cpu/loops/lockstep.h"

#define MEMBER "kw.stream"

enum { STREAM, DIRECTION, AHEAD, LEADS, FIELDS };

void kw_mark_streams(const kw_streams *streams, bool marked) {
    KW_EACH (m, streams) {
        const int32_t fields[FIELDS] = {m->stream, m->direction, m->ahead, m->leads};
        if (marked)
            kw_set_attribute(m->op, MEMBER,
                             mlirDenseI32ArrayGet(mlirOperationGetContext(m->op), FIELDS, fields));
        else
            mlirOperationRemoveAttributeByName(m->op, kw_ref(MEMBER));
    }
}

bool kw_has_streams(MlirBlock body) {
    KW_EACH_OP (op, body)
        if (kw_attribute(op, MEMBER).ptr)
            return true;
    return false;
}

static int field(MlirOperation op, int which) {
    return mlirDenseI32ArrayGetElement(kw_attribute(op, MEMBER), which);
}

/* Moves the square whose first column `op` has at `corner`. */
static void move_square(const kw_lockstep *l, const kw_lane_address *corner, int direction,
                        MlirValue *columns, bool stores) {
    kw_builder *b = l->b;
    int side = l->lanes.width;
    kw_place row = corner->place;
    row.plan = &corner->plan;
    row.strides[0] = kw_known(1);
    MlirValue square[KW_STREAM_LANES] = {0};
    MlirValue pointer =
        kw_advance(b, corner->pointer, row.element, kw_known(direction < 0 ? 1 - side : 0));
    for (int i = 0; stores && i < side; i++)
        square[direction < 0 ? side - 1 - i : i] = columns[i];
    if (stores)
        kw_transpose(b, square, side);
    for (int i = 0; i < side; i++) {
        kw_index offset = corner->offsets.ptr
                              ? (kw_index){.value = kw_lane(b, corner->offsets, i)}
                              : kw_multiply(b, kw_known(i), corner->place.strides[0]);
        MlirValue start = kw_advance(b, pointer, row.element, offset);
        if (stores)
            kw_store(b, &row, start, l->lanes, square[i]);
        else
            square[i] = kw_load(b, &row, start, l->lanes);
    }
    if (!stores)
        kw_transpose(b, square, side);
    for (int i = 0; !stores && i < side; i++)
        if (!columns[i].ptr)
            columns[i] = square[direction < 0 ? side - 1 - i : i];
}

bool kw_widen_streamed(const kw_lockstep *l, MlirOperation op) {
    if (!l->square || !kw_attribute(op, MEMBER).ptr)
        return false;
    struct kw_open_stream *stream = &l->square->streams[field(op, STREAM)];
    MlirValue *column = &stream->columns[KW_STREAM_LANES + field(op, AHEAD) + l->square->round];
    if (kw_op_is(op, "memref.store")) {
        *column = kw_vector_value(l, kw_operand(op, 0), 0);
        if (!stream->direction)
            kw_locate_lanes(l, op, 0, &stream->corner);
        stream->direction = field(op, DIRECTION);
        return true;
    }
    if (!l->square->round && field(op, LEADS) && !stream->loaded) {
        kw_lane_address corner;
        kw_locate_lanes(l, op, 0, &corner);
        move_square(l, &corner, field(op, DIRECTION), column, false);
        stream->loaded = true;
    }
    if (column->ptr)
        kw_define_wide(l, mlirOperationGetResult(op, 0), (kw_wide_value){{*column}});
    return column->ptr;
}

void kw_flush_square(const kw_lockstep *l) {
    for (int i = 0; i < KW_MAX_STREAMS; i++) {
        struct kw_open_stream *stream = &l->square->streams[i];
        if (stream->direction)
            move_square(l, &stream->corner, stream->direction, stream->columns + KW_STREAM_LANES,
                        true);
    }
}
