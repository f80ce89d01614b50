/* SPIR-V declares everything before it uses it, but for functions and for the subjects of
 * decorations, so one pass fills a table with an item for each id. No input makes it read out of
 * bounds: an operand or id that is not there reads as zero. */
#include "vulkan/shader.h"

#include "base/error.h"
#include "base/text.h"
#include "vulkan/matrices.h"

#include <spirv/unified1/spirv.h>

enum { HEADER_WORDS = 5, MAX_IDS = 1 << 22 };

typedef struct item {
    uint64_t size;    /* of a type; for a pointer type or a variable, of what it points at */
    uint32_t value;   /* of a constant */
    uint32_t root;    /* the global variable that a pointer leads into */
    uint32_t storage; /* of a global variable */
    uint32_t set, binding, stride;
    uint32_t last_member, last_offset; /* of the struct member that lies furthest in */
    bool is_array, buffer_block, is_workgroup_size, is_other_entry, used, written;
} item;

typedef struct reader {
    kw_shader *shader;
    const char *wanted;
    uint32_t entry, entry_count;
    uint32_t *operands; /* of the current instruction */
    size_t operand_count;
    item *items, nothing;
    uint32_t item_count;
    uint32_t size_ids[3];
    bool skipping;       /* the body of another entry point */
    bool pointers_roam;  /* any pointer may lead into any buffer */
    kw_text entry_names; /* for a message */
} reader;

static uint32_t operand(const reader *r, size_t index) {
    return index < r->operand_count ? r->operands[index] : 0;
}

static item *item_of(reader *r, uint32_t id) {
    r->nothing = (item){0};
    return id && id < r->item_count ? &r->items[id] : &r->nothing;
}

static item *named(reader *r, size_t index) {
    return item_of(r, operand(r, index));
}

static void read_entry_point(reader *r) {
    const char *name = (const char *)(r->operands + 2);
    bool whole = r->operand_count > 2 && memchr(name, 0, (r->operand_count - 2) * sizeof(uint32_t));
    named(r, 1)->is_other_entry = true;
    if (!whole || operand(r, 0) != SpvExecutionModelGLCompute)
        return;
    kw_text_printf(&r->entry_names, "%s%s", r->entry_count++ ? ", " : "", name);
    if (!r->wanted || strcmp(name, r->wanted) == 0) {
        r->entry = operand(r, 1);
        r->shader->entry = name;
    }
}

static void read_execution_mode(reader *r) {
    if (operand(r, 0) != r->entry)
        return;
    if (r->operand_count == 3)
        kw_vec_push(&r->shader->modes, (kw_execution_mode){operand(r, 1), operand(r, 2)});
    if (r->operand_count != 5)
        return;
    if (operand(r, 1) == SpvExecutionModeLocalSizeId)
        memcpy(r->size_ids, r->operands + 2, sizeof r->size_ids);
    if (operand(r, 1) == SpvExecutionModeLocalSize)
        r->shader->size_in_words = r->operands + 2;
}

static void read_decoration(reader *r) {
    item *subject = named(r, 0);
    uint32_t decoration = operand(r, 1), value = operand(r, 2);
    if (decoration == SpvDecorationDescriptorSet)
        subject->set = value;
    if (decoration == SpvDecorationBinding)
        subject->binding = value;
    if (decoration == SpvDecorationArrayStride)
        subject->stride = value;
    subject->buffer_block |= decoration == SpvDecorationBufferBlock;
    subject->is_workgroup_size |=
        decoration == SpvDecorationBuiltIn && value == SpvBuiltInWorkgroupSize;
}

static uint64_t struct_size(reader *r) {
    const item layout = *named(r, 0);
    if (layout.last_offset)
        return layout.last_offset + named(r, 1 + (size_t)layout.last_member)->size;
    uint64_t size = 0;
    for (size_t i = 1; i < r->operand_count; i++)
        size += named(r, i)->size;
    return size;
}

