#include "hardware/tables/x86.h"

#include "assembly/model.h"
#include "base/memory.h"
#include "base/text.h"

static const char *const legacy_names[8][5] = {
    {"AL", "AX", "EAX", "RAX", "AH"}, {"CL", "CX", "ECX", "RCX", "CH"},
    {"DL", "DX", "EDX", "RDX", "DH"}, {"BL", "BX", "EBX", "RBX", "BH"},
    {"SPL", "SP", "ESP", "RSP", ""},  {"BPL", "BP", "EBP", "RBP", ""},
    {"SIL", "SI", "ESI", "RSI", ""},  {"DIL", "DI", "EDI", "RDI", ""},
};

static const struct {
    const char *prefix, *suffix; /* around its number */
    uint8_t first, bytes;
} numbered_names[] = {
    {"R", "", KW_X86_GENERAL, 8},   {"R", "D", KW_X86_GENERAL, 4},  {"R", "W", KW_X86_GENERAL, 2},
    {"R", "B", KW_X86_GENERAL, 1},  {"XMM", "", KW_X86_VECTOR, 16}, {"YMM", "", KW_X86_VECTOR, 32},
    {"ZMM", "", KW_X86_VECTOR, 64}, {"MM", "", KW_X86_MMX, 8},      {"K", "", KW_X86_MASK, 8},
    {"TMM", "", KW_X86_TILE, 64},
};

static kw_x86_register register_named(const char *name) {
    kw_span prefix = {name, strcspn(name, "0123456789")};
    char *suffix;
    unsigned number = strtoul(name + prefix.size, &suffix, 10);
    if (kw_span_is(prefix, "K") && *suffix == '_') /* a pair of masks goes by its first */
        return (kw_x86_register){KW_X86_MASK + number, 8};
    for (size_t i = 0; i < KW_COUNT(numbered_names) && name[prefix.size]; i++)
        if (kw_span_is(prefix, numbered_names[i].prefix) &&
            strcmp(suffix, numbered_names[i].suffix) == 0)
            return (kw_x86_register){numbered_names[i].first + number, numbered_names[i].bytes};
    for (unsigned code = 0; code < KW_COUNT(legacy_names) && *name; code++)
        for (unsigned form = 0; form < KW_COUNT(legacy_names[0]); form++)
            if (strcmp(name, legacy_names[code][form]) == 0)
                return (kw_x86_register){KW_X86_GENERAL + code, 1 << form % 4, form == 4};
    if (strcmp(name, "EFLAGS") == 0)
        return (kw_x86_register){KW_X86_FLAGS, 4};
    bool is_rip = strcmp(name, "RIP") == 0 || strcmp(name, "EIP") == 0;
    return (kw_x86_register){is_rip ? KW_X86_RIP : KW_X86_NONE, 8};
}

kw_x86_register *kw_x86_registers(const kw_cpu *cpu) {
    const kw_model *model = cpu->model;
    kw_x86_register *registers = kw_alloc(cpu->register_count, sizeof *registers);
    for (uint32_t number = 1; number < cpu->register_count; number++)
        registers[number] = register_named(model->llvm->register_name(model->tables, number));
    return registers;
}

bool kw_x86_find_address(const kw_instruction *instruction, kw_x86_address *address) {
    const kw_mc_operand *operands = instruction->operands;
    bool is_lea =
        instruction->operand_count == 6 && strncmp(instruction->opcode_name, "LEA", 3) == 0;
    for (uint32_t i = is_lea; i + 5 <= instruction->operand_count; i++) {
        if (is_lea || (operands[i].in_address && operands[i + 4].in_address)) {
            *address = (kw_x86_address){.base = operands[i].value,
                                        .scale = operands[i + 1].value,
                                        .index = operands[i + 2].value,
                                        .symbolic = operands[i + 3].kind != KW_MC_IMMEDIATE,
                                        .offset = operands[i + 3].value,
                                        .segment = operands[i + 4].value};
            return true;
        }
    }
    return false;
}

static bool is_prefix(uint8_t byte) {
    bool is_rex = (byte & 0xf0) == 0x40, is_segment = (byte & 0xe7) == 0x26;
    return is_rex || is_segment || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

static size_t count_escapes(const uint8_t *bytes, size_t left) {
    switch (left > 1 ? bytes[0] : 0) {
    case 0x0f:
        return bytes[1] == 0x38 || bytes[1] == 0x3a ? 2 : 1;
    case 0xc5: /* VEX */
    case 0xd5: /* REX2 */
        return 2;
    case 0xc4: /* VEX */
        return 3;
    case 0x8f: /* XOP, unless it is pop */
        return bytes[1] & 0x18 ? 3 : 0;
    case 0x62: /* EVEX */
        return 4;
    default:
        return 0;
    }
}

kw_x86_layout kw_x86_layout_of(kw_span encoding) {
    const uint8_t *bytes = (const uint8_t *)encoding.data;
    kw_x86_layout layout = {0};
    size_t at = 0;
    for (; at < encoding.size && is_prefix(bytes[at]); at++)
        layout.locked |= bytes[at] == 0xf0;
    layout.evex = at < encoding.size && bytes[at] == 0x62;
    layout.prefixes = at;
    at += at < encoding.size ? count_escapes(bytes + at, encoding.size - at) : 0;
    layout.opcode_at = KW_MIN(at, KW_MAX(encoding.size, 1) - 1);
    return layout;
}
