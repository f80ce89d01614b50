/* A contiguous vector moves whole; a partial one moves narrowed if its length is static, unless a
 * mask does better. Anything else moves lane by lane, as gathers do on most CPUs. */
#include "compiler/cpu/vector/places.h"

#include <mlir-c/Dialect/LLVM.h>

/* An i1 takes a byte, and an index is not one of LLVM's types. A bf16 moves as its bits, since
 * LLVM would widen each one that it moves alone, and round it again with a call. */
static MlirType stored_type(MlirType element) {
    return mlirTypeIsAFloat(element) && !mlirTypeIsABF16(element)
               ? element
               : mlirIntegerTypeGet(mlirTypeGetContext(element), 8 * kw_bytes_of(element));
}

static MlirValue convert(kw_builder *b, MlirValue value, MlirType element) {
    MlirType from = kw_lane_type(value);
    if (mlirTypeEqual(from, element))
        return value;
    /* A caller's array may hold any byte but 0 for true. */
    if (kw_bits_of(element) == 1)
        return kw_compare_to(b, "ne", value, 0);
    const char *name = mlirTypeIsAIndex(from) || mlirTypeIsAIndex(element) ? "arith.index_cast"
                       : mlirTypeIsABF16(from) || mlirTypeIsABF16(element) ? "arith.bitcast"
                       : kw_bits_of(from) > kw_bits_of(element)            ? "arith.trunci"
                                                                           : "arith.extui";
    return kw_convert(b, name, kw_type_like(mlirValueGetType(value), element), value);
}

/* A vector of counts gives a vector of pointers. */
static MlirValue offset_pointer(kw_builder *b, MlirValue pointer, MlirType element,
                                MlirValue count) {
    const int32_t from_operand = INT32_MIN;
    return KW_BUILD_VALUE(
        b, "llvm.getelementptr", KW_VALUES(pointer, count),
        KW_TYPES(kw_type_like(mlirValueGetType(count), mlirValueGetType(pointer))),
        {{"elem_type", mlirTypeAttrGet(stored_type(element))},
         {"rawConstantIndices", mlirDenseI32ArrayGet(b->context, 1, &from_operand)}});
}

MlirValue kw_pointer_to(kw_builder *b, kw_index address) {
    return kw_build_typed(b, "llvm.inttoptr", mlirLLVMPointerTypeGet(b->context, 0),
                          KW_VALUES(kw_value_of(b, address)));
}

MlirValue kw_advance(kw_builder *b, MlirValue pointer, MlirType element, kw_index count) {
    return kw_is(count, 0) ? pointer : offset_pointer(b, pointer, element, kw_value_of(b, count));
}

MlirValue kw_address(kw_builder *b, const kw_place *place, const kw_index *at) {
    MlirValue pointer = place->origin;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        pointer = kw_stride(b, pointer, place->element, at[dim], place->strides[dim]);
    return pointer;
}

MlirValue kw_peek(kw_builder *b, MlirValue pointer, MlirType type, int alignment) {
    return KW_BUILD_VALUE(b, "llvm.load", KW_VALUES(pointer), {&type, 1},
                          {{"alignment", kw_integer(b, 64, alignment)}});
}

void kw_poke(kw_builder *b, MlirValue pointer, MlirValue value, int alignment) {
    KW_BUILD(b, "llvm.store", KW_VALUES(value, pointer),
             .attributes = {{"alignment", kw_integer(b, 64, alignment)}});
}

void kw_prefetch(kw_builder *b, MlirValue pointer) {
    enum { FOR_READING = 0, KEEP_IN_L2 = 2, DATA_CACHE = 1 };
    KW_BUILD(b, "llvm.intr.prefetch", KW_VALUES(pointer),
             .attributes = {{"rw", kw_integer(b, 32, FOR_READING)},
                            {"hint", kw_integer(b, 32, KEEP_IN_L2)},
                            {"cache", kw_integer(b, 32, DATA_CACHE)}});
}

/* One vector on its way to or from memory. */
typedef struct transfer {
    MlirValue pointer;
    MlirType element;
    int bytes;
    kw_lane_span lanes;
    kw_index stride;
    kw_predicate contiguous; /* and movable as such */
    bool masked;             /* if it is */
    bool reversed;           /* `pointer` is then to the last lane's element */
} transfer;

