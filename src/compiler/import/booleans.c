#include "compiler/import/booleans.h"

#include "bridge/mlir.h"
#include "compiler/ir/ops.h"

#include <ctype.h>

/* The number of elements if `type` starts as "tensor<4x32xi1" does, and else 0. */
static size_t count_booleans(const char *type) {
    const char *next = type + strspn(type, "abcdefghijklmnopqrstuvwxyz");
    if (*next++ != '<')
        return 0;
    size_t count = 1;
    for (char *end; isdigit((unsigned char)*next); next = end + (*end == 'x'))
        count *= strtoull(next, &end, 10);
    return strncmp(next, "i1", 2) == 0 && !isdigit((unsigned char)next[2]) ? count : 0;
}

/* It follows the constant, except in a `memref.global`. */
static const char *find_type(const char *source, const char *constant, const char *after) {
    after += strspn(after, "\"> \t\r\n");
    if (*after == ':')
        return after + 1 + strspn(after + 1, " \t\r\n");
    while (constant > source && strncmp(constant, "memref<", strlen("memref<")) != 0)
        constant--;
    return constant;
}

static void pack_digits(char *digits, size_t count) {
    size_t bytes = (count + 7) / 8;
    for (size_t i = 0; i < bytes; i++) {
        unsigned byte = 0;
        for (size_t bit = 0; bit < 8 && 8 * i + bit < count; bit++)
            byte |= (unsigned)(memcmp(digits + 2 * (8 * i + bit), "00", 2) != 0) << bit;
        digits[2 * i] = "0123456789ABCDEF"[byte >> 4];
        digits[2 * i + 1] = "0123456789ABCDEF"[byte & 15];
    }
    memset(digits + 2 * bytes, ' ', 2 * (count - bytes) + 1);
    digits[2 * bytes] = '"';
}

kw_span kw_pack_boolean_text(kw_span source) {
    static const char opening[] = "dense<\"0x";
    kw_text text = {0};
    kw_text_append(&text, source.data, source.size);
    for (char *next = text.data; (next = strstr(next, opening));) {
        char *digits = next + strlen(opening);
        next = digits + strspn(digits, "0123456789abcdefABCDEF");
        size_t count = count_booleans(find_type(text.data, digits, next));
        if (*next == '"' && count && (size_t)(next - digits) == 2 * count)
            pack_digits(digits, count);
    }
    return kw_text_span(&text);
}

static kw_error *pack_resource(MlirOperation op, const char *name) {
    MlirAttribute resource = kw_attribute(op, name);
    if (!resource.ptr || !mlirAttributeIsADenseResourceElements(resource))
        return NULL;
    MlirType type = mlirAttributeGetType(resource), element = kw_element_of(type);
    MlirStringRef bytes = kw_bridge_raw_elements(resource);
    if (!mlirTypeIsAInteger(element) || mlirIntegerTypeGetWidth(element) != 1 || !bytes.length)
        return NULL;
    size_t count = mlirElementsAttrGetNumElements(resource);
    if (bytes.length != count)
        return kw_error_create_at(KW_ERROR_INPUT, kw_op_location(op),
                                  "this dense_resource has %zu bytes, but needs one for each of "
                                  "its %zu elements",
                                  bytes.length, count);
    int *flags = kw_alloc(count, sizeof *flags);
    for (size_t i = 0; i < count; i++)
        flags[i] = bytes.data[i] != 0;
    kw_set_attribute(op, name, mlirDenseElementsAttrBoolGet(type, (intptr_t)count, flags));
    free(flags);
    return NULL;
}

kw_error *kw_pack_boolean_resources(kw_unit *unit) {
    static const char *const names[] = {"value", "values", "initial_value"};
    KW_EACH_UNDER (op, unit->module,
                   "arith.constant memref.global ml_program.global "
                   "tosa.const tosa.variable llvm.mlir.constant "
                   "llvm.mlir.global")
        for (size_t i = 0; i < KW_COUNT(names); i++)
            KW_TRY(pack_resource(*op, names[i]));
    return NULL;
}
