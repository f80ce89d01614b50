/* What the two rewrites of complex numbers share. */
#ifndef KW_COMPILER_IDIOMS_COMPLEX_H
#define KW_COMPILER_IDIOMS_COMPLEX_H

#include "compiler/idioms/linalg.h"

enum { KW_REAL, KW_IMAGINARY };

static inline bool kw_has_complex_elements(MlirType type) {
    return mlirTypeIsAComplex(kw_element_of(type));
}

static inline MlirType kw_part_type(MlirValue complex) {
    return mlirComplexTypeGetElementType(kw_lane_type(complex));
}

MlirValue kw_complex_part(kw_builder *b, MlirValue complex, int part);
MlirValue kw_build_complex(kw_builder *b, MlirValue real, MlirValue imaginary);

#endif
