#include "bridge/enums.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

using namespace mlir::arith;

#define SAME(ours, mlirs) static_assert(static_cast<int>(ours) == static_cast<int>(mlirs));
#define SAME_CMPI(ours, mlirs) SAME(ours, CmpIPredicate::mlirs)
#define SAME_CMPF(ours, mlirs) SAME(ours, CmpFPredicate::mlirs)
#define SAME_ATOMIC(ours, mlirs) SAME(ours, AtomicRMWKind::mlirs)
#define SAME_ROUNDING(ours, mlirs) SAME(ours, RoundingMode::mlirs)

KW_CMPI_PREDICATES(SAME_CMPI)
KW_CMPF_PREDICATES(SAME_CMPF)
KW_ATOMIC_KINDS(SAME_ATOMIC)
KW_ROUNDING_MODES(SAME_ROUNDING)
SAME(KW_ATOMIC_KIND_COUNT, getMaxEnumValForAtomicRMWKind() + 1)
