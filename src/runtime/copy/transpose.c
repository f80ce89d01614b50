/* Transposes squares of 16-byte vectors, which every CPU has, in blocks that stay in cache. */
#include "runtime/copy/plane.h"

#include <string.h>

enum { VECTOR = 16, LINE = 64, BLOCK = 256 }; /* bytes along a side */

typedef uint8_t vector __attribute__((vector_size(VECTOR)));
typedef uint16_t vector_of_2 __attribute__((vector_size(VECTOR)));
typedef uint32_t vector_of_4 __attribute__((vector_size(VECTOR)));
typedef uint64_t vector_of_8 __attribute__((vector_size(VECTOR)));

#define SIZED __attribute__((always_inline)) static inline /* for a constant `size` */
#define PICK(type, ...) ((vector)__builtin_shufflevector((type)a, (type)b, __VA_ARGS__))

/* Takes an element from each in turn. */
SIZED void zip(int64_t size, vector a, vector b, vector out[2]) {
    if (size == 1) {
        out[0] = PICK(vector, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        out[1] = PICK(vector, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (size == 2) {
        out[0] = PICK(vector_of_2, 0, 8, 1, 9, 2, 10, 3, 11);
        out[1] = PICK(vector_of_2, 4, 12, 5, 13, 6, 14, 7, 15);
    } else if (size == 4) {
        out[0] = PICK(vector_of_4, 0, 4, 1, 5);
        out[1] = PICK(vector_of_4, 2, 6, 3, 7);
    } else {
        out[0] = PICK(vector_of_8, 0, 2);
        out[1] = PICK(vector_of_8, 1, 3);
    }
}

/* Each round moves one bit of an element's index from its row to its column. */
SIZED void transpose_square(int64_t size, const char *from, int64_t from_step, char *to,
                            int64_t to_step) {
    int64_t side = VECTOR / size;
    vector rounds[2][VECTOR], *now = rounds[0], *next = rounds[1];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        memcpy(&now[i], from + i * from_step, VECTOR);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctzl(side); round++) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++)
            zip(size, now[i], now[i + side / 2], &next[2 * i]);
        next = now;
        now = rounds[!(round & 1)];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        memcpy(to + i * to_step, &now[i], VECTOR);
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* For the next block, whose rows are too many and too short for the CPU to foresee. */
static inline void prefetch_rows(const char *first, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t offset = 0; offset < BLOCK; offset += LINE)
            __builtin_prefetch(first + i * step + offset, 0, 2);
}

/* Both sides are multiples of a square's. */
SIZED void transpose_block(int64_t size, const kw_copy_plane *p, int64_t top, int64_t left,
                           int64_t height, int64_t width) {
    int64_t side = VECTOR / size, from_step = p->columns.from, to_step = p->rows.to;
    const char *source = p->from + top * size + left * from_step;
    char *place = p->to + top * to_step + left * size;
    for (int64_t i = 0; i < height; i += side, source += VECTOR, place += side * to_step) {
        prefetch_rows(source - i * size + (width + i) * from_step, from_step, side);
        prefetch_rows(place + BLOCK, to_step, side);
        const char *from = source;
        for (char *to = place; to < place + width * size; to += VECTOR, from += side * from_step)
            transpose_square(size, from, from_step, to, to_step);
    }
}

/* A block that would pass the edge is moved back, and so copies some elements again. */
SIZED void transpose(int64_t size, const kw_copy_plane *p) {
    int64_t side = VECTOR / size, rows = p->rows.count, columns = p->columns.count;
    for (int64_t top = 0, height; top < rows; top += height) {
        height = least(BLOCK / size, least(rows, rows - top + side - 1) / side * side);
        for (int64_t left = 0, width; left < columns; left += width) {
            width = least(BLOCK / size, least(columns, columns - left + side - 1) / side * side);
            transpose_block(size, p, least(top, rows - height), least(left, columns - width),
                            height, width);
        }
    }
}

bool kw_rt_transpose(const kw_copy_plane *plane) {
    int64_t size = plane->size;
    if (plane->rows.from != size || plane->columns.to != size ||
        least(plane->rows.count, plane->columns.count) * size < VECTOR)
        return false;
    switch (size) {
    case 1:
        transpose(1, plane);
        return true;
    case 2:
        transpose(2, plane);
        return true;
    case 4:
        transpose(4, plane);
        return true;
    case 8:
        transpose(8, plane);
        return true;
    default:
        return false;
    }
}
