/* The face of an exported file (format/export.h). It turns the header's structs into values and
 * makes the engine's checked call, so an exported kernel accepts and refuses what a loaded one
 * does.
 *
 * This folder is compiled for each architecture's baseline, and so runs on any of its CPUs. */
#include "base/error.h"
#include "engine/module.h"
#include "export/inside/cpu.h"
#include "format/export.h"

#include <pthread.h>
#include <stdio.h>

enum { FEW_VALUES = 8 };

/* The compiler defines these, under names that no kernel has by chance, and gives the two
 * functions their public names. */
extern const char kw_export_manifest[] __asm__("kw.export.manifest");
extern const size_t kw_export_manifest_size __asm__("kw.export.manifest_size");
extern void (*const kw_export_entries[])(void **slots) __asm__("kw.export.entries");
extern void kw_export_fill(void *) __asm__("kw.export.fill") /* does the work on constants */
    __attribute__((weak, visibility("hidden")));
const char *kw_export_check(void);
const char *kw_export_call(uint32_t interface, size_t entry, void **slots);

static kw_module module;
static uint32_t own_interface;
static kw_error *refusal;

static kw_error *check_cpu(void) {
    kw_text lacking = {0};
    KW_EACH (feature, &module.manifest.features)
        if (kw_cpu_lacks(*feature))
            kw_text_printf(&lacking, "%s%s", lacking.size ? ", " : "", *feature);
    kw_error *error = lacking.size ? kw_error_create(KW_ERROR_UNSUPPORTED,
                                                     "the code was compiled to use %s, which this "
                                                     "CPU lacks",
                                                     lacking.data)
                                   : NULL;
    kw_text_destroy(&lacking);
    return error;
}

static void start(void) {
    kw_span bytes = {kw_export_manifest, kw_export_manifest_size};
    if ((refusal = kw_manifest_decode(bytes, &module.arena, &module.manifest)) ||
        (refusal = check_cpu()))
        return;
    if (kw_export_fill) {
        kw_rt_call running;
        refusal = kw_invoke(&module, kw_export_fill, NULL, &running);
        kw_rt_call_end(&running, false);
    }
    own_interface = kw_export_interface(&module.manifest);
    size_t count = module.manifest.entries.count;
    module.functions = kw_arena_alloc(&module.arena, count, sizeof(kw_function));
    for (size_t i = 0; i < count; i++) {
        module.functions[i] =
            (kw_function){&module, &module.manifest.entries.items[i], kw_export_entries[i]};
        kw_function_plan_calls(&module.functions[i]);
    }
}

const char *kw_export_check(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return refusal ? refusal->message : NULL;
}

/* Where the fields of one of the header's arrays are. */
typedef struct fields {
    void **data, **memory;
    int64_t *rank, *shape, *strides;
} fields;

static fields fields_of(const kw_type *type, void *slot) {
    bool unranked = type->rank == KW_UNRANKED;
    size_t room = unranked ? KW_MAX_RANK : type->rank;
    int64_t *words = slot, *shape = words + 1 + unranked;
    return (fields){slot, (void **)(shape + 2 * room), unranked ? words + 1 : NULL, shape,
                    shape + room};
}

static void read_array(const kw_type *type, void *slot, kw_array *array) {
    fields from = fields_of(type, slot);
    int64_t rank = from.rank ? *from.rank : type->rank;
    if (rank < 0 || rank > KW_MAX_RANK) { /* for the call to refuse */
        *array = (kw_array){type->element, (int32_t)KW_MAX(KW_MIN(rank, INT32_MAX), INT32_MIN)};
        return;
    }
    *array = kw_array_view(type->element, (int32_t)rank, from.shape, *from.data);
    bool strided = false;
    for (int64_t i = 0; i < rank; i++)
        strided |= from.strides[i] != 0;
    if (strided)
        memcpy(array->strides, from.strides, rank * sizeof(int64_t));
}

static void read_slot(const kw_type *type, void *slot, kw_value *value) {
    value->name = NULL;
    if (type->kind == KW_TYPE_SCALAR) {
        value->kind = KW_VALUE_SCALAR;
        value->scalar = (kw_scalar){type->element};
        memcpy(value->scalar.c128, slot, kw_element_size(type->element));
    } else if (type->kind == KW_TYPE_POINTER) {
        value->kind = KW_VALUE_POINTER;
        value->pointer = *(void **)slot;
    } else {
        value->kind = KW_VALUE_ARRAY;
        read_array(type, slot, &value->array);
    }
}

static void write_slot(const kw_type *type, const kw_value *value, void *slot) {
    if (value->kind == KW_VALUE_SCALAR) {
        memcpy(slot, value->scalar.c128, kw_element_size(type->element));
    } else if (value->kind == KW_VALUE_POINTER) {
        *(void **)slot = value->pointer;
    } else {
        const kw_array *array = &value->array;
        fields to = fields_of(type, slot);
        *to.data = array->data;
        *to.memory = array->memory;
        if (to.rank)
            *to.rank = array->rank;
        memcpy(to.shape, array->shape, array->rank * sizeof(int64_t));
        memcpy(to.strides, array->strides, array->rank * sizeof(int64_t));
    }
}

static kw_error *call(const kw_function *function, void **slots) {
    const kw_signature *entry = function->signature;
    size_t count = entry->argument_count + entry->result_count;
    kw_value few[FEW_VALUES];
    kw_value *values = count <= FEW_VALUES ? few : kw_alloc(count, sizeof *values);
    kw_value *results = values + entry->argument_count;
    for (size_t i = 0; i < entry->argument_count; i++)
        read_slot(&entry->arguments[i], slots[i], &values[i]);
    kw_error *error =
        kw_function_call(function, values, entry->argument_count, results, entry->result_count);
    for (size_t i = 0; !error && i < entry->result_count; i++)
        write_slot(&entry->results[i], &results[i], slots[entry->argument_count + i]);
    if (values != few)
        free(values);
    return error;
}

const char *kw_export_call(uint32_t interface, size_t entry, void **slots) {
    static _Thread_local char report[1024];
    if (kw_export_check())
        return refusal->message;
    if (interface != own_interface || entry >= module.manifest.entries.count)
        return "the program was built with the header of another export; build it again";
    kw_error *error = call(&module.functions[entry], slots);
    if (!error)
        return NULL;
    snprintf(report, sizeof report, "%s", error->report);
    kw_error_destroy(error);
    return report;
}
