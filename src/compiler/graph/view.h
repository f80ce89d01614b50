/* Memrefs, as nests see them: where their memory comes from, and how it is laid out. */
#ifndef KW_COMPILER_GRAPH_VIEW_H
#define KW_COMPILER_GRAPH_VIEW_H

#include "compiler/ir/control.h"
#include "compiler/ir/ops.h"

enum { KW_MAX_DIMS = 12 };

/* The operations that give another view of their first operand's memory. */
#define KW_VIEW_OPS                                                                                \
    "memref.subview memref.cast memref.expand_shape memref.collapse_shape memref.transpose "       \
    "memref.view memref.reinterpret_cast memref.extract_strided_metadata memref.assume_alignment"

/* An index, a float that LLVM computes with, or a signless integer of up to 64 bits. */
bool kw_is_scalar(MlirType type);

typedef struct kw_axis {
    int position; /* among the memref's dimensions */
    kw_index size;
    int64_t stride; /* in elements; 0 when it is dynamic */
} kw_axis;

/* Dimensions of size 1 are left out, so memrefs that differ only in those have one view. */
typedef struct kw_memref_view {
    MlirValue memref;
    MlirValue root; /* what is left of `memref` once all view operations are undone */
    MlirType element;
    int rank;
    kw_axis axes[KW_MAX_DIMS];
    bool dense;             /* row-major, with no gaps */
    bool confined;          /* only the run of operations at hand ever sees its contents */
    bool temporary;         /* and only through this view */
    MlirAttribute constant; /* the elements, if the view is of a whole constant */
} kw_memref_view;

/* The memref that stands for `memref` and for all that differ from it in dimensions of size 1. */
MlirValue kw_view_key(MlirValue memref);

/* False for a memref that nests cannot address. Dynamic sizes are asked for at `b`. */
bool kw_view_describe(kw_builder *b, MlirSymbolTable symbols, MlirValue key, kw_memref_view *view);

/* Sets `confined` and `temporary`, for the run of `ops`. */
void kw_view_note_users(kw_memref_view *view, const kw_op_list *ops);

/* Whether the value is a function's argument that is marked `llvm.noalias`. */
bool kw_is_noalias(MlirValue memref);

/* Whether views with different roots may still share memory, as two arguments may. */
bool kw_views_may_alias(const kw_memref_view *x, const kw_memref_view *y);

kw_index kw_aligned_address(kw_builder *b, MlirValue memref);

/* A view as it is when the code runs. */
typedef struct kw_layout {
    kw_index address; /* of its first element */
    kw_index strides[KW_MAX_DIMS], sizes[KW_MAX_DIMS];
} kw_layout;

/* `memref` is the view's own, or what a function received for it. */
kw_layout kw_view_layout(kw_builder *b, const kw_memref_view *view, MlirValue memref);

#endif
