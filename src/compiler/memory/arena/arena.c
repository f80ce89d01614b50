/* Temporaries become views of one allocation, the arena, at places that are planned here.
 *
 * A temporary is a buffer that its own block frees. A function's arena also holds those of static
 * size in its loops and branches. One whose size is not known where the arena is allocated, as when
 * it comes from the data, waits for a further arena. Each call allocates its own, which the runtime
 * keeps for the next call (runtime/heap.h), and frees on a failure like any other buffer. */
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"
#include "compiler/memory/arena/early.h"
#include "compiler/memory/arena/places.h"
#include "compiler/memory/arena/scratch.h"
#include "compiler/memory/memory.h"

enum {
    MOST_TEMPORARIES = 4096, /* in one arena, since placing compares each with all */
    MOST_ARENAS = 64,        /* in one block, since each reads all of it */
    LARGEST_ON_STACK = 8 << 10,
    LARGEST_IF_UNUSED = 64 << 20, /* in a loop or branch, which may never run */
    LIKELY_SIZE = 64,
};

/* More than can be addressed, and yet the sum of an arena's sizes cannot overflow. */
static const int64_t too_many_bytes = (int64_t)1 << 48;

/* One arena, as it is gathered. */
typedef struct gathering {
    kw_unit *unit;
    MlirBlock block;
    kw_map *settled; /* allocations that stay as they are */
    kw_early early;  /* starts at the first operation of `block` that needs the arena */
    kw_temporaries members;
    kw_map open; /* from a member's release to its number, counted from 1 */
    size_t position;
} gathering;

/* 0 unless that is plain to see. */
static int64_t element_bytes(MlirType type) {
    if (mlirTypeIsAComplex(type))
        return 2 * element_bytes(mlirComplexTypeGetElementType(type));
    int64_t bytes = kw_bytes_of(type);
    return bytes & (bytes - 1) ? 0 : bytes;
}

/* With a dynamic size taken as 1. */
static double static_bytes(MlirType type) {
    double bytes = (double)element_bytes(kw_element_of(type));
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        bytes *= mlirShapedTypeIsStaticDim(type, i) ? (double)mlirShapedTypeGetDimSize(type, i) : 1;
    return bytes;
}

/* LLVM knows that a buffer with no stated alignment is apart from all others, and the source's own
 * loops gain from that. It loses sight of an aligned one anyway. */
static bool suits_arena(MlirOperation allocation) {
    MlirType type = kw_result_type(allocation, 0);
    return kw_has_plain_layout(type) && !mlirMemRefTypeGetMemorySpace(type).ptr &&
           kw_attribute(allocation, "alignment").ptr &&
           kw_int_attribute(allocation, "alignment") <= KW_LINE && static_bytes(type) > 0 &&
           static_bytes(type) < (double)too_many_bytes;
}

static bool is_sized_in_time(gathering *g, MlirOperation allocation) {
    intptr_t sizes = mlirOperationGetNumOperands(allocation);
    if (mlirOperationGetBlock(allocation).ptr != g->block.ptr)
        return !sizes && static_bytes(kw_result_type(allocation, 0)) <= LARGEST_IF_UNUSED;
    for (intptr_t i = 0; g->members.count && i < sizes; i++)
        if (!kw_early_can_compute(&g->early, kw_operand(allocation, i)))
            return false;
    return true;
}

static void consider(gathering *g, MlirOperation allocation) {
    MlirOperation release = kw_release_in_block(allocation);
    if (!release.ptr || g->members.count == MOST_TEMPORARIES ||
        kw_map_get(g->settled, allocation.ptr) || !suits_arena(allocation) ||
        !is_sized_in_time(g, allocation))
        return;
    if (g->members.count == 0) {
        MlirOperation start = kw_ancestor_in(allocation, g->block);
        g->early = (kw_early){kw_build_before(start), start};
    }
    kw_vec_push(&g->members, (kw_temporary){allocation, release, g->position});
    kw_map_put(&g->open, release.ptr, (void *)g->members.count);
}

static void gather(gathering *g, MlirBlock block) {
    KW_EACH_OP (op, block) {
        uintptr_t number = (uintptr_t)kw_map_get(&g->open, op.ptr);
        g->position++;
        if (number)
            g->members.items[number - 1].last = g->position;
        else if (kw_op_is(op, "memref.alloc"))
            consider(g, op);
        else if (kw_op_is(op, KW_SEQUENTIAL))
            KW_EACH_BLOCK (inner, op)
                gather(g, inner);
    }
}

static double likely_size(MlirValue size, int depth) {
    int64_t constant;
    size = kw_look_through(size, "arith.index_cast");
    MlirOperation op = kw_definer(size);
    if (kw_constant_int(size, &constant))
        return (double)constant;
    if (kw_op_is(op, "arith.minsi")) /* a count of threads, as a rule */
        return 1;
    if (!kw_op_is(op, "arith.muli") || depth == 0)
        return LIKELY_SIZE;
    return likely_size(kw_operand(op, 0), depth - 1) * likely_size(kw_operand(op, 1), depth - 1);
}

