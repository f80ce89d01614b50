/* Requirements on the device. A thread cannot end the call, nor even leave while others wait for it
 * at a barrier. So the first one whose requirement fails records that in a kw_device_failure, which
 * the runtime reads before the host sees any result, and runs on as a stopped thread: it writes to
 * no argument, flatten.c clamps its other accesses, and it leaves the loops that it safely can. The
 * threads of later launches begin stopped. */
#include "compiler/gpu/indexes.h"
#include "compiler/gpu/legalize/kernel.h"
#include "compiler/ir/require.h"

#include <math.h>

static void require_of_lanes(kw_unit *unit, kw_builder *b, MlirValue holds, kw_rt_failure failure) {
    MlirType type = mlirValueGetType(holds);
    if (!mlirTypeIsAVector(type))
        kw_build_require(unit, b, holds, failure, NULL, (kw_values){0});
    else if (mlirShapedTypeGetRank(type) == 1)
        for (int64_t i = 0; i < mlirShapedTypeGetDimSize(type, 0); i++)
            require_of_lanes(unit, b, kw_lane(b, holds, i), failure);
}

static void check_division(kw_unit *unit, MlirOperation op) {
    MlirValue dividend = kw_operand(op, 0), divisor = kw_operand(op, 1);
    int64_t constant;
    if (kw_constant_int(divisor, &constant) && constant != 0 && constant != -1)
        return;
    kw_builder b = kw_build_before(op);
    MlirType type = mlirValueGetType(divisor), scalar = kw_element_of(type);
    require_of_lanes(unit, &b, kw_compare_to(&b, "ne", divisor, 0), KW_RT_DIVISION_BY_ZERO);
    if (!kw_op_is(op, "arith.divsi arith.ceildivsi arith.floordivsi") ||
        (mlirTypeIsAIndex(scalar) && !kw_is_marked_wide(op)))
        return;
    MlirValue least = kw_build_int(&b, type, INT64_MIN >> (64 - KW_MIN(kw_bits_of(scalar), 64)));
    MlirValue has_room = kw_build_compare(&b, "ne", dividend, least);
    MlirValue keeps_sign = kw_compare_to(&b, "ne", divisor, -1);
    require_of_lanes(unit, &b, kw_apply(&b, "arith.ori", has_room, keeps_sign),
                     KW_RT_DIVISION_OVERFLOW);
}

/* The most times that the loops in and under `op` can repeat. */
static double repeats_of(MlirOperation op) {
    if (kw_op_is(op, "arith.remf"))
        return KW_REMAINDER_REPEATS * KW_MAX_LANES;
    if (kw_op_is(op, "memref.atomic_rmw") && kw_needs_swap_loop(op))
        return INFINITY;
    double inner = 0;
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (child, block)
            inner += repeats_of(child);
    if (!kw_op_is(op, "scf.for scf.while"))
        return inner;
    int64_t bounds[3];
    for (intptr_t i = 0; i < 3; i++)
        if (!kw_op_is(op, "scf.for") || !kw_constant_int(kw_operand(op, i), &bounds[i]))
            return INFINITY;
    return (ceil(((double)bounds[1] - (double)bounds[0]) / (double)bounds[2]) + 1) * (inner + 1);
}

/* With no checks of its own, a kernel's accesses may rely on an assertion in an earlier one. */
static bool relies_on_assertions(const kw_gpu_kernel *kernel) {
    bool any = false;
    KW_EACH (site, &kernel->unit->sites)
        any |= site->failure == KW_RT_ASSERTION;
    return any && kernel->unit->options->unchecked && kernel->origin != KW_FROM_NESTS;
}

kw_error *kw_kernel_add_checks(kw_gpu_kernel *kernel) {
    MlirOperation function = kernel->function;
    if (mlirBlockGetNextInRegion(kw_body(function)).ptr)
        return kw_kernel_refuse(function, "branch between blocks; write its control flow with scf");
    KW_EACH_UNDER (op, function, KW_DIVISIONS)
        check_division(kernel->unit, *op);

    kernel->result->checked = kw_contains(function, "func.call") || relies_on_assertions(kernel);
    kernel->result->loops_long = repeats_of(function) > KW_SAFE_REPEATS;
    return NULL;
}

static MlirValue field(kw_builder *b, size_t offset) {
    return kw_build_index(b, offset / sizeof(uint32_t));
}

/* Requires of two rounds of a loop that both run. No compiler knows that there are two, since the
 * number comes from memory. */
static void detect_cut_loops(const kw_gpu_kernel *kernel) {
    kw_builder b = kw_build_before(mlirBlockGetTerminator(kw_body(kernel->function)));
    b.location = mlirOperationGetLocation(kernel->function);
    MlirType i32 = kw_int_type(&b, 32);
    MlirValue sum = kw_build_int(&b, i32, 0), one = kw_build_int(&b, i32, 1);
    MlirValue rounds =
        kw_build_typed(&b, "memref.load", i32,
                       KW_VALUES(kernel->failure, field(&b, offsetof(kw_device_failure, two))));
    kw_scope loop = kw_open_for(&b, rounds, one, (kw_carried){&sum, 1});
    sum = kw_plus(&b, sum, loop.index.value);
    kw_close(&b, &loop);
    kw_build_require(kernel->unit, &b, kw_build_compare(&b, "eq", sum, one), KW_RT_DEVICE,
                     "the device cut this kernel's loops short; the software device allows a "
                     "thread 65,535 rounds in all",
                     KW_VALUES(kw_build_index(&b, KW_ERROR_LIMIT), kw_build_index(&b, 0)));
}

