/* What the schedules' kernels need of SPIR-V that MLIR has no way to ask for before its conversion:
 * specialization constants, variables of SPIR-V's own types, and loops that must be unrolled. */
#include "compiler/gpu/legalize/kernel.h"

#include <stdio.h>

/* The runtime sets them all. These are a usual GPU's, for whoever inspects the module. */
static int default_of(int64_t specialization) {
    return specialization == KW_ALIGNED ? 1 : specialization == KW_SUBGROUP_SIZE ? 32 : 16;
}

/* Constants go first in the module, so that any type can depend on them. */
static void declare(MlirOperation module, MlirOperation stand_in, const char *name) {
    kw_builder b = kw_build_at_start(kw_body(module), mlirOperationGetLocation(stand_in));
    MlirAttribute mark = kw_attribute(stand_in, KW_DECLARED);
    MlirAttribute symbol = mlirStringAttrGet(b.context, kw_ref(name));
    if (mlirAttributeIsAInteger(mark)) {
        MlirAttribute value = kw_integer(&b, 32, default_of(mlirIntegerAttrGetValueInt(mark)));
        KW_BUILD(&b, "spirv.SpecConstant",
                 .attributes = {{"sym_name", symbol}, {"default_value", value}, {"spec_id", mark}});
    } else {
        KW_BUILD(&b, "spirv.GlobalVariable",
                 .attributes = {{"sym_name", symbol},
                                {"type", mlirTypeAttrGet(kw_result_type(stand_in, 0))}});
    }
}

static void replace_stand_in(MlirOperation module, MlirOperation op, kw_map *declared) {
    MlirAttribute mark = kw_attribute(op, KW_DECLARED);
    bool is_constant = mlirAttributeIsAInteger(mark);
    char name[32];
    if (is_constant)
        snprintf(name, sizeof name, "specialization_%d", (int)mlirIntegerAttrGetValueInt(mark));
    else
        snprintf(name, sizeof name, "%.*s", KW_SPAN_ARGS(kw_string_attribute(op, KW_DECLARED)));
    if (kw_map_add(declared, mark.ptr))
        declare(module, op, name);
    kw_builder b = kw_build_before(op);
    kw_replace(op, KW_VALUES(KW_BUILD_VALUE(
                       &b, is_constant ? "spirv.mlir.referenceof" : "spirv.mlir.addressof",
                       .results = KW_TYPES(kw_result_type(op, 0)),
                       .attributes = {{is_constant ? "spec_const" : "variable",
                                       mlirFlatSymbolRefAttrGet(b.context, kw_ref(name))}})));
}

static void unroll_around(MlirOperation op) {
    MlirAttribute unroll =
        kw_parse_attribute(mlirOperationGetContext(op), "#spirv.loop_control<Unroll>");
    MlirOperation loop = op;
    for (int64_t left = kw_int_attribute(op, KW_UNROLLS); left > 0; left--)
        kw_set_attribute(loop = kw_enclosing(loop, "spirv.mlir.loop"), "loop_control", unroll);
    mlirOperationRemoveAttributeByName(op, kw_ref(KW_UNROLLS));
}

void kw_declare_marked(MlirOperation module) {
    kw_map declared = {0};
    KW_EACH_UNDER (op, module, "spirv.Undef spirv.AccessChain") {
        if (kw_attribute(*op, KW_DECLARED).ptr)
            replace_stand_in(module, *op, &declared);
        else if (kw_attribute(*op, KW_UNROLLS).ptr)
            unroll_around(*op);
    }
    kw_map_destroy(&declared);
}

/* MLIR's type of matrix takes only numbers, so this works on the serialized module. */
kw_span kw_specialize_matrices(kw_arena *arena, kw_span spirv) {
    enum { HEADER_WORDS = 5, CONSTANT = 43, DECORATE = 71, SPEC_ID = 1, TYPE_MATRIX = 4456 };
    enum { ROWS = 4, COLUMNS, USE }; /* the words of the last */
    enum { M, N, K };
    static const int sides_by_use[3][2] = {{M, K}, {K, N}, {M, N}};

    size_t count = spirv.size / sizeof(uint32_t);
    uint32_t *words = kw_arena_copy(arena, spirv.data, count, sizeof *words), ids[3] = {0};
    uint32_t *constants = kw_arena_alloc(arena, words[3], sizeof *constants);
    for (uint32_t *at = words + HEADER_WORDS; at < words + count; at += *at >> 16) {
        uint16_t opcode = *at;
        if (opcode == DECORATE && at[2] == SPEC_ID && at[3] >= KW_MATRIX_SHAPES)
            ids[(at[3] - KW_MATRIX_SHAPES) % 3] = at[1];
        if (opcode == CONSTANT)
            constants[at[2]] = at[3];
        if (opcode == TYPE_MATRIX) {
            at[ROWS] = ids[sides_by_use[constants[at[USE]]][0]];
            at[COLUMNS] = ids[sides_by_use[constants[at[USE]]][1]];
        }
    }
    return (kw_span){(const char *)words, spirv.size};
}
