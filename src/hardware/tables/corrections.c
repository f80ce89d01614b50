/* Where the hardware model departs from LLVM's tables. family.h explains the columns.
 *
 * A row's source speaks for the families that were measured. Where it names others too, they are
 * taken to be like their kin. A form that a table of `kernwright calibrate` lists needs no row. */
#include "hardware/tables/family.h"

#include "base/memory.h"

enum {
    CORES = KW_IVY_BRIDGE | KW_HASWELL | KW_BROADWELL | KW_SKYLAKE,
    GOLDEN = KW_GOLDEN_COVE | KW_REDWOOD_COVE,
    COVES = KW_ICE_LAKE | GOLDEN,
    INTEL = CORES | COVES,
    LATE_ZEN = KW_ZEN_3 | KW_ZEN_4 | KW_ZEN_5,
    ZEN = KW_ZEN | KW_ZEN_2 | LATE_ZEN,
    ALL = INTEL | ZEN,
};

#define ARITHMETIC "{ADD,SUB,AND,OR,XOR,CMP,TEST,INC,DEC,NEG,NOT}#"
#define WIDE_FLOAT                                                                                 \
    "V{ADD,SUB,MUL,MIN,MAX,FM*,FNM*,SCALEF,GETEXP}P[SD]Z[rm]* VCVTDQ2PSZ[rm]* "                    \
    "VCVT{,T}PS2DQZ[rm]* V{CVTQQ2PD,PLZCNT?,PDP*}Z[rm]*"
#define WIDE_PRODUCT                                                                               \
    "VP{MADD??,MADDUBSW,MULUDQ,MULDQ,MULLW,MULH*W}Z[rm]* V{ADD,SUB,MUL,FM*,FNM*}PHZ[rm]*"

const char *const kw_form_names[KW_FORMS] = {"plain",        "relative-lea", "scaled-lea",
                                             "lea-of-three", "on-two-flags", "after-logic"};

