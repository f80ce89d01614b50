/* Instruction info: what LLVM's tables say of each instruction alone. It needs no run. */
#include "sim/views/views.h"

typedef enum column_group { ALWAYS, FULL_TABLES, BARRIERS, ENCODINGS } column_group;

typedef struct column {
    column_group group;
    const char *legend; /* NULL for a column whose heading says it all */
    const char *heading;
    unsigned indent, width;
    void (*put)(const kw_cpu *cpu, const kw_instruction *instruction, kw_page *page);
} column;

#define CELL(name)                                                                                 \
    static void name(const kw_cpu *cpu __attribute__((unused)), const kw_instruction *instruction, \
                     kw_page *page)

#define FLAG_CELL(field, mark)                                                                     \
    CELL(put_##field) {                                                                            \
        kw_put_repeated(page, instruction->field ? (mark) : ' ', 1);                               \
    }

FLAG_CELL(loads, '*')
FLAG_CELL(stores, '*')
FLAG_CELL(has_side_effects, 'U')
FLAG_CELL(load_barrier, '*')
FLAG_CELL(store_barrier, '*')

CELL(put_micro_ops) {
    kw_put_count(page, instruction->table.micro_ops);
}

CELL(put_latency) {
    kw_put_count(page, (uint32_t)instruction->table.latency);
}

CELL(put_throughput) {
    kw_put_rounded(page, instruction->table.reciprocal_throughput, 2);
}

CELL(put_bypass_latency) {
    kw_put_count(page, (uint32_t)instruction->table.bypass_latency);
}

CELL(put_resources) {
    const char *separator = "";
    for (uint32_t i = 0; i < instruction->table.use_count; i++) {
        kw_table_use use = instruction->table.uses[i];
        if (!use.release_cycle)
            continue;
        kw_put(page, separator);
        kw_put(page, cpu->resources[use.resource].name);
        separator = ",";
        if (use.release_cycle > 1 && use.acquire_cycle)
            kw_put_between(page, "[", use.acquire_cycle, "");
        if (use.release_cycle > 1)
            kw_put_between(page, use.acquire_cycle ? "," : "[", use.release_cycle, "]");
    }
}

CELL(put_opcode_name) {
    kw_put(page, instruction->opcode_name);
}

CELL(put_encoding_size) {
    kw_put_count(page, instruction->encoding.size);
}

CELL(put_encoding) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < instruction->encoding.size; i++) {
        uint8_t byte = instruction->encoding.data[i];
        kw_put_span(page, (kw_span){(char[]){digits[byte >> 4], digits[byte & 15], ' '}, 3});
    }
}

CELL(put_text) {
    kw_put(page, instruction->text);
}

static const column columns[] = {
    {ALWAYS, "#uOps", NULL, 1, 7, put_micro_ops},
    {ALWAYS, "Latency", NULL, 1, 7, put_latency},
    {ALWAYS, "RThroughput", NULL, 0, 7, put_throughput},
    {ALWAYS, "MayLoad", NULL, 1, 7, put_loads},
    {ALWAYS, "MayStore", NULL, 1, 7, put_stores},
    {ALWAYS, "HasSideEffects (U)", NULL, 1, 7, put_has_side_effects},
    {FULL_TABLES, "Bypass Latency", NULL, 1, 7, put_bypass_latency},
    {FULL_TABLES,
     "Resources (<Name> | <Name>[<ReleaseAtCycle>] | <Name>[<AcquireAtCycle>,<ReleaseAtCycle])",
     NULL, 0, 43, put_resources},
    {FULL_TABLES, "LLVM Opcode Name", NULL, 0, 27, put_opcode_name},
    {BARRIERS, "LoadBarrier", NULL, 1, 7, put_load_barrier},
    {BARRIERS, "StoreBarrier", NULL, 1, 7, put_store_barrier},
    {ENCODINGS, "Encoding Size", NULL, 1, 7, put_encoding_size},
    {ENCODINGS, NULL, "Encodings:", 0, 30, put_encoding},
    {ALWAYS, NULL, "Instructions:", 0, 0, put_text},
};

