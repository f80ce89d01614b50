/* The functions that a module may declare and still be interpreted: C's math, MLIR's helpers, and
 * those that the lowering itself calls, for `verify` to run what its steps make. */
#include "base/clock.h"
#include "compiler/interpret/array.h"
#include "compiler/ir/require.h"

#include <stdio.h>

/* C's name for an operation of `math` is its own, with an f for single precision. */
static const kwi_operation *find_c_function(const kwi_instr *in, const char *name) {
    static const struct {
        const char *c, *mlir;
    } renamed[] = {{"pow", "math.powf"},
                   {"fabs", "math.absf"},
                   {"fmod", "arith.remf"},
                   {"fmax", "arith.maxnumf"},
                   {"fmin", "arith.minnumf"}};
    if (in->result_count != 1 || !in->results[0]->type->format.precision)
        return NULL;
    kw_span stem = kw_span_of(name);
    stem.size -= in->results[0]->type->format.bits == 32;
    for (size_t i = 0; i < KW_COUNT(renamed); i++)
        if (kw_span_is(stem, renamed[i].c))
            return kwi_find_operation(renamed[i].mlir);
    char full[64];
    snprintf(full, sizeof full, "math.%.*s", KW_SPAN_ARGS(stem));
    return kwi_find_operation(full);
}

static void require(const kwi_instr *in) {
    if (kwi_condition(in, in->operands[0]->cells))
        return;
    const kw_rt_site *site = &in->run->unit->sites.items[kwi_index(in, 1)];
    long long a = kwi_index(in, 2), b = kwi_index(in, 3);
    if (site->failure == KW_RT_SIZE_MISMATCH) {
        in->run->outcome->mismatch[0] = a;
        in->run->outcome->mismatch[1] = b;
        kwi_stop(in, KW_FAILED_CHECK, "%s is %lld, but must be %lld", site->text, a, b);
    }
    if (site->failure == KW_RT_OUT_OF_BOUNDS)
        kwi_stop(in, KW_FAILED_CHECK, "index %lld is out of bounds for %s of size %lld", a,
                 site->text, b);
    kwi_stop(in, KW_FAILED_CHECK, "%s", site->text);
}

static void read_clock(const kwi_instr *in) {
    kwi_cell *now = in->results[0]->cells;
    int64_t nanoseconds = kw_clock_ns();
    if (in->results[0]->type->format.precision)
        *now = (kwi_cell){.real = (double)nanoseconds / 1e9, .low = 0, .high = INFINITY};
    else
        *now = (kwi_cell){.integer = nanoseconds};
    now->state = KWI_LOOSE;
}

/* The count of a buffer's other owners, by its address. */
static void count_owner(const kwi_instr *in) {
    const void *address = (void *)(uintptr_t)in->operands[0]->cells->integer;
    uintptr_t others = (uintptr_t)kw_map_get(&in->run->owners, address);
    if (in->result_count)
        kwi_set_integer(in, in->results[0], others == 0);
    kw_map_put(&in->run->owners, address,
               (void *)(in->result_count ? others - (others > 0) : others + 1));
}

static const struct {
    const char *name;
    size_t operand_count, result_count;
    void (*execute)(const kwi_instr *in);
} helpers[] = {
    {KW_REQUIRE, 4, 0, require},          {"kw_rt_retain", 1, 0, count_owner},
    {"kw_rt_release", 1, 1, count_owner}, {"rtclock", 0, 1, read_clock},
    {"nanoTime", 0, 1, read_clock},       {"printFlops", 1, 0, kwi_do_nothing},
};

void kwi_call_external(const kwi_instr *in, const char *name) {
    for (size_t i = 0; i < KW_COUNT(helpers); i++) {
        if (strcmp(name, helpers[i].name) == 0 && in->operand_count == helpers[i].operand_count &&
            in->result_count == helpers[i].result_count) {
            helpers[i].execute(in);
            return;
        }
    }
    if (kwi_call_printer(in, name))
        return;
    const kwi_operation *function = find_c_function(in, name);
    if (!function || !(function->unary || function->binary) ||
        in->operand_count != (function->unary ? 1 : 2))
        kwi_stop(in, KW_NOT_INTERPRETED,
                 "the interpreter cannot call @%s, which the module only declares", name);
    in->results[0]->cells[0] =
        kwi_compute(in, function, &in->results[0]->type->format, in->operands[0]->cells,
                    function->binary ? in->operands[1]->cells : NULL);
}
