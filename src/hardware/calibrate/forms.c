#include "hardware/calibrate/forms.h"

#include "assembly/reader.h"
#include "base/error.h"
#include "hardware/tables/pattern.h"

enum { ENCODING_BITS = 127, IMMEDIATE = 3, PLACES = 8, SOURCES = 3 };

/* These change the state of the process, depend on their data, or leave the first-level cache. */
static const char refused[] =
    "{RD,WR,LD,ST,XS,XR,FX,CL,IN,OUT,LOCK,REP}* {V,}{LD,ST}MXCSR {I,}DIV#[rm]* BT{,C,R,S}#mr "
    "{XCHG,XADD,CMPXCHG,MOVDIR,ENQ,PTWRITE,TPAUSE,UM,LWP,LLWP,SLWP,VMREAD,VMWRITE}* "
    "{V,}{MOVNT,MASKMOVDQU}* {LAR,LSL,VER,SMSW,SLDT}* *_ND *_NF *_EVEX *_EVEX_REV *PF[01]*";
static const char welcome[] = "INC#r INSERTP* {EXTRQ,INSERTQ}* {V,}LDDQU*";

/* Sources first, then the spare register, then the pool. The general pool ends with those that
 * instructions use without naming them. */
static const struct {
    uint8_t first, count, codes[32];
} register_files[KW_REGISTER_KINDS] = {
    [KW_GENERAL_REGISTER] = {KW_X86_GENERAL,
                             14,
                             {7, 13, KW_BASE_CODE, 14, 3, 5, 8, 9, 10, 11, 12, 1, 2, 0}},
    [KW_VECTOR_REGISTER] = {KW_X86_VECTOR,
                            16,
                            {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0}},
    [KW_MASK_REGISTER] = {KW_X86_MASK, 8, {1, 2, 1, 3, 4, 6, 5, 7}},
};

static kw_register_kind kind_of(uint8_t whole) {
    if (kw_x86_is_general(whole))
        return KW_GENERAL_REGISTER;
    if (whole >= KW_X86_VECTOR && whole < KW_X86_MMX)
        return KW_VECTOR_REGISTER;
    return whole >= KW_X86_MASK && whole < KW_X86_TILE ? KW_MASK_REGISTER : KW_NO_REGISTER;
}

uint32_t kw_form_pool_size(const kw_instruction_form *form) {
    enum { UNNAMED_GENERAL = 3 };
    kw_register_kind kind = form->opcode.result_count ? form->kinds[0] : KW_VECTOR_REGISTER;
    uint32_t size = register_files[kind].count - SOURCES - 1;
    if (kind == KW_MASK_REGISTER && form->opcode.slots->register_count < 7) /* pairs */
        return 2;
    if (kind == KW_GENERAL_REGISTER && (form->unnamed || form->feeds_itself))
        return size - UNNAMED_GENERAL;
    return size - (kind == KW_VECTOR_REGISTER && form->uses_xmm0);
}

static uint8_t whole_at(kw_register_kind kind, int place) {
    return register_files[kind].first + register_files[kind].codes[place];
}

static uint8_t whole_in_pool(kw_register_kind kind, int place) {
    return whole_at(kind, SOURCES + 1 + place);
}

static uint16_t number_in(const kw_form_catalog *catalog, const kw_mc_slot *slot, uint8_t whole) {
    for (uint32_t i = 0; i < slot->register_count; i++) {
        kw_x86_register named = catalog->hardware->registers[slot->registers[i]];
        if (named.whole == whole && !named.high)
            return slot->registers[i];
    }
    return 0;
}

/* Returns the registers as wholes. The second result of a gather is its mask, which is spare. */
static void choose_registers(const kw_instruction_form *form, kw_form_use use, uint8_t *wholes) {
    int sources[KW_REGISTER_KINDS] = {0};
    for (uint32_t i = 0; i < form->opcode.slot_count; i++) {
        kw_register_kind kind = form->kinds[i];
        int8_t tied = form->opcode.slots[i].tied_to;
        bool is_main = i == 0 && !(form->vector_index >= 0 && kind == KW_MASK_REGISTER);
        if (!kind)
            wholes[i] = KW_X86_NONE;
        else if (i < form->opcode.result_count)
            wholes[i] = whole_in_pool(kind, is_main ? use.result : KW_SPARE);
        else if (tied >= 0)
            wholes[i] = wholes[tied];
        else if (i + 1 == use.fed)
            wholes[i] = whole_in_pool(kind, use.feeder);
        else
            wholes[i] = whole_at(kind, sources[kind]++ % SOURCES);
    }
}

