#include "assembly/block_errors.h"

#include "base/text.h"

#include <kernwright/predict.h>

kw_error *kw_block_check(const kw_block *block) {
    if (block->count == 0)
        return kw_error_create(KW_ERROR_INPUT, "the block has no instructions");
    if (block->count > KW_MAX_BLOCK)
        return kw_error_create(KW_ERROR_LIMIT, "the block has %zu instructions; the limit is %d",
                               block->count, KW_MAX_BLOCK);
    return NULL;
}

kw_error *kw_error_about(kw_error_kind kind, const kw_instruction *instruction, const char *format,
                         ...) {
    kw_text text = {0};
    kw_text_printf(&text, "'%s' ", instruction->text);
    for (char *blank = text.data; (blank = strpbrk(blank, "\t\n"));)
        *blank = ' ';
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    kw_error *error =
        kw_error_create_at(kind, (kw_location){.line = instruction->line}, "%s", text.data);
    kw_text_destroy(&text);
    return error;
}