static void print_resources(const kw_cpu *cpu, kw_page *page) {
    kw_put_lines(page, "\n\nResources:\n");
    for (uint32_t i = 0; i < cpu->resource_count; i++) {
        const kw_resource *resource = &cpu->resources[cpu->listed[i]];
        kw_put_between(page, "[", i, "]");
        kw_pad(page, 6);
        kw_put(page, "- ");
        kw_put(page, resource->name);
        kw_put_between(page, ":", resource->port_count, "");
        for (uint32_t port = 0; resource->units && port < resource->port_count; port++) {
            if (port)
                kw_put(page, ", ");
            else
                kw_pad(page, 20);
            kw_put(page, cpu->resources[resource->units[port]].name);
        }
        kw_put_lines(page, "\n");
    }
}

static void print_headings(const column *const *shown, size_t count, kw_page *page) {
    kw_put(page, "\n\nInstruction Info:\n");
    for (size_t i = 0; i < count && shown[i]->legend; i++) {
        kw_put_between(page, "[", i + 1, "]: ");
        kw_put(page, shown[i]->legend);
        kw_put(page, "\n");
    }
    kw_put_lines(page, "\n");
    for (size_t i = 0, start = 0; i < count; start += shown[i++]->width) {
        if (i)
            kw_pad(page, start);
        if (shown[i]->legend)
            kw_put_between(page, "[", i + 1, "]");
        else
            kw_put(page, shown[i]->heading);
    }
    kw_put_lines(page, "\n");
}

static void print(const kw_analysis *analysis, kw_page *page) {
    const kw_block *block = analysis->block;
    const kw_analysis_options *options = &analysis->options;
    bool full = options->tables == KW_TABLES_FULL;
    bool wanted[] = {true, full, options->show_barriers, options->show_encoding};
    const column *shown[KW_COUNT(columns)];
    size_t count = 0;
    for (size_t i = 0; i < KW_COUNT(columns); i++)
        if (wanted[columns[i].group])
            shown[count++] = &columns[i];

    if (full)
        print_resources(block->cpu, page);
    print_headings(shown, count, page);
    for (size_t row = 0; row < block->count; row++) {
        const kw_instruction *instruction = &block->instructions[row];
        for (size_t i = 0, start = 0; i < count; start += shown[i++]->width) {
            kw_pad(page, start + shown[i]->indent);
            shown[i]->put(block->cpu, instruction, page);
        }
        if (full)
            kw_put(page, "\t");
        if (full && instruction->comment.size)
            kw_put_span(page, instruction->comment);
        kw_put_lines(page, "\n");
    }
}

static void print_json(const kw_analysis *analysis, kw_json *json) {
    kw_json_open(json, "InstructionList", '[');
    for (size_t i = 0; i < analysis->block->count; i++) {
        const kw_instruction *instruction = &analysis->block->instructions[i];
        kw_json_open(json, NULL, '{');
        kw_json_count(json, "Instruction", i);
        kw_json_count(json, "Latency", (uint32_t)instruction->table.latency);
        kw_json_count(json, "NumMicroOpcodes", instruction->table.micro_ops);
        kw_json_real(json, "RThroughput", instruction->table.reciprocal_throughput);
        kw_json_bool(json, "hasUnmodeledSideEffects", instruction->has_side_effects);
        kw_json_bool(json, "mayLoad", instruction->loads);
        kw_json_bool(json, "mayStore", instruction->stores);
        kw_json_close(json, '}');
    }
    kw_json_close(json, ']');
}

const kw_view_kind kw_instruction_view = {KW_VIEW_INSTRUCTIONS, .print = print,
                                          .json_key = "InstructionInfoView",
                                          .print_json = print_json};
