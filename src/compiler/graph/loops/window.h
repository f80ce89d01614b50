/* Strided windows on the memory behind a memref. */
#ifndef KW_COMPILER_GRAPH_LOOPS_WINDOW_H
#define KW_COMPILER_GRAPH_LOOPS_WINDOW_H

#include "compiler/graph/view.h"

/* In elements, from the memref's aligned pointer. */
typedef struct kw_strided_window {
    int rank;
    kw_index offset, sizes[KW_MAX_DIMS], strides[KW_MAX_DIMS];
} kw_strided_window;

/* Its type has all that is known. A window that is the whole memref is that memref. */
MlirValue kw_build_window(kw_builder *b, MlirValue memref, const kw_strided_window *w);

#endif
