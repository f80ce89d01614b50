/* The ways to come by an object: the cache, the compiler, or the caller. */
#include "engine/module.h"

#include "base/error.h"
#include "base/file.h"
#include "cache/cache.h"
#include "engine/client.h"
#include "engine/key.h"
#include "engine/weights/supply.h"
#include "format/elf.h"
#include "format/export.h"
#include "format/inputs.h"

#include <sys/stat.h>
#include <unistd.h>

static const kw_module_options defaults;

static bool fetch_if_current(kw_key key, kw_object *object) {
    kw_span inputs;
    if (!kw_cache_fetch(key, object))
        return false;
    if (!kw_elf_section(object->bytes, KW_INPUTS_SECTION, &inputs) || kw_inputs_unchanged(inputs))
        return true;
    kw_object_destroy(object);
    return false;
}

/* `file`, which may be NULL, holds the source in place of the job. */
static kw_error *run_job(const kw_job *job, kw_watched_file *file, const kw_module_options *options,
                         kw_object *object, bool *hit) {
    bool cached = !job->emit && !options->no_cache;
    kw_key key = {0};
    if (cached) {
        KW_TRY(kw_key_of_job(job, file, &key));
        if ((*hit = fetch_if_current(key, object)))
            return NULL;
    }
    kw_text output = {0};
    kw_error *error = kw_compiler_run(job, file ? file->fd : -1, options, &output);
    if (file && kw_watched_changed(file)) {
        kw_error_destroy(error);
        error = kw_watched_torn(file);
    }
    if (!error && cached)
        kw_cache_store(key, kw_text_span(&output));
    /* Even a new object is mapped from its entry, where a profiler can find its symbols. */
    if (error || (cached && fetch_if_current(key, object)))
        kw_text_destroy(&output);
    else
        *object = (kw_object){{output.data, output.size}, .fd = -1};
    return error;
}

/* The job's folder is for free(). */
static kw_error *describe_job(kw_source source, const kw_module_options *options, const char *stage,
                              kw_job *job) {
    if (source.bytes.size > KW_SOURCE_LIMIT)
        return kw_error_create_at(KW_ERROR_LIMIT, (kw_location){source.name},
                                  "the source is larger than the limit of %zu MiB",
                                  KW_SOURCE_LIMIT >> 20);
    if ((unsigned)options->compile.level >= KW_LEVEL_COUNT)
        return kw_error_create(KW_ERROR_USAGE, "%d is not a kw_level", options->compile.level);
    /* Debuggers need the folder of a relative name. Other jobs are the same from any folder. */
    char *folder = source.name && !strchr("/<", *source.name) ? getcwd(NULL, 0) : NULL;
    *job = (kw_job){source, folder, options->compile, stage};
    return NULL;
}

/* What runs with no engine holds its weights. */
static bool holds_weights(const char *stage) {
    return stage && kw_is_among(stage, "object " KW_EXPORT_LIBRARY "* " KW_EXPORT_OBJECT "*");
}

static kw_error *obtain(kw_source source, kw_watched_file *file, const kw_module_options *options,
                        const char *stage, kw_object *object, bool *hit) {
    kw_job job;
    KW_TRY(describe_job(source, options, stage, &job));
    *hit = false;
    kw_text weights = {0};
    kw_error *error = holds_weights(stage) ? kw_weights_write(&options->weights, &weights) : NULL;
    job.weights = kw_text_span(&weights);
    if (!error)
        error = run_job(&job, file, options, object, hit);
    kw_text_destroy(&weights);
    free((char *)job.folder);
    return error;
}

static kw_error *create_interpreted(kw_source source, const kw_module_options *options,
                                    kw_module **module) {
    kw_job job;
    KW_TRY(describe_job(source, options, NULL, &job));
    kw_error *error = kw_module_create_interpreted(&job, options, module);
    free((char *)job.folder);
    return error;
}

static kw_error *duplicate(kw_span bytes, char **copy) {
    if (!(*copy = malloc(bytes.size + 1)))
        return kw_error_create(KW_ERROR_LIMIT, "cannot allocate %zu bytes", bytes.size);
    if (bytes.data)
        memcpy(*copy, bytes.data, bytes.size);
    (*copy)[bytes.size] = '\0';
    return NULL;
}

