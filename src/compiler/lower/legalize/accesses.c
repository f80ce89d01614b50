/* Loads and stores of vectors. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

static MlirValue *operands_from(MlirOperation op, intptr_t first) {
    intptr_t count = mlirOperationGetNumOperands(op) - first;
    MlirValue *operands = kw_arena_alloc(kw_scratch(), count, sizeof *operands);
    for (intptr_t i = 0; i < count; i++)
        operands[i] = kw_operand(op, first + i);
    return operands;
}

/* Moves a `vector` at `place`, a buffer and its indices. It writes `data` if that is a vector, and
 * else reads, with `data` as the padding. That and `mask` may be null. */
static MlirOperation transfer(kw_builder *b, kw_values place, MlirType vector, MlirValue data,
                              MlirValue mask) {
    bool loads = !data.ptr || !mlirTypeIsAVector(mlirValueGetType(data)), masked = mask.ptr;
    intptr_t rank = mlirShapedTypeGetRank(vector), indices = place.count - 1;
    MlirValue *operands = kw_arena_alloc(kw_scratch(), place.count + 2, sizeof *operands);
    memcpy(operands + !loads, place.items, place.count * sizeof *operands);
    if (!data.ptr)
        data = KW_BUILD_VALUE(b, "ub.poison", .results = KW_TYPES(kw_element_of(vector)));
    operands[loads ? place.count : 0] = data;
    operands[place.count + 1] = mask;
    MlirAttribute *in_bounds = kw_arena_alloc(kw_scratch(), rank, sizeof *in_bounds);
    for (intptr_t i = 0; i < rank; i++)
        in_bounds[i] = mlirBoolAttrGet(b->context, true);
    const int32_t segments[2][4] = {{1, 1, indices, masked}, {1, indices, 1, masked}};
    return KW_BUILD(
        b, loads ? "vector.transfer_read" : "vector.transfer_write",
        {operands, place.count + 1 + masked}, {&vector, loads},
        {{"permutation_map",
          mlirAffineMapAttrGet(mlirAffineMapMinorIdentityGet(b->context, indices, rank))},
         {"in_bounds", mlirArrayAttrGet(b->context, rank, in_bounds)},
         {"operandSegmentSizes", mlirDenseI32ArrayGet(b->context, 4, segments[loads])}});
}

/* Null for a write. */
static MlirValue result_of(MlirOperation op) {
    return mlirOperationGetNumResults(op) ? mlirOperationGetResult(op, 0) : (MlirValue){0};
}

/* Transfers lower for any rank. A masked access ends with its mask, and then the vector that it
 * stores or falls back on. */
void kw_legalize_nd_access(kw_builder *b, MlirOperation op) {
    bool loads = mlirOperationGetNumResults(op);
    bool masked = kw_op_is(op, "vector.maskedload vector.maskedstore");
    intptr_t last = mlirOperationGetNumOperands(op) - 1, base = !loads && !masked;
    MlirValue data = masked  ? kw_operand(op, last)
                     : loads ? mlirOperationGetResult(op, 0)
                             : kw_operand(op, 0);
    MlirType vector = mlirValueGetType(data), buffer = kw_operand_type(op, base);
    intptr_t rank = mlirShapedTypeGetRank(vector), indices = mlirShapedTypeGetRank(buffer);
    if (rank < 2 || rank > indices || mlirTypeIsAVector(kw_element_of(buffer)))
        return;
    MlirValue mask = masked ? kw_operand(op, last - 1) : (MlirValue){0};
    MlirValue loaded = result_of(transfer(b, (kw_values){operands_from(op, base), 1 + indices},
                                          vector, loads ? (MlirValue){0} : data, mask));
    if (loads && masked)
        loaded = kw_select(b, mask, loaded, data);
    kw_replace(op, (kw_values){&loaded, loads});
}

/* MLIR puts the outer mask in the place of the gather's own, where both apply. */
void kw_legalize_masked_gather(kw_builder *b, MlirOperation op) {
    MlirOperation gather = mlirBlockGetFirstOperation(kw_body(op));
    if (!kw_op_is(gather, "vector.gather"))
        return;
    intptr_t own = mlirOperationGetNumOperands(gather) - 2;
    mlirOperationSetOperand(gather, own,
                            kw_apply(b, "arith.andi", kw_operand(op, 0), kw_operand(gather, own)));
    mlirOperationMoveBefore(gather, op);
    kw_replace(op, KW_VALUES(mlirOperationGetResult(gather, 0)));
}

