/* The steps that make a kernel test what it cannot be proved to get right. */
#ifndef KW_COMPILER_CHECKS_CHECKS_H
#define KW_COMPILER_CHECKS_CHECKS_H

#include "compiler/unit.h"

/* bounds.c */
kw_step kw_check_bounds;

/* sizes.c */
kw_step kw_check_sizes;
kw_step kw_simplify_checks;

/* assertions.c */
kw_step kw_check_allocation_sizes;
kw_step kw_lower_assertions;

/* bodies.c */
kw_step kw_hoist_checks_from_linalg;

/* inline.c */
kw_step kw_inline_checked_calls;

/* versions.c */
kw_step kw_hoist_checks;

#endif
