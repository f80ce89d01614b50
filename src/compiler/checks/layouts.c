/* Operations that make claims about where a memref's elements lie: its strides, its offset, its
 * alignment, and how much memory is behind it. */
#include "compiler/checks/checker.h"

#include "compiler/ir/flow.h"

#define SAME_BASE                                                                                  \
    "memref.subview memref.reinterpret_cast memref.cast memref.expand_shape "                      \
    "memref.collapse_shape memref.reshape memref.transpose memref.assume_alignment "               \
    "memref.memory_space_cast memref.extract_strided_metadata"

typedef struct layout {
    intptr_t rank;
    MlirValue offset;
    const MlirValue *sizes, *strides;
} layout;

/* The positions of the first and last elements in memory, unless there are none. */
typedef struct extent {
    MlirValue first, last, empty;
} extent;

/* The memory that a view may reach: `size` elements from the position `start`. */
typedef struct backing {
    MlirValue start, size;
} backing;

int64_t kw_element_bytes(MlirType element) {
    int64_t count = 1, bytes = 1, lanes = 1;
    if (mlirTypeIsAComplex(element))
        return 2 * kw_element_bytes(mlirComplexTypeGetElementType(element));
    if (mlirTypeIsAMemRef(element))
        return 8 * (3 + 2 * mlirShapedTypeGetRank(element));
    for (intptr_t i = 0; mlirTypeIsAVector(element) && i < mlirShapedTypeGetRank(element); i++) {
        count *= lanes;
        lanes = mlirShapedTypeGetDimSize(element, i);
    }
    element = kw_element_of(element);
    int64_t bits = mlirTypeIsAInteger(element) ? mlirIntegerTypeGetWidth(element)
                   : mlirTypeIsAFloat(element) ? mlirFloatTypeGetWidth(element)
                                               : 64;
    while (8 * bytes < lanes * bits)
        bytes *= 2;
    return count * bytes;
}

/* Fills `strides`, and then one more for the offset. False if the type is not strided. */
static bool read_strides(MlirType type, int64_t *strides) {
    return mlirTypeIsAMemRef(type) && mlirLogicalResultIsSuccess(mlirMemRefTypeGetStridesAndOffset(
                                          type, strides, strides + mlirShapedTypeGetRank(type)));
}

static int64_t *new_strides(kw_checker *c, MlirType type) {
    intptr_t rank = mlirShapedTypeHasRank(type) ? mlirShapedTypeGetRank(type) : 0;
    return kw_arena_alloc(&c->unit->arena, rank + 1, sizeof(int64_t));
}

static bool is_strided(kw_checker *c, MlirType type) {
    return read_strides(type, new_strides(c, type));
}

static layout layout_of(kw_checker *c, MlirValue memref) {
    MlirType type = mlirValueGetType(memref);
    intptr_t rank = mlirShapedTypeGetRank(type), count = 2 + 2 * rank;
    MlirType *parts = kw_arena_alloc(&c->unit->arena, count, sizeof *parts);
    parts[0] = mlirMemRefTypeContiguousGet(kw_element_of(type), 0, NULL,
                                           mlirMemRefTypeGetMemorySpace(type));
    for (intptr_t i = 1; i < count; i++)
        parts[i] = mlirIndexTypeGet(c->b.context);
    MlirOperation descriptor =
        KW_BUILD(&c->b, "memref.extract_strided_metadata", KW_VALUES(memref), {parts, count});

    int64_t *known = new_strides(c, type);
    read_strides(type, known);
    MlirValue *sizes = kw_check_list(c, rank), *strides = kw_check_list(c, rank + 1);
    for (intptr_t i = 0; i <= rank; i++)
        strides[i] = mlirShapedTypeIsDynamicStrideOrOffset(known[i])
                         ? mlirOperationGetResult(descriptor, i < rank ? 2 + rank + i : 1)
                         : kw_check_index(c, known[i]);
    for (intptr_t i = 0; i < rank; i++)
        sizes[i] = kw_build_dim(&c->b, memref, i);
    return (layout){rank, strides[rank], sizes, strides};
}

static MlirValue is_empty(kw_checker *c, const layout *l) {
    MlirValue empty = kw_build_int(&c->b, kw_int_type(&c->b, 1), 0);
    for (intptr_t i = 0; i < l->rank; i++)
        empty = kw_check_or(c, empty, kw_check_compare(c, l->sizes[i], "sle", 0));
    return empty;
}

