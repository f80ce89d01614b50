/* What `vector.print` lowers to. */
#include "runtime/helpers/half.h"
#include "runtime/symbols.h"

#include <inttypes.h>
#include <stdio.h>

static void print_signed(int64_t value) {
    printf("%" PRId64, value);
}

static void print_unsigned(uint64_t value) {
    printf("%" PRIu64, value);
}

static void print_double(double value) {
    printf("%g", value);
}

static void print_float(float value) {
    print_double(value);
}

static void print_f16(uint16_t bits) {
    print_double(kw_rt_f16_to_float(bits));
}

static void print_bf16(uint16_t bits) {
    print_double(kw_rt_bf16_to_float(bits));
}

static void print_string(const char *string) {
    fputs(string, stdout);
}

static void print_open(void) {
    print_string("( ");
}

static void print_close(void) {
    print_string(" )");
}

static void print_comma(void) {
    print_string(", ");
}

static void print_newline(void) {
    putchar('\n');
}

static void print_flops(double flops) {
    fprintf(stderr, "%f GFLOPS\n", flops / 1e9);
}

#define HELPERS(X)                                                                                 \
    X(printI64, print_signed)                                                                      \
    X(printU64, print_unsigned)                                                                    \
    X(printF16, print_f16)                                                                         \
    X(printBF16, print_bf16)                                                                       \
    X(printF32, print_float)                                                                       \
    X(printF64, print_double)                                                                      \
    X(printString, print_string)                                                                   \
    X(printOpen, print_open)                                                                       \
    X(printClose, print_close)                                                                     \
    X(printComma, print_comma)                                                                     \
    X(printNewline, print_newline)                                                                 \
    X(printFlops, print_flops)
KW_RT_HELPERS(kw_rt_print_helpers, HELPERS)