static bool choose_operands(const kw_form_catalog *catalog, const kw_instruction_form *form,
                            kw_form_use use, kw_mc_operand *operands) {
    uint8_t wholes[KW_MC_MOST_OPERANDS];
    choose_registers(form, use, wholes);
    const kw_mc_slot *slots = form->opcode.slots;
    for (uint32_t i = 0; i < form->opcode.slot_count; i++) {
        if (!slots[i].in_address) {
            operands[i] = wholes[i]
                              ? (kw_mc_operand){KW_MC_REGISTER,
                                                .value = number_in(catalog, &slots[i], wholes[i])}
                              : (kw_mc_operand){KW_MC_IMMEDIATE, .value = IMMEDIATE};
            if (!operands[i].value)
                return false;
            continue;
        }
        uint8_t index = form->vector_index < 0 ? KW_X86_NONE : whole_at(KW_VECTOR_REGISTER, 2);
        const int64_t parts[] = {number_in(catalog, &slots[i], KW_X86_GENERAL + KW_BASE_CODE), 1,
                                 index ? number_in(catalog, &slots[i + 2], index) : 0,
                                 (int64_t)KW_MAX(use.result, 0) % PLACES * form->listed.access_size,
                                 0};
        for (size_t part = 0; part < KW_COUNT(parts); part++)
            operands[i + part] =
                (kw_mc_operand){part % 2 ? KW_MC_IMMEDIATE : KW_MC_REGISTER, true, parts[part]};
        i += KW_COUNT(parts) - 1;
    }
    return true;
}

static void add_bytes(kw_pieces *pieces, const char *bytes, size_t size) {
    kw_piece piece = {.size = size};
    memcpy(piece.bytes, bytes, size);
    kw_vec_push(pieces, piece);
}

#define ADD(pieces, bytes) add_bytes(pieces, bytes, sizeof(bytes) - 1)

/* A gather clears its mask as it goes. These take their turn at renaming, and hardly a port. */
static void prepare(const kw_instruction_form *form, kw_pieces *pieces) {
    if (form->vector_index >= 0) {
        ADD(pieces, "\xc5\xe1\xef\xdb"); /* vpxor xmm3, xmm3, xmm3 */
        if (form->kinds[form->opcode.result_count - 1] == KW_MASK_REGISTER)
            ADD(pieces, "\xc5\xfc\x46\xd8"); /* kxnorw k3, k0, k0 */
        else
            ADD(pieces, "\xc5\xf5\x76\xe1"); /* vpcmpeqd ymm4, ymm1, ymm1 */
    } else if (form->feeds_itself) {
        ADD(pieces, "\x31\xc0"); /* xor eax, eax */
    }
}

bool kw_form_emit(const kw_form_catalog *catalog, const kw_instruction_form *form, kw_form_use use,
                  kw_pieces *pieces) {
    kw_mc_operand operands[KW_MC_MOST_OPERANDS];
    if (!choose_operands(catalog, form, use, operands))
        return false;
    kw_arena arena = {0};
    kw_span bytes = {0};
    kw_error_destroy(catalog->model->llvm->encode(catalog->reader->llvm, form->number, operands,
                                                  form->opcode.slot_count, &arena, &bytes));
    bool fits = bytes.size && bytes.size <= sizeof pieces->items->bytes;
    if (fits) {
        prepare(form, pieces);
        add_bytes(pieces, bytes.data, bytes.size);
    }
    kw_arena_destroy(&arena);
    return fits;
}

/* An address must have all five parts, which those of string instructions lack. */
static bool read_slots(const kw_form_catalog *catalog, kw_instruction_form *form) {
    enum { ADDRESS_PARTS = 5, INDEX = 2 };
    uint32_t parts = 0;
    for (uint32_t i = 0; i < form->opcode.slot_count; i++) {
        const kw_mc_slot *slot = &form->opcode.slots[i];
        kw_register_kind kind =
            slot->registers ? kind_of(catalog->hardware->registers[slot->registers[0]].whole) : 0;
        if (!slot->in_address && slot->registers && !kind)
            return false;
        if (slot->in_address && parts++ == INDEX && kind == KW_VECTOR_REGISTER)
            form->vector_index = (int8_t)i;
        form->kinds[i] = slot->in_address ? KW_NO_REGISTER : kind;
    }
    return parts == 0 || parts == ADDRESS_PARTS;
}

static bool is_named(const kw_instruction *instruction, uint16_t number) {
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == KW_MC_REGISTER &&
            instruction->operands[i].value == number)
            return true;
    return false;
}

