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
#include <unistd.h>

enum { FEW_VALUES = 8 };

/* The compiler defines these, under names that no kernel has by chance, and gives the two
 * functions their public names. */
extern const kw_span kw_export_manifests __asm__("kw.export.manifests");
extern const kw_export_variant *const
    kw_export_variants[] __asm__("kw.export.variants"); /* to NULL */
const char *kw_export_check(void);
const char *kw_export_call(uint32_t interface, size_t entry, void **slots);

static kw_module module;
static const kw_export_variant *variant;
static uint32_t own_interface;
static kw_error *refusal;
static bool constructed;

static bool can_run(const kw_manifest *manifest) {
    KW_EACH (feature, &manifest->features)
        if (kw_cpu_lacks(*feature))
            return false;
    return true;
}

static kw_error *refuse_cpu(kw_manifests all) {
    kw_text text = {0};
    kw_text_put(&text, "the code was compiled ");
    for (size_t i = 0; all.count > 1 && i < all.count; i++)
        kw_text_printf(&text, "%s%s, ", i ? "" : "for ", all.items[i].cpu);
    kw_text_put(&text, all.count > 1 ? "and even the first needs " : "to use ");
    KW_EACH (feature, &all.items->features)
        if (kw_cpu_lacks(*feature))
            kw_text_printf(&text, "%s, ", *feature);
    kw_error *error = kw_error_create(KW_ERROR_UNSUPPORTED, "%swhich this CPU lacks", text.data);
    kw_text_destroy(&text);
    return error;
}

static kw_error *choose_variant(void) {
    kw_manifests all;
    KW_TRY(kw_manifests_decode(kw_export_manifests, &module.arena, &all));
    for (size_t i = all.count; i-- > 0;) {
        if (can_run(&all.items[i])) {
            module.manifest = all.items[i];
            variant = kw_export_variants[i];
            return NULL;
        }
    }
    return refuse_cpu(all);
}

static void fill(void *nothing) {
    (void)nothing;
    variant->fill();
}

static void construct(void *nothing) {
    (void)nothing;
    for (size_t i = 0; (const void *)&variant->constructors[i] != variant->destructors; i++)
        variant->constructors[i](0, (char *[]){NULL}, environ);
    constructed = true;
}

static kw_error *invoke(void (*body)(void *), bool keeps_memory) {
    kw_rt_call running;
    kw_error *error = kw_invoke(&module, body, NULL, &running);
    kw_rt_call_end(&running, keeps_memory);
    return error;
}

static void start(void) {
    if ((refusal = choose_variant()) || (refusal = invoke(fill, false)) ||
        (refusal = invoke(construct, true)))
        return;
    own_interface = kw_export_interface(&module.manifest);
    size_t count = module.manifest.entries.count;
    module.functions = kw_arena_alloc(&module.arena, count, sizeof(kw_function));
    for (size_t i = 0; i < count; i++) {
        module.functions[i] =
            (kw_function){&module, &module.manifest.entries.items[i], variant->entries[i]};
        kw_function_plan_calls(&module.functions[i]);
    }
}

const char *kw_export_check(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return refusal ? refusal->message : NULL;
}

/* A file starts at its first call, unless it has constructors or destructors to run. */
__attribute__((constructor)) static void load(void) {
    for (const kw_export_variant *const *each = kw_export_variants; *each; each++)
        if ((*each)->constructors != (*each)->end)
            kw_export_check();
}

__attribute__((destructor)) static void unload(void) {
    if (constructed)
        for (void (*const *next)(void) = variant->end; next != variant->destructors;)
            (*--next)();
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
    const char *refused = kw_export_check();
    if (entry == KW_EXPORT_CPU_QUERY)
        return module.manifest.cpu;
    if (refused)
        return refused;
    if (interface != own_interface || entry >= module.manifest.entries.count)
        return "the program was built with the header of another export; build it again";
    kw_error *error = call(&module.functions[entry], slots);
    if (!error)
        return NULL;
    snprintf(report, sizeof report, "%s", error->report);
    kw_error_destroy(error);
    return report;
}
