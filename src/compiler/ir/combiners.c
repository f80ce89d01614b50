#include "compiler/ir/combiners.h"

#include <math.h>

static const struct {
    const char *name;
    const char *keyword; /* in the vector and gpu dialects */
    double identity;     /* but for the signed extremes, where it depends on the width */
} combiners[] = {
    [KW_RMW_ADDF] = {"arith.addf", "add", -0.0},
    [KW_RMW_ADDI] = {"arith.addi", "add", 0},
    [KW_RMW_ANDI] = {"arith.andi", "and", -1},
    [KW_RMW_ASSIGN] = {NULL},
    [KW_RMW_MAXIMUMF] = {"arith.maximumf", "maximumf", -INFINITY},
    [KW_RMW_MAXNUMF] = {"arith.maxnumf", "maxnumf", NAN},
    [KW_RMW_MAXS] = {"arith.maxsi", "maxsi"},
    [KW_RMW_MAXU] = {"arith.maxui", "maxui", 0},
    [KW_RMW_MINIMUMF] = {"arith.minimumf", "minimumf", INFINITY},
    [KW_RMW_MINNUMF] = {"arith.minnumf", "minnumf", NAN},
    [KW_RMW_MINS] = {"arith.minsi", "minsi"},
    [KW_RMW_MINU] = {"arith.minui", "minui", -1},
    [KW_RMW_MULF] = {"arith.mulf", "mul", 1},
    [KW_RMW_MULI] = {"arith.muli", "mul", 1},
    [KW_RMW_ORI] = {"arith.ori", "or", 0},
    [KW_RMW_XORI] = {"arith.xori", "xor", 0},
};

/* These attributes have no reader in the C API, so they are told by their text. */
kw_atomic_kind kw_reduction_kind(MlirOperation op) {
    bool of_gpu = kw_op_is(op, "gpu.");
    MlirAttribute given = kw_attribute(op, of_gpu ? "op" : "kind");
    kw_atomic_kind kind = KW_RMW_ADDI;
    for (kw_atomic_kind i = 0; given.ptr && i < KW_ATOMIC_KIND_COUNT; i++)
        if (combiners[i].keyword &&
            mlirAttributeEqual(
                given, kw_parse_attribute(mlirOperationGetContext(op),
                                          of_gpu ? "#gpu<all_reduce_op %s>" : "#vector.kind<%s>",
                                          combiners[i].keyword)))
            kind = i; /* the integers' where two have one keyword */
    if (!mlirTypeIsAFloat(kw_element_of(kw_result_type(op, 0))))
        return kind;
    return kind == KW_RMW_ADDI ? KW_RMW_ADDF : kind == KW_RMW_MULI ? KW_RMW_MULF : kind;
}

const char *kw_combiner_name(kw_atomic_kind kind) {
    return combiners[kind].name;
}

MlirValue kw_emit_combine(kw_builder *b, kw_atomic_kind kind, MlirValue total, MlirValue term) {
    return kind == KW_RMW_ASSIGN ? term : kw_apply(b, combiners[kind].name, total, term);
}

MlirValue kw_emit_identity(kw_builder *b, kw_atomic_kind kind, MlirType type) {
    if (mlirTypeIsAFloat(kw_element_of(type)))
        return kw_build_float(b, type, combiners[kind].identity);
    if (kind != KW_RMW_MAXS && kind != KW_RMW_MINS)
        return kw_build_int(b, type, (int64_t)combiners[kind].identity);
    MlirValue least = kw_apply(b, "arith.shli", kw_build_int(b, type, 1),
                               kw_build_int(b, type, kw_element_bits(type) - 1));
    return kind == KW_RMW_MAXS ? least
                               : kw_apply(b, "arith.xori", least, kw_build_int(b, type, -1));
}
