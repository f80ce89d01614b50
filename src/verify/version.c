#include "verify/version.h"

#include "array/element.h"
#include "base/error.h"
#include "base/vec.h"

enum { ALIGNMENT = 4096 }; /* of arguments, for a kernel that assumes one */

kw_error *kw_version_interpret(const kw_kernel_version *version, kw_call_list calls,
                               uint32_t after_step, kw_interpreter_answer *answer) {
    kw_interpreter interpreter = {{version->source, .options = version->options.compile},
                                  version->options};
    kw_interpreter_request request = {true, after_step, {calls.items, calls.count}};
    KW_EACH (call, &calls)
        call->entry = version->entry;
    return kw_interpreter_ask(&interpreter, &request, version->arena, answer);
}

/* The kernel's printing helpers note their numbers here. They take no argument that could say
 * where, and a loop that prints stays on its caller's thread. */
static _Thread_local KW_VEC(double) printed;

static void note_double(double value) {
    kw_vec_push(&printed, value);
}

static void note_float(float value) {
    note_double(value);
}

static void note_signed(int64_t value) {
    note_double((double)value);
}

static void note_unsigned(uint64_t value) {
    note_double((double)value);
}

static void note_f16(uint16_t bits) {
    note_double(kw_scalar_real(&(kw_scalar){KW_F16, .u16 = bits}));
}

static void note_bf16(uint16_t bits) {
    note_double(kw_scalar_real(&(kw_scalar){KW_BF16, .u16 = bits}));
}

static void note_nothing(void) {}

static const kw_symbol printers[] = {
    {"printF64", note_double},      {"printF32", note_float},      {"printI64", note_signed},
    {"printU64", note_unsigned},    {"printF16", note_f16},        {"printBF16", note_bf16},
    {"printOpen", note_nothing},    {"printClose", note_nothing},  {"printComma", note_nothing},
    {"printNewline", note_nothing}, {"printString", note_nothing},
};

static kw_error *compile(kw_kernel_version *version) {
    char *bytes;
    size_t size;
    version->object = version->source.bytes;
    if (kw_span_starts_with(version->object, "\177ELF"))
        return NULL;
    KW_TRY(kw_compile(version->source, &version->options, NULL, &bytes, &size));
    version->object = (kw_span){kw_arena_copy(version->arena, bytes, size, 1), size};
    free(bytes);
    return NULL;
}

kw_error *kw_version_load(kw_kernel_version *version) {
    kw_version_unload(version);
    if (!version->object.size)
        KW_TRY(compile(version));
    kw_module_options options = version->options;
    kw_symbol *symbols =
        kw_arena_alloc(version->arena, options.symbol_count + KW_COUNT(printers), sizeof *symbols);
    for (size_t i = 0; i < options.symbol_count; i++)
        symbols[i] = options.symbols[i];
    memcpy(symbols + options.symbol_count, printers, sizeof printers);
    options.symbols = symbols;
    options.symbol_count += KW_COUNT(printers);
    KW_TRY(kw_module_load(version->object, &options, &version->module));
    return kw_module_find(version->module, version->entry, &version->function);
}

void kw_version_unload(kw_kernel_version *version) {
    kw_module_destroy(version->module);
    version->module = NULL;
}

kw_value kw_argument_value(const kw_type *type, const kw_dense *dense) {
    if (type->kind != KW_TYPE_SCALAR)
        return (kw_value){KW_VALUE_ARRAY, .array = kw_dense_view(dense)};
    kw_value value = {KW_VALUE_SCALAR, .scalar = {dense->element}};
    memcpy(KW_SCALAR_BYTES(&value.scalar), dense->bytes.data,
           KW_MIN(dense->bytes.size, sizeof value.scalar.c128));
    return value;
}

static void note_outputs(const kw_kernel_version *version, kw_value *values, kw_outcome *outcome) {
    const kw_signature *entry = version->function->signature;
    kw_dense *outputs = kw_arena_alloc(version->arena, entry->result_count + entry->argument_count,
                                       sizeof *outputs);
    size_t count = 0;
    for (kw_value *result = values + entry->argument_count; count < entry->result_count; result++) {
        outputs[count++] = result->kind == KW_VALUE_POINTER ? (kw_dense){0}
                                                            : kw_pack_value(result, version->arena);
        kw_value_destroy(result);
    }
    for (size_t i = 0; i < entry->argument_count; i++)
        if (entry->arguments[i].kind == KW_TYPE_MEMREF ||
            entry->arguments[i].kind == KW_TYPE_POINTER)
            outputs[count++] = kw_pack_value(&values[i], version->arena);
    outcome->outputs = (kw_dense_list){outputs, count};
    kw_value numbers = {
        KW_VALUE_ARRAY,
        .array = kw_array_view(KW_F64, 1, &(int64_t){(int64_t)printed.count}, printed.items)};
    outcome->printed_numbers = kw_pack_value(&numbers, version->arena);
}

kw_error *kw_version_run(kw_kernel_version *version, const kw_requested_call *call,
                         kw_outcome *outcome) {
    if (!version->module)
        KW_TRY(kw_version_load(version));
    const kw_signature *entry = version->function->signature;
    size_t count = entry->argument_count;
    kw_value *values = kw_arena_alloc(version->arena, count + entry->result_count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        kw_dense copy = call->arguments.items[i];
        char *room = kw_arena_alloc(version->arena, copy.bytes.size + ALIGNMENT, 1);
        room += -(uintptr_t)room % ALIGNMENT;
        copy.bytes.data = memcpy(room, copy.bytes.data, copy.bytes.size);
        values[i] = kw_argument_value(&entry->arguments[i], &copy);
    }
    kw_error *error =
        kw_function_call(version->function, values, count, values + count, entry->result_count);
    *outcome = (kw_outcome){0};
    if (!error)
        note_outputs(version, values, outcome);
    kw_vec_destroy(&printed);
    if (!error || error->kind != KW_ERROR_FAULT)
        return error;
    *outcome =
        (kw_outcome){KW_FAILED_CHECK, kw_arena_string(version->arena, kw_span_of(error->message)),
                     error->location};
    outcome->location.file = error->location.file
                                 ? kw_arena_string(version->arena, kw_span_of(error->location.file))
                                 : NULL;
    kw_error_destroy(error);
    return NULL;
}
