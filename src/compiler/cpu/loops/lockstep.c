#include "compiler/cpu/loops/lockstep.h"

#include "compiler/cpu/vector/frame.h"

MlirValue kw_uniform_value(const kw_lockstep *l, MlirValue value) {
    MlirValue clone = {kw_map_get(l->uniform, value.ptr)};
    return clone.ptr ? clone : value;
}

void kw_define_wide(const kw_lockstep *l, MlirValue value, kw_wide_value wide) {
    kw_map_put(l->wide, value.ptr, kw_arena_copy(l->e->model->arena, &wide, 1, sizeof wide));
}

/* A uniform value is linear, with a step of 0. */
static kw_wide_value wide_value(const kw_lockstep *l, MlirValue value) {
    if (kw_varies(l, value))
        return *(const kw_wide_value *)kw_map_get(l->wide, value.ptr);
    kw_wide_value same = {.linear = true};
    for (int i = 0; i < l->vectors; i++)
        same.parts[i] = kw_uniform_value(l, value);
    return same;
}

MlirValue kw_vector_value(const kw_lockstep *l, MlirValue value, int part) {
    kw_builder *b = l->b;
    int width = l->lanes.width;
    kw_wide_value wide = wide_value(l, value);
    if (!wide.linear)
        return wide.parts[part];
    MlirValue vector = kw_splat(b, wide.parts[part], width);
    if (kw_is(wide.step, 0))
        return vector;
    MlirValue step = kw_cast_integer(b, kw_value_of(b, wide.step), mlirValueGetType(value));
    return kw_apply(b, "arith.addi", vector, kw_ramp(b, step, width));
}

MlirValue kw_active_lanes(const kw_lockstep *l, int part) {
    return l->masks[part].ptr ? l->masks[part] : kw_lane_mask(l->b, l->lanes);
}

static kw_index as_i64(kw_builder *b, MlirValue value) {
    int64_t constant;
    if (kw_constant_int(value, &constant))
        return kw_known(constant);
    return (kw_index){.value = kw_cast_integer(b, value, kw_int_type(b, 64))};
}

static bool is_small(kw_index x) {
    return x.constant > INT32_MIN && x.constant < INT32_MAX;
}

/* A wider type holds the same line only if no lane has wrapped, and lanes that are off may have. */
static bool widen_linear_cast(const kw_lockstep *l, MlirOperation op, kw_wide_value *result) {
    *result = wide_value(l, kw_operand(op, 0));
    MlirType type = kw_result_type(op, 0);
    if (!result->linear || (kw_bits_of(type) > kw_bits_of(kw_operand_type(op, 0)) &&
                            (l->masks[0].ptr || !kw_attribute(op, KW_EXACT).ptr)))
        return false;
    for (int i = 0; i < l->vectors; i++)
        result->parts[i] = kw_cast_integer(l->b, result->parts[i], type);
    return true;
}

static bool widen_linear(const kw_lockstep *l, MlirOperation op, kw_wide_value *result) {
    kw_builder *b = l->b;
    if (kw_bits_of(kw_result_type(op, 0)) < 8)
        return false;
    if (kw_op_is(op, "arith.index_cast arith.index_castui arith.extsi arith.extui arith.trunci"))
        return widen_linear_cast(l, op, result);
    if (!kw_op_is(op, "arith.addi arith.subi arith.muli arith.shli"))
        return false;
    bool swaps = kw_op_is(op, "arith.muli") && !kw_varies(l, kw_operand(op, 0));
    kw_wide_value x = wide_value(l, kw_operand(op, swaps)),
                  y = wide_value(l, kw_operand(op, !swaps));
    if (!x.linear || !y.linear || !is_small(x.step) || !is_small(y.step))
        return false;
    *result = (kw_wide_value){.linear = true};
    if (kw_op_is(op, "arith.addi arith.subi")) {
        result->step = (kw_op_is(op, "arith.addi") ? kw_add : kw_subtract)(b, x.step, y.step);
    } else {
        kw_index factor = as_i64(b, y.parts[0]);
        bool shifts = kw_op_is(op, "arith.shli");
        if (!kw_is(y.step, 0) || !is_small(factor) ||
            (shifts && !(kw_is_known(factor) && factor.constant >= 0 && factor.constant < 31)))
            return false;
        result->step = kw_multiply(b, x.step, shifts ? kw_known(1 << factor.constant) : factor);
    }
    for (int i = 0; i < l->vectors; i++)
        result->parts[i] = kw_apply(b, kw_op_name(op), x.parts[i], y.parts[i]);
    return true;
}