static uint64_t type_size(reader *r, SpvOp opcode) {
    if (opcode == SpvOpTypeBool)
        return sizeof(uint32_t);
    if (opcode == SpvOpTypeInt || opcode == SpvOpTypeFloat)
        return operand(r, 1) / 8;
    if (opcode == SpvOpTypeVector || opcode == SpvOpTypeMatrix)
        return named(r, 1)->size * operand(r, 2);
    if (opcode == SpvOpTypeStruct)
        return struct_size(r);
    if (opcode != SpvOpTypeArray)
        return 0;
    uint64_t element = named(r, 1)->size, length = named(r, 2)->value;
    uint64_t stride = named(r, 0)->stride;
    return length ? (length - 1) * KW_MAX(stride, element) + element : 0;
}

/* Passes on to the item that an instruction defines what is known of the type that it names. */
static void inherit(reader *r, size_t defined, size_t type) {
    const item from = *named(r, type);
    named(r, defined)->size = from.size;
    named(r, defined)->buffer_block = from.buffer_block;
    named(r, defined)->is_array = from.is_array;
}

static void touch(reader *r, size_t pointer, bool writes) {
    item *variable = item_of(r, named(r, pointer)->root);
    variable->used |= !r->skipping;
    variable->written |= !r->skipping && writes;
}

static void read_declaration(reader *r, SpvOp opcode) {
    switch (opcode) {
    case SpvOpCapability:
        kw_vec_push(&r->shader->capabilities, operand(r, 0));
        r->pointers_roam |= operand(r, 0) == SpvCapabilityVariablePointers ||
                            operand(r, 0) == SpvCapabilityVariablePointersStorageBuffer;
        break;
    case SpvOpEntryPoint:
        read_entry_point(r);
        break;
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
        read_execution_mode(r);
        break;
    case SpvOpDecorate:
        read_decoration(r);
        break;
    case SpvOpMemberDecorate:
        if (operand(r, 2) == SpvDecorationOffset && operand(r, 3) > named(r, 0)->last_offset) {
            named(r, 0)->last_member = operand(r, 1);
            named(r, 0)->last_offset = operand(r, 3);
        }
        break;
    case SpvOpTypeBool ... SpvOpTypeStruct: {
        uint64_t size = type_size(r, opcode);
        named(r, 0)->size = size;
        named(r, 0)->is_array = opcode == SpvOpTypeArray || opcode == SpvOpTypeRuntimeArray;
        break;
    }
    case SpvOpTypePointer:
        inherit(r, 0, 2);
        break;
    case SpvOpConstant:
    case SpvOpSpecConstant:
        named(r, 1)->value = operand(r, 2);
        break;
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite:
        for (size_t i = 0; i < 3 && named(r, 1)->is_workgroup_size; i++)
            r->size_ids[i] = operand(r, 2 + i);
        break;
    case SpvOpVariable:
        inherit(r, 1, 0);
        named(r, 1)->storage = operand(r, 2);
        named(r, 1)->root = operand(r, 1);
        break;
    default:
        break;
    }
}

static void read_use(reader *r, uint32_t opcode) {
    switch (opcode) {
    case SpvOpFunction:
        r->skipping = operand(r, 1) != r->entry && named(r, 1)->is_other_entry;
        break;
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
    case SpvOpPtrAccessChain:
    case SpvOpCopyObject: {
        uint32_t root = named(r, 2)->root;
        named(r, 1)->root = root;
        touch(r, 2, false);
        break;
    }
    case SpvOpLoad:
    case SpvOpAtomicLoad:
    case SpvOpArrayLength:
    case KW_SPV_OP_MATRIX_LOAD:
        touch(r, 2, false);
        break;
    case SpvOpCopyMemory:
        touch(r, 1, false);
        touch(r, 0, true);
        break;
    case SpvOpStore:
    case SpvOpAtomicStore:
    case KW_SPV_OP_MATRIX_STORE:
        touch(r, 0, true);
        break;
    case SpvOpAtomicExchange ... SpvOpAtomicXor:
        touch(r, 2, true);
        if (item_of(r, named(r, 2)->root)->storage == SpvStorageClassWorkgroup)
            r->shader->has_wide_workgroup_atomics |= named(r, 0)->size == sizeof(uint64_t);
        break;
    case SpvOpFunctionCall:
    case SpvOpExtInst:
        for (size_t i = opcode == SpvOpExtInst ? 4 : 3; i < r->operand_count; i++)
            touch(r, i, true);
        break;
    default:
        break;
    }
}