// clang-format off
const kw_correction kw_corrections[] = {
    /* families, opcodes, source, work, latency, slots */
    {ALL, "NOOP* ENDBR* *_PREFIX",                           KW_FROM_BHIVE, "", 0, 1},
    {ALL, "MOV#{rm,mr,mi}* MOVZX{32,64}rm* MOVSX{32,64}rm*", KW_FROM_BHIVE, ""},
    {ALL, "{PUSH,POP}64{r,rmm,i#} PREFETCH*",                KW_FROM_BHIVE, ""},
    {ALL, ARITHMETIC "{r,m,i#}{,r,m,i#}{,_REV} MOV#r[ri]*",  KW_FROM_BHIVE, "=", 1},
    {ALL, "XCHG#rm",                                         KW_FROM_BHIVE, .quirks = KW_QUIRK_DRAINS},
    {ALL, "CALL* RET*",                                      KW_FROM_KIN,   "^", 1, 2},

    {CORES, "lea-of-three",                    KW_FROM_BHIVE, "1", 3},
    {CORES, "{I,}DIV{8,16,32}[rm]",            KW_FROM_BHIVE, "0 +d*7", 21, 10},
    {CORES, "DIV64[rm]",                       KW_FROM_BHIVE, "0 +d*21", 33, 36},
    {CORES, "IDIV64[rm]",                      KW_FROM_BHIVE, "0 +d*25", 39, 57},
    {INTEL, "MFENCE",                          KW_FROM_BHIVE, NULL, 33, .quirks = KW_QUIRK_DRAINS},
    {CORES, "BT#r[ri]*",                       KW_FROM_BHIVE, .quirks = KW_QUIRK_FIRST_DECODER},
    {CORES, "{SHL,SHR,SAR}#rCL",               KW_FROM_BHIVE, NULL, 1},
    {CORES, "SETCCr",                          KW_FROM_BHIVE, NULL, 1, .quirks = KW_QUIRK_FIRST_DECODER},
    {KW_BROADWELL | KW_SKYLAKE, "CMOV#r[rm] BSWAP32r", KW_FROM_BHIVE, .quirks = KW_QUIRK_FIRST_DECODER},
    {KW_SKYLAKE, "{V,}CVTSI{,64}2S?r[rm]*",    KW_FROM_BHIVE, NULL, 4},
    {CORES, "{V,}CVTSI{,64}2S?r[rm]*",         KW_FROM_BHIVE, NULL, 3},
    {KW_IVY_BRIDGE | KW_HASWELL, "CMOV#r[rm]", KW_FROM_BHIVE, NULL, 1},

    {GOLDEN, "scaled-lea",                     KW_FROM_XEON, "06B", 2},
    {GOLDEN, "relative-lea",                   KW_FROM_XEON, "1", 1},
    {GOLDEN, "LEA{32,64}*",                    KW_FROM_XEON, "=", 1},
    {GOLDEN, "on-two-flags",                   KW_FROM_XEON, "06 06", 1},
    {GOLDEN, "after-logic",                    KW_FROM_XEON, "06", 2},
    {GOLDEN, "VPMOVM2*",                       KW_FROM_XEON, .quirks = KW_QUIRK_FALSE_DEPENDENCY},
    {GOLDEN, "VPMULLQZ{128,256}rr",            KW_FROM_XEON, .quirks = KW_QUIRK_FALSE_DEPENDENCY},
    {GOLDEN, "SETCC[rm] CQO CDQ RO[LR]#ri",    KW_FROM_XEON, "06", 1},
    {GOLDEN, "{ANDN,BLS?,BLSMSK,BZHI,SH?X,SARX}#r[rm]", KW_FROM_XEON, NULL, 1},
    {GOLDEN, "{I,}MUL64[rm]",                  KW_FROM_XEON, NULL, 3},
    {GOLDEN, "XCHG{32,64}{rr,ar}",             KW_FROM_XEON, "= = =", 2},
    {COVES, "{I,}DIV{8,16,32}[rm]",            KW_FROM_XEON, "1 +d*6", 11, 4},
    {COVES, "{I,}DIV64[rm]",                   KW_FROM_XEON, "1 +d*10", 14, 4},
    {GOLDEN, "{V,}CVTSI{,64}2S?{,Z}r[rm]*",        KW_FROM_XEON, NULL, 4},
    {GOLDEN, "V{,P}BLENDV*",                   KW_FROM_XEON, NULL, 2},
    {GOLDEN, "{V,}{AESENC,AESDEC,GF2P8}*",     KW_FROM_XEON, NULL, 3},
    {GOLDEN, "V{ADD,SUB,MUL,FM*,FNM*}PHZ{128,256}*", KW_FROM_XEON, NULL, 4},
    {GOLDEN, "V{,P}GATHERD{PS,D}Zrm",          KW_FROM_XEON, "0 +23A*28", 2, 5},
    {GOLDEN, "V{,P}GATHER{DPS,DD}{Y,Z256}rm V{,P}GATHER??{,?}Zrm", KW_FROM_XEON, "0 +23A*13", 2, 5},
    {GOLDEN, "V{,P}GATHER??{,?}{,Y,Z#}rm",     KW_FROM_XEON, "0 +23A*8", 2, 5},
    {GOLDEN, "{V,}{DIV,SQRT}{PS,PSZ128,SS,SSZ}[rm]*", KW_FROM_XEON, "0 +f*3"},
    {GOLDEN, "{V,}DIV{PD,PDZ128,SD,SDZ}[rm]*", KW_FROM_XEON, "0 +f*4"},
    {GOLDEN, "{V,}SQRT{PD,PDZ128,SD,SDZ}[rm]*",KW_FROM_XEON, "0 +f*5"},
    {GOLDEN, "VSQRTPS{Y,Z256}*",               KW_FROM_XEON, "0 +f*6"},
    {GOLDEN, "VDIVPS{Y,Z256}*",                KW_FROM_XEON, "0 +f*5"},
    {GOLDEN, "VDIVPD{Y,Z256}*",                KW_FROM_XEON, "0 +f*8"},
    {GOLDEN, "VSQRTPD{Y,Z256}*",               KW_FROM_XEON, "0 +f*10"},
    {GOLDEN, "VDIVPSZ*",                       KW_FROM_XEON, "05 0 0 +f*10"},
    {GOLDEN, "VSQRTPSZ*",                      KW_FROM_XEON, "05 0 0 +f*12"},
    {GOLDEN, "VDIVPDZ*",                       KW_FROM_XEON, "05 0 0 +f*16"},
    {GOLDEN, "VSQRTPDZ*",                      KW_FROM_XEON, "05 0 0 +f*20"},
    {GOLDEN, "V{ADD,SUB}P[SD]Z[rm]*",          KW_FROM_XEON, "05", 4},
    {KW_REDWOOD_COVE, "VMULP[SD]Z[rm]*",       KW_FROM_XEON, "05", 3},
    {KW_REDWOOD_COVE, "{V,}MUL[PS][SD]*",      KW_FROM_XEON, NULL, 3},

    {KW_SECOND_FMA_UNIT, WIDE_FLOAT,           KW_FROM_REPORT, "05"},
    {KW_SECOND_FMA_UNIT, WIDE_PRODUCT,         KW_FROM_XEON, "05"},
    {KW_SECOND_FMA_UNIT, "VPMULLDZ[rm]*",      KW_FROM_XEON, "05 05", 11},
    {KW_SECOND_FMA_UNIT, "VPMULLQZ[rm]*",      KW_FROM_XEON, "05 05 05", 16},
    {KW_SECOND_FMA_UNIT, "VRNDSCALEP[SD]Z[rm]*", KW_FROM_XEON, "05 05"},
    {KW_SKYLAKE | KW_ICE_LAKE, WIDE_FLOAT " " WIDE_PRODUCT,   KW_FROM_LLVM, "0"},
    {INTEL, "VP{ADD?,SUB?,AND*,OR?,XOR?,TERNLOG?}Z[rm]*",     KW_FROM_LLVM, "05"},
    {ALL, "V{BROADCASTS?,PBROADCAST[DQ],MOV[AU]P?,MOVDQ[AU]#}Z#rm", KW_FROM_LLVM, ""},
    {KW_SKYLAKE | KW_ICE_LAKE, "V{,P}GATHER[DQ]*",            KW_FROM_KIN,  NULL, 2},
    {KW_ICE_LAKE, "scaled-lea relative-lea",                  KW_FROM_LLVM, "15", 1},
    {KW_ICE_LAKE, "LEA{32,64}*",                              KW_FROM_KIN,  "=", 1},

    {KW_ZEN_5, "lea-of-three",                 KW_FROM_TURIN, "= beh", 2},
    {KW_ZEN_5, "relative-lea",                 KW_FROM_TURIN, "beh", 1},
    {KW_ZEN_5, "SETCCm",                       KW_FROM_TURIN, "=", 1},
    {KW_ZEN_5, "CLD",                          KW_FROM_TURIN, "a*3", 3},
    {KW_ZEN_5, "VZEROUPPER",                   KW_FROM_TURIN, "0", 1},

    {LATE_ZEN, "lea-of-three",                 KW_FROM_EPYC, "= =", 2},
    {LATE_ZEN, "LEA{32,64}*",                  KW_FROM_EPYC, "=", 1},
    {LATE_ZEN, "{ADC,SBB}#[rmi]* MOVSX{32,64}rr* MOVZX{32,64}rr* CDQE", KW_FROM_EPYC, "=", 1},
    {LATE_ZEN, "SETCC[rm] CMOV#r[rm]",         KW_FROM_EPYC, "ag", 1},
    {LATE_ZEN, "CQO CDQ",                      KW_FROM_EPYC, "be", 1},
    {LATE_ZEN, "{I,}MUL{32,64}[rm]",           KW_FROM_EPYC, "b", 3, 2},
    {LATE_ZEN, "{I,}MUL8[rm]",                 KW_FROM_EPYC, "b", 3},
    {LATE_ZEN, "SH[LR]D#rri8",                 KW_FROM_EPYC, "be*4", 2, 4},
    {LATE_ZEN, "XCHG{32,64}{rr,ar}",           KW_FROM_EPYC, "", 0, 2},
    {LATE_ZEN, "{I,}DIV{8,16,32}[rm]",         KW_FROM_EPYC, "a +d*6", 9, 2},
    {LATE_ZEN, "{I,}DIV64[rm]",                KW_FROM_EPYC, "a +d*7", 9, 2},
    {LATE_ZEN, "MFENCE",                       KW_FROM_EPYC, "", 60, 1, KW_QUIRK_DRAINS},
    {LATE_ZEN, "{MOVS,STOS,LODS}[BWLQ]",       KW_FROM_EPYC, "= =", 3, 5},
    {LATE_ZEN, "VZEROUPPER",                   KW_FROM_EPYC, "", 0, 1},
    {LATE_ZEN, "LD_F80m",                      KW_FROM_EPYC, "01*4", 7, 10},
    {LATE_ZEN, "ST_FP80m",                     KW_FROM_EPYC, "01*4", 1, 14},
    {LATE_ZEN, "{V,}{BLENDP?,MOVS[SD]}{,Y}rr*",KW_FROM_EPYC, "0123", 1},
    {LATE_ZEN, "VPERM{PS,D}Yr?",               KW_FROM_EPYC, "12 1", 3},
    {LATE_ZEN, "VPMOV?X??Yrm",                 KW_FROM_EPYC, "12"},
    {LATE_ZEN, "VCVT{PS2PD,DQ2PD,PH2PS}Yrm {V,}CVTSI{,64}2S?rm*", KW_FROM_EPYC, "23"},
    {LATE_ZEN, "{V,}MOV{DI2PDI,64toPQI}rr",    KW_FROM_EPYC, "4", 3},
    {LATE_ZEN, "{V,}MOV{PDI2DI,PQIto64}rr",    KW_FROM_EPYC, "4", 3},
    {LATE_ZEN, "{V,}P{EXTR,INSR}?rri",         KW_FROM_EPYC, "4 12"},
    {LATE_ZEN, "V{,P}GATHERD{PS,D}Yrm",        KW_FROM_EPYC, "0123*8 +v*8", 10, 36},
    {LATE_ZEN, "V{,P}GATHER?{PS,PD,D,Q}{,Y}rm",KW_FROM_KIN,     "0123*4 +v*4", 8, 20},
};
// clang-format on

const size_t kw_correction_count = KW_COUNT(kw_corrections);
