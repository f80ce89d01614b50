/* Running MLIR's own machinery, with its diagnostics as errors. */
#ifndef KW_COMPILER_IR_PASSES_H
#define KW_COMPILER_IR_PASSES_H

#include "compiler/unit.h"

#include <mlir-c/Pass.h>

/* Gives the unit its context, in which every dialect loads on first use. */
void kw_open_context(kw_unit *unit);

/* The pass `simplify`, which our pipelines run where others would run `canonicalize`. */
void kw_register_simplify(void);

/* Parses text or bytecode. Text must have a NUL after its end. */
kw_error *kw_parse_module(kw_unit *unit, kw_source source, MlirOperation *module);

/* Names what is being done between passes, for the report of a crash. */
void kw_begin_step(kw_unit *unit, const char *name);

/* Runs a pipeline such as "cse, func.func(simplify)" on `op`, without verifying. The unit's
 * observer is called after each pass. */
kw_error *kw_run_passes(kw_unit *unit, MlirOperation op, const char *pipeline);

/* Applies the `transform.named_sequence` called `sequence`, from the module `script`, to `op`. */
kw_error *kw_run_transform(kw_unit *unit, MlirOperation op, MlirOperation script,
                           const char *sequence);

kw_error *kw_verify(kw_unit *unit, MlirOperation op);

/* After a call into MLIR has failed: the error that it reported, or else one that says `what`. */
kw_error *kw_take_diagnostic(kw_unit *unit, const char *what);

#endif
