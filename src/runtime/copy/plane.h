/* The two innermost axes of a copy, and the ways to do them with vectors. */
#ifndef KW_RUNTIME_COPY_PLANE_H
#define KW_RUNTIME_COPY_PLANE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct kw_copy_axis {
    int64_t count, from, to; /* the steps are in bytes */
} kw_copy_axis;

typedef struct kw_copy_plane {
    int64_t size; /* of an element */
    kw_copy_axis rows, columns;
    const char *from;
    char *to;
} kw_copy_plane;

/* Each returns false, with nothing done, unless it suits the plane. */

/* transpose.c: the source's neighbours lie along a column, and the destination's along a row. */
bool kw_rt_transpose(const kw_copy_plane *plane);

/* permute.c: the steps along a row are short on both sides. */
bool kw_rt_permute_rows(const kw_copy_plane *plane);

#endif