/* Several variables may view one binding. */
static void add_binding(kw_shader *shader, kw_binding added) {
    KW_EACH (binding, &shader->bindings) {
        if (binding->number == added.number) {
            binding->written |= added.written;
            binding->least_size = KW_MAX(binding->least_size, added.least_size);
            return;
        }
    }
    kw_vec_push(&shader->bindings, added);
}

static kw_error *add_variable(const reader *r, const item *variable) {
    kw_shader *shader = r->shader;
    bool uniform = variable->storage == SpvStorageClassUniform;
    bool is_buffer = uniform || variable->storage == SpvStorageClassStorageBuffer;
    if (!variable->used && !(is_buffer && r->pointers_roam))
        return NULL;
    if (variable->storage == SpvStorageClassUniformConstant ||
        (is_buffer && (variable->set || variable->is_array)))
        return kw_error_create(
            KW_ERROR_UNSUPPORTED,
            "kernel %s uses set %u, binding %u, but only single buffers in set 0 can be bound",
            shader->entry, variable->set, variable->binding);
    if (is_buffer)
        add_binding(shader, (kw_binding){variable->binding, uniform && !variable->buffer_block,
                                         variable->written || r->pointers_roam, variable->size});
    if (variable->storage == SpvStorageClassWorkgroup)
        shader->workgroup_memory += variable->size;
    if (variable->storage == SpvStorageClassPushConstant)
        shader->constants_size = KW_MAX(shader->constants_size, variable->size);
    return NULL;
}

static kw_error *read_module(reader *r) {
    kw_shader *shader = r->shader;
    for (size_t at = HEADER_WORDS, length; at < shader->word_count; at += length) {
        length = shader->words[at] >> SpvWordCountShift;
        if (!length || length > shader->word_count - at)
            return kw_error_create(KW_ERROR_INPUT, "the SPIR-V is damaged at word %zu", at);
        r->operands = shader->words + at + 1;
        r->operand_count = length - 1;
        read_declaration(r, shader->words[at] & SpvOpCodeMask);
        read_use(r, shader->words[at] & SpvOpCodeMask);
    }
    if (!r->entry_count)
        return kw_error_create(KW_ERROR_INPUT, "the SPIR-V has no compute entry point");
    if (r->wanted ? !shader->entry : r->entry_count > 1)
        return kw_error_create(KW_ERROR_NOT_FOUND, "name one of the SPIR-V's entry points: %s",
                               kw_text_string(&r->entry_names));

    if (r->size_ids[0])
        shader->size_in_words = NULL;
    for (size_t i = 0; i < 3; i++)
        shader->workgroup_size[i] =
            shader->size_in_words ? shader->size_in_words[i] : item_of(r, r->size_ids[i])->value;
    for (uint32_t id = 1; id < r->item_count; id++)
        if (r->items[id].root == id)
            KW_TRY(add_variable(r, &r->items[id]));
    return NULL;
}

kw_error *kw_shader_read(kw_span spirv, const char *entry, kw_shader *shader) {
    *shader = (kw_shader){.word_count = spirv.size / sizeof(uint32_t)};
    if (spirv.size % sizeof(uint32_t) || shader->word_count < HEADER_WORDS)
        return kw_error_create(KW_ERROR_INPUT, "%zu bytes cannot be a SPIR-V module", spirv.size);
    shader->words = memcpy(kw_alloc(spirv.size, 1), spirv.data, spirv.size);
    shader->version = shader->words[1];
    if (shader->words[0] != SpvMagicNumber || shader->words[3] > MAX_IDS)
        return kw_error_create(KW_ERROR_INPUT, "this is not a SPIR-V binary: its header is wrong");

    reader r = {shader, entry, .item_count = shader->words[3]};
    r.items = kw_alloc(r.item_count, sizeof *r.items);
    kw_error *error = read_module(&r);
    free(r.items);
    kw_text_destroy(&r.entry_names);
    return error;
}

void kw_shader_destroy(kw_shader *shader) {
    free(shader->words);
    kw_vec_destroy(&shader->capabilities);
    kw_vec_destroy(&shader->modes);
    kw_vec_destroy(&shader->bindings);
}
