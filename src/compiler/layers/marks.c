/* Finds each layer's code by the locations in it, and has the model announce it (runtime/layers.h).
 *
 * A layer is known by its heaviest operation. It may be several launches, as when an input is
 * padded or transformed first. */
#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/layers/layers.h"
#include "compiler/layers/share.h"
#include "compiler/layers/source.h"
#include "compiler/memory/memory.h"

#include <mlir-c/Dialect/LLVM.h>

#define LOOPS "scf.for scf.while scf.parallel scf.forall affine.for affine.parallel"

enum { FEWEST_POINTS = 256 }; /* of an operation that is no launch, and yet is worth a line */

typedef struct layer {
    kw_layer_record record;
    kw_source_operations operations; /* whose work it does */
    kw_op_list starts;               /* of its pieces */
} layer;

typedef struct marker {
    kw_unit *unit;
    MlirSymbolTable symbols;
    kw_map copies;
    KW_VEC(layer *) layers;
    kw_map by_operation; /* from a source operation to the layer that it is the heaviest of */
    kw_map counted;      /* the source operations whose work is some layer's */
} marker;

/* The generated function that `op` calls or names, or null. */
static MlirOperation generated_by(const marker *m, MlirOperation op) {
    MlirOperation function = {0};
    if (kw_op_is(op, "func.call func.constant"))
        function = kw_named_by(m->symbols, op, kw_op_is(op, "func.call") ? "callee" : "value");
    return function.ptr && kw_attribute(function, KW_BORROWS).ptr ? function : (MlirOperation){0};
}

static size_t count_launches(const marker *m, MlirOperation holder) {
    size_t count = 0;
    KW_EACH_UNDER (call, holder, "func.call")
        count += generated_by(m, *call).ptr != NULL;
    return count;
}

static void find_operations(const marker *m, MlirOperation op, kw_map *seen,
                            kw_source_operations *found) {
    kw_source_operation *own = kw_map_get(m->unit->layers, mlirOperationGetLocation(op).ptr);
    if (own && kw_map_add(seen, own))
        kw_vec_push(found, own);
    MlirOperation function = generated_by(m, op);
    if (function.ptr && kw_map_add(seen, function.ptr))
        find_operations(m, function, seen, found);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            find_operations(m, inner, seen, found);
}

static layer *add_layer(marker *m, kw_layer_record record) {
    layer *added = kw_arena_copy(&m->unit->arena, &(layer){record}, 1, sizeof *added);
    kw_vec_push(&m->layers, added);
    return added;
}

/* Code that came from no linalg operation. */
static layer *add_plain_layer(marker *m, MlirOperation op) {
    const char *name = kw_op_is(op, LOOPS) ? "loop" : "copy";
    if (kw_op_is(op, "func.call") && !generated_by(m, op).ptr)
        name = kw_arena_format(&m->unit->arena, "call @%.*s",
                               KW_SPAN_ARGS(kw_string_attribute(op, "callee")));
    return add_layer(m, (kw_layer_record){"", kw_op_location(op), name, "", ""});
}

static bool is_heavier(const kw_source_operation *x, const kw_source_operation *y) {
    return x->flops != y->flops ? x->flops > y->flops : x->points > y->points;
}

static void add_piece(marker *m, MlirOperation op) {
    kw_map seen = {0};
    kw_source_operations found = {0};
    if (!kw_op_is(op, LOOPS))
        find_operations(m, op, &seen, &found);
    kw_map_destroy(&seen);
    const kw_source_operation *heaviest = NULL;
    KW_EACH (each, &found)
        heaviest = !heaviest || is_heavier(*each, heaviest) ? *each : heaviest;
    if (!heaviest || heaviest->points >= FEWEST_POINTS || generated_by(m, op).ptr) {
        if (heaviest && !kw_map_get(&m->by_operation, heaviest))
            kw_map_put(&m->by_operation, heaviest, add_layer(m, heaviest->record));
        layer *own = heaviest ? kw_map_get(&m->by_operation, heaviest) : add_plain_layer(m, op);
        kw_vec_push(&own->starts, op);
        KW_EACH (each, &found)
            if (kw_map_add(&m->counted, *each))
                kw_vec_push(&own->operations, *each);
    }
    kw_vec_destroy(&found);
}

static bool calls_plain_function(const marker *m, MlirOperation op) {
    MlirOperation callee =
        kw_op_is(op, "func.call") ? kw_named_by(m->symbols, op, "callee") : (MlirOperation){0};
    return callee.ptr && kw_contains(callee, LOOPS) && !count_launches(m, callee);
}

/* In a loop only launches are marked, since a mark would cost as much as a small operation. */
static void find_pieces(marker *m, MlirOperation holder, bool in_loop) {
    KW_EACH_BLOCK (block, holder) {
        KW_EACH_OP (op, block) {
            if (kw_op_is(op, KW_SEQUENTIAL) && count_launches(m, op))
                find_pieces(m, op, in_loop || kw_op_is(op, LOOPS));
            else if (generated_by(m, op).ptr ||
                     (!in_loop &&
                      (kw_op_is(op, "linalg. memref.copy " LOOPS) || calls_plain_function(m, op))))
                add_piece(m, op);
        }
    }
}