static extent extent_of(kw_checker *c, const layout *l) {
    extent e = {l->offset, l->offset, is_empty(c, l)};
    MlirValue zero = kw_check_index(c, 0);
    for (intptr_t i = 0; i < l->rank; i++) {
        MlirValue reach = kw_require_product(c, kw_check_offset(c, l->sizes[i], -1), l->strides[i]);
        MlirValue first = kw_check_add(c, e.first, kw_apply(&c->b, "arith.minsi", reach, zero));
        MlirValue last = kw_check_add(c, e.last, kw_apply(&c->b, "arith.maxsi", reach, zero));
        kw_require_that(c,
                        kw_check_and(c, kw_build_compare(&c->b, "sle", first, e.first),
                                     kw_build_compare(&c->b, "sge", last, e.last)),
                        "has offsets that overflow");
        e.first = first;
        e.last = last;
    }
    return e;
}

static MlirValue subtract(kw_checker *c, MlirValue x, MlirValue y) {
    return kw_check_add(c, x, kw_check_multiply(c, y, kw_check_index(c, -1)));
}

static MlirValue yielded(MlirOperation op, intptr_t region, intptr_t position) {
    MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
    return kw_operand(mlirBlockGetTerminator(block), position);
}

/* Whether `memref` is a view of `*base` whichever way control goes. The first one found sets it. */
static bool has_one_base(MlirValue memref, kw_map *seen, MlirValue *base) {
    memref = kw_look_through(memref, SAME_BASE);
    MlirOperation op = kw_owner(memref);
    if (!kw_map_add(seen, memref.ptr))
        return true;
    intptr_t which = kw_definer(memref).ptr ? mlirOpResultGetResultNumber(memref)
                                            : mlirBlockArgumentGetArgNumber(memref) - 1;
    MlirValue one, other;
    if (kw_op_is(op, "scf.for affine.for")) {
        one = kw_operand(op,
                         mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op) + which);
        other = yielded(op, 0, which);
    } else if (kw_op_is(op, "scf.if affine.if")) {
        one = yielded(op, 0, which);
        other = yielded(op, 1, which);
    } else if (kw_op_is(op, "arith.select")) {
        one = kw_operand(op, 1);
        other = kw_operand(op, 2);
    } else {
        *base = base->ptr ? *base : memref;
        return mlirValueEqual(*base, memref);
    }
    return has_one_base(one, seen, base) && has_one_base(other, seen, base);
}

static MlirValue base_of(MlirValue memref) {
    kw_map seen = {0};
    MlirValue base = {0};
    bool is_one = has_one_base(memref, &seen, &base);
    kw_map_destroy(&seen);
    return is_one ? base : kw_look_through(memref, SAME_BASE);
}

/* The memory that a memref shows by itself. An unranked array that comes from outside is dense. */
static backing visible_backing(kw_checker *c, MlirValue memref) {
    MlirType type = mlirValueGetType(memref);
    if (!is_strided(c, type) || kw_has_plain_layout(type))
        return (backing){kw_check_index(c, 0), kw_check_count(c, memref)};
    layout l = layout_of(c, memref);
    extent e = extent_of(c, &l);
    MlirValue zero = kw_check_index(c, 0), start = kw_apply(&c->b, "arith.minsi", e.first, zero),
              size = kw_check_offset(c, subtract(c, e.last, start), 1);
    return (backing){start, kw_select(&c->b, e.empty, zero, size)};
}

static backing backing_of(kw_checker *c, MlirValue memref);

/* Empty unless every use of the function is a call that is in sight. For kw_vec_destroy. */
static kw_op_list find_all_calls(const kw_unit *unit, MlirOperation function) {
    kw_span name = kw_string_attribute(function, "sym_name");
    kw_op_list uses = kw_collect(unit->module, "func.call func.constant"), calls = {0};
    bool escapes = kw_is_exported(unit, name);
    KW_EACH (use, &uses) {
        escapes |= kw_string_attribute(*use, "value").data == name.data;
        if (kw_string_attribute(*use, "callee").data == name.data)
            kw_vec_push(&calls, *use);
    }
    kw_vec_destroy(&uses);
    calls.count *= !escapes;
    return calls;
}