static void read_unnamed(const kw_x86_register *registers, const kw_instruction *instruction,
                         kw_instruction_form *form) {
    bool read[KW_X86_WHOLES] = {0};
    for (uint32_t i = 0; i < instruction->read_count + instruction->write_count; i++) {
        bool writes = i >= instruction->read_count;
        uint16_t number = writes ? instruction->writes[i - instruction->read_count].number
                                 : instruction->reads[i].number;
        uint8_t whole = registers[number].whole;
        if (!whole || is_named(instruction, number))
            continue;
        form->unnamed |= kw_x86_is_general(whole) ? 1 << (whole - KW_X86_GENERAL) : 0;
        form->uses_xmm0 |= whole == KW_X86_VECTOR;
        form->feeds_itself |= writes && read[whole];
        form->writes_flags |= writes && whole == KW_X86_FLAGS;
        read[whole] |= !writes;
    }
}

/* Plain moves, and updates of memory, are the business of the model's mechanisms. */
static bool is_worth_measuring(const kw_form_catalog *catalog, const kw_instruction_form *form) {
    const uint16_t allowed = 1 << 0 | 1 << 1 | 1 << 2; /* rax, rcx and rdx */
    const kw_model_step *step = &form->listed;
    uint32_t modelled = KW_TRAIT_PUSH | KW_TRAIT_POP | KW_TRAIT_NO_ACCESS | KW_TRAIT_PREFETCH |
                        catalog->hardware->eliminates;
    return !(step->traits & modelled) && !(form->unnamed & ~allowed) &&
           !(kw_form_is_scalar(form) && (step->stores || step->instruction->has_side_effects ||
                                         kw_pattern_matches("MOV{,SX,ZX}#rm*", form->opcode.name)));
}

/* The decoder knows one opcode for each encoding. The others are the code generator's own. */
static bool read_form(const kw_form_catalog *catalog, kw_instruction_form *form) {
    const kw_mc_opcode *opcode = &form->opcode;
    bool has_operand = opcode->slot_count || kw_pattern_matches("CQO CDQ CDQE CWDE", opcode->name);
    if (opcode->is_pseudo || !(opcode->target_flags & ENCODING_BITS) || opcode->transfers_control ||
        !has_operand || !read_slots(catalog, form) ||
        (kw_pattern_matches(refused, opcode->name) && !kw_pattern_matches(welcome, opcode->name)))
        return false;
    kw_pieces pieces = {0};
    kw_block *block = NULL;
    if (kw_form_emit(catalog, form, (kw_form_use){0}, &pieces)) {
        const kw_piece *last = &pieces.items[pieces.count - 1];
        kw_error_destroy(kw_reader_decode(
            catalog->reader, (kw_span){(const char *)last->bytes, last->size}, &block));
    }
    bool found = block && block->count == 1 && block->instructions->opcode == form->number;
    kw_arena arena = {0};
    if (found) {
        kw_model_steps steps = {catalog->hardware};
        kw_steps_describe(&steps, block, &arena);
        form->listed = *steps.items;
        read_unnamed(catalog->hardware->registers, block->instructions, form);
        found = is_worth_measuring(catalog, form);
        form->listed.instruction = NULL;
    }
    kw_arena_destroy(&arena);
    kw_block_destroy(block);
    kw_vec_destroy(&pieces);
    return found;
}

kw_error *kw_form_catalog_init(const kw_model *model, const kw_hardware *hardware,
                               kw_form_catalog *catalog) {
    *catalog = (kw_form_catalog){hardware, model};
    kw_block *first; /* after which the reader can encode */
    KW_TRY(kw_reader_create(model, NULL, &catalog->reader));
    KW_TRY(kw_reader_decode(catalog->reader, kw_span_of("\x90"), &first));
    kw_block_destroy(first);
    for (uint32_t number = 0;; number++) {
        kw_instruction_form form = {number, .vector_index = -1};
        if (!model->llvm->read_opcode(model->tables, number, &form.opcode))
            return NULL;
        if (read_form(catalog, &form))
            kw_vec_push(&catalog->forms, form);
    }
}

void kw_form_catalog_destroy(kw_form_catalog *catalog) {
    kw_reader_destroy(catalog->reader);
    kw_vec_destroy(&catalog->forms);
}

const kw_instruction_form *kw_form_named(const kw_form_catalog *catalog, const char *name) {
    KW_EACH (form, &catalog->forms)
        if (strcmp(form->opcode.name, name) == 0)
            return form;
    return NULL;
}
