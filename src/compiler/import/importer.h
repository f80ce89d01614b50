/* What the lowerings of front ends' dialects share: the operation in hand, arithmetic on sizes, and
 * the conditions that a specification puts on them.
 *
 * A size is an `index` value. Arithmetic on constants gives constants, so one piece of code serves
 * static and dynamic shapes, and a condition costs nothing when the types already show it. */
#ifndef KW_COMPILER_IMPORT_IMPORTER_H
#define KW_COMPILER_IMPORT_IMPORTER_H

#include "compiler/ir/map.h"
#include "compiler/ir/ops.h"
#include "compiler/unit.h"

typedef struct kw_importer {
    kw_unit *unit;
    MlirOperation op; /* that is being lowered */
    kw_builder b;
    kw_map tensors;    /* from a value to its kw_tensor */
    kw_map shapes;     /* from a `!tosa.shape` to its kw_values */
    kw_map transposes; /* from the result of a `tosa.transpose` to how it was made */
    kw_error *error;   /* the first refusal; what is built after it is never used */
} kw_importer;

/* An operation whose result has the type of its last operand. */
#define KW_OP(b, name, ...) kw_build_same((b), (name), KW_VALUES(__VA_ARGS__))

/* The message follows the name of the operation in hand. */
void kw_import_refuse(kw_importer *im, const char *format, ...) KW_PRINTF(2, 3);

/* Room for `count` values, which start as those of `first`. It lasts as long as the unit. */
MlirValue *kw_import_values(kw_importer *im, size_t count, kw_values first);
kw_values kw_import_operands(kw_importer *im, MlirOperation op);

/* Attributes of the operation in hand: a number or flag, an item of an `array<i64>`, and whether an
 * enumeration has this case. */
int64_t kw_import_number(const kw_importer *im, const char *name);
int64_t kw_import_item(const kw_importer *im, const char *name, size_t index);
bool kw_import_case_is(const kw_importer *im, const char *name, const char *wanted);

MlirValue kw_size(kw_importer *im, int64_t number);
bool kw_size_is(MlirValue size, int64_t number);

MlirValue kw_size_add(kw_importer *im, MlirValue a, MlirValue b);
MlirValue kw_size_sub(kw_importer *im, MlirValue a, MlirValue b);
MlirValue kw_size_mul(kw_importer *im, MlirValue a, MlirValue b);
MlirValue kw_size_floor_div(kw_importer *im, MlirValue a, MlirValue b);
MlirValue kw_size_min(kw_importer *im, MlirValue a, MlirValue b);
MlirValue kw_size_max(kw_importer *im, MlirValue a, MlirValue b);

/* These refuse the operation when constants break the condition, and else test it in the kernel.
 * They say "<what> of tosa.add is 3, but must be 4", and "tosa.pad <complaint>". */
void kw_require_same_size(kw_importer *im, const char *what, MlirValue actual, MlirValue wanted);
void kw_require_at_most(kw_importer *im, MlirValue a, MlirValue b, const char *complaint);

#endif
