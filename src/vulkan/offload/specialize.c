#include "vulkan/offload/specialize.h"

#include "base/memory.h"
#include "vulkan/capabilities.h"

#include <spirv/unified1/spirv.h>

enum { HEADER_WORDS = 5 };

static const uint32_t widths[] = {16, 32, 64};

/* Unless a shader says otherwise, Vulkan lets a driver assume that no number is infinite or NaN,
 * ignore the sign of zero, flush subnormal numbers, and round toward zero. A shader may say so only
 * to a device that can obey. */
static const struct control {
    SpvCapability capability;
    SpvExecutionMode mode;
    size_t fewest_widths; /* a device may be unable to treat each width its own way */
} controls[] = {
    {SpvCapabilitySignedZeroInfNanPreserve, SpvExecutionModeSignedZeroInfNanPreserve, 1},
    {SpvCapabilityRoundingModeRTE, SpvExecutionModeRoundingModeRTE, KW_COUNT(widths)},
    {SpvCapabilityDenormPreserve, SpvExecutionModeDenormPreserve, KW_COUNT(widths)},
};

static bool is_offered(const kw_adapter *adapter, const struct control *control) {
    size_t count = 0;
    for (size_t i = 0; i < KW_COUNT(widths); i++)
        count += kw_adapter_has_float_mode(adapter, control->mode, widths[i]);
    return count >= control->fewest_widths;
}

static void append(kw_text *out, SpvOp opcode, const void *operands, size_t size) {
    uint32_t first = (1 + size / sizeof first) << SpvWordCountShift | opcode;
    kw_text_append(out, (const char *)&first, sizeof first);
    kw_text_append(out, operands, size);
}

static void append_capabilities(const kw_adapter *adapter, kw_text *out) {
    static const char extension[24] = "SPV_KHR_float_controls";
    for (const struct control *control = controls; control < controls + KW_COUNT(controls);
         control++)
        if (is_offered(adapter, control))
            append(out, SpvOpCapability, &(uint32_t){control->capability}, sizeof(uint32_t));
    append(out, SpvOpExtension, extension, sizeof extension);
}

static void append_modes(const kw_adapter *adapter, uint32_t entry, kw_text *out) {
    for (const struct control *control = controls; control < controls + KW_COUNT(controls);
         control++)
        for (size_t i = 0; i < KW_COUNT(widths) && is_offered(adapter, control); i++) {
            const uint32_t operands[] = {entry, control->mode, widths[i]};
            if (kw_adapter_has_float_mode(adapter, control->mode, widths[i]))
                append(out, SpvOpExecutionMode, operands, sizeof operands);
        }
}

/* The module need not be aligned. */
static uint32_t word_at(kw_span spirv, size_t index) {
    uint32_t word;
    memcpy(&word, spirv.data + index * sizeof word, sizeof word);
    return word;
}

static size_t after(kw_span spirv, size_t instruction) {
    return instruction + (word_at(spirv, instruction) >> SpvWordCountShift);
}

static SpvOp opcode_at(kw_span spirv, size_t instruction) {
    return word_at(spirv, instruction) & SpvOpCodeMask;
}

typedef struct specializer {
    const kw_adapter *adapter;
    kw_span spirv;
    kw_text *out;
    uint32_t ids[KW_SPECIALIZATIONS], values[KW_SPECIALIZATIONS]; /* 0 for an id that it lacks */
} specializer;

static void find_constants(specializer *s) {
    for (size_t at = HEADER_WORDS; opcode_at(s->spirv, at) != SpvOpFunction;
         at = after(s->spirv, at))
        if (opcode_at(s->spirv, at) == SpvOpDecorate &&
            word_at(s->spirv, at + 2) == SpvDecorationSpecId &&
            word_at(s->spirv, at + 3) < KW_SPECIALIZATIONS)
            s->ids[word_at(s->spirv, at + 3)] = word_at(s->spirv, at + 1);
}

/* The constants are given their values here, and not through the pipeline, so that the module alone
 * names its entry in the cache. False if the instruction stays as it is. */
static bool replace(const specializer *s, size_t at) {
    SpvOp opcode = opcode_at(s->spirv, at);
    for (size_t i = 0; opcode == SpvOpSpecConstant && i < KW_SPECIALIZATIONS; i++) {
        const uint32_t operands[] = {word_at(s->spirv, at + 1), s->ids[i], s->values[i]};
        if (word_at(s->spirv, at + 2) == s->ids[i]) {
            append(s->out, opcode, operands, sizeof operands);
            return true;
        }
    }
    /* A device that has no shuffles refuses even those that never run. */
    if (!s->ids[KW_SUBGROUP_SIZE] || s->values[KW_SUBGROUP_SIZE] > 1)
        return false;
    if (opcode != SpvOpGroupNonUniformShuffleXor)
        return opcode == SpvOpCapability &&
               word_at(s->spirv, at + 1) == SpvCapabilityGroupNonUniformShuffle;
    const uint32_t operands[] = {word_at(s->spirv, at + 1), word_at(s->spirv, at + 2),
                                 word_at(s->spirv, at + 4)};
    append(s->out, SpvOpCopyObject, operands, sizeof operands);
    return true;
}

/* A module lists capabilities, then extensions, and later its entry point and then that one's
 * modes. */
void kw_specialize(const kw_adapter *adapter, bool aligned, kw_span spirv, kw_text *out) {
    specializer s = {
        adapter, spirv, out,
        .values = {[KW_ALIGNED] = aligned, [KW_SUBGROUP_SIZE] = adapter->subgroup_size}};
    memcpy(s.values + KW_MATRIX_SHAPES, adapter->matrices.shapes, sizeof adapter->matrices.shapes);
    find_constants(&s);

    kw_text_append(out, spirv.data, HEADER_WORDS * sizeof(uint32_t));
    for (size_t at = HEADER_WORDS; at < spirv.size / sizeof(uint32_t); at = after(spirv, at)) {
        if (!replace(&s, at))
            kw_text_append(out, spirv.data + at * sizeof(uint32_t),
                           (after(spirv, at) - at) * sizeof(uint32_t));
        if (opcode_at(spirv, at) == SpvOpCapability &&
            opcode_at(spirv, after(spirv, at)) != SpvOpCapability)
            append_capabilities(adapter, out);
        if (opcode_at(spirv, at) == SpvOpEntryPoint)
            append_modes(adapter, word_at(spirv, at + 2), out);
    }
}
