/* Files of blocks. Assembly is the reader's business; this adds lines of hexadecimal. */
#include <kernwright/batch.h>
#include <kernwright/predict.h>

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

#include <strings.h>

enum { LONGEST_INSTRUCTION = 16 };

typedef struct entry {
    kw_span digits;
    uint32_t line;
} entry;

struct kw_batch {
    kw_reader *reader;
    char *name;
    bool is_hex;
    KW_VEC(entry) entries;
    kw_text code; /* of the line that was last read */
};

static int digit_value(char digit) {
    char letter = (char)(digit | 0x20);
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

static kw_error *read_hex(kw_span digits, kw_text *code) {
    code->size = 0;
    char *bytes = kw_text_reserve(code, digits.size / 2);
    for (const char *at = digits.data, *end = at + digits.size; at < end; at++) {
        if (*at == ' ' || *at == '\t')
            continue;
        bool alone = at + 1 == end || at[1] == ' ' || at[1] == '\t';
        if (digit_value(*at) >= 0 && alone)
            return kw_error_create(KW_ERROR_INPUT, "byte %zu has only one hexadecimal digit",
                                   code->size + 1);
        int high = digit_value(*at), low = high < 0 ? -1 : digit_value(*++at);
        if (low >= 0)
            bytes[code->size++] = (char)(high << 4 | low);
        else if (high != 0 || (*at | 0x20) != 'x')
            return kw_error_create(KW_ERROR_INPUT, "'%c' is not a hexadecimal digit",
                                   *at >= ' ' && *at <= '~' ? *at : '?');
    }
    return NULL;
}

/* Moves on to the next line that holds more than a comment. */
static bool next_entry(kw_span *rest, entry *found) {
    for (kw_span line; kw_span_next_line(rest, &line);) {
        const char *comment = memchr(line.data, '#', line.size);
        line.size = comment ? (size_t)(comment - line.data) : line.size;
        *found = (entry){kw_span_trim(line), found->line + 1};
        if (found->digits.size)
            return true;
    }
    return false;
}

static bool looks_like_hex(kw_batch *batch, kw_span text) {
    const char *extension = strrchr(batch->name, '.');
    if (extension && (strcasecmp(extension, ".hex") == 0 || strcasecmp(extension, ".s") == 0))
        return strcasecmp(extension, ".hex") == 0;
    entry first = {0};
    if (!next_entry(&text, &first))
        return false;
    kw_error *error = read_hex(first.digits, &batch->code);
    bool is_hex = !error;
    kw_error_destroy(error);
    return is_hex;
}

static kw_error *find_entries(kw_batch *batch, kw_span bytes, kw_batch_format format) {
    kw_span text = kw_span_without_bom(bytes);
    kw_location file = {batch->name};
    if (!kw_is_text(text))
        return kw_error_create_at(KW_ERROR_INPUT, file,
                                  "this is not UTF-8 text: it must be assembly or hexadecimal");
    batch->is_hex = format == KW_BATCH_GUESS ? looks_like_hex(batch, text) : format == KW_BATCH_HEX;
    if (batch->is_hex) {
        for (entry found = {0}; next_entry(&text, &found);)
            kw_vec_push(&batch->entries, found);
    } else {
        size_t count;
        KW_TRY(kw_reader_parse(batch->reader, (kw_source){batch->name, bytes}, &count));
        while (batch->entries.count < count)
            kw_vec_push(&batch->entries, (entry){0});
    }
    return batch->entries.count ? NULL
                                : kw_error_create_at(KW_ERROR_INPUT, file, "found no blocks");
}

kw_error *kw_batch_create(const kw_model *model, kw_source source, kw_batch_format format,
                          kw_batch **created) {
    kw_batch *batch = kw_alloc(1, sizeof *batch);
    batch->name = kw_strdup(source.name ? source.name : "<input>");
    kw_reader_options options = {.confine_errors = true, .encode = true};
    /* An x86 branch takes "1b" either way, and Intel's syntax needs MASM's numbers. */
    options.local_labels = !strstr(kw_model_cpu(model)->architecture, "86");
    kw_error *error = kw_reader_create(model, &options, &batch->reader);
    error = error ? error : find_entries(batch, source.bytes, format);
    if (error)
        kw_batch_destroy(batch);
    *created = error ? NULL : batch;
    return error;
}

void kw_batch_destroy(kw_batch *batch) {
    if (!batch)
        return;
    kw_reader_destroy(batch->reader);
    kw_vec_destroy(&batch->entries);
    kw_text_destroy(&batch->code);
    free(batch->name);
    free(batch);
}

size_t kw_batch_count(const kw_batch *batch) {
    return batch->entries.count;
}

static kw_error *read_line(kw_batch *batch, const entry *line, kw_block **block) {
    KW_TRY(read_hex(line->digits, &batch->code));
    if (batch->code.size > (size_t)KW_MAX_BLOCK * LONGEST_INSTRUCTION)
        return kw_error_create(KW_ERROR_LIMIT,
                               "the block has %zu bytes; the limit is %d instructions",
                               batch->code.size, KW_MAX_BLOCK);
    KW_TRY(kw_reader_decode(batch->reader, kw_text_span(&batch->code), block));
    for (size_t i = 0; i < (*block)->count; i++)
        (*block)->instructions[i].line = line->line;
    return NULL;
}

kw_error *kw_batch_read(kw_batch *batch, size_t index, kw_block **block) {
    *block = NULL;
    if (index >= batch->entries.count)
        return kw_error_create(KW_ERROR_USAGE, "there is no block %zu; the batch holds %zu", index,
                               batch->entries.count);
    entry *wanted = &batch->entries.items[index];
    kw_error *error = batch->is_hex ? read_line(batch, wanted, block)
                                    : kw_reader_region(batch->reader, index, block);
    if (!batch->is_hex)
        wanted->line = error             ? error->location.line
                       : (*block)->count ? (*block)->instructions->line
                                         : 0;
    return kw_batch_locate(batch, index, error);
}

kw_location kw_batch_location(const kw_batch *batch, size_t index) {
    return (kw_location){batch->name,
                         index < batch->entries.count ? batch->entries.items[index].line : 0};
}

kw_error *kw_batch_locate(const kw_batch *batch, size_t index, kw_error *error) {
    kw_location location = kw_batch_location(batch, index);
    if (error && error->location.line)
        location.line = error->location.line;
    return kw_error_locate(error, location);
}
