/* The compiler makes the library or object. This names it, writes its header, and saves the two. */
#include <kernwright/export.h>

#include "base/error.h"
#include "base/file.h"
#include "export/header.h"
#include "format/elf.h"

#include <ctype.h>

typedef struct export {
    kw_arena arena;
    bool shared;
    const char *prefix, *paths[2];
    kw_text files[2]; /* the library or object, and its header */
} export;

static kw_error *choose_names(export *e, const char *path) {
    const char *name = basename(path), *extension = strrchr(name, '.');
    e->shared = extension && strcmp(extension, ".so") == 0;
    if (!e->shared && !(extension && strcmp(extension, ".o") == 0))
        return kw_error_create(KW_ERROR_USAGE,
                               "cannot export to '%s': the name must end in .so or .o", path);
    kw_span stem = {name, extension - name};
    if (stem.size > strlen("lib"))
        kw_span_skip(&stem, "lib");
    const char *prefix = kw_identifier(stem, &e->arena);
    e->prefix = kw_arena_format(&e->arena, "%s%s", isalpha(prefix[0]) ? "" : "kernel", prefix);
    e->paths[0] = path;
    e->paths[1] = kw_arena_format(&e->arena, "%.*s.h", (int)(extension - path), path);
    return NULL;
}

static kw_error *build(export *e, kw_source source, const kw_module_options *options) {
    const char *stage = kw_arena_format(
        &e->arena, "%s%s", e->shared ? KW_EXPORT_LIBRARY : KW_EXPORT_OBJECT, e->prefix);
    KW_TRY(kw_compile(source, options, stage, &e->files[0].data, &e->files[0].size));

    kw_span bytes = {0};
    kw_manifests manifests;
    kw_elf_section(kw_text_span(&e->files[0]), KW_EXPORT_MANIFEST_SECTION, &bytes);
    KW_TRY(kw_manifests_decode(bytes, &e->arena, &manifests));
    return kw_error_locate(kw_write_header(manifests, e->prefix, &e->files[1]),
                           (kw_location){source.name});
}

static kw_error *write_files(const export *e) {
    kw_draft drafts[2];
    size_t opened = 0;
    kw_error *error = NULL;
    for (size_t i = 0; !error && i < 2; i++) {
        if (!(error = kw_draft_open(e->paths[i], e->shared && i == 0 ? 0777 : 0666, &drafts[i])))
            error = kw_draft_write(&drafts[opened++], e->files[i].data, e->files[i].size);
    }
    return kw_drafts_finish(drafts, opened, error);
}

/* The header's name is ours, not the user's choice, so it may well be that of a file of theirs. */
static kw_error *check_replaceable(const char *path) {
    static const char mark[] = "/* Kernels exported by Kernwright";
    kw_text old = {0};
    kw_error_destroy(kw_file_read(path, SIZE_MAX, &old));
    bool foreign = old.size && !strstr(old.data, mark);
    kw_text_destroy(&old);
    return foreign
               ? kw_error_create(KW_ERROR_INPUT,
                                 "%s is not an exported header, and would be replaced; move it, "
                                 "or export under another name",
                                 path)
               : NULL;
}

kw_error *kw_export(kw_source source, const kw_module_options *options, const char *path) {
    export e = {0};
    kw_error *error = choose_names(&e, path);
    if (!error)
        error = check_replaceable(e.paths[1]);
    if (!error)
        error = build(&e, source, options);
    if (!error)
        error = write_files(&e);
    kw_text_destroy(&e.files[0]);
    kw_text_destroy(&e.files[1]);
    kw_arena_destroy(&e.arena);
    return error;
}
