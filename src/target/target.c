/* Makes a target from its spec. Each name is checked against LLVM's tables before LLVM sees it,
 * since LLVM would print a warning and carry on without it. LLVM then works out the features once,
 * and the answer is kept as a set of bits. The spec is completed on the way, so that what is
 * written back depends on no host. */
#include "target/target.h"

#include "base/error.h"
#include "base/text.h"
#include "target/host.h"
#include "target/names.h"
#include "target/spec.h"

static const char *text_of(kw_target *target, const json_t *spec, const char *key) {
    const char *text = json_string_value(json_object_get(spec, key));
    return kw_arena_string(&target->arena, kw_span_of(text ? text : ""));
}

static uint32_t count_of(const json_t *spec, const char *key) {
    return json_integer_value(json_object_get(spec, key));
}

static kw_error *choose_triple(kw_target *target, const kw_tables *llvm, json_t *spec,
                               kw_triple *triple) {
    const char *text = text_of(target, spec, "mtriple");
    kw_error *error = kw_triple_parse(llvm, text[0] ? text : kw_host_triple(llvm)->text, triple);
    target->info.triple = kw_arena_string(&target->arena, kw_span_of(triple->text));
    free(triple->text);
    triple->text = NULL;
    KW_TRY(error);

    target->catalog = kw_catalog_of(llvm, triple->parts[KW_TRIPLE_ARCHITECTURE]);
    target->info.architecture = target->catalog->architecture;
    target->info.known_cpus = target->catalog->cpu_names;
    target->info.known_features = target->catalog->feature_names;
    json_object_set_new(spec, "mtriple", json_string(target->info.triple));
    return NULL;
}

/* `attribute` is "+name", "-name" or "name". */
static kw_error *add_attribute(kw_target *target, const char *attribute, json_t *attributes) {
    bool off = attribute[0] == '-';
    const char *name = attribute + (off || attribute[0] == '+');
    const kw_feature_row *feature = kw_catalog_feature(target->catalog, name);
    if (!feature)
        return kw_unknown_feature(target->catalog, name);
    if (!off)
        kw_feature_set_add(&target->requested, feature);
    json_array_append_new(attributes, json_sprintf("%c%s", off ? '-' : '+', name));
    return NULL;
}

static kw_error *choose_cpu(kw_target *target, const json_t *spec, const kw_triple *triple,
                            json_t *attributes) {
    const kw_catalog *catalog = target->catalog;
    const char *cpu = target->info.cpu = text_of(target, spec, "mcpu");
    if (strchr(cpu, ','))
        return kw_error_create(KW_ERROR_INPUT,
                               "-mcpu=%.200s lists CPUs, which only an export takes", cpu);
    if (strcmp(cpu, "native") != 0)
        return !cpu[0] || kw_catalog_cpu(catalog, cpu) ? NULL : kw_unknown_cpu(catalog, cpu);

    const kw_triple *own = kw_host_triple(catalog->llvm);
    if (triple->parts[KW_TRIPLE_ARCHITECTURE] != own->parts[KW_TRIPLE_ARCHITECTURE])
        return kw_error_create(KW_ERROR_INPUT, "the native CPU is one of %s, not of %s", own->text,
                               target->info.triple);
    const kw_host_cpu *host = kw_host_cpu_find(catalog->llvm);
    target->info.cpu = host->name;
    KW_EACH (attribute, &host->attributes)
        KW_TRY(add_attribute(target, *attribute, attributes));
    return NULL;
}

static kw_error *choose_attributes(kw_target *target, json_t *spec, json_t *attributes) {
    size_t i;
    json_t *entry;
    json_array_foreach(json_object_get(spec, "mattr"), i, entry) {
        for (kw_span rest = kw_span_of(json_string_value(entry)), one;
             kw_span_next(&rest, ',', &one);)
            KW_TRY(add_attribute(target, kw_arena_string(&target->arena, kw_span_trim(one)),
                                 attributes));
    }
    kw_text string = {0};
    json_array_foreach(attributes, i, entry) {
        kw_text_printf(&string, "%s%s", i ? "," : "", json_string_value(entry));
    }
    target->info.feature_string = kw_arena_string(&target->arena, kw_text_span(&string));
    kw_text_destroy(&string);
    if (json_array_size(attributes))
        json_object_set(spec, "mattr", attributes);
    else
        json_object_del(spec, "mattr");
    return NULL;
}

static kw_names names_in(kw_target *target, const kw_feature_set *a, const kw_feature_set *b) {
    const kw_table_rows *rows = &target->catalog->rows;
    const char *names[KW_FEATURE_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < rows->feature_count; i++)
        if (kw_feature_set_has(a, &rows->features[i]) && kw_feature_set_has(b, &rows->features[i]))
            names[count++] = rows->features[i].name;
    return (kw_names){kw_arena_copy(&target->arena, names, count, sizeof *names), count};
}

