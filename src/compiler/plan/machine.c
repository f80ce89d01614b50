#include "compiler/plan/machine.h"

#include "compiler/ir/ops.h"
#include "target/target.h"

/* The best first. */
static const kw_dot dots[] = {
    {"amx-int8", "llvm.x86.tdpbssd", 512, KW_AS_S8, KW_AS_S8, KW_DOT_AMX},
    {"amx-int8", "llvm.x86.tdpbsud", 512, KW_AS_S8, KW_AS_U8, KW_DOT_AMX},
    {"amx-int8", "llvm.x86.tdpbusd", 512, KW_AS_U8, KW_AS_S8, KW_DOT_AMX},
    {"amx-int8", "llvm.x86.tdpbuud", 512, KW_AS_U8, KW_AS_U8, KW_DOT_AMX},
    {"amx-bf16", "llvm.x86.tdpbf16ps", 512, KW_AS_BF16, KW_AS_BF16, KW_DOT_AMX},
    {"amx-fp16", "llvm.x86.tdpfp16ps", 512, KW_AS_F16, KW_AS_F16, KW_DOT_AMX},
    /* Intel's cores multiply and add f32 at least as fast. Only AMD's have SSE4a. */
    {"avx512bf16", "llvm.x86.avx512bf16.dpbf16ps.512", 512, KW_AS_BF16, KW_AS_BF16,
     KW_DOT_ACCUMULATES, "sse4a"},
    {"avx512vnni", "llvm.x86.avx512.vpdpbusd.512", 512, KW_AS_U8, KW_AS_S8, KW_DOT_ACCUMULATES},
    {"avx512vnni", "llvm.x86.avx512.vpdpbusd.512", 512, KW_AS_S8, KW_AS_U8, KW_DOT_ACCUMULATES},
    {"avxvnni", "llvm.x86.avx512.vpdpbusd.256", 256, KW_AS_U8, KW_AS_S8, KW_DOT_ACCUMULATES},
    {"avxvnni", "llvm.x86.avx512.vpdpbusd.256", 256, KW_AS_S8, KW_AS_U8, KW_DOT_ACCUMULATES},
    {"dotprod", "llvm.aarch64.neon.sdot", 128, KW_AS_S8, KW_AS_S8, KW_DOT_ACCUMULATES},
    {"dotprod", "llvm.aarch64.neon.udot", 128, KW_AS_U8, KW_AS_U8, KW_DOT_ACCUMULATES},
    {"avx512vnni", "llvm.x86.avx512.vpdpwssd.512", 512, KW_AS_S16, KW_AS_S16, KW_DOT_ACCUMULATES},
    {"avxvnni", "llvm.x86.avx512.vpdpwssd.256", 256, KW_AS_S16, KW_AS_S16, KW_DOT_ACCUMULATES},
    {"avx512bw", "llvm.x86.avx512.pmaddw.d.512", 512, KW_AS_S16, KW_AS_S16, KW_DOT_ALONE},
    {"avx2", "llvm.x86.avx2.pmadd.wd", 256, KW_AS_S16, KW_AS_S16, KW_DOT_ALONE},
    {"sse2", "llvm.x86.sse2.pmadd.wd", 128, KW_AS_S16, KW_AS_S16, KW_DOT_ALONE},
};

/* Caches are judged by the vectors and not by asking the host, so that a target gets the same code
 * wherever it is compiled. Cores with 512-bit vectors have a megabyte, and others half of that. */
kw_machine kw_machine_of(const kw_target *target) {
    int bits = 128;
    while (bits < 512 && 2 * bits <= (int)kw_target_describe(target)->vector_bits)
        bits *= 2;
    bool x86 = kw_target_enables(target, "sse2");
    return (kw_machine){
        .target = target,
        .vector_bits = bits,
        .registers = x86 && bits < 512 && !kw_target_enables(target, "avx512vl") ? 16 : 32,
        .lopsided_maximum = x86,
        .masked_bytes = kw_target_enables(target, "avx512bw") ? 1
                        : kw_target_enables(target, "avx")    ? 4
                                                              : 0,
        .slow_division = bits == 512 && kw_target_enables(target, "avx512f"),
        .masks_stores = kw_target_enables(target, "avx512vl"),
        .vector_register = kw_target_enables(target, bits == 512   ? "avx512bw"
                                                     : bits == 256 ? "avx2"
                                                                   : "sse2")
                               ? "v"
                               : NULL,
        .table_lookup = bits == 512 && kw_target_enables(target, "avx512f")
                            ? "llvm.x86.avx512.permvar.sf.512"
                            : NULL,
        .narrow_bytes = bits / 16,
        .block_bytes = bits < 512 ? 256 << 10 : 512 << 10,
    };
}

static double static_bytes(MlirType type) {
    double bytes = mlirTypeIsAMemRef(type) && mlirShapedTypeHasStaticShape(type)
                       ? kw_element_bits(type) / 8.0
                       : 0;
    for (intptr_t axis = 0; bytes > 0 && axis < mlirShapedTypeGetRank(type); axis++)
        bytes *= (double)mlirShapedTypeGetDimSize(type, axis);
    return bytes;
}

kw_machine kw_machine_at(const kw_unit *unit, MlirBlock site) {
    enum { LAST_CACHE = 16 << 20 };
    MlirOperation function = mlirBlockGetParentOperation(site);
    MlirBlock body =
        kw_body(kw_op_is(function, "func.func") ? function : kw_enclosing(function, "func.func"));
    double bytes = 0;
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
        bytes += static_bytes(mlirValueGetType(mlirBlockGetArgument(body, i)));
    KW_EACH_OP (op, kw_body(unit->module)) {
        if (bytes > LAST_CACHE)
            break;
        if (kw_op_is(op, "memref.global"))
            bytes += static_bytes(mlirTypeAttrGetValue(kw_attribute(op, "type")));
    }
    kw_machine machine = kw_machine_of(unit->target);
    machine.allows_bf16 = unit->allows_bf16;
    machine.outgrows_caches = bytes > LAST_CACHE;
    return machine;
}

const kw_dot *kw_find_dot(const kw_machine *machine, unsigned lhs, unsigned rhs, bool amx) {
    unsigned shifted = rhs & KW_AS_BYTES ? rhs | KW_AS_BYTES : rhs;
    for (const kw_dot *dot = dots; dot < dots + KW_COUNT(dots); dot++)
        if (dot->vector_bits == machine->vector_bits && (lhs & dot->lhs) &&
            (dot->form == KW_DOT_AMX ? amx && (rhs & dot->rhs) : shifted & dot->rhs) &&
            kw_target_enables(machine->target, dot->feature) &&
            (!dot->fast_with || kw_target_enables(machine->target, dot->fast_with)))
            return dot;
    return NULL;
}
