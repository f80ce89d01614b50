/* The reference interpreter: it runs a module as it is written. program.h tells how. */
#ifndef KW_COMPILER_INTERPRET_INTERPRET_H
#define KW_COMPILER_INTERPRET_INTERPRET_H

#include "compiler/unit.h"
#include "format/interpretation.h"

/* Makes the request's calls to the unit's entries, and fills in the answer's outcomes and origins.
 * The unit's options tell what the bounds must allow. */
void kw_interpret(const kw_unit *unit, const kw_interpreter_request *request,
                  kw_interpreter_answer *answer);

#endif
