/* Work on constants, done once. A step is a function that fills one array from constants. It runs
 * when the module is loaded, and to all other code its result is a constant like any other.
 *
 *     kw_once once = kw_once_begin(symbols, site, type);
 *     MlirValue from = kw_once_input(&once, constant);
 *     ...code at &once.b, which reads `from` and writes once.result...
 *     MlirValue packed = kw_once_end(&once);
 *
 * Equal steps share one function, and a result that nothing uses is never made. */
#ifndef KW_COMPILER_WEIGHTS_ONCE_H
#define KW_COMPILER_WEIGHTS_ONCE_H

#include "compiler/ir/build.h"
#include "compiler/unit.h"

/* On a step's function, a list for each use of it: the constant that it makes, then its inputs. */
#define KW_MAKES "kw.makes"

typedef struct kw_once {
    kw_builder b;
    MlirValue result; /* it starts as zeros, on a cache line, and a line after it may be read */

    MlirSymbolTable symbols;
    kw_builder *site;
    MlirOperation function;
    KW_VEC(MlirAttribute) constants; /* one for each of its arguments */
} kw_once;

/* `type` is a dense memref of static shape. */
kw_once kw_once_begin(MlirSymbolTable symbols, kw_builder *site, MlirType type);

/* Whether kw_once_input takes the memref: a constant global, or static views of one. */
bool kw_is_constant_memref(MlirSymbolTable symbols, MlirValue memref);

/* The same memref, as the step has it. */
MlirValue kw_once_input(kw_once *once, MlirValue memref);

/* Gives the result, as a `memref.get_global` at the site. */
MlirValue kw_once_end(kw_once *once);

/* For hoist.c: a step's argument for these elements, and its result as elements. */
MlirValue kw_once_argument(kw_once *once, MlirAttribute elements);
MlirAttribute kw_once_finish(kw_once *once);

/* Whether the attribute has elements that are not all one, and that a step can be given. */
bool kw_is_step_input(MlirAttribute value);

bool kw_is_in_step(MlirOperation op);

/* hoist.c: the same for tensors, before bufferization. The second gives the value's uses to a
 * constant, and returns that. */
bool kw_depends_only_on_constants(MlirValue tensor);
MlirValue kw_compute_once(kw_unit *unit, MlirValue tensor);

#endif
