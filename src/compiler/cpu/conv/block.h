/* A block of patches on its way through scratch memory. */
#ifndef KW_COMPILER_CPU_CONV_BLOCK_H
#define KW_COMPILER_CPU_CONV_BLOCK_H

#include "compiler/cpu/conv/conv.h"

typedef struct kw_patch_block {
    kw_builder *b;
    const kw_winograd *w;
    MlirType f32, vector;
    MlirValue filter, scratch;
    const kw_machine *machine;
    kw_index across, patches;
    kw_index tall;        /* the patches before those that lack their second row */
    kw_predicate is_even; /* the height, so that none does */
} kw_patch_block;

/* A loop over the patches of a block. */
typedef struct kw_patch {
    kw_scope loops[2];
    kw_index at[2]; /* of its first result */
    kw_index number;
} kw_patch;

/* patches.c */
kw_patch kw_open_patches(const kw_patch_block *e, const kw_frame *block);
void kw_write_filler(const kw_patch_block *e, const kw_frame *frame);
void kw_transform_patches(const kw_patch_block *e, const kw_frame *block);

/* Asks for the lines of a panel that a patch's epilogue will use, and for as many channels of the
 * block below. */
void kw_prefetch_patch(const kw_patch_block *e, const kw_frame *panel, kw_index patch);

/* Whether the patch has a second result along one side. */
kw_predicate kw_patch_is_whole(const kw_patch_block *e, const kw_frame *block, const kw_patch *p,
                               int side);

/* sums.c: leaves the results of each patch for one panel of features. */
void kw_sum_patches(const kw_patch_block *e, const kw_frame *panel);

static inline MlirValue kw_row_of(const kw_patch_block *e, MlirValue first, kw_index row,
                                  int64_t length) {
    return kw_stride(e->b, first, e->f32, row, kw_known(length));
}

static inline MlirValue kw_after(const kw_patch_block *e, MlirValue pointer, int64_t count) {
    return kw_advance(e->b, pointer, e->f32, kw_known(count));
}

static inline MlirValue kw_scratch_row(const kw_patch_block *e, kw_row_table table, kw_index row) {
    return kw_row_of(e, kw_after(e, e->scratch, table.start), row, table.row);
}

static inline MlirValue kw_vector_at(const kw_patch_block *e, MlirValue pointer, int64_t offset) {
    return kw_peek(e->b, kw_after(e, pointer, offset), e->vector, sizeof(float));
}

static inline void kw_put_at(const kw_patch_block *e, MlirValue pointer, int64_t offset,
                             MlirValue value) {
    kw_poke(e->b, kw_after(e, pointer, offset), value, sizeof(float));
}

/* A channel in the first plane of a strip's first patch. */
static inline MlirValue kw_channel_at(const kw_patch_block *e, kw_index strip, kw_index channel) {
    kw_index line = kw_divide(e->b, channel, kw_known(KW_LINE_CHANNELS));
    kw_index lane = kw_subtract(e->b, channel, kw_multiply(e->b, line, kw_known(KW_LINE_CHANNELS)));
    MlirValue first = kw_row_of(e, kw_scratch_row(e, e->w->lines, line), strip, e->w->strip_size);
    return kw_row_of(e, first, lane, 1);
}

#endif
