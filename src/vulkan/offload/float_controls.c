#include "vulkan/offload/float_controls.h"

#include "base/memory.h"
#include "vulkan/capabilities.h"

#include <spirv/unified1/spirv.h>

enum { HEADER_WORDS = 5 };

static const uint32_t widths[] = {16, 32, 64};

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

static void copy_words(kw_span spirv, size_t begin, size_t end, kw_text *out) {
    kw_text_append(out, spirv.data + begin * sizeof(uint32_t), (end - begin) * sizeof(uint32_t));
}

/* A module lists capabilities, then extensions, and later its entry point and then that one's
 * modes. */
void kw_add_float_controls(const kw_adapter *adapter, kw_span spirv, kw_text *out) {
    size_t extensions = HEADER_WORDS;
    while ((word_at(spirv, extensions) & SpvOpCodeMask) == SpvOpCapability)
        extensions = after(spirv, extensions);
    size_t entry = extensions;
    while ((word_at(spirv, entry) & SpvOpCodeMask) != SpvOpEntryPoint)
        entry = after(spirv, entry);

    copy_words(spirv, 0, extensions, out);
    append_capabilities(adapter, out);
    copy_words(spirv, extensions, after(spirv, entry), out);
    append_modes(adapter, word_at(spirv, entry + 2), out);
    copy_words(spirv, after(spirv, entry), spirv.size / sizeof(uint32_t), out);
}
