/* Conversions and clamps of single elements. `arith` takes only signless integers, so a sign is
 * passed beside the value. */
#ifndef KW_COMPILER_IMPORT_SCALARS_H
#define KW_COMPILER_IMPORT_SCALARS_H

#include "compiler/ir/ops.h"

/* Of a scalar, or of a shaped type's elements. */
bool kw_is_unsigned_type(MlirType type);

MlirType kw_signless_type(MlirType scalar);

/* f32 for a narrower float, and else the type itself: what a formula of several steps works in. */
MlirType kw_working_type(MlirType scalar);

/* The same bits as `type`, which differs at most in its sign. */
MlirValue kw_change_sign(kw_builder *b, MlirValue x, MlirType type);

/* An integer is extended, cut or made a float, and a float is rounded to another. */
MlirValue kw_convert_scalar(kw_builder *b, MlirValue x, bool is_unsigned, MlirType type);

/* A range of integers. A `long double` holds every one of 64 bits, signed or not. */
typedef struct kw_integer_range {
    long double least, most;
} kw_integer_range;

kw_integer_range kw_range_of_width(unsigned width, bool is_unsigned);

/* A signed integer, held to `range`. */
MlirValue kw_clamp_integer(kw_builder *b, MlirValue x, kw_integer_range range);

/* The integer of `range` nearest to a float, with ties to even. NaN gives the least. */
MlirValue kw_round_to_integer(kw_builder *b, MlirValue x, kw_integer_range range, MlirType type);

/* TOSA's `apply_scale`: `value * multiplier >> shift`, rounded, as i64. */
MlirValue kw_apply_scale(kw_builder *b, MlirValue value, MlirValue multiplier, MlirValue shift,
                         bool rounds_twice);

#endif