static transfer describe_transfer(kw_builder *b, const kw_place *place, MlirValue pointer,
                                  kw_lane_span lanes) {
    transfer t = {pointer, stored_type(place->element), kw_bytes_of(place->element), lanes};
    if (!lanes.width)
        return t;
    t.stride = place->strides[lanes.dim];
    if ((t.reversed = kw_is(t.stride, -1) && kw_is_full(lanes))) {
        t.pointer = kw_advance(b, pointer, place->element, kw_known(1 - lanes.width));
        t.stride = kw_known(1);
    }
    bool maskable = place->machine->masked_bytes && t.bytes >= place->machine->masked_bytes;
    if ((kw_is_known(t.stride) || place->plan->likely[lanes.dim] == 1) &&
        (kw_is_known(lanes.count) || maskable))
        t.contiguous = kw_equal(b, t.stride, kw_known(1));
    t.masked = !kw_is_known(lanes.count) ||
               (maskable && !kw_is_full(lanes) && __builtin_popcountll(lanes.count.constant) > 1);
    return t;
}

static MlirValue in_order(kw_builder *b, const transfer *t, MlirValue vector) {
    int64_t picks[KW_WIDEST_VECTOR];
    for (int i = 0; t->reversed && i < t->lanes.width; i++)
        picks[i] = t->lanes.width - 1 - i;
    return t->reversed ? kw_shuffle(b, vector, vector, picks, t->lanes.width) : vector;
}

/* Lanes that turn out not to be in use go to the last one that is. */
static MlirValue lane_address(kw_builder *b, const transfer *t, int lane) {
    kw_index last = kw_subtract(b, t->lanes.count, kw_known(1));
    kw_index offset = kw_multiply(b, kw_min(b, kw_known(lane), last), t->stride);
    return kw_advance(b, t->pointer, t->element, offset);
}

static int lanes_to_move(const transfer *t) {
    return kw_is_known(t->lanes.count) ? (int)t->lanes.count.constant : t->lanes.width;
}

static MlirValue load_masked(kw_builder *b, MlirValue pointers, MlirValue mask,
                             MlirValue otherwise) {
    bool gathers = mlirTypeIsAVector(mlirValueGetType(pointers));
    return KW_BUILD_VALUE(
        b, gathers ? "llvm.intr.masked.gather" : "llvm.intr.masked.load",
        .operands = KW_VALUES(pointers, mask, otherwise),
        .results = KW_TYPES(mlirValueGetType(otherwise)),
        .attributes = {{"alignment", kw_integer(b, 32, kw_bytes_of(kw_lane_type(otherwise)))}});
}

MlirValue kw_load_masked(kw_builder *b, const kw_place *place, MlirValue pointer, MlirValue offsets,
                         MlirValue mask, MlirValue otherwise) {
    if (offsets.ptr)
        pointer = offset_pointer(b, pointer, place->element, offsets);
    otherwise = convert(b, otherwise, stored_type(place->element));
    return convert(b, load_masked(b, pointer, mask, otherwise), place->element);
}

static void store_masked(kw_builder *b, MlirValue pointers, MlirValue mask, MlirValue vector) {
    bool scatters = mlirTypeIsAVector(mlirValueGetType(pointers));
    KW_BUILD(b, scatters ? "llvm.intr.masked.scatter" : "llvm.intr.masked.store",
             KW_VALUES(vector, pointers, mask),
             .attributes = {{"alignment", kw_integer(b, 32, kw_bytes_of(kw_lane_type(vector)))}});
}

void kw_store_masked(kw_builder *b, const kw_place *place, MlirValue pointer, MlirValue offsets,
                     MlirValue mask, MlirValue value) {
    if (offsets.ptr)
        pointer = offset_pointer(b, pointer, place->element, offsets);
    store_masked(b, pointer, mask, convert(b, value, stored_type(place->element)));
}

static MlirValue load_contiguous(kw_builder *b, const transfer *t) {
    MlirType type = kw_vector_of(t->element, t->masked ? t->lanes.width : lanes_to_move(t));
    if (!t->masked)
        return kw_slice(b, kw_peek(b, t->pointer, type, t->bytes), 0, t->lanes.width);
    return load_masked(b, t->pointer, kw_lane_mask(b, t->lanes), kw_zeros(b, type));
}