bool kw_casts_to_padded_vector(MlirOperation type_cast) {
    MlirType buffer = kw_operand_type(type_cast, 0);
    MlirType vector = kw_element_of(kw_result_type(type_cast, 0));
    intptr_t rank = mlirShapedTypeGetRank(buffer);
    if (rank == 0 || !mlirTypeIsAVector(vector) || mlirTypeIsAVector(kw_element_of(buffer)))
        return false;
    int64_t bits = kw_element_bits(buffer), row = mlirShapedTypeGetDimSize(buffer, rank - 1);
    return !kw_fills_its_place(bits) || (rank > 1 && !kw_fills_its_place(row * bits));
}

/* The cast reads a buffer as one vector in memory, which is aligned and has padded rows. A buffer
 * has neither, so the vector is moved by a transfer. */
void kw_legalize_type_cast(kw_builder *b, MlirOperation op) {
    MlirValue cast = mlirOperationGetResult(op, 0);
    MlirType buffer = kw_operand_type(op, 0), vector = kw_element_of(mlirValueGetType(cast));
    if (!mlirTypeIsAVector(vector) || mlirTypeIsAVector(kw_element_of(buffer)))
        return;
    size_t count = 1 + mlirShapedTypeGetRank(buffer);
    MlirValue *place = kw_arena_alloc(kw_scratch(), count, sizeof *place);
    for (size_t i = 0; i < count; i++)
        place[i] = i ? kw_build_index(b, 0) : kw_operand(op, 0);
    for (MlirOpOperand use = mlirValueGetFirstUse(cast), next; use.ptr; use = next) {
        next = mlirOpOperandGetNextUse(use);
        MlirOperation user = mlirOpOperandGetOwner(use);
        bool loads = kw_op_is(user, "memref.load affine.load");
        if (!loads && !(kw_op_is(user, "memref.store affine.store") &&
                        mlirOpOperandGetOperandNumber(use) == 1))
            continue;
        kw_builder at = kw_build_before(user);
        MlirValue loaded =
            result_of(transfer(&at, (kw_values){place, count}, vector,
                               loads ? (MlirValue){0} : kw_operand(user, 0), (MlirValue){0}));
        kw_replace(user, (kw_values){&loaded, loads});
    }
    if (!mlirValueGetFirstUse(cast).ptr)
        mlirOperationDestroy(op);
}

/* The operands of any access to a vector. Those that it lacks are null. */
typedef struct access {
    bool loads;
    intptr_t base, rank; /* the buffer's place among the operands, and its number of indices */
    MlirType buffer, vector;
    MlirValue offsets, mask;
    MlirValue data; /* what is stored, or what a lane that is masked off gives */
} access;

static access access_of(MlirOperation op) {
    access a = {.loads = mlirOperationGetNumResults(op) > 0};
    a.base = kw_op_is(op, "vector.store vector.transfer_write");
    a.buffer = kw_operand_type(op, a.base);
    a.rank = mlirShapedTypeGetRank(a.buffer);
    intptr_t next = a.base + 1 + a.rank, count = mlirOperationGetNumOperands(op);
    if (a.base || kw_op_is(op, "vector.transfer_read"))
        a.data = kw_operand(op, a.base ? 0 : next++);
    if (kw_op_is(op, "vector.gather vector.scatter"))
        a.offsets = kw_operand(op, next++);
    if (next < count)
        a.mask = kw_operand(op, next++);
    if (next < count)
        a.data = kw_operand(op, next);
    a.vector = a.loads ? kw_result_type(op, 0) : mlirValueGetType(a.data);
    return a;
}

/* The transfers that convert-vector-to-scf leaves. */
static bool is_flat_transfer(MlirOperation op, const access *a) {
    return mlirShapedTypeGetRank(a->vector) <= 1 && kw_is_memref(a->buffer) &&
           !mlirTypeIsAVector(kw_element_of(a->buffer)) &&
           mlirAffineMapIsMinorIdentity(kw_map_attribute(op, "permutation_map"));
}

/* Says with a mask which lanes of a transfer are in bounds, ahead of kw_legalize_mask_bounds. */
void kw_legalize_transfer_bounds(kw_builder *b, MlirOperation op) {
    access a = access_of(op);
    if (!is_flat_transfer(op, &a) || mlirShapedTypeGetRank(a.vector) == 0 ||
        mlirBoolAttrGetValue(mlirArrayAttrGetElement(kw_attribute(op, "in_bounds"), 0)))
        return;
    MlirValue size = kw_build_dim(b, kw_operand(op, a.base), a.rank - 1);
    MlirValue room = kw_apply(b, "arith.subi", size, kw_operand(op, a.base + a.rank));
    MlirType type = kw_type_like(a.vector, kw_int_type(b, 1));
    MlirValue mask = kw_build_typed(b, "vector.create_mask", type, KW_VALUES(room));
    kw_legalize_mask_bounds((kw_builder[]){kw_build_before(kw_definer(mask))}, kw_definer(mask));
    if (a.mask.ptr)
        mask = kw_apply(b, "arith.andi", mask, a.mask);
    kw_values place = {operands_from(op, a.base), 1 + a.rank};
    MlirValue loaded = result_of(transfer(b, place, a.vector, a.data, mask));
    kw_replace(op, (kw_values){&loaded, a.loads});
}

