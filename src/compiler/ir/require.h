/* Requirements: conditions that a kernel tests as it runs, and that end its call with an error.
 *
 * One is a call `@kw_require(condition, site, a, b)`, where `site` indexes the unit's sites. Being
 * a call, it survives every pass. It touches no memory, so work may be moved later past it, but
 * never earlier. llvm/guards.c gives it its meaning. */
#ifndef KW_COMPILER_IR_REQUIRE_H
#define KW_COMPILER_IR_REQUIRE_H

#include "bridge/enums.h"
#include "compiler/ir/build.h"
#include "compiler/unit.h"

#define KW_REQUIRE "kw_require"

static inline kw_cmpi_predicate kw_cmpi_predicate_of(MlirOperation comparison) {
    return mlirIntegerAttrGetValueInt(kw_attribute(comparison, "predicate"));
}

/* The positions of a requirement's operands. */
enum { KW_REQUIRE_CONDITION, KW_REQUIRE_SITE, KW_REQUIRE_A, KW_REQUIRE_B };

/* `details` are none, or the failure's `a` and `b` as `index` values. */
void kw_build_require(kw_unit *unit, kw_builder *b, MlirValue condition, kw_rt_failure failure,
                      const char *text, kw_values details);

bool kw_is_requirement(MlirOperation op);

/* Whether `op` is a requirement that `a` is less than `b`, as unsigned numbers. */
bool kw_is_index_check(MlirOperation op);

/* The last place before `op` that can take a requirement: some regions hold only one kind of
 * operation. */
kw_builder kw_build_before_statement(MlirOperation op);

/* Runs passes that would take a requirement for a use of memory, and that erase no dead code. */
kw_error *kw_run_passes_past_requirements(kw_unit *unit, const char *pipeline);

/* Whether `op` is in a GPU kernel. */
bool kw_runs_on_device(MlirOperation op);

#endif