static void add_backing_parameters(kw_checker *c, MlirOperation function) {
    MlirType index = mlirIndexTypeGet(c->b.context);
    MlirType old = mlirTypeAttrGetValue(kw_attribute(function, "function_type"));
    MlirAttribute notes = kw_attribute(function, "arg_attrs");
    intptr_t inputs = mlirFunctionTypeGetNumInputs(old),
             outputs = mlirFunctionTypeGetNumResults(old);
    MlirType *types = kw_arena_alloc(&c->unit->arena, inputs + 2 + outputs, sizeof *types);
    MlirAttribute *each = kw_arena_alloc(&c->unit->arena, inputs + 2, sizeof *each);
    for (intptr_t i = 0; i < inputs + 2; i++) {
        types[i] = i < inputs ? mlirFunctionTypeGetInput(old, i) : index;
        each[i] = i < inputs && notes.ptr ? mlirArrayAttrGetElement(notes, i)
                                          : mlirDictionaryAttrGet(c->b.context, 0, NULL);
        if (i >= inputs)
            mlirBlockAddArgument(kw_body(function), index, c->b.location);
    }
    for (intptr_t i = 0; i < outputs; i++)
        types[inputs + 2 + i] = mlirFunctionTypeGetResult(old, i);
    MlirType type =
        mlirFunctionTypeGet(c->b.context, inputs + 2, types, outputs, types + inputs + 2);
    kw_set_attribute(function, "function_type", mlirTypeAttrGet(type));
    kw_set_attribute(function, "arg_attrs", mlirArrayAttrGet(c->b.context, inputs + 2, each));
}

/* Gives a function two more arguments, in which each of its calls says what is behind `argument`. A
 * recursive call may give it further ones meanwhile, so the operands are made first and set later.
 */
static backing pass_backing(kw_checker *c, MlirValue argument, const kw_op_list *calls) {
    MlirOperation function = kw_owner(argument);
    intptr_t first = mlirBlockGetNumArguments(kw_body(function));
    add_backing_parameters(c, function);
    backing passed = {mlirBlockGetArgument(kw_body(function), first),
                      mlirBlockGetArgument(kw_body(function), first + 1)};
    kw_map_put(c->backings, argument.ptr,
               kw_arena_copy(&c->unit->arena, &passed, 1, sizeof passed));
    MlirValue *operands = kw_arena_alloc(&c->unit->arena, first + 2, sizeof *operands);
    KW_EACH (call, calls) {
        for (intptr_t i = 0; i < first + 2; i++)
            operands[i] = kw_operand(*call, KW_MIN(i, first - 1));
        mlirOperationSetOperands(*call, first + 2, operands);
    }
    KW_EACH (call, calls) {
        kw_checker there = {c->unit, c->backings, .op = c->op,
                            .b = kw_build_before_statement(*call)};
        backing given =
            backing_of(&there, kw_operand(*call, mlirBlockArgumentGetArgNumber(argument)));
        mlirOperationSetOperand(*call, first, given.start);
        mlirOperationSetOperand(*call, first + 1, given.size);
        kw_prover_destroy(&there.prover);
    }
    return passed;
}

/* A reinterpretation counts from the start of the allocation, which is known as far back as the
 * views, loops, branches and calls show it. */
static backing backing_of(kw_checker *c, MlirValue memref) {
    memref = base_of(memref);
    const backing *known = kw_map_get(c->backings, memref.ptr);
    if (known)
        return *known;
    kw_op_list calls =
        kw_is_argument(memref) ? find_all_calls(c->unit, kw_owner(memref)) : (kw_op_list){0};
    backing memory = calls.count ? pass_backing(c, memref, &calls) : visible_backing(c, memref);
    kw_vec_destroy(&calls);
    return memory;
}

static MlirValue is_backed(kw_checker *c, MlirValue position, backing memory) {
    return kw_build_compare(&c->b, "ult", subtract(c, position, memory.start), memory.size);
}

static MlirValue fits_in(kw_checker *c, extent e, backing memory) {
    return kw_check_or(
        c, kw_check_and(c, is_backed(c, e.first, memory), is_backed(c, e.last, memory)), e.empty);
}

static void require_backed(kw_checker *c, MlirValue position, backing memory, MlirValue unless) {
    kw_require_below(c, "the reinterpreted memory", subtract(c, position, memory.start),
                     memory.size, unless);
}