/* The lanes of a transfer as a block of its buffer, with size 1 in each dimension that it skips. */
typedef struct block {
    intptr_t rank;
    int64_t *shape;
    MlirAttribute *in_bounds;
    int64_t *sorted; /* the vector's dimensions: those that it broadcasts, then in buffer order */
    intptr_t broadcasts;
} block;

static block block_of(MlirOperation op, const access *a) {
    MlirAffineMap map = kw_map_attribute(op, "permutation_map");
    intptr_t rank = mlirAffineMapGetNumResults(map), sorted = 0;
    block k = {.shape = kw_arena_alloc(kw_scratch(), a->rank, sizeof *k.shape),
               .in_bounds = kw_arena_alloc(kw_scratch(), a->rank, sizeof *k.in_bounds),
               .sorted = kw_arena_alloc(kw_scratch(), rank, sizeof *k.sorted)};
    for (intptr_t i = 0; i < rank; i++)
        if (!mlirAffineExprIsADim(mlirAffineMapGetResult(map, i)))
            k.sorted[sorted++] = i;
    k.broadcasts = sorted;
    for (intptr_t axis = 0; axis < a->rank; axis++) {
        k.shape[k.rank] = 1;
        k.in_bounds[k.rank] = mlirBoolAttrGet(mlirOperationGetContext(op), true);
        for (intptr_t i = 0; i < rank; i++) {
            MlirAffineExpr e = mlirAffineMapGetResult(map, i);
            if (!mlirAffineExprIsADim(e) || mlirAffineDimExprGetPosition(e) != axis)
                continue;
            k.sorted[sorted++] = i;
            k.shape[k.rank] = mlirShapedTypeGetDimSize(a->vector, i);
            k.in_bounds[k.rank] = mlirArrayAttrGetElement(kw_attribute(op, "in_bounds"), i);
        }
        k.rank += sorted > k.broadcasts;
    }
    return k;
}

/* Gives the lanes that were read as a block the shape of `type`. */
static MlirValue arrange(kw_builder *b, const block *k, MlirType type, MlirValue lanes) {
    intptr_t rank = mlirShapedTypeGetRank(type);
    int64_t *shape = kw_arena_alloc(kw_scratch(), 2 * rank, sizeof *shape),
            *permutation = shape + rank;
    for (intptr_t i = 0; i < rank; i++) {
        shape[i] = mlirShapedTypeGetDimSize(type, k->sorted[i]);
        permutation[k->sorted[i]] = i;
    }
    MlirType element = kw_element_of(type);
    lanes = kw_emit_reshape(
        b, mlirVectorTypeGet(rank - k->broadcasts, shape + k->broadcasts, element), lanes);
    lanes = kw_build_typed(b, "vector.broadcast", mlirVectorTypeGet(rank, shape, element),
                           KW_VALUES(lanes));
    return kw_emit_transpose(b, lanes, permutation);
}

/* A mask's dimensions are in the buffer's order, which MLIR loses track of when it unrolls a
 * transfer that skips or broadcasts some. So the transfer is made a plain one. */
void kw_legalize_permuted_transfer(kw_builder *b, MlirOperation op) {
    access a = access_of(op);
    if (!a.mask.ptr || !kw_is_memref(a.buffer) || mlirShapedTypeGetRank(a.vector) < 2 ||
        mlirVectorTypeIsScalable(a.vector) || mlirTypeIsAVector(kw_element_of(a.buffer)) ||
        mlirAffineMapIsMinorIdentity(kw_map_attribute(op, "permutation_map")))
        return;
    block k = block_of(op, &a);
    if (k.rank == 0)
        return;
    MlirType type = mlirVectorTypeGet(k.rank, k.shape, kw_element_of(a.vector));
    MlirValue mask = kw_emit_reshape(b, kw_type_like(type, kw_int_type(b, 1)), a.mask);
    if (!a.loads)
        a.data = kw_emit_reshape(b, type, kw_emit_transpose(b, a.data, k.sorted));
    kw_values place = {operands_from(op, a.base), 1 + a.rank};
    MlirOperation plain = transfer(b, place, type, a.data, mask);
    kw_set_attribute(plain, "in_bounds", mlirArrayAttrGet(b->context, k.rank, k.in_bounds));
    MlirValue loaded = a.loads ? arrange(b, &k, a.vector, result_of(plain)) : a.data;
    kw_replace(op, (kw_values){&loaded, a.loads});
}

