#include "hardware/tables/traits.h"

#include "base/memory.h"
#include "hardware/tables/pattern.h"

/* Every row that matches counts. */
static const struct {
    uint32_t traits;
    const char *opcodes;
} kinds[] = {
    {KW_TRAIT_MOVE, "MOV{32,64}rr{,_REV}"},
    {KW_TRAIT_VECTOR_MOVE, "{V,}MOV{AP?,UP?,DQ[AU]#}{,Y,Z#}rr{,_REV}"},
    {KW_TRAIT_BYTE_MOVE, "MOVZX{32,64}rr8*"},
    {KW_TRAIT_ZEROES, "{XOR,SUB}{32,64}rr{,_REV} {V,}{XORP?,PXOR,PSUB[BWDQ],PCMPGT[BWD]}{,Y}rr "
                      "V{XORP?,PXOR?}Z#rr"},
    {KW_TRAIT_FILLS, "{V,}PCMPEQ?{,Y}rr"},
    {KW_TRAIT_TEST, "TEST#[rmi]*"},
    {KW_TRAIT_COMPARE, "CMP#[rmi]*"},
    {KW_TRAIT_AND, "AND#[rmi]*"},
    {KW_TRAIT_OR, "{OR,XOR}#[rmi]*"},
    {KW_TRAIT_ADD, "ADD#[rmi]*"},
    {KW_TRAIT_SUBTRACT, "SUB#[rmi]*"},
    {KW_TRAIT_STEP | KW_TRAIT_IGNORES_CARRY, "{INC,DEC}#[rm]*"},
    {KW_TRAIT_CONDITIONAL, "JCC_? SETCC[rm] CMOV#r[rm]"},
    {KW_TRAIT_SELECTS, "SETCC[rm] CMOV#r[rm]"},
    {KW_TRAIT_READS_CARRY, "{ADC,SBB,ADCX,RCL,RCR}#[rmi]* CMC"},
    {KW_TRAIT_WRITES_CARRY, "{BT,BTC,BTR,BTS,ADCX}#[rm]* CLC STC CMC"},
    {KW_TRAIT_IGNORES_CARRY, "ADOX*"},
    {KW_TRAIT_COUNTED_SHIFT, "{SHL,SHR,SAR,ROL,ROR}#?CL"},
    {KW_TRAIT_PUSH, "PUSH{16,32,64}[ri]* CALL*"},
    {KW_TRAIT_POP, "POP{16,32,64}r* RET*"},
    {KW_TRAIT_LEA | KW_TRAIT_NO_ACCESS, "LEA{16,32,64}*"},
    {KW_TRAIT_COPY, "MOV{32,64}{r,mr,mi}* MOVSX64r?32 CDQE {PUSH,POP}64r"},
    {KW_TRAIT_NO_ACCESS, "NOOP* ENDBR* VZERO* PAUSE ?FENCE *_PREFIX"},
    {KW_TRAIT_FLOATING, "{V,}{ADD,SUB,MUL,DIV,SQRT,ADDSUB}[PS][SD]* VF{M,NM}*"},
    {KW_TRAIT_INTEGRAL, "{V,}P{ADD,SUB,S[LR][LA],SHUF,UNPCK,ERM,MUL,MIN,MAX}* {V,}{SHUF,UNPCK}*"},
    {KW_TRAIT_FLOAT_SUM, "{V,}{ADD,SUB,ADDSUB}{P[SD],P[SD]Y,P[SD]Z???,S[SD],S[SD]Z}r[rm]{,b,_Int}"},
    {KW_TRAIT_FOLDS, "{ADD,SUB}64{ri,i}# {INC,DEC}64r LEA64r MOV64ri32"},
    {KW_TRAIT_WHOLE_SHIFT, "{SHL,SHR,SAR,ROL,ROR}{,X}64r*"},
    {KW_TRAIT_SIGN_EXTENDS, "MOVSX*"},
    {KW_TRAIT_PREFETCH, "PREFETCH*"},
    {KW_TRAIT_WORD_IMMEDIATE, "{ADD,SUB,ADC,SBB,AND,OR,XOR,CMP,TEST}16{ri,mi,i16} IMUL16r?i"},
};

/* The first that matches counts. */
static const struct {
    uint8_t bytes;
    const char *opcodes;
} sizes[] = {
    {8, "V*{PD,Q}Z#{r,}mb*"}, /* one element, for every lane */
    {4, "V*Z#{r,}mb*"},
    {1, "MOV?X#rm8* SETCC* {V,}P{INSR,EXTR,BROADCAST}B*"},
    {2, "MOV?X#rm16 {V,}P{INSR,EXTR,BROADCAST}W* {V,}PMOV?X{BQ}rm"},
    {4,
     "MOVSX64rm32 {V,}CVT{SS2,SI2}* {V,}CVTTSS2* {V,}MOV{DI2PDI,PDI2DI}* {V,}{INSERT,EXTRACT}PS* "
     "{V,}P{INSR,EXTR,BROADCAST}D* {V,}PMOV?X{BD,WQ}rm"},
    {8, "{V,}CVT{SD2,SI642,TSD2}* {V,}MOV{QI2PQI,PQI2QI,[LH]P}* {V,}P{INSR,EXTR,BROADCAST}Q* "
        "{V,}{MOVDDUP,CVTPS2PD,CVTDQ2PD,PMOV?X??}rm VPMOV?X{BD,WQ}Yrm MMX_* CALL* RET* LEAVE*"},
    {16, "V{INSERT,EXTRACT,BROADCAST}?{128,32X4,64X2}* V{PMOV?X??,CVTPS2PD,CVTDQ2PD}Yrm "
         "VCVTP?2P[SH]Y?r"},
    {0, "{V,}PABS* {V,}P{MIN,MAX}* {V,}PMADD* {V,}PACK* V*128*"},
    {4, "*SS{,Y,Z#}{r,m}*"},
    {8, "*SD{,Y,Z#}{r,m}*"},
    {0, "V*"},
    {8, "*64{m,rm}*"},
    {4, "*32{m,rm}*"},
    {2, "*16{m,rm}*"},
    {1, "*8{m,rm}*"},
    {8, "PUSH* POP*"},
};

uint32_t kw_traits_of(const char *opcode_name) {
    uint32_t traits = 0;
    for (size_t i = 0; i < KW_COUNT(kinds); i++)
        traits |= kw_pattern_matches(kinds[i].opcodes, opcode_name) ? kinds[i].traits : 0;
    return traits;
}

uint8_t kw_access_size_of(const char *opcode_name) {
    for (size_t i = 0; i < KW_COUNT(sizes); i++)
        if (kw_pattern_matches(sizes[i].opcodes, opcode_name))
            return sizes[i].bytes;
    return 0;
}
