/* A copy first merges the axes that are contiguous on both sides, and then does two axes at a time,
 * as a plane. If the two sides have their neighbouring elements along different axes, the plane is
 * made of those two and is done in tiles, so that the transposition stays in cache. */
#include "runtime/copy/copy.h"

#include "runtime/copy/plane.h"

#include <stdlib.h>
#include <string.h>

enum { TILE = 16, FEWEST_FOR_VECTORS = 256 /* elements, which repay setting them up */ };

typedef kw_copy_axis axis;

/* With a constant `size`, each memcpy in these is one move. */
#define SIZED __attribute__((always_inline)) static inline

SIZED void copy_each(size_t size, axis rows, axis columns, const char *from, char *to) {
    for (int64_t i = 0; i < rows.count; i++, from += rows.from, to += rows.to) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < columns.count; j++)
            memcpy(to + j * columns.to, from + j * columns.from, size);
    }
}

static axis tile_of(axis whole, int64_t start) {
    return (axis){whole.count - start < TILE ? whole.count - start : TILE, whole.from, whole.to};
}

static bool transposes(axis rows, axis columns) {
    return rows.count > 1 &&
           (llabs(rows.from) < llabs(columns.from)) != (llabs(rows.to) < llabs(columns.to));
}

SIZED void copy_elements(size_t size, axis rows, axis columns, const char *from, char *to) {
    if (!transposes(rows, columns)) {
        copy_each(size, rows, columns, from, to);
        return;
    }
    for (int64_t i = 0; i < rows.count; i += TILE)
        for (int64_t j = 0; j < columns.count; j += TILE)
            copy_each(size, tile_of(rows, i), tile_of(columns, j),
                      from + i * rows.from + j * columns.from, to + i * rows.to + j * columns.to);
}

static bool sides_overlap(const kw_copy_plane *p) {
    intptr_t from[] = {(intptr_t)p->from, (intptr_t)p->from + p->size}; /* the least, and the end */
    intptr_t to[] = {(intptr_t)p->to, (intptr_t)p->to + p->size};
    from[p->rows.from > 0] += (p->rows.count - 1) * p->rows.from;
    from[p->columns.from > 0] += (p->columns.count - 1) * p->columns.from;
    to[p->rows.to > 0] += (p->rows.count - 1) * p->rows.to;
    to[p->columns.to > 0] += (p->columns.count - 1) * p->columns.to;
    return from[0] < to[1] && to[0] < from[1];
}

/* Vectors take the elements in another order, and some twice, which an overlap would show. */
static bool copy_by_vectors(const kw_copy_plane *p) {
    return p->rows.count * p->columns.count >= FEWEST_FOR_VECTORS && !sides_overlap(p) &&
           (kw_rt_transpose(p) || kw_rt_permute_rows(p));
}

static void copy_plane(size_t size, axis rows, axis columns, const char *from, char *to) {
    if (columns.from == (int64_t)size && columns.to == (int64_t)size) {
        for (int64_t i = 0; i < rows.count; i++)
            memmove(to + i * rows.to, from + i * rows.from, columns.count * size);
    } else if (copy_by_vectors(&(kw_copy_plane){(int64_t)size, rows, columns, from, to})) {
        return;
    } else if (size == 1) {
        copy_elements(1, rows, columns, from, to);
    } else if (size == 2) {
        copy_elements(2, rows, columns, from, to);
    } else if (size == 4) {
        copy_elements(4, rows, columns, from, to);
    } else if (size == 8) {
        copy_elements(8, rows, columns, from, to);
    } else {
        copy_elements(size, rows, columns, from, to);
    }
}

static void copy_axes(size_t size, const axis *axes, int64_t rank, const char *from, char *to) {
    if (rank == 2)
        copy_plane(size, axes[0], axes[1], from, to);
    else
        for (int64_t i = 0; i < axes->count; i++)
            copy_axes(size, axes + 1, rank - 1, from + i * axes->from, to + i * axes->to);
}

/* Of the first `count` axes, moves the one with the shortest step on that side to the end. */
static void move_shortest_last(axis *axes, int64_t count, bool of_source) {
    for (int64_t i = 1; i < count; i++) {
        axis a = axes[i - 1], b = axes[i];
        if (of_source ? llabs(a.from) < llabs(b.from) : llabs(a.to) < llabs(b.to)) {
            axes[i - 1] = b;
            axes[i] = a;
        }
    }
}

void kw_rt_copy(size_t size, int64_t rank, const int64_t *shape, const void *from,
                const int64_t *from_strides, void *to, const int64_t *to_strides) {
    axis axes[rank + 2]; /* two axes of one element lead, so that there is always a plane */
    axes[0] = axes[1] = (axis){1};
    int64_t used = 2;
    for (int64_t i = 0; i < rank; i++) {
        if (shape[i] <= 0)
            return;
        if (shape[i] == 1)
            continue;
        axis next = {shape[i], from_strides[i] * (int64_t)size, to_strides[i] * (int64_t)size};
        axis *last = &axes[used - 1];
        if (last->from == next.from * next.count && last->to == next.to * next.count)
            *last = (axis){last->count * next.count, next.from, next.to};
        else
            axes[used++] = next;
    }
    move_shortest_last(axes + 2, used - 2, false);
    move_shortest_last(axes + 2, used - 3, true);
    copy_axes(size, axes, used, from, to);
}