/* LLVM's vectors have their lanes side by side, bit against bit. A buffer's elements may be a
 * stride apart, or padded to whole bytes. */
bool kw_has_scattered_lanes(MlirOperation op) {
    if (!kw_is_memref(kw_operand_type(op, kw_op_is(op, "vector.store vector.transfer_write"))))
        return false;
    access a = access_of(op);
    if (mlirTypeIsAVector(kw_element_of(a.buffer)) ||
        (kw_op_is(op, "vector.transfer_read vector.transfer_write") && !is_flat_transfer(op, &a)))
        return false;
    if (!kw_fills_its_place(kw_element_bits(a.buffer)))
        return true;
    int64_t offset, *strides = kw_alloc(a.rank, sizeof *strides);
    bool strided =
        a.rank &&
        mlirLogicalResultIsSuccess(mlirMemRefTypeGetStridesAndOffset(a.buffer, strides, &offset)) &&
        strides[a.rank - 1] != 1;
    free(strides);
    return strided;
}

/* Moves one element. `place` has room before it for the value of a store. */
static MlirValue access_element(kw_builder *b, const access *a, MlirValue *place, MlirValue data) {
    if (a->loads)
        return kw_build_typed(b, "memref.load", kw_element_of(a->buffer),
                              (kw_values){place, 1 + a->rank});
    place[-1] = data;
    KW_BUILD(b, "memref.store", {place - 1, 2 + a->rank});
    return data;
}

static MlirValue access_element_if(kw_builder *b, const access *a, MlirValue active,
                                   MlirValue *place, MlirValue data) {
    MlirOperation branch =
        KW_BUILD(b, "scf.if", KW_VALUES(active), KW_TYPES(kw_element_of(a->buffer)), .regions = 2);
    for (intptr_t i = 0; i < 2; i++) {
        kw_builder arm = kw_build_at_end(kw_add_block(branch, i, (kw_types){0}), b->location);
        MlirValue element = i == 0 ? access_element(&arm, a, place, data) : data;
        KW_BUILD(&arm, "scf.yield", KW_VALUES(element));
    }
    return mlirOperationGetResult(branch, 0);
}

void kw_legalize_scattered_lanes(kw_builder *b, MlirOperation op) {
    access a = access_of(op);
    if (!kw_has_scattered_lanes(op) || mlirVectorTypeIsScalable(a.vector))
        return;
    MlirValue *vectors[] = {&a.offsets, &a.mask, &a.data};
    for (size_t i = 0; i < KW_COUNT(vectors); i++)
        if (vectors[i]->ptr && mlirTypeIsAVector(mlirValueGetType(*vectors[i])))
            *vectors[i] = kw_emit_flatten(b, *vectors[i]);
    MlirType index = mlirIndexTypeGet(b->context);
    MlirValue *place = (MlirValue *)kw_arena_alloc(kw_scratch(), 2 + a.rank, sizeof *place) + 1;
    memcpy(place, operands_from(op, a.base), (1 + a.rank) * sizeof *place);
    bool packs = kw_op_is(op, "vector.expandload vector.compressstore");
    MlirValue start = place[a.rank], offset = kw_build_index(b, 0);
    int64_t count = kw_vector_lanes(a.vector);
    MlirValue *lanes = kw_arena_alloc(kw_scratch(), count, sizeof *lanes);
    for (int64_t i = 0; i < count; i++) {
        if (a.offsets.ptr)
            offset = kw_emit_cast(b, "arith.index_cast", index, kw_lane(b, a.offsets, i));
        else if (!packs)
            offset = kw_build_index(b, i);
        if (a.rank)
            place[a.rank] = kw_apply(b, "arith.addi", start, offset);
        MlirValue data = a.data, active = a.mask.ptr ? kw_lane(b, a.mask, i) : a.mask;
        if (data.ptr && mlirTypeIsAVector(mlirValueGetType(data)))
            data = kw_lane(b, data, i);
        lanes[i] = active.ptr ? access_element_if(b, &a, active, place, data)
                              : access_element(b, &a, place, data);
        if (packs)
            offset = kw_apply(b, "arith.addi", offset,
                              kw_emit_cast(b, "arith.index_castui", index, active));
    }
    if (a.loads)
        kw_replace(op, KW_VALUES(kw_build_typed(b, "vector.from_elements", a.vector,
                                                (kw_values){lanes, count})));
    else
        mlirOperationDestroy(op);
}