static bool runs_copy(const marker *m, MlirOperation launch) {
    MlirOperation launcher = generated_by(m, launch);
    return launcher.ptr && kw_map_get(&m->copies, kw_string_attribute(launcher, "sym_name").data);
}

/* A rewrite may leave no trace of an operation, as attention does of its first product. One that is
 * in no layer has become part of its reader's. */
static void count_work(marker *m, layer *l) {
    for (size_t i = 0; i < l->operations.count; i++)
        KW_EACH (producer, &l->operations.items[i]->producers)
            if (kw_map_add(&m->counted, *producer))
                kw_vec_push(&l->operations, *producer);
    kw_size_formula *flops = kw_arena_alloc(&m->unit->arena, l->operations.count, sizeof *flops);
    size_t count = 0;
    KW_EACH (each, &l->operations)
        if ((*each)->flops > 0)
            flops[count++] = *(*each)->record.flops.items;
    l->record.flops = (kw_size_formulas){flops, count};
    l->record.fused = KW_MAX(count, 1) - 1;
}

static MlirAttribute add_record(marker *m, layer *l) {
    count_work(m, l);
    KW_EACH (start, &l->starts)
        l->record.shares_code |= runs_copy(m, *start);
    kw_text bytes = {0};
    uint32_t size = 0;
    kw_text_append(&bytes, &size, sizeof size);
    kw_wire_layer_record(&(kw_wire){.out = &bytes}, &l->record);
    size = bytes.size - sizeof size;
    memcpy(bytes.data, &size, sizeof size);

    kw_builder b =
        kw_build_at_end(kw_body(m->unit->module), mlirOperationGetLocation(*l->starts.items));
    MlirType type = mlirLLVMArrayTypeGet(kw_int_type(&b, 8), bytes.size);
    MlirOperation global = KW_BUILD(
        &b, "llvm.mlir.global", .regions = 1,
        .attributes = {
            {"sym_name", mlirStringAttrGet(b.context, kw_ref("kw.layer"))},
            {"global_type", mlirTypeAttrGet(type)},
            {"linkage", mlirLLVMLinkageAttrGet(b.context, MlirLLVMLinkagePrivate)},
            {"constant", mlirUnitAttrGet(b.context)},
            {"value", mlirStringAttrGet(b.context, (MlirStringRef){bytes.data, bytes.size})}});
    kw_text_destroy(&bytes);
    return mlirFlatSymbolRefAttrGet(
        b.context, mlirStringAttrGetValue(mlirSymbolTableInsert(m->symbols, global)));
}

/* `record` is null after the last layer. */
static void build_mark(MlirOperation before, MlirAttribute record, bool resumes) {
    kw_builder b = kw_build_before(before);
    MlirValue address = KW_BUILD_VALUE(&b, record.ptr ? "llvm.mlir.addressof" : "llvm.mlir.zero",
                                       .results = KW_TYPES(mlirLLVMPointerTypeGet(b.context, 0)),
                                       .attributes = {{record.ptr ? "global_name" : NULL, record}});
    kw_build_call(&b, "kw_rt_enter_layer",
                  KW_VALUES(address, kw_build_int(&b, kw_int_type(&b, 64), resumes)),
                  (kw_types){0});
}

static void mark_layers(marker *m, const kw_op_list *functions) {
    KW_EACH (l, &m->layers) {
        MlirAttribute record = add_record(m, *l);
        KW_EACH (start, &(*l)->starts)
            build_mark(*start, record, start != (*l)->starts.items);
        kw_vec_destroy(&(*l)->starts);
        kw_vec_destroy(&(*l)->operations);
    }
    KW_EACH (function, functions)
        KW_EACH_UNDER (exit, *function, "func.return")
            build_mark(*exit, (MlirAttribute){0}, false);
}

kw_error *kw_share_layers(kw_unit *unit) {
    marker m = {unit, mlirSymbolTableCreate(unit->module)};
    kw_op_list functions = {0};
    size_t launches = 0;
    KW_EACH_OP (op, kw_body(unit->module)) {
        size_t own = kw_op_is(op, "func.func") && !kw_attribute(op, KW_BORROWS).ptr
                         ? count_launches(&m, op)
                         : 0;
        launches += own;
        if (own)
            kw_vec_push(&functions, op);
    }
    if (unit->layers && launches >= KW_FEWEST_LAYERS) {
        KW_EACH (function, &functions)
            find_pieces(&m, *function, false);
        /* A debugger stops in each layer only if each has its own lines. */
        if (unit->options->level != KW_O0)
            m.copies = kw_find_copies(unit->module);
        mark_layers(&m, &functions);
    }
    mlirSymbolTableDestroy(m.symbols);
    kw_erase_copies(unit->module, &m.copies);
    kw_vec_destroy(&functions);
    return NULL;
}
