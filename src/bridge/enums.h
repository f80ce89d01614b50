/* MLIR's enums that its C interface gives only as numbers. enums.cpp holds each to MLIR's own. */
#ifndef KW_BRIDGE_ENUMS_H
#define KW_BRIDGE_ENUMS_H

/* clang-format off */
#define KW_CMPI_PREDICATES(X)                                                                      \
    X(KW_EQ, eq) X(KW_NE, ne) X(KW_SLT, slt) X(KW_SLE, sle) X(KW_SGT, sgt) X(KW_SGE, sge)          \
    X(KW_ULT, ult) X(KW_ULE, ule) X(KW_UGT, ugt) X(KW_UGE, uge)

#define KW_CMPF_PREDICATES(X)                                                                      \
    X(KW_F_FALSE, AlwaysFalse) X(KW_F_OEQ, OEQ) X(KW_F_OGT, OGT) X(KW_F_OGE, OGE) X(KW_F_OLT, OLT) \
    X(KW_F_OLE, OLE) X(KW_F_ONE, ONE) X(KW_F_ORD, ORD) X(KW_F_UEQ, UEQ) X(KW_F_UGT, UGT)           \
    X(KW_F_UGE, UGE) X(KW_F_ULT, ULT) X(KW_F_ULE, ULE) X(KW_F_UNE, UNE) X(KW_F_UNO, UNO)           \
    X(KW_F_TRUE, AlwaysTrue)

#define KW_ATOMIC_KINDS(X)                                                                         \
    X(KW_RMW_ADDF, addf) X(KW_RMW_ADDI, addi) X(KW_RMW_ANDI, andi) X(KW_RMW_ASSIGN, assign)        \
    X(KW_RMW_MAXIMUMF, maximumf) X(KW_RMW_MAXNUMF, maxnumf) X(KW_RMW_MAXS, maxs)                   \
    X(KW_RMW_MAXU, maxu) X(KW_RMW_MINIMUMF, minimumf) X(KW_RMW_MINNUMF, minnumf)                   \
    X(KW_RMW_MINS, mins) X(KW_RMW_MINU, minu) X(KW_RMW_MULF, mulf) X(KW_RMW_MULI, muli)            \
    X(KW_RMW_ORI, ori) X(KW_RMW_XORI, xori)

#define KW_ROUNDING_MODES(X)                                                                       \
    X(KW_TO_NEAREST_EVEN, to_nearest_even) X(KW_DOWNWARD, downward) X(KW_UPWARD, upward)           \
    X(KW_TOWARD_ZERO, toward_zero) X(KW_TO_NEAREST_AWAY, to_nearest_away)
/* clang-format on */

#define KW_ENUMERATOR(ours, mlirs) ours,

typedef enum kw_cmpi_predicate { KW_CMPI_PREDICATES(KW_ENUMERATOR) } kw_cmpi_predicate;
typedef enum kw_cmpf_predicate { KW_CMPF_PREDICATES(KW_ENUMERATOR) } kw_cmpf_predicate;
typedef enum kw_atomic_kind { KW_ATOMIC_KINDS(KW_ENUMERATOR) KW_ATOMIC_KIND_COUNT } kw_atomic_kind;
typedef enum kw_rounding_mode { KW_ROUNDING_MODES(KW_ENUMERATOR) } kw_rounding_mode;

#endif