/* A detail that needs more than 32 bits says by how much its low word misses it. */
static void record_detail(const kw_gpu_kernel *kernel, kw_builder *b, MlirValue detail, size_t low,
                          size_t excess) {
    MlirType i32 = kw_int_type(b, 32);
    kw_store_flat(b, kw_convert(b, "arith.index_cast", i32, detail), kernel->failure,
                  field(b, low));
    if (!kernel->wide_indexes)
        return;
    MlirValue high =
        kw_with_number(b, "arith.shrsi", kw_shifted(b, detail, -(int64_t)INT32_MIN), 32);
    kw_store_flat(b, kw_convert(b, "arith.index_cast", i32, high), kernel->failure,
                  field(b, excess));
}

static void lower_requirement(const kw_gpu_kernel *kernel, MlirOperation call) {
    kw_builder b = kw_build_before(call);
    MlirValue holds = kw_operand(call, 0);
    MlirValue fails = kw_compare_to(&b, "eq", holds, 0);
    kw_scope failed = kw_open_if(&b, kw_when(fails));

    MlirType i32 = kw_int_type(&b, 32);
    if (kernel->stopped.ptr)
        kw_store_flat(&b, kw_build_int(&b, i32, 1), kernel->stopped, kw_build_index(&b, 0));
    MlirValue claimed = kw_build_atomic_or(&b, kw_build_int(&b, i32, 1), kernel->failure,
                                           field(&b, offsetof(kw_device_failure, claimed)));
    MlirValue is_first = kw_compare_to(&b, "eq", claimed, 0);
    kw_scope first = kw_open_if(&b, kw_when(is_first));
    kw_store_flat(&b, kw_convert(&b, "arith.index_cast", i32, kw_operand(call, 1)), kernel->failure,
                  field(&b, offsetof(kw_device_failure, site)));
    record_detail(kernel, &b, kw_operand(call, 2), offsetof(kw_device_failure, a),
                  offsetof(kw_device_failure, a_excess));
    record_detail(kernel, &b, kw_operand(call, 3), offsetof(kw_device_failure, b),
                  offsetof(kw_device_failure, b_excess));
    kw_close(&b, &first);
    kw_close(&b, &failed);
    mlirOperationDestroy(call);
}

MlirValue kw_build_running_test(const kw_gpu_kernel *kernel, kw_builder *b) {
    MlirValue stopped = kw_load_flat(b, kernel->stopped, kw_build_index(b, 0));
    return kw_compare_to(b, "eq", stopped, 0);
}

/* What decides when a stopped thread's loops end may be garbage. */
static void leave_when_stopped(const kw_gpu_kernel *kernel, MlirOperation loop) {
    if (kw_contains(loop, "gpu.barrier"))
        return;
    MlirOperation op = kw_op_is(loop, "scf.for") ? loop : mlirBlockGetTerminator(kw_body(loop));
    kw_builder b = kw_build_before(op);
    MlirValue running = kw_build_running_test(kernel, &b);
    int64_t end;
    if (!kw_op_is(loop, "scf.for"))
        mlirOperationSetOperand(op, 0, kw_apply(&b, "arith.andi", kw_operand(op, 0), running));
    else if (!kw_constant_int(kw_operand(op, 1), &end))
        mlirOperationSetOperand(op, 1,
                                kw_select(&b, running, kw_operand(op, 1), kw_operand(op, 0)));
}

static void let_threads_stop(kw_gpu_kernel *kernel) {
    kw_builder b =
        kw_build_at_start(kw_body(kernel->function), mlirOperationGetLocation(kernel->function));
    kernel->stopped = kw_build_alloc(&b, "memref.alloca",
                                     kw_flat_type(kernel, kw_int_type(&b, 32), 1, "Function"));
    MlirValue claimed =
        kw_load_flat(&b, kernel->failure, field(&b, offsetof(kw_device_failure, claimed)));
    kw_store_flat(&b, claimed, kernel->stopped, kw_build_index(&b, 0));
    KW_EACH_UNDER (loop, kernel->function, "scf.for scf.while")
        leave_when_stopped(kernel, *loop);
}

kw_error *kw_kernel_lower_checks(kw_gpu_kernel *kernel) {
    /* No data decides where a nest's accesses go, or when its loops end. */
    if (kernel->origin != KW_FROM_NESTS &&
        (kernel->result->checked || kw_contains(kernel->function, "scf.while")))
        let_threads_stop(kernel);
    if (kernel->result->loops_long)
        detect_cut_loops(kernel);
    KW_EACH_UNDER (call, kernel->function, "func.call") {
        lower_requirement(kernel, *call);
        kw_map_add(&kernel->written, kernel->failure.ptr);
    }
    return NULL;
}