/* A size that no machine could give takes no room. The call then fails where the program allocates
 * it, unless an earlier check has a better reason. */
static kw_index build_bytes(gathering *g, MlirOperation allocation) {
    kw_builder *b = &g->early.b, own = kw_build_before(allocation);
    MlirValue bytes = kw_build_index(b, (int64_t)static_bytes(kw_result_type(allocation, 0)));
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(allocation); i++)
        bytes = kw_apply(b, "arith.muli", bytes,
                         kw_early_compute(&g->early, kw_operand(allocation, i)));
    MlirValue fits = kw_compare_to(b, "ult", bytes, too_many_bytes);
    kw_build_require(g->unit, &own, fits, KW_RT_OUT_OF_MEMORY, "", KW_VALUES(bytes, bytes));
    return kw_align_up(b, kw_index_from(b, kw_select(b, fits, bytes, kw_build_index(b, 0))),
                       KW_LINE);
}

static bool is_same_size(MlirOperation x, MlirOperation y) {
    bool same = mlirOperationGetNumOperands(x) == mlirOperationGetNumOperands(y) &&
                static_bytes(kw_result_type(x, 0)) == static_bytes(kw_result_type(y, 0));
    for (intptr_t i = 0; same && i < mlirOperationGetNumOperands(x); i++)
        same = mlirValueEqual(kw_operand(x, i), kw_operand(y, i));
    return same;
}

static void measure(gathering *g, kw_temporary *member) {
    MlirOperation allocation = member->allocation;
    double likely = static_bytes(kw_result_type(allocation, 0));
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(allocation); i++)
        likely *= likely_size(kw_operand(allocation, i), 4);
    member->bytes = kw_align_up(
        NULL, kw_known((int64_t)KW_MAX(KW_MIN(likely, (double)too_many_bytes), 1)), KW_LINE);
    member->likely_bytes = member->bytes.constant;
    if (!mlirOperationGetNumOperands(allocation))
        return;
    const kw_temporary *twin = g->members.items;
    while (!is_same_size(twin->allocation, allocation))
        twin++;
    member->bytes = twin == member ? build_bytes(g, allocation) : twin->bytes;
}

static const char *spell(kw_unit *unit, kw_index number) {
    return kw_is_known(number) ? kw_arena_format(&unit->arena, "%lld", (long long)number.constant)
                               : "?";
}

static void describe(const gathering *g, kw_index bytes, bool on_stack) {
    kw_unit *unit = g->unit;
    MlirOperation holder = mlirBlockGetParentOperation(g->block);
    kw_text text = {0};
    int64_t fixed = 0;
    KW_EACH (member, &g->members)
        if (kw_is_known(member->bytes))
            fixed = KW_MAX(fixed, member->likely_offset + member->likely_bytes);
    kw_text_printf(&text, "arena of %lld bytes%s", (long long)fixed,
                   on_stack             ? ", on the stack"
                   : kw_is_known(bytes) ? ""
                                        : ", and more by the sizes and the threads");
    KW_EACH (member, &g->members) {
        kw_text_printf(&text, "\n  at %s, lines %u to %u: ", spell(unit, member->offset),
                       kw_op_location(member->allocation).line,
                       kw_op_location(member->release).line);
        mlirTypePrint(kw_result_type(member->allocation, 0), kw_append_ref, &text);
    }
    kw_remark(unit, kw_op_location(holder), "%s", text.data);
    kw_text_destroy(&text);
}

static MlirValue allocate_arena(kw_builder *b, kw_index bytes, bool on_stack) {
    if (!on_stack)
        return kw_allocate(b, kw_parse_type(b->context, "memref<?xi8>"),
                           KW_VALUES(kw_as_index(b, bytes)));
    MlirType type = kw_parse_type(b->context, "memref<%lldxi8>", (long long)bytes.constant);
    return KW_BUILD_VALUE(
        b, "memref.alloca", .results = {&type, 1},
        .attributes = {KW_SEGMENTS(b, 0, 0), {"alignment", kw_integer(b, 64, KW_LINE)}});
}

static void become_view(const kw_temporary *member, MlirValue arena) {
    kw_builder b = kw_build_before(member->allocation);
    kw_value_list operands = {0};
    kw_vec_push(&operands, arena);
    kw_vec_push(&operands, kw_as_index(&b, member->offset));
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(member->allocation); i++)
        kw_vec_push(&operands, kw_operand(member->allocation, i));
    MlirValue view = kw_build_typed(&b, "memref.view", kw_result_type(member->allocation, 0),
                                    (kw_values){operands.items, operands.count});
    mlirOperationDestroy(member->release);
    kw_replace(member->allocation, KW_VALUES(view));
    kw_vec_destroy(&operands);
}