static void check_use(kw_checker *c, MlirOperation user, MlirValue view, backing memory,
                      MlirValue fits) {
    layout l = layout_of(c, view);
    MlirValue accessed = KW_NO_VALUE, position = l.offset;
    const MlirValue *indices =
        kw_op_is(user, "memref.load memref.store memref.atomic_rmw affine.load affine.store")
            ? kw_access_indices(c, user, &accessed)
            : NULL;
    if (!indices || accessed.ptr != view.ptr) {
        extent e = extent_of(c, &l);
        require_backed(c, e.first, memory, e.empty);
        require_backed(c, e.last, memory, e.empty);
        return;
    }
    for (intptr_t i = 0; i < l.rank; i++)
        position = kw_check_add(c, position, kw_check_multiply(c, indices[i], l.strides[i]));
    kw_build_require(c->unit, &c->b, kw_check_or(c, fits, is_backed(c, position, memory)),
                     KW_RT_OUT_OF_BOUNDS, "the reinterpreted memory",
                     KW_VALUES(subtract(c, position, memory.start), memory.size));
}

/* A view may be larger than its memory, so long as no use of it reaches the excess. The uses come
 * in no order, so each has a prover of its own. */
static void check_uses(kw_checker *c, MlirValue view, backing memory, MlirValue fits) {
    kw_op_list users = {0};
    KW_EACH_USE (use, view)
        kw_vec_push(&users, mlirOpOperandGetOwner(use));
    KW_EACH (user, &users) {
        if (kw_op_is(*user, "memref.subview memref.cast") &&
            is_strided(c, kw_result_type(*user, 0))) {
            check_uses(c, mlirOperationGetResult(*user, 0), memory, fits);
        } else if (!kw_op_is(*user, "memref.dim memref.rank memref.dealloc memref.reinterpret_cast "
                                    "memref.extract_strided_metadata")) {
            kw_checker there = {c->unit, c->backings, .op = c->op,
                                .b = kw_build_before_statement(*user)};
            check_use(&there, *user, view, memory, fits);
            kw_prover_destroy(&there.prover);
        }
    }
    kw_vec_destroy(&users);
}

void kw_check_reinterpretation(kw_checker *c) {
    intptr_t next = 1;
    kw_arena *arena = &c->unit->arena;
    layout l = {mlirShapedTypeGetRank(kw_result_type(c->op, 0))};
    l.offset = *kw_build_mixed(&c->b, arena, c->op, "static_offsets", &next);
    l.sizes = kw_build_mixed(&c->b, arena, c->op, "static_sizes", &next);
    l.strides = kw_build_mixed(&c->b, arena, c->op, "static_strides", &next);
    for (intptr_t i = 0; i < l.rank; i++)
        kw_require_that(c, kw_check_compare(c, l.sizes[i], "sge", 0), "has a negative size");
    MlirValue base = base_of(kw_operand(c->op, 0));
    extent e = extent_of(c, &l);
    if (kw_prove(&c->prover, fits_in(c, e, visible_backing(c, base)), c->b.block))
        return;
    backing memory = backing_of(c, base);
    check_uses(c, mlirOperationGetResult(c->op, 0), memory, fits_in(c, e, memory));
}

void kw_check_byte_view(kw_checker *c) {
    MlirType type = kw_result_type(c->op, 0);
    MlirValue shift = kw_operand(c->op, 1),
              bytes = kw_check_index(c, kw_element_bytes(kw_element_of(type)));
    for (intptr_t i = 0, next = 2; i < mlirShapedTypeGetRank(type); i++) {
        MlirValue size = mlirShapedTypeIsDynamicDim(type, i)
                             ? kw_operand(c->op, next++)
                             : kw_check_index(c, mlirShapedTypeGetDimSize(type, i));
        kw_require_that(c, kw_check_compare(c, size, "sge", 0), "has a negative size");
        bytes = kw_require_product(c, bytes, size);
    }
    MlirValue empty = kw_check_compare(c, bytes, "sle", 0);
    kw_require_index(c, kw_operand(c->op, 0), 0, shift, empty);
    kw_require_index(c, kw_operand(c->op, 0), 0,
                     kw_check_add(c, shift, kw_check_offset(c, bytes, -1)), empty);
}

static void require_stride(kw_checker *c, const layout *l, intptr_t i, MlirValue wanted) {
    const char *what =
        kw_arena_format(&c->unit->arena, "stride %td of the source of %s", i, kw_op_name(c->op));
    kw_require_equal(c, what, l->strides[i], wanted,
                     kw_check_or(c, kw_check_compare(c, l->sizes[i], "eq", 1), is_empty(c, l)));
}