/* Two loads that overlap by one element end exactly at the last that is wanted. */
static MlirValue load_alternate(kw_builder *b, const transfer *t) {
    int count = lanes_to_move(t);
    MlirType type = kw_vector_of(t->element, count);
    MlirValue first = kw_peek(b, t->pointer, type, t->bytes);
    MlirValue second =
        kw_peek(b, kw_advance(b, t->pointer, t->element, kw_known(count - 1)), type, t->bytes);
    int64_t picks[KW_WIDEST_VECTOR];
    for (int i = 0; i < t->lanes.width; i++)
        picks[i] = i >= count ? 0 : 2 * i < count ? 2 * i : 2 * i + 1;
    return kw_shuffle(b, first, second, picks, t->lanes.width);
}

static MlirValue load_scattered(kw_builder *b, const transfer *t) {
    if (kw_is(t->stride, 2) && kw_is_known(t->lanes.count))
        return load_alternate(b, t);
    MlirValue vector = kw_zeros(b, kw_vector_of(t->element, t->lanes.width));
    for (int lane = 0; lane < lanes_to_move(t); lane++) {
        MlirValue element = kw_peek(b, lane_address(b, t, lane), t->element, t->bytes);
        vector = kw_build_typed(b, "llvm.insertelement", mlirValueGetType(vector),
                                KW_VALUES(vector, element, kw_value_of(b, kw_known(lane))));
    }
    return vector;
}

MlirValue kw_load(kw_builder *b, const kw_place *place, MlirValue pointer, kw_lane_span lanes) {
    transfer t = describe_transfer(b, place, pointer, lanes);
    MlirValue value;
    if (!lanes.width) {
        value = kw_peek(b, pointer, t.element, t.bytes);
    } else if (kw_is_known(t.contiguous)) {
        value = t.contiguous.constant ? load_contiguous(b, &t) : load_scattered(b, &t);
    } else {
        kw_scope choice = kw_open_choice(b, t.contiguous, kw_vector_of(t.element, lanes.width),
                                         (kw_carried){&value, 1});
        value = load_contiguous(b, &t);
        kw_otherwise(b, &choice);
        value = load_scattered(b, &t);
        kw_close(b, &choice);
    }
    return convert(b, in_order(b, &t, value), place->element);
}

static void store_contiguous(kw_builder *b, const transfer *t, MlirValue vector) {
    /* Or LLVM makes a selection in place into a masked store, which AMD's cores do very slowly. */
    if (kw_op_is(kw_definer(vector), "arith.select"))
        vector = kw_build_same(b, "llvm.freeze", KW_VALUES(vector));
    if (!t->masked)
        kw_poke(b, t->pointer, kw_slice(b, vector, 0, lanes_to_move(t)), t->bytes);
    else
        store_masked(b, t->pointer, kw_lane_mask(b, t->lanes), vector);
}

/* Backwards, so that the last lane in use overwrites what the unused ones left in its place. */
static void store_scattered(kw_builder *b, const transfer *t, MlirValue vector) {
    for (int lane = lanes_to_move(t) - 1; lane >= 0; lane--) {
        MlirValue element = kw_build_typed(b, "llvm.extractelement", t->element,
                                           KW_VALUES(vector, kw_value_of(b, kw_known(lane))));
        kw_poke(b, lane_address(b, t, lane), element, t->bytes);
    }
}

void kw_store(kw_builder *b, const kw_place *place, MlirValue pointer, kw_lane_span lanes,
              MlirValue value) {
    if (place->plan->padded && lanes.width && kw_is(place->strides[lanes.dim], 1))
        lanes.count = kw_known(lanes.width);
    transfer t = describe_transfer(b, place, pointer, lanes);
    t.masked &= place->machine->masks_stores || !kw_is_known(lanes.count);
    value = in_order(b, &t, convert(b, value, t.element));
    if (!lanes.width) {
        kw_poke(b, pointer, value, t.bytes);
    } else if (kw_is_known(t.contiguous)) {
        (t.contiguous.constant ? store_contiguous : store_scattered)(b, &t, value);
    } else {
        kw_scope choice = kw_open_if(b, t.contiguous);
        store_contiguous(b, &t, value);
        kw_otherwise(b, &choice);
        store_scattered(b, &t, value);
        kw_close(b, &choice);
    }
}
