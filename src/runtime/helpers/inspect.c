/* MLIR's printMemref and verifyMemRef families. Programs' expected output holds their text, so it
 * is kept to the byte.
 *
 * A declaration with `llvm.emit_c_interface` calls _mlir_ciface_NAME with a descriptor's address.
 * One without it calls NAME with the descriptor's fields. */
#include "runtime/helpers/half.h"
#include "runtime/helpers/memref.h"
#include "runtime/symbols.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { MISMATCHES_SHOWN = 10 };

typedef enum notation { CHARACTER, SIGNED, UNSIGNED, HALF, BRAIN, REAL, COMPLEX, MATRIX } notation;

typedef struct element {
    notation notation;
    int64_t size;
} element;

/* clang-format off */
static const element
    I8 = {CHARACTER, 1}, I16 = {SIGNED, 2}, I32 = {SIGNED, 4}, I64 = {SIGNED, 8},
    Ind = {UNSIGNED, 8}, F16 = {HALF, 2}, BF16 = {BRAIN, 2}, F32 = {REAL, 4}, F64 = {REAL, 8},
    C32 = {COMPLEX, 8}, C64 = {COMPLEX, 16}, F32x4x4 = {MATRIX, 64};
/* clang-format on */

static double real_at(const void *at, int64_t size) {
    return size == sizeof(float) ? *(const float *)at : *(const double *)at;
}

static int64_t integer_at(const void *at, int64_t size) {
    if (size == sizeof(int16_t))
        return *(const int16_t *)at;
    return size == sizeof(int32_t) ? *(const int32_t *)at : *(const int64_t *)at;
}

static void print_matrix(FILE *out, const float *row) {
    static const char *const leads[] = {"(", ",   ", ",   ", ",  "};
    for (int i = 0; i < 4; i++, row += 4)
        fprintf(out, "%s(%g, %g, %g, %g)", leads[i], row[0], row[1], row[2], row[3]);
    fputc(')', out);
}

static void print_element(FILE *out, element type, const void *at) {
    int64_t half = type.size / 2;
    switch (type.notation) {
    case CHARACTER:
        fputc(*(const char *)at, out);
        break;
    case SIGNED:
        fprintf(out, "%" PRId64, integer_at(at, type.size));
        break;
    case UNSIGNED:
        fprintf(out, "%" PRIu64, *(const uint64_t *)at);
        break;
    case HALF:
        fprintf(out, "%g", kw_rt_f16_to_float(*(const uint16_t *)at));
        break;
    case BRAIN:
        fprintf(out, "%g", kw_rt_bf16_to_float(*(const uint16_t *)at));
        break;
    case REAL:
        fprintf(out, "%g", real_at(at, type.size));
        break;
    case COMPLEX:
        fprintf(out, "(%g,%g)", real_at(at, half), real_at((const char *)at + half, half));
        break;
    case MATRIX:
        print_matrix(out, at);
        break;
    }
}

static void print_layout(FILE *out, kw_rt_unranked array) {
    fprintf(out, "base@ = %#" PRIxPTR " rank = %" PRId64 " offset = %" PRId64,
            (uintptr_t)array.ranked->aligned, array.rank, array.ranked->offset);
    for (int list = 0; list < 2; list++) {
        fputs(list ? " strides = [" : " sizes = [", out);
        for (int64_t i = 0; i < array.rank; i++)
            fprintf(out, "%s%" PRId64, i ? ", " : "", array.ranked->extents[list * array.rank + i]);
        fputc(']', out);
    }
}

static void print_axis(element type, kw_rt_unranked array, int64_t axis, const char *at) {
    if (axis == array.rank) {
        print_element(stdout, type, at);
        return;
    }
    int64_t step = array.ranked->extents[array.rank + axis] * type.size;
    putchar('[');
    for (int64_t i = 0; i < array.ranked->extents[axis]; i++) {
        if (i)
            printf(", %s%*s", axis + 1 < array.rank ? "\n" : "", (int)axis + 1, "");
        print_axis(type, array, axis + 1, at + i * step);
    }
    putchar(']');
}

static void print_array(const char *title, element type, kw_rt_unranked array) {
    fputs(title, stdout);
    print_layout(stdout, array);
    fputs(array.rank ? " data = \n" : " data = \n[", stdout);
    print_axis(type, array, 0, kw_rt_memref_data(array.ranked, type.size));
    puts(array.rank ? "" : "]");
    fflush(stdout);
}

static void print_shape(const kw_rt_unranked *array) {
    fputs("Unranked Memref ", stdout);
    print_layout(stdout, *array);
    putchar('\n');
}