static void evaluate(kw_target *target, json_t *spec) {
    const kw_catalog *catalog = target->catalog;
    kw_target_info *info = &target->info;
    bool named = info->cpu[0];
    if (!named && kw_catalog_cpu(catalog, "generic"))
        info->cpu = "generic";
    char *taken =
        catalog->llvm->evaluate(info->triple, info->cpu, info->feature_string, &target->enabled);
    const kw_cpu_row *baseline = kw_catalog_cpu(catalog, taken);
    free(taken);
    if (!named && baseline)
        info->cpu = baseline->name;

    if (info->cpu[0])
        json_object_set_new(spec, "mcpu", json_string(info->cpu));
    else
        json_object_del(spec, "mcpu");
    info->features = names_in(target, &target->enabled, &target->enabled);
    kw_target_measure_vectors(target);
}

static void compare_with_host(kw_target *target, const kw_triple *triple) {
    const kw_tables *llvm = target->catalog->llvm;
    const unsigned *own = kw_host_triple(llvm)->parts, *parts = triple->parts;
    if (parts[KW_TRIPLE_ARCHITECTURE] != own[KW_TRIPLE_ARCHITECTURE] ||
        (parts[KW_TRIPLE_SYSTEM] && parts[KW_TRIPLE_SYSTEM] != own[KW_TRIPLE_SYSTEM]))
        target->info.missing = (kw_names){&target->info.triple, 1};
    else
        target->info.missing = names_in(target, &target->enabled, kw_host_lacking(llvm));
}

/* TVM writes "-name:type=value". LLVM knows each option's type, so ours is only checked. */
static kw_error *read_llvm_option(kw_arena *arena, const char *entry, const char **option) {
    kw_span name = {entry + strspn(entry, "-")};
    name.size = strcspn(name.data, ":=");
    kw_span type = {name.data + name.size, strcspn(name.data + name.size, "=")};
    if (!name.size || (type.size && !kw_span_is(type, ":bool") && !kw_span_is(type, ":int") &&
                       !kw_span_is(type, ":uint") && !kw_span_is(type, ":string")))
        return kw_error_create(KW_ERROR_INPUT,
                               "the cl-opt '%.200s' is not -NAME[:bool|int|uint|string][=VALUE]",
                               entry);
    *option = kw_arena_format(arena, "-%.*s%s", KW_SPAN_ARGS(name), type.data + type.size);
    return NULL;
}

static kw_error *read_settings(kw_target *target, const json_t *spec) {
    kw_target_info *info = &target->info;
    info->abi = text_of(target, spec, "mabi");
    info->float_abi = text_of(target, spec, "mfloat-abi");
    if (info->float_abi[0] && strcmp(info->float_abi, "soft") != 0 &&
        strcmp(info->float_abi, "hard") != 0)
        return kw_error_create(KW_ERROR_INPUT, "a target's mfloat-abi must be soft or hard");
    if (count_of(spec, "opt-level") > 3)
        return kw_error_create(KW_ERROR_INPUT, "a target's opt-level must be 0 to 3");
    if (json_object_get(spec, "opt-level"))
        info->level = KW_O0 + count_of(spec, "opt-level");
    info->fast_math = json_is_true(json_object_get(spec, "fast-math"));
    info->cores = count_of(spec, "num-cores");
    if (count_of(spec, "vector-width"))
        info->vector_bits = info->preferred_vector_bits = count_of(spec, "vector-width");

    const json_t *entries = json_object_get(spec, "cl-opt");
    const char **options =
        kw_arena_alloc(&target->arena, json_array_size(entries), sizeof *options);
    info->llvm_options = (kw_names){options, json_array_size(entries)};
    for (size_t i = 0; i < json_array_size(entries); i++)
        KW_TRY(read_llvm_option(&target->arena, json_string_value(json_array_get(entries, i)),
                                &options[i]));
    return NULL;
}

static kw_error *resolve(kw_target *target, json_t *spec, json_t *attributes) {
    const kw_tables *llvm;
    kw_triple triple;
    KW_TRY(kw_tables_open(&llvm));
    KW_TRY(choose_triple(target, llvm, spec, &triple));
    KW_TRY(choose_cpu(target, spec, &triple, attributes));
    KW_TRY(choose_attributes(target, spec, attributes));
    evaluate(target, spec);
    compare_with_host(target, &triple);
    KW_TRY(read_settings(target, spec));
    target->info.text = kw_spec_text(spec, &target->arena);
    target->info.json = kw_spec_json(spec, &target->arena);
    return NULL;
}

kw_error *kw_target_create(const char *spec, kw_target **target) {
    json_t *parsed;
    *target = NULL;
    KW_TRY(kw_spec_parse(spec ? spec : "native", &parsed));

    kw_target *made = kw_alloc(1, sizeof *made);
    json_t *attributes = json_array();
    kw_error *error = resolve(made, parsed, attributes);
    json_decref(attributes);
    json_decref(parsed);
    if (error)
        kw_target_destroy(made);
    else
        *target = made;
    return error;
}

void kw_target_destroy(kw_target *target) {
    if (target)
        kw_arena_destroy(&target->arena);
    free(target);
}