kw_error *kw_compile(kw_source source, const kw_module_options *options, const char *stage,
                     char **bytes, size_t *size) {
    kw_object object;
    bool hit;
    if (stage && strcmp(stage, "shared") == 0)
        stage = NULL;
    KW_TRY(obtain(source, NULL, options ? options : &defaults, stage, &object, &hit));
    *size = object.bytes.size;
    *bytes = (char *)object.bytes.data;
    if (!object.mapped)
        return NULL;
    kw_error *error = duplicate(object.bytes, bytes);
    kw_object_destroy(&object);
    return error;
}

static kw_error *compile_and_load(kw_source source, kw_watched_file *file,
                                  const kw_module_options *options, kw_module **module) {
    kw_object object;
    bool hit;
    KW_TRY(obtain(source, file, options, NULL, &object, &hit));
    return kw_module_create(object, hit ? KW_FROM_CACHE : KW_FROM_COMPILER, source.name, options,
                            module);
}

kw_error *kw_module_compile(kw_source source, const kw_module_options *options,
                            kw_module **module) {
    *module = NULL;
    options = options ? options : &defaults;
    return options->interpret ? create_interpreted(source, options, module)
                              : compile_and_load(source, NULL, options, module);
}

/* The source is never in this process's memory. */
static kw_error *compile_large_file(const char *path, const kw_module_options *options,
                                    kw_module **module) {
    kw_arena arena = {0};
    kw_watched_file file;
    kw_error *error = kw_watched_open(path, NULL, &arena, &file);
    if (!error)
        error = compile_and_load((kw_source){path, {""}}, &file, options, module);
    kw_watched_close(&file);
    kw_arena_destroy(&arena);
    return error;
}

kw_error *kw_module_compile_file(const char *path, const kw_module_options *options,
                                 kw_module **module) {
    kw_text content = {0};
    struct stat status;
    bool is_stdin = strcmp(path, "-") == 0;
    *module = NULL;
    options = options ? options : &defaults;
    if (!is_stdin && !options->interpret && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size >= KW_LARGE_FILE && (size_t)status.st_size <= KW_SOURCE_LIMIT)
        return compile_large_file(path, options, module);
    kw_error *error = kw_file_read(path, KW_SOURCE_LIMIT, &content);
    if (!error)
        error = kw_module_compile((kw_source){is_stdin ? "<stdin>" : path, kw_text_span(&content)},
                                  options, module);
    kw_text_destroy(&content);
    return error;
}

static bool can_run(kw_span object, kw_arena *arena) {
    kw_span bytes = {0};
    kw_manifest manifest;
    kw_elf_section(object, KW_MANIFEST_SECTION, &bytes);
    kw_error *error = kw_manifest_decode(bytes, arena, &manifest);
    if (!error)
        error = kw_require_features(&manifest, false);
    bool can = !error;
    kw_error_destroy(error);
    return can;
}

bool kw_choose_variant(kw_span export, kw_span *object) {
    if (!kw_elf_section(export, KW_EXPORT_SECTION, object))
        return false;
    kw_arena arena = {0};
    kw_span next;
    for (size_t i = 1; kw_elf_section(export, kw_export_section(i, &arena), &next); i++)
        if (can_run(next, &arena))
            *object = next;
    kw_arena_destroy(&arena);
    return true;
}

/* An export has the engine's object in one section, and that object's weights in another. */
kw_error *kw_module_load(kw_span object, const kw_module_options *options, kw_module **module) {
    kw_span inner, section, bundle = {""};
    *module = NULL;
    if (kw_choose_variant(object, &inner)) {
        bundle = kw_elf_section(object, KW_BUNDLE_SECTION, &section) ? section : bundle;
        object = inner;
    }
    size_t size = object.size + bundle.size;
    char *copy = malloc(size + 1);
    if (!copy)
        return kw_error_create(KW_ERROR_LIMIT, "cannot allocate %zu bytes", size);
    memcpy(mempcpy(copy, object.size ? object.data : "", object.size), bundle.data, bundle.size);
    return kw_module_create((kw_object){{copy, size}, .fd = -1}, KW_FROM_ELSEWHERE, NULL,
                            options ? options : &defaults, module);
}

kw_error *kw_module_load_file(const char *path, const kw_module_options *options,
                              kw_module **module) {
    kw_object object;
    *module = NULL;
    KW_TRY(kw_object_open(path, &object));
    if (kw_elf_section(object.bytes, KW_EXPORT_SECTION, &(kw_span){0})) {
        kw_error *error = kw_module_load(object.bytes, options, module);
        kw_object_destroy(&object);
        return kw_error_locate(error, (kw_location){path});
    }
    return kw_module_create(object, KW_FROM_ELSEWHERE, path, options ? options : &defaults, module);
}