/* The same memref, of `like`'s rank, with a type that claims nothing else. */
static MlirValue forget_layout(kw_checker *c, MlirValue memref, MlirType like) {
    intptr_t rank = mlirShapedTypeGetRank(like);
    int64_t *unknown = new_strides(c, like);
    for (intptr_t i = 0; i < rank; i++)
        unknown[i] = KW_DYNAMIC;
    MlirType type =
        mlirMemRefTypeGet(kw_element_of(like), rank, unknown,
                          mlirStridedLayoutAttrGet(c->b.context, KW_DYNAMIC, rank, unknown),
                          mlirMemRefTypeGetMemorySpace(like));
    return kw_build_typed(&c->b, "memref.cast", type, KW_VALUES(memref));
}

/* sizes.c checks the rank and the sizes. */
void kw_check_layout_cast(kw_checker *c) {
    MlirValue source = kw_operand(c->op, 0);
    MlirType from = mlirValueGetType(source), to = kw_result_type(c->op, 0);
    int64_t *wanted = new_strides(c, to);
    bool ranked = mlirShapedTypeHasRank(from);
    if (!read_strides(to, wanted) || (ranked && !is_strided(c, from)) ||
        (ranked && kw_has_plain_layout(from) && kw_has_plain_layout(to)))
        return;
    layout l = layout_of(c, ranked ? source : forget_layout(c, source, to));
    if (wanted[l.rank] != KW_DYNAMIC)
        kw_require_equal(c, "the offset of the source of memref.cast", l.offset,
                         kw_check_index(c, wanted[l.rank]), is_empty(c, &l));
    MlirValue dense = kw_check_index(c, 1);
    for (intptr_t i = l.rank; i--;) {
        if (kw_has_plain_layout(to))
            require_stride(c, &l, i, dense);
        else if (wanted[i] != KW_DYNAMIC)
            require_stride(c, &l, i, kw_check_index(c, wanted[i]));
        dense = kw_check_multiply(c, dense, l.sizes[i]);
    }
}

/* A group of dimensions takes the stride of its last one that is longer than 1. */
void kw_check_collapse(kw_checker *c) {
    MlirType type = kw_operand_type(c->op, 0);
    if (kw_has_plain_layout(type) || !is_strided(c, type))
        return;
    layout l = layout_of(c, kw_operand(c->op, 0));
    MlirAttribute groups = kw_attribute(c->op, "reassociation");
    for (intptr_t group = mlirArrayAttrGetNumElements(groups), i = l.rank - 1; group--;) {
        MlirValue wanted = KW_NO_VALUE, later = kw_check_index(c, 1);
        for (intptr_t n = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, group)); n--;
             i--) {
            MlirValue stride = l.strides[i];
            if (wanted.ptr) {
                stride = kw_select(&c->b, kw_check_compare(c, later, "eq", 1), stride, wanted);
                require_stride(c, &l, i, stride);
            }
            wanted = kw_check_multiply(c, stride, l.sizes[i]);
            later = kw_check_multiply(c, later, l.sizes[i]);
        }
    }
}

/* An allocation is made to meet the claim. A device's code makes no use of it. */
void kw_check_alignment(kw_checker *c) {
    MlirValue memref = kw_operand(c->op, 0);
    MlirType type = mlirValueGetType(memref);
    int64_t alignment = kw_int_attribute(c->op, "alignment");
    MlirOperation origin = kw_definer(memref);
    if (kw_runs_on_device(c->op) || !is_strided(c, type))
        return;
    if (kw_op_is(origin, "memref.alloc memref.alloca") && kw_has_plain_layout(type)) {
        MlirAttribute own = kw_attribute(origin, "alignment");
        if (own.ptr ? mlirIntegerAttrGetValueInt(own) < alignment
                    : alignment > kw_element_bytes(kw_element_of(type)))
            kw_set_attribute(origin, "alignment", kw_integer(&c->b, 64, alignment));
        return;
    }
    layout l = layout_of(c, memref);
    MlirValue base = kw_build_typed(&c->b, "memref.extract_aligned_pointer_as_index",
                                    mlirValueGetType(l.offset), KW_VALUES(memref));
    MlirValue bytes = kw_check_index(c, kw_element_bytes(kw_element_of(type)));
    MlirValue address = kw_check_add(c, base, kw_check_multiply(c, l.offset, bytes));
    kw_require_equal(
        c,
        kw_arena_format(&c->unit->arena,
                        "memref.assume_alignment does not hold: the address modulo %lld",
                        (long long)alignment),
        kw_apply(&c->b, "arith.andi", address, kw_check_index(c, alignment - 1)),
        kw_check_index(c, 0), is_empty(c, &l));
}