static void build_arena(gathering *g) {
    kw_builder *b = &g->early.b;
    const kw_temporary *latest = g->members.items;
    KW_EACH (member, &g->members) {
        measure(g, member);
        latest = member->last > latest->last ? member : latest;
    }
    MlirOperation end = kw_ancestor_in(latest->release, g->block);
    kw_index bytes = kw_place_temporaries(b, &g->members);
    bool on_stack = kw_is_known(bytes) && bytes.constant <= LARGEST_ON_STACK &&
                    g->block.ptr == kw_body(kw_enclosing(end, "func.func")).ptr;
    if (kw_stops_at(g->unit, "plan"))
        describe(g, bytes, on_stack);

    /* A lack of memory is reported at the largest. */
    const kw_temporary *largest = g->members.items;
    KW_EACH (member, &g->members)
        largest = member->likely_bytes > largest->likely_bytes ? member : largest;
    b->location = mlirOperationGetLocation(largest->allocation);
    MlirValue arena = allocate_arena(b, bytes, on_stack);
    kw_map_add(g->settled, kw_definer(arena).ptr);
    kw_builder after = kw_build_after(end);
    if (!on_stack)
        KW_BUILD(&after, "memref.dealloc", KW_VALUES(arena));
    KW_EACH (member, &g->members)
        become_view(member, arena);
}

/* False once the block has no temporary left. An arena for one of its own would gain nothing. */
static bool add_arena(kw_unit *unit, MlirBlock block, kw_map *settled) {
    gathering g = {unit, block, settled};
    gather(&g, block);
    size_t count = g.members.count;
    if (count == 1 && mlirOperationGetBlock(g.members.items->allocation).ptr == block.ptr)
        kw_map_add(settled, g.members.items->allocation.ptr);
    else if (count)
        build_arena(&g);
    kw_vec_destroy(&g.members);
    kw_map_destroy(&g.open);
    kw_early_destroy(&g.early);
    return count;
}

/* Outer blocks come first, since they take from the inner. */
static void add_arenas(kw_unit *unit, MlirOperation holder, kw_map *settled) {
    if (!mlirOperationGetNumRegions(holder) || !kw_contains(holder, "memref.dealloc"))
        return;
    KW_EACH_BLOCK (block, holder) {
        for (int i = 0; i < MOST_ARENAS && add_arena(unit, block, settled); i++)
            ;
        KW_EACH_OP (op, block)
            add_arenas(unit, op, settled);
    }
}

/* Each level of a recursion would hold a whole arena. */
static bool is_recursive(const kw_call_graph *graph, MlirOperation function) {
    kw_op_list pending = {0};
    kw_map callers = {0};
    kw_vec_push(&pending, function);
    while (pending.count) {
        const kw_op_list *calls = kw_callers(graph, pending.items[--pending.count]);
        KW_EACH (call, calls) {
            MlirOperation caller = kw_enclosing(*call, "func.func");
            if (caller.ptr && kw_map_add(&callers, caller.ptr))
                kw_vec_push(&pending, caller);
        }
    }
    bool recursive = kw_map_get(&callers, function.ptr);
    kw_vec_destroy(&pending);
    kw_map_destroy(&callers);
    return recursive || kw_contains(function, "func.call_indirect");
}

/* A size that is read from a buffer would not be known before that buffer is. */
static void trace_sizes(MlirOperation module) {
    KW_EACH_UNDER (dim, module, "memref.dim") {
        MlirOperation maker = kw_definer(kw_look_through(kw_operand(*dim, 0), "memref.cast"));
        int64_t axis;
        if (!kw_op_is(maker, "memref.alloc memref.reinterpret_cast") ||
            !kw_constant_int(kw_operand(*dim, 1), &axis) || axis < 0 ||
            axis >= mlirShapedTypeGetRank(kw_result_type(maker, 0)))
            continue;
        MlirAttribute stated = kw_attribute(maker, "static_sizes");
        intptr_t operand = stated.ptr ? 1 + kw_segment_size(maker, 1) : 0;
        int64_t size = 0;
        for (intptr_t i = 0; i <= axis; i++) {
            size = stated.ptr ? mlirDenseI64ArrayGetElement(stated, i)
                              : mlirShapedTypeGetDimSize(kw_result_type(maker, 0), i);
            operand += i < axis && size == KW_DYNAMIC;
        }
        if (size == KW_DYNAMIC)
            kw_replace(*dim, KW_VALUES(kw_operand(maker, operand)));
    }
}

kw_error *kw_plan_arenas(kw_unit *unit) {
    if (unit->options->check) /* which tells freed memory by its address */
        return NULL;
    trace_sizes(unit->module);
    kw_call_graph graph = kw_call_graph_of(unit->module);
    kw_move_scratch_to_callers(unit->module, &graph);
    kw_map settled = {0};
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "func.func") && kw_contains(op, "memref.dealloc") &&
            !is_recursive(&graph, op))
            add_arenas(unit, op, &settled);
    kw_map_destroy(&settled);
    return NULL;
}