static void widen_arithmetic(const kw_lockstep *l, MlirOperation op) {
    kw_wide_value result;
    if (widen_linear(l, op, &result)) {
        kw_define_wide(l, mlirOperationGetResult(op, 0), result);
        return;
    }
    kw_node node = {KW_NODE_APPLY, .op = op, .operand_count = (int)mlirOperationGetNumOperands(op)};
    for (; node.which < mlirOperationGetNumResults(op); node.which++) {
        node.type = kw_result_type(op, node.which);
        result = (kw_wide_value){0};
        for (int part = 0; part < l->vectors; part++) {
            MlirValue operands[KW_COUNT(node.operands)] = {0};
            for (int i = 0; i < node.operand_count; i++)
                operands[i] = kw_vector_value(l, kw_operand(op, i), part);
            if (kw_node_divides(&node) && l->masks[part].ptr && !kw_is_speculable(op))
                kw_mask_divisor(l->b, operands, l->masks[part]);
            kw_lane_span lanes = kw_is_speculable(op) ? kw_full_lanes(0, l->lanes.width) : l->lanes;
            result.parts[part] = kw_apply_node(l->b, &node, operands, lanes);
        }
        kw_define_wide(l, mlirOperationGetResult(op, node.which), result);
    }
}

void kw_locate_lanes(const kw_lockstep *l, MlirOperation op, int part, kw_lane_address *a) {
    kw_builder *b = l->b;
    bool stores = kw_op_is(op, "memref.store");
    MlirValue memref = kw_operand(op, stores);
    const kw_memref_view *view = NULL;
    KW_EACH (array, &l->e->model->arrays)
        view = (*array)->view.memref.ptr == memref.ptr ? &(*array)->view : view;
    const kw_layout *layout = kw_map_get(&l->e->layouts, memref.ptr);
    *a = (kw_lane_address){.place = {.element = kw_lane_type(memref), .machine = l->e->machine}};
    a->place.plan = &a->plan;
    MlirType numbers = kw_vector_of(kw_int_type(b, 64), l->lanes.width);
    kw_index offset = kw_known(0), *stride = &a->place.strides[0];
    for (int axis = 0; view && axis < view->rank; axis++) {
        MlirValue index = kw_operand(op, stores + 1 + view->axes[axis].position);
        kw_wide_value wide = wide_value(l, index);
        kw_index unit = layout->strides[axis];
        if (wide.linear && is_small(wide.step) && is_small(unit)) {
            a->plan.likely[0] = kw_is(*stride, 0) && kw_is(wide.step, 1) && !kw_is_known(unit) &&
                                axis == view->rank - 1;
            offset = kw_add(b, offset, kw_multiply(b, as_i64(b, wide.parts[part]), unit));
            *stride = kw_add(b, *stride, kw_multiply(b, wide.step, unit));
            continue;
        }
        MlirValue more = kw_cast_integer(b, kw_vector_value(l, index, part), numbers);
        more = kw_apply(b, "arith.muli", more, kw_splat(b, kw_value_of(b, unit), l->lanes.width));
        a->offsets = a->offsets.ptr ? kw_apply(b, "arith.addi", a->offsets, more) : more;
    }
    a->pointer = kw_advance(b, kw_pointer_to(b, layout->address), a->place.element, offset);
    if (!a->offsets.ptr && (!l->masks[part].ptr || kw_is(*stride, 1)))
        return;
    MlirValue apart = kw_ramp(b, kw_value_of(b, *stride), l->lanes.width);
    a->offsets = a->offsets.ptr ? kw_apply(b, "arith.addi", a->offsets, apart) : apart;
}

static void widen_load(const kw_lockstep *l, MlirOperation op) {
    kw_wide_value result = {0};
    for (int part = 0; part < l->vectors; part++) {
        kw_lane_address a;
        kw_locate_lanes(l, op, part, &a);
        if (a.offsets.ptr || l->masks[part].ptr) {
            MlirValue zeros = kw_zeros(l->b, kw_vector_of(a.place.element, l->lanes.width));
            result.parts[part] = kw_load_masked(l->b, &a.place, a.pointer, a.offsets,
                                                kw_active_lanes(l, part), zeros);
            continue;
        }
        result.parts[part] = kw_load(l->b, &a.place, a.pointer, l->lanes);
    }
    kw_define_wide(l, mlirOperationGetResult(op, 0), result);
}

