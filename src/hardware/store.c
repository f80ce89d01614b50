/* A table that was measured on this very processor comes first, then one that was brought from
 * another of the same name, and then one that is built in. */
#include "hardware/store.h"

#include "base/error.h"
#include "base/file.h"
#include "hardware/host.h"

#include <kernwright/calibrate.h>

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

extern const char kw_embedded_znver5_txt[];

static const struct {
    const char *cpu, *text;
} built_in[] = {{"znver5", kw_embedded_znver5_txt}};

/* NULL if the user has no home. */
static char *find_folder(void) {
    const char *data = secure_getenv("XDG_DATA_HOME"), *home = secure_getenv("HOME");
    if (data && *data == '/')
        return kw_format("%s/kernwright/calibration", data);
    return home && *home ? kw_format("%s/.local/share/kernwright/calibration", home) : NULL;
}

static char *path_in(const char *folder, const char *cpu, const kw_processor *processor) {
    return processor
               ? kw_format("%s/%s-%s-%s.txt", folder, cpu, processor->model, processor->microcode)
               : kw_format("%s/%s.txt", folder, cpu);
}

static char *find_stored(const kw_target *target) {
    char *folder = find_folder(), *path = NULL;
    bool has_any = folder && access(folder, X_OK) == 0;
    for (int own = has_any && kw_is_host_cpu(target); own >= 0 && has_any && !path; own--) {
        kw_processor processor = own ? kw_host_processor() : (kw_processor){0};
        path = path_in(folder, kw_real_cpu(target), own ? &processor : NULL);
        if (access(path, F_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    free(folder);
    return path;
}

static kw_error *check_family(const kw_calibration *table, const char *name) {
    const kw_cpu_family *family = kw_family_of(table->cpu);
    if (!family || family == table->family)
        return NULL;
    return kw_error_create_at(KW_ERROR_INPUT, (kw_location){name},
                              "the table names the family %s, but %s belongs to %s",
                              table->family->name, table->cpu, family->name);
}

static kw_error *read_table(const char *cpu, kw_chosen_table *chosen) {
    KW_TRY(kw_file_read(chosen->path, KW_CALIBRATION_SIZE_LIMIT, &chosen->content));
    KW_TRY(kw_calibration_parse((kw_source){chosen->path, kw_text_span(&chosen->content)},
                                &chosen->table));
    if (strcmp(chosen->table.cpu, cpu) != 0)
        return kw_error_create_at(KW_ERROR_INPUT, (kw_location){chosen->path},
                                  "the table was measured on %s, but the CPU here is %s",
                                  chosen->table.cpu, cpu);
    return check_family(&chosen->table, chosen->path);
}

kw_error *kw_choose_table(const kw_target *target, const char *choice, kw_chosen_table *chosen) {
    const char *cpu = kw_real_cpu(target);
    *chosen = (kw_chosen_table){0};
    if (choice && strcmp(choice, KW_NO_CALIBRATION) == 0)
        return NULL;
    if (!choice || strcmp(choice, KW_BUILT_IN_CALIBRATION) != 0)
        chosen->path = choice ? kw_strdup(choice) : find_stored(target);
    if (chosen->path)
        return read_table(cpu, chosen);
    for (size_t i = 0; i < KW_COUNT(built_in); i++)
        if (strcmp(built_in[i].cpu, cpu) == 0)
            return kw_calibration_parse((kw_source){cpu, kw_span_of(built_in[i].text)},
                                        &chosen->table);
    return NULL;
}

void kw_chosen_table_destroy(kw_chosen_table *chosen) {
    kw_calibration_destroy(&chosen->table);
    kw_text_destroy(&chosen->content);
    free(chosen->path);
}

static kw_error *make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        kw_error *error = mkdir(path, 0777) == 0 || errno == EEXIST
                              ? NULL
                              : kw_error_from_errno("cannot make the folder %s", path);
        *slash = '/';
        KW_TRY(error);
    }
    return NULL;
}

static kw_error *store(kw_source text, const kw_calibration *table, char **path) {
    KW_TRY(check_family(table, text.name));
    char *folder = find_folder();
    if (!folder)
        return kw_error_create(KW_ERROR_SYSTEM, "neither XDG_DATA_HOME nor HOME is set");
    kw_processor host = kw_host_processor();
    bool is_own = strcmp(host.model, table->processor.model) == 0 &&
                  strcmp(host.microcode, table->processor.microcode) == 0;
    *path = path_in(folder, table->cpu, is_own ? &host : NULL);
    free(folder);
    KW_TRY(make_folders(*path));
    return kw_file_write(*path, 0666, text.bytes);
}

kw_error *kw_calibration_store(kw_source text, char **path) {
    kw_calibration table;
    *path = NULL;
    kw_error *error = kw_calibration_parse(text, &table);
    error = error ? error : store(text, &table, path);
    kw_calibration_destroy(&table);
    if (error) {
        free(*path);
        *path = NULL;
    }
    return error;
}
