/* `vector.print`, and MLIR's helpers that print. The text goes to standard output. */
#include "compiler/interpret/array.h"
#include "runtime/helpers/memref.h"
#include "runtime/symbols.h"

#include <inttypes.h>
#include <stdio.h>

/* `verify` compares the numbers, and not their text. */
static void note_printed(const kwi_instr *in, const kwi_format *format, const kwi_cell *cell) {
    if (!in->run->allowed.reorders)
        return;
    kwi_cell number = *cell;
    if (!format->precision) {
        number.real =
            format->is_unsigned ? (double)cell->integer : (double)kwi_signed(format, cell->integer);
        number.low = -(number.high = INFINITY);
    }
    kw_vec_push(&in->run->printed, number);
}

static void print_number(const kwi_instr *in, const kwi_format *format, const kwi_cell *cell) {
    note_printed(in, format, cell);
    if (!in->run->allowed.reorders)
        kwi_require_defined(in, cell, "is printed");
    if (format->precision)
        printf("%g", cell->real);
    else if (format->is_unsigned)
        printf("%" PRIu64, (uint64_t)cell->integer);
    else
        printf("%" PRId64, (int64_t)kwi_signed(format, cell->integer));
}

static void print_lanes(const kwi_instr *in, const kwi_array *vector, int axis, int64_t first) {
    if (axis == vector->rank && axis) {
        print_number(in, &vector->element->format, kwi_at(vector, first));
        return;
    }
    fputs("( ", stdout);
    if (vector->rank == 0)
        print_number(in, &vector->element->format, kwi_at(vector, 0));
    for (int64_t i = 0; vector->rank && i < vector->sizes[axis]; i++) {
        fputs(i ? ", " : "", stdout);
        print_lanes(in, vector, axis + 1, first + i * vector->strides[axis]);
    }
    fputs(" )", stdout);
}

static const struct {
    const char *attribute, *helper, *text;
} punctuation[] = {
    {"<newline>", "printNewline", "\n"},
    {"<comma>", "printComma", ", "},
    {"<open>", "printOpen", "( "},
    {"<close>", "printClose", " )"},
};

static void print(const kwi_instr *in) {
    if (in->attributes[1]->text) {
        fputs(in->attributes[1]->text, stdout);
        return;
    }
    if (in->operand_count && kwi_array_of(in, 0))
        print_lanes(in, kwi_array_of(in, 0), 0, 0);
    else if (in->operand_count)
        print_number(in, &in->operands[0]->type->format, in->operands[0]->cells);
    const char *mark = in->attributes[0]->text ? in->attributes[0]->text : "<newline>";
    for (size_t i = 0; i < KW_COUNT(punctuation); i++)
        if (strstr(mark, punctuation[i].attribute))
            fputs(punctuation[i].text, stdout);
}

/* Copies the elements to real memory, in the same layout. Gives that memory, for free(). */
static char *lay_out_in_memory(const kwi_instr *in, const kwi_array *array, kw_rt_memref *memref) {
    int64_t bytes = kwi_format_bytes(&array->element->format), size = array->parts * bytes;
    int64_t low = 0, high = 0;
    for (int i = 0; i < array->rank; i++) {
        memref->extents[i] = array->sizes[i];
        memref->extents[array->rank + i] = array->strides[i];
        *(array->strides[i] < 0 ? &low : &high) +=
            array->strides[i] * KW_MAX(array->sizes[i] - 1, 0);
    }
    kwi_spend(in, high - low);
    char *memory = kw_alloc(high - low + 1, size);
    memref->offset = array->offset;
    memref->aligned = (char *)((uintptr_t)memory - (array->offset + low) * size);
    kwi_cell cells[array->parts];
    KWI_EACH_INDEX (n, index, array->rank, array->sizes) {
        int64_t position = kwi_position(in, array, index);
        kwi_read(in, array, position, cells);
        for (int64_t i = 0; i < array->parts; i++) {
            kwi_require_defined(in, &cells[i], "is printed");
            kwi_uint bits = kwi_encode(&array->element->format, &cells[i]);
            memcpy(memory + (position - array->offset - low) * size + i * bytes, &bits, bytes);
        }
    }
    return memory;
}

/* The runtime's own helper words it, since programs' expected output holds that text. */
static bool print_memref(const kwi_instr *in, kw_span name) {
    kw_span_skip(&name, "_mlir_ciface_");
    const kw_rt_symbol *helper = kw_rt_inspect_helpers;
    for (; helper->name; helper++) {
        kw_span own = kw_span_of(helper->name);
        if (kw_span_skip(&own, "_mlir_ciface_") && kw_span_is(name, own.data))
            break;
    }
    if (!helper->name || !kw_span_starts_with(name, "print"))
        return false;
    const kwi_array *array = kwi_array_of(in, 0);
    kw_rt_memref *memref = kw_alloc(1, sizeof *memref + 2 * array->rank * sizeof(int64_t));
    char *memory = lay_out_in_memory(in, array, memref);
    kw_rt_unranked unranked = {array->rank, memref};
    bool is_ranked = in->operands[0]->type->rank != KW_UNRANKED;
    ((void (*)(void *))helper->address)(is_ranked ? (void *)memref : &unranked);
    free(memory);
    free(memref);
    return true;
}

bool kwi_call_printer(const kwi_instr *in, const char *name) {
    for (size_t i = 0; i < KW_COUNT(punctuation); i++)
        if (strcmp(name, punctuation[i].helper) == 0)
            return fputs(punctuation[i].text, stdout) >= 0;
    if (in->operand_count != 1)
        return false;
    if (kwi_array_of(in, 0))
        return print_memref(in, kw_span_of(name));
    if (!kw_is_among(name, "printI64 printU64 printF16 printBF16 printF32 printF64"))
        return false;
    kwi_format format = in->operands[0]->type->format;
    format.is_unsigned = strcmp(name, "printU64") == 0;
    print_number(in, &format, in->operands[0]->cells);
    return true;
}

const kwi_operation kwi_print_operations[] = {
    {"vector.print", print, "punctuation stringLiteral"},
    {0},
};
