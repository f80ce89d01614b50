/* A kernel may well be called @tanh, and use math.tanh, which lowers to a call to C's tanh. Such a
 * function takes another symbol, or it would call itself. */
#include "compiler/ir/ops.h"
#include "compiler/lower/steps.h"

/* What lowering and code generation may call; most also with an `f` at the end. */
static const char library[] =
    "abort acos acosh aligned_alloc asin asinh atan atan2 atanh bcmp calloc cbrt ceil copysign cos "
    "cosh erf erfc exp exp10 exp2 expm1 fabs floor fma fmax fmin fmod free ldexp log log10 log1p "
    "log2 malloc memcmp memcpy memmove memset nearbyint pow rint round roundeven sin sincos sinh "
    "sqrt tan tanh trunc";

static bool is_library_name(kw_span name) {
    if (kw_span_starts_with(name, "kw_rt_") || kw_span_starts_with(name, "kw_vk_"))
        return true; /* the runtime's */
    for (kw_span rest = kw_span_of(library), word; kw_span_next(&rest, ' ', &word);)
        if (name.size >= word.size && memcmp(name.data, word.data, word.size) == 0 &&
            (name.size == word.size || (name.size == word.size + 1 && name.data[word.size] == 'f')))
            return true;
    return false;
}

kw_error *kw_rename_clashing_symbols(kw_unit *unit) {
    KW_EACH_OP (op, kw_body(unit->module)) {
        kw_span name = kw_string_attribute(op, "sym_name");
        if (!kw_op_is(op, "func.func") || !kw_body(op).ptr || !is_library_name(name))
            continue;
        MlirStringRef symbol =
            kw_ref(kw_arena_format(&unit->arena, KW_RENAMED_PREFIX "%.*s", KW_SPAN_ARGS(name)));
        mlirSymbolTableReplaceAllSymbolUses((MlirStringRef){name.data, name.size}, symbol,
                                            unit->module);
        kw_set_attribute(op, "sym_name", mlirStringAttrGet(unit->context, symbol));
    }
    return NULL;
}