static void widen_store(const kw_lockstep *l, MlirOperation op) {
    for (int part = 0; part < l->vectors; part++) {
        kw_lane_address a;
        kw_locate_lanes(l, op, part, &a);
        MlirValue vector = kw_vector_value(l, kw_operand(op, 0), part);
        if (a.offsets.ptr || l->masks[part].ptr) {
            kw_store_masked(l->b, &a.place, a.pointer, a.offsets, kw_active_lanes(l, part), vector);
            continue;
        }
        kw_store(l->b, &a.place, a.pointer, l->lanes, vector);
    }
}

void kw_widen_block(const kw_lockstep *l, MlirBlock block) {
    MlirOperation end = mlirBlockGetTerminator(block);
    kw_shifted_rows rows = {0};
    KW_EACH_OP (op, block) {
        if (op.ptr == end.ptr)
            break;
        l->b->location = mlirOperationGetLocation(op);
        if (kw_op_is(op, "memref.store"))
            rows = (kw_shifted_rows){0};
        if (kw_widen_streamed(l, op) || kw_widen_shifted(l, op, &rows))
            continue;
        if (mlirOperationGetNumRegions(op))
            kw_widen_control(l, op);
        else if (kw_op_is(op, "memref.store"))
            widen_store(l, op);
        else if (!mlirOperationGetNumResults(op) || !kw_varies(l, mlirOperationGetResult(op, 0)))
            kw_clone_with(l->b, op, l->uniform);
        else if (kw_op_is(op, "memref.load"))
            widen_load(l, op);
        else
            widen_arithmetic(l, op);
    }
}

static void emit_rounds(kw_lockstep l, MlirBlock body, kw_index first) {
    kw_map uniform = {0}, wide = {0};
    l.uniform = &uniform;
    l.wide = &wide;
    kw_wide_value counter = {.linear = true, .step = kw_known(1)};
    for (int i = 0; i < l.vectors; i++)
        counter.parts[i] = kw_value_of(l.b, kw_add(l.b, first, kw_known(i * l.lanes.width)));
    kw_define_wide(&l, mlirBlockGetArgument(body, 0), counter);
    kw_widen_block(&l, body);
    kw_map_destroy(&uniform);
    kw_map_destroy(&wide);
}

/* Runs all the whole steps that fit in `count`, and gives how many rounds those are. */
static kw_index emit_whole_steps(const kw_lockstep *l, MlirBlock body, kw_index first,
                                 kw_index count) {
    int step = l->lanes.width * l->vectors;
    kw_index whole = kw_align_down(l->b, count, step);
    if (!kw_is(whole, 0)) {
        kw_scope main = kw_open_loop(l->b, first, whole, kw_known(step), KW_NOTHING);

        emit_rounds(*l, body, main.index);
        kw_close(l->b, &main);
    }
    return whole;
}

/* Runs less than a step. */
static void emit_leftover(kw_lockstep l, MlirBlock body, kw_index first, kw_index count) {
    if (kw_is(count, 0))
        return;
    kw_builder *b = l.b;
    kw_scope tail = l.vectors > 1 ? kw_open_steps(b, count, l.lanes.width, KW_NOTHING)
                                  : kw_open_if(b, kw_less(b, kw_known(0), count));
    l.vectors = 1;
    l.lanes.count = kw_min(b, kw_subtract(b, count, tail.index), kw_known(l.lanes.width));
    emit_rounds(l, body, kw_add(b, first, tail.index));
    kw_close(b, &tail);
}

void kw_emit_lockstep(const kw_region_emitter *e, const kw_loop_plan *loop, MlirBlock body,
                      kw_index first, kw_index count, kw_index head) {
    kw_builder *b = e->b;
    kw_map varying = {0};
    kw_find_varying(mlirBlockGetArgument(body, 0), &varying);
    kw_lockstep l = {e, b, &varying, .vectors = loop->vectors, kw_full_lanes(0, loop->lanes)};
    count = kw_max(b, count, kw_known(0));
    emit_leftover(l, body, first, head = kw_is(head, 0) ? head : kw_min(b, head, count));
    first = kw_add(b, first, head);
    count = kw_subtract(b, count, head);
    kw_index whole = emit_whole_steps(&l, body, first, count);
    emit_leftover(l, body, kw_add(b, first, whole), kw_subtract(b, count, whole));
    kw_map_destroy(&varying);
}
