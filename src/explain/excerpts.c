#include "explain/excerpts.h"

#include "base/file.h"
#include "explain/code/assembly.h"
#include "format/excerpt.h"

#include <sys/stat.h>

/* Of a longer body, only the lines that have instructions are quoted. */
enum { LONGEST_BODY = 60, NEIGHBOURS = 2, WIDEST_LINE = 400, LARGEST_FILE = 1 << 30 };

static const kw_quoted_file *open_file(kw_excerpts *excerpts, const char *name, const char *path) {
    KW_EACH (file, &excerpts->files)
        if (strcmp(file->path, path) == 0)
            return file;
    kw_quoted_file file = {kw_strdup(path)};
    kw_span text = excerpts->source.bytes;
    if (strcmp(name, excerpts->source.name) != 0 && strcmp(path, excerpts->source.name) != 0) {
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
            kw_error_destroy(kw_file_read(path, LARGEST_FILE, &file.content));
        text = kw_text_span(&file.content);
    }
    if (kw_is_text(text))
        for (kw_span rest = kw_span_without_bom(text), line; kw_span_next_line(&rest, &line);)
            kw_vec_push(&file.lines, line);
    kw_vec_push(&excerpts->files, file);
    return &excerpts->files.items[excerpts->files.count - 1];
}

static int ascending(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

void kw_excerpts_quote(kw_excerpts *excerpts, const char *path, kw_arena *arena, kw_loop *loop) {
    const kw_quoted_file *file = open_file(excerpts, loop->location.file, path);
    KW_VEC(uint32_t) numbers = {0};
    kw_vec_push(&numbers, loop->location.line);
    for (size_t i = 0; i < loop->instruction_count; i++)
        kw_vec_push(&numbers, loop->instructions[i].line);
    uint32_t span = loop->last_line - loop->first_line;
    for (uint32_t i = 0; span < LONGEST_BODY && i <= span + 2 * NEIGHBOURS; i++)
        kw_vec_push(&numbers, loop->first_line + i - NEIGHBOURS);
    qsort(numbers.items, numbers.count, sizeof(uint32_t), ascending);

    kw_source_line *lines = kw_arena_alloc(arena, numbers.count, sizeof *lines);
    loop->source = lines;
    uint32_t previous = 0;
    KW_EACH (number, &numbers) {
        if (*number != previous && *number <= file->lines.count)
            lines[loop->source_count++] = (kw_source_line){
                *number, kw_excerpt(file->lines.items[*number - 1], WIDEST_LINE, arena)};
        previous = *number;
    }
    kw_vec_destroy(&numbers);
}

void kw_excerpts_destroy(kw_excerpts *excerpts) {
    KW_EACH (file, &excerpts->files) {
        free(file->path);
        kw_text_destroy(&file->content);
        kw_vec_destroy(&file->lines);
    }
    kw_vec_destroy(&excerpts->files);
}
