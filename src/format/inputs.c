#include "format/inputs.h"

#include "base/file.h"
#include "format/hash.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

static kw_error *list_folder(const char *path, kw_text *names) {
    struct dirent **files;
    int count = scandir(path, &files, NULL, NULL);
    if (count < 0)
        return kw_error_create(KW_ERROR_SYSTEM, "cannot list %s", path);
    for (int i = 0; i < count; i++) {
        kw_text_printf(names, "%s/", files[i]->d_name);
        free(files[i]);
    }
    free(files);
    return NULL;
}

/* False for a pipe or a device, which may give other bytes each time, and loses those we read. */
static bool hash_path(const char *path, kw_key *hash) {
    struct stat status;
    *hash = (kw_key){0};
    if (stat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return false;
    kw_text content = {0};
    char *file = kw_format("%s%s", *path == '/' ? "" : "./", path); /* "-" too is a file here */
    kw_error *error = S_ISDIR(status.st_mode) ? list_folder(file, &content)
                                              : kw_file_read(file, SIZE_MAX, &content);
    bool read = !error;
    *hash = kw_key_of_bytes(kw_text_span(&content), (kw_key){status.st_mode & S_IFMT});
    kw_error_destroy(error);
    free(file);
    kw_text_destroy(&content);
    return read;
}

void kw_inputs_add(const char *path, kw_text *inputs) {
    kw_key hash;
    if (!hash_path(path, &hash))
        hash = (kw_key){1}; /* which no content has */
    kw_text_append(inputs, path, strlen(path) + 1);
    kw_text_append(inputs, &hash, sizeof hash);
}

bool kw_inputs_unchanged(kw_span inputs) {
    kw_key hash;
    for (kw_span path; kw_span_next(&inputs, '\0', &path);) {
        if (inputs.size < sizeof hash || !hash_path(path.data, &hash) ||
            memcmp(&hash, inputs.data, sizeof hash) != 0)
            return false;
        inputs = (kw_span){inputs.data + sizeof hash, inputs.size - sizeof hash};
    }
    return true;
}
