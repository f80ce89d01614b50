#include "explain/code/files.h"

#include "base/memory.h"
#include "format/elf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

kw_span kw_map_file(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return (kw_span){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (kw_span){0};
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return bytes == MAP_FAILED ? (kw_span){0} : (kw_span){bytes, status.st_size};
}

void kw_unmap_file(kw_span image) {
    if (image.size)
        munmap((void *)image.data, image.size);
}

typedef struct search {
    const kw_mc_objects *llvm;
    kw_span build_id, found;
    uint32_t checksum;
} search;

/* It frees the path. A build ID is quicker to compare than a checksum, and tells as much. */
static void try_path(search *s, char *path) {
    kw_span image = s->found.size ? (kw_span){0} : kw_map_file(path);
    free(path);
    if (!image.size)
        return;
    kw_span id = s->llvm->build_id(image);
    bool belongs = s->build_id.size ? id.size == s->build_id.size &&
                                          memcmp(id.data, s->build_id.data, id.size) == 0
                                    : s->llvm->checksum(image) == s->checksum;
    if (belongs &&
        (kw_elf_section(image, ".debug_info", &id) || kw_elf_section(image, ".symtab", &id)))
        s->found = image;
    else
        kw_unmap_file(image);
}

/* The section holds a name, padding, and a checksum. */
static void follow_link(search *s, kw_source object, const char *const *roots, size_t root_count) {
    kw_span link;
    if (!kw_elf_section(object.bytes, ".gnu_debuglink", &link) || link.size <= sizeof s->checksum ||
        !memchr(link.data, '\0', link.size))
        return;
    memcpy(&s->checksum, link.data + link.size - sizeof s->checksum, sizeof s->checksum);
    char *home = realpath(object.name, NULL);
    if (home) {
        *strrchr(home, '/') = '\0';
        if (strcmp(basename(object.name), link.data) != 0)
            try_path(s, kw_format("%s/%s", home, link.data));
        try_path(s, kw_format("%s/.debug/%s", home, link.data));
    }
    for (size_t i = 0; i < root_count; i++) {
        try_path(s, kw_format("%s%s/%s", roots[i], home ? home : "", link.data));
        try_path(s, kw_format("%s/%s", roots[i], link.data));
    }
    free(home);
}

kw_span kw_find_debug_file(const kw_mc_objects *llvm, kw_source object, const char *folder) {
    if (kw_elf_section(object.bytes, ".debug_info", &(kw_span){0}))
        return (kw_span){0};
    const char *const all_roots[] = {folder, "/usr/lib/debug"}, *const *roots = all_roots + !folder;
    size_t root_count = KW_COUNT(all_roots) - !folder;
    search s = {llvm, llvm->build_id(object.bytes)};
    kw_text digits = {0};
    for (size_t i = 0; i < s.build_id.size; i++)
        kw_text_printf(&digits, i ? "%02x" : "%02x/", (uint8_t)s.build_id.data[i]);
    for (size_t i = 0; digits.size && i < root_count; i++)
        try_path(&s, kw_format("%s/.build-id/%s.debug", roots[i], digits.data));
    kw_text_destroy(&digits);
    follow_link(&s, object, roots, root_count);
    return s.found;
}
