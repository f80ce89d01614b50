/* Loads that lie a few elements apart in one row, as shuffles of the vectors that cover them all.
 * Those hold no element that the loads would not read. */
#include "compiler/cpu/loops/lockstep.h"

#define SHIFTED "kw.shifted"

enum { ROW, AHEAD, REACH, FIELDS };

void kw_mark_shifted(MlirOperation clone, const kw_shifted_load *load) {
    const int32_t fields[FIELDS] = {load->row, load->ahead, load->reach};
    kw_set_attribute(clone, SHIFTED,
                     mlirDenseI32ArrayGet(mlirOperationGetContext(clone), FIELDS, fields));
}

static bool load_row(const kw_lockstep *l, MlirOperation op, int ahead, int reach, MlirValue *row) {
    kw_lane_address a;
    kw_locate_lanes(l, op, 0, &a);
    if (a.offsets.ptr || !kw_is(a.place.strides[0], 1))
        return false;
    for (int i = 0; i <= l->vectors; i++) {
        int start = i < l->vectors ? i * l->lanes.width : (i - 1) * l->lanes.width + reach;
        MlirValue pointer = kw_advance(l->b, a.pointer, a.place.element, kw_known(start - ahead));
        row[i] = kw_load(l->b, &a.place, pointer, l->lanes);
    }
    return true;
}

bool kw_widen_shifted(const kw_lockstep *l, MlirOperation op, kw_shifted_rows *rows) {
    MlirAttribute mark = kw_attribute(op, SHIFTED);
    if (!mark.ptr || !kw_is_full(l->lanes) || l->masks[0].ptr ||
        !kw_varies(l, mlirOperationGetResult(op, 0)))
        return false;
    int ahead = mlirDenseI32ArrayGetElement(mark, AHEAD),
        reach = mlirDenseI32ArrayGetElement(mark, REACH), width = l->lanes.width;
    MlirValue *row = rows->vectors[mlirDenseI32ArrayGetElement(mark, ROW)];
    if (!row->ptr && !load_row(l, op, ahead, reach, row))
        return false;
    kw_wide_value result = {0};
    for (int part = 0; part < l->vectors; part++) {
        int overlap = part + 1 < l->vectors ? 0 : width - reach;
        int64_t picks[KW_WIDEST_VECTOR];
        for (int i = 0; i < width; i++)
            picks[i] = ahead + i + (ahead + i < width ? 0 : overlap);
        result.parts[part] = !ahead ? row[part]
                             : overlap && ahead == reach
                                 ? row[part + 1]
                                 : kw_shuffle(l->b, row[part], row[part + 1], picks, width);
    }
    kw_define_wide(l, mlirOperationGetResult(op, 0), result);
    return true;
}
