#include "hardware/passes/fusion.h"

#include "assembly/model.h"
#include "base/bits.h"
#include "base/memory.h"
#include "hardware/tables/pattern.h"
#include "target/target.h"

#include <string.h>

#define SETS_FLAGS "{ADD,SUB,AND,BIC}S[WX]r[is]"
#define ARITHMETIC "{ADD,SUB}{,S}[WX]rs"
#define LOGIC "{AND,BIC,EON,EOR,ORN,ORR}{,S}[WX]rs"

/* AArch64's. The second must read what the first writes. */
static const struct {
    const char *feature, *first, *second;
    bool compares; /* the first may have no result but the flags */
} pairs[] = {
    {"fuse-aes", "AESErr", "AESMCrr*"},
    {"fuse-aes", "AESDrr", "AESIMCrr*"},
    {"fuse-crypto-eor", "AES[ED]rr PMULLv*", "EORv16i8"},
    {"fuse-adrp-add", "ADRP", "ADDXri"},
    {"fuse-literals", "MOV[ZK][WX]i", "MOVK[WX]i"},
    {"fuse-address", "ADR{,P}", "{LDR,STR}*ui"},
    {"arith-bcc-fusion", SETS_FLAGS, "Bcc"},
    {"cmp-bcc-fusion", SETS_FLAGS, "Bcc", true},
    {"arith-cbz-fusion", "{ADD,SUB,AND,BIC,EOR,ORR}[WX]r[is]", "CB{,N}Z[WX]"},
    {"fuse-csel", "SUBS[WX]r[is]", "CSEL[WX]r", true},
    {"fuse-cset", "SUBS[WX]r[is]", "CSINC[WX]r", true},
    {"fuse-arith-logic", ARITHMETIC, ARITHMETIC " " LOGIC},
    {"fuse-addsub-2reg-const1", "{ADD,SUB}[WX]rs", "{ADD,SUB}[WX]ri"},
};

kw_fusions kw_fusions_of(const kw_target *target) {
    kw_fusions fusions = 0;
    if (strncmp(kw_target_describe(target)->architecture, "aarch64", strlen("aarch64")) == 0)
        for (size_t i = 0; i < KW_COUNT(pairs); i++)
            fusions |= kw_target_enables(target, pairs[i].feature) ? kw_bit(i) : 0;
    return fusions;
}

static bool feeds(const kw_instruction *first, const kw_instruction *second) {
    for (uint32_t i = 0; i < first->write_count; i++)
        for (uint32_t j = 0; j < second->read_count; j++)
            if (first->writes[i].number == second->reads[j].number)
                return true;
    return false;
}

static int64_t operand_from_end(const kw_instruction *instruction, uint32_t back) {
    return instruction->operands[instruction->operand_count - back].value;
}

/* The last operand of a form in `rs` is its shift, and an operation that shifts does not fuse. */
static bool is_shifted(const kw_instruction *instruction) {
    return kw_pattern_matches("*[WX]rs", instruction->opcode_name) &&
           operand_from_end(instruction, 1) != 0;
}

static bool has_no_result(const kw_cpu *cpu, const kw_instruction *instruction) {
    const kw_model *model = cpu->model;
    return kw_pattern_matches(
        "[WX]ZR", model->llvm->register_name(model->tables, instruction->operands->value));
}

static bool are_pair(kw_fusions fusions, const kw_cpu *cpu, const kw_instruction *first) {
    const kw_instruction *second = first + 1;
    if (!first->operand_count || !second->operand_count || !feeds(first, second))
        return false;
    KW_EACH_BIT (i, fusions) {
        if (!kw_pattern_matches(pairs[i].second, second->opcode_name) ||
            !kw_pattern_matches(pairs[i].first, first->opcode_name))
            continue;
        bool needs_one = strstr(pairs[i].feature, "const1");
        if (!is_shifted(first) && !is_shifted(second) &&
            (!pairs[i].compares || has_no_result(cpu, first)) &&
            (!needs_one || operand_from_end(second, 2) == 1))
            return true;
    }
    return false;
}

static void make_free(kw_instruction *instruction, kw_arena *arena) {
    instruction->writes = kw_arena_copy(arena, instruction->writes, instruction->write_count,
                                        sizeof(kw_register_write));
    for (uint32_t i = 0; i < instruction->write_count; i++)
        instruction->writes[i].latency = 0;
    instruction->micro_ops = instruction->latency = instruction->use_count = 0;
    instruction->groups = instruction->buffers = 0;
}

/* A pair runs where its branch or its access does, and otherwise where its first does. */
void kw_fuse_pairs(kw_fusions fusions, kw_micro_ops *parts, kw_arena *arena) {
    kw_block *block = &parts->block;
    bool copied = false;
    for (size_t i = 0; fusions && block->cpu->out_of_order && i + 1 < block->count; i++) {
        if (!are_pair(fusions, block->cpu, &block->instructions[i]))
            continue;
        if (!copied)
            block->instructions =
                kw_arena_copy(arena, block->instructions, block->count, sizeof(kw_instruction));
        copied = true;
        kw_instruction *second = &block->instructions[++i];
        bool keeps_second = second->is_branch || second->loads || second->stores;
        make_free(second - keeps_second, arena);
    }
}