static bool elements_agree(element type, const char *actual, const char *expected) {
    int64_t half = type.size / 2;
    if (type.notation == COMPLEX)
        return real_at(actual, half) == real_at(expected, half) &&
               real_at(actual + half, half) == real_at(expected + half, half);
    if (type.notation != REAL)
        return memcmp(actual, expected, type.size) == 0;
    double got = real_at(actual, type.size), wanted = real_at(expected, type.size);
    double tolerance = type.size == sizeof(float) ? 1e-6 : 1e-12;
    return isfinite(got) && isfinite(wanted) && fabs(got - wanted) <= tolerance * fabs(wanted);
}

typedef struct comparison {
    element type;
    kw_rt_unranked actual, expected;
    int64_t mismatches;
} comparison;

static void compare_axis(comparison *pair, int64_t axis, int64_t offset) {
    const int64_t rank = pair->actual.rank, *extents = pair->actual.ranked->extents;
    if (axis < rank) {
        for (int64_t i = 0; i < extents[axis]; i++)
            compare_axis(pair, axis + 1, offset + i * extents[rank + axis]);
        return;
    }
    const char *actual = pair->actual.ranked->aligned + offset * pair->type.size;
    const char *expected = pair->expected.ranked->aligned + offset * pair->type.size;
    if (elements_agree(pair->type, actual, expected) || pair->mismatches++ >= MISMATCHES_SHOWN)
        return;
    print_element(stderr, pair->type, actual);
    fputs(" != ", stderr);
    print_element(stderr, pair->type, expected);
    fprintf(stderr, " offset = %" PRId64 "\n", offset);
}

/* The number of elements that differ, or -1 if the layouts do. */
static int64_t verify(element type, kw_rt_unranked actual, kw_rt_unranked expected) {
    if (actual.rank != expected.rank || actual.ranked->offset != expected.ranked->offset ||
        memcmp(actual.ranked->extents, expected.ranked->extents,
               2 * actual.rank * sizeof(int64_t)) != 0) {
        print_layout(stderr, actual);
        print_layout(stderr, expected);
        return -1;
    }
    comparison pair = {type, actual, expected};
    compare_axis(&pair, 0, actual.ranked->offset);
    return pair.mismatches;
}

/* clang-format off */
#define EACH_ELEMENT(DO, X)                                                                        \
    DO(I8, X) DO(I16, X) DO(I32, X) DO(I64, X) DO(Ind, X) DO(F16, X) DO(BF16, X) DO(F32, X)        \
    DO(F64, X) DO(C32, X) DO(C64, X)

#define EACH_RANKED(DO, X)                                                                         \
    DO(0, F32, X) DO(1, F32, X) DO(2, F32, X) DO(3, F32, X) DO(4, F32, X) DO(1, I8, X)             \
    DO(1, I32, X) DO(1, I64, X) DO(1, Ind, X) DO(1, F64, X) DO(1, C32, X) DO(1, C64, X)
/* clang-format on */

#define DEFINE_UNRANKED(T, unused)                                                                 \
    static void print_##T(int64_t rank, kw_rt_memref *array) {                                     \
        print_array("Unranked Memref ", T, (kw_rt_unranked){rank, array});                         \
    }                                                                                              \
    static void print_indirect_##T(const kw_rt_unranked *array) {                                  \
        print_##T(array->rank, array->ranked);                                                     \
    }                                                                                              \
    static int64_t verify_##T(int64_t rank, kw_rt_memref *actual, kw_rt_memref *expected) {        \
        return verify(T, (kw_rt_unranked){rank, actual}, (kw_rt_unranked){rank, expected});        \
    }                                                                                              \
    static int64_t verify_indirect_##T(const kw_rt_unranked *actual,                               \
                                       const kw_rt_unranked *expected) {                           \
        return verify(T, *actual, *expected);                                                      \
    }

#define DEFINE_RANKED(rank, T, unused)                                                             \
    static void print_##rank##d_##T(kw_rt_memref *array) {                                         \
        print_array("Memref ", T, (kw_rt_unranked){rank, array});                                  \
    }

EACH_ELEMENT(DEFINE_UNRANKED, )
EACH_RANKED(DEFINE_RANKED, )
DEFINE_RANKED(2, F32x4x4, )

#define LIST_UNRANKED(T, X)                                                                        \
    X(printMemref##T, print_##T)                                                                   \
    X(verifyMemRef##T, verify_##T)                                                                 \
    X(_mlir_ciface_printMemref##T, print_indirect_##T)                                             \
    X(_mlir_ciface_printMemrefShape##T, print_shape)                                               \
    X(_mlir_ciface_verifyMemRef##T, verify_indirect_##T)

#define LIST_RANKED(rank, T, X) X(_mlir_ciface_printMemref##rank##d##T, print_##rank##d_##T)

#define HELPERS(X)                                                                                 \
    EACH_ELEMENT(LIST_UNRANKED, X)                                                                 \
    EACH_RANKED(LIST_RANKED, X)                                                                    \
    X(_mlir_ciface_printMemrefVector4x4xf32, print_2d_F32x4x4)
KW_RT_HELPERS(kw_rt_inspect_helpers, HELPERS)
