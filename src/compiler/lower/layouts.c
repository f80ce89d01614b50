/* A layout that has no strides, such as a tiled one, cannot be lowered. But it is one-to-one, so a
 * program that only indexes its buffers cannot tell it from the plain layout, which replaces it. */
#include "compiler/ir/types.h"
#include "compiler/lower/steps.h"

static MlirType plain_type(MlirType type) {
    if (!kw_lacks_strides(type))
        return type;
    return kw_memref_like(type, kw_element_of(type), mlirMemRefTypeGetMemorySpace(type));
}

/* Whether `op` lets anything see where such a buffer's elements lie. */
static bool shows_layout(const kw_unit *unit, MlirOperation op) {
    if (kw_op_is(op, "func.func")) {
        MlirType type = mlirTypeAttrGetValue(kw_attribute(op, "function_type"));
        return !mlirTypeEqual(type, kw_convert_type(type, plain_type)) &&
               (!kw_body(op).ptr || kw_find_entry(unit, kw_string_attribute(op, "sym_name")));
    }
    return kw_op_is(op, "memref.reinterpret_cast memref.extract_aligned_pointer_as_index "
                        "memref.extract_strided_metadata builtin.unrealized_conversion_cast") &&
           mlirOperationGetNumOperands(op) && kw_lacks_strides(kw_operand_type(op, 0));
}

kw_error *kw_drop_mapped_layouts(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, NULL)
        if (shows_layout(unit, *op))
            return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(*op),
                                      "this %s exposes a buffer whose layout has no strides; give "
                                      "it a strided layout, or copy it to a buffer that has one",
                                      kw_op_name(*op));
    kw_convert_types(unit->module, plain_type);
    return NULL;
}
