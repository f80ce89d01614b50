#include "compiler/llvm/lines.h"

#include "bridge/codegen.h"
#include "bridge/dwarf.h"
#include "format/elf.h"
#include "format/lines.h"

#include <llvm-c/Core.h>

/* Following variables by instruction takes 4% of a compile, though there are none to follow. */
void kw_keep_lines(void) {
    static const char *const words[] = {"LLVM", "-use-unknown-locations=Disable",
                                        "-pick-merged-source-locations",
                                        "-experimental-debug-variable-locations=false"};
    free(kw_bridge_set_llvm_options(words, KW_COUNT(words)));
}

/* Descriptors and casts are left out, since they will be optimized away. */
static bool is_large(LLVMValueRef function) {
    enum { LARGE = 150 };
    size_t work = 0;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block && work <= LARGE;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef v = LLVMGetFirstInstruction(block); v; v = LLVMGetNextInstruction(v))
            work += !LLVMIsAInsertValueInst(v) && !LLVMIsAExtractValueInst(v) &&
                    !LLVMIsACastInst(v) && !LLVMIsAGetElementPtrInst(v);
    return work > LARGE;
}

static unsigned attribute_kind(const char *name) {
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

/* Generated functions have a dot in their names, and are the compiler's to place. */
void kw_keep_names(LLVMModuleRef module) {
    LLVMAttributeRef apart =
        LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute_kind("noinline"), 0);
    for (LLVMValueRef next = LLVMGetFirstFunction(module); next; next = LLVMGetNextFunction(next))
        if (!strchr(LLVMGetValueName2(next, &(size_t){0}), '.') && is_large(next) &&
            !LLVMGetEnumAttributeAtIndex(next, LLVMAttributeFunctionIndex,
                                         attribute_kind("alwaysinline")))
            LLVMAddAttributeAtIndex(next, LLVMAttributeFunctionIndex, apart);
}

/* The room is made as data before the next function, and keeps any usual alignment. */
void kw_space_functions(LLVMModuleRef module) {
    enum { ROOM = 192, USUAL_ALIGNMENT = 64 };
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetModuleContext(module));
    LLVMValueRef room = LLVMConstNull(LLVMArrayType2(byte, ROOM));
    for (LLVMValueRef next = LLVMGetFirstFunction(module); next; next = LLVMGetNextFunction(next))
        if (!LLVMIsDeclaration(next) && !LLVMHasPrefixData(next) &&
            LLVMGetAlignment(next) <= USUAL_ALIGNMENT)
            LLVMSetPrefixData(next, room);
}

typedef struct range {
    uint32_t call;
    uint64_t start, end;
} range;

typedef struct builder {
    kw_lines lines;
    KW_VEC(range) ranges; /* of inlined calls, the outer before the inner */
} builder;

static uint32_t add_string(kw_lines *lines, const char *string) {
    size_t offset = lines->strings.count, size = strlen(string) + 1;
    kw_vec_reserve(&lines->strings, offset + size);
    memcpy(lines->strings.items + offset, string, size);
    lines->strings.count += size;
    return offset;
}

static kw_lines_place narrow(kw_dwarf_place place) {
    if (place.file > UINT16_MAX)
        return (kw_lines_place){0};
    return (kw_lines_place){place.line, place.column > UINT16_MAX ? 0 : place.column, place.file};
}

static uint32_t add_file(void *context, const char *name, const char *path) {
    kw_lines *lines = &((builder *)context)->lines;
    kw_lines_file file = {add_string(lines, name)};
    file.path = add_string(lines, path);
    kw_vec_push(&lines->files, file);
    return lines->files.count - 1;
}

/* Of several rows at one address, only the last has any code. */
static void add_row(void *context, uint64_t address, kw_dwarf_place place) {
    kw_lines *lines = &((builder *)context)->lines;
    if (lines->rows.count && lines->rows.items[lines->rows.count - 1].address == address)
        lines->rows.count--;
    kw_vec_push(&lines->rows, (kw_lines_row){address, 0, narrow(place)});
}

static uint32_t add_call(void *context, const char *callee, uint32_t outer, kw_dwarf_place place) {
    kw_lines *lines = &((builder *)context)->lines;
    kw_vec_push(&lines->calls, (kw_lines_call){add_string(lines, callee), outer, narrow(place)});
    return lines->calls.count;
}

static void add_range(void *context, uint32_t call, uint64_t start, uint64_t end) {
    kw_vec_push(&((builder *)context)->ranges, (range){call, start, end});
}

static void add_functions(kw_span object, kw_lines *lines) {
    kw_elf_symbols table = kw_elf_symbols_of_type(object, SHT_SYMTAB);
    kw_elf_symbol symbol;
    for (size_t i = 0; kw_elf_symbol_at(&table, i, &symbol); i++)
        if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC && symbol.entry.st_size)
            kw_vec_push(&lines->functions,
                        (kw_lines_function){symbol.entry.st_value, symbol.entry.st_size,
                                            add_string(lines, symbol.name)});
}

/* For functions and rows alike, which begin with their address. */
static int by_address(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* The number of rows that begin before `address`. */
static size_t rows_before(const kw_lines *lines, uint64_t address) {
    return address ? kw_lines_count_up_to(lines->rows.items, lines->rows.count,
                                          sizeof(kw_lines_row), address - 1)
                   : 0;
}

static void connect(builder *built) {
    kw_lines *lines = &built->lines;
    if (lines->functions.count)
        qsort(lines->functions.items, lines->functions.count, sizeof(kw_lines_function),
              by_address);
    if (lines->rows.count)
        qsort(lines->rows.items, lines->rows.count, sizeof(kw_lines_row), by_address);
    KW_EACH (function, &lines->functions) {
        function->first_row = rows_before(lines, function->address);
        function->row_count =
            rows_before(lines, function->address + function->size) - function->first_row;
    }
    KW_EACH (inlined, &built->ranges)
        for (size_t i = rows_before(lines, inlined->start);
             i < lines->rows.count && lines->rows.items[i].address < inlined->end; i++)
            lines->rows.items[i].call = inlined->call;
}

void kw_add_lines(kw_text *object) {
    static const kw_dwarf_visitor visitor = {add_file, add_row, add_call, add_range};
    builder built = {0};
    add_functions(kw_text_span(object), &built.lines);
    kw_bridge_visit_dwarf(kw_text_span(object), &visitor, &built);
    connect(&built);
    kw_text section = {0};
    kw_lines_encode(&built.lines, &section);
    kw_elf_add_section(object, KW_LINES_SECTION, kw_text_span(&section));
    kw_text_destroy(&section);
}
