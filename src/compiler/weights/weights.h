/* Weights are the arrays that stay out of the code: extern globals, and the constants of a source
 * that has much of them. From the parse on, each is a `dense_resource` with no data, so nothing
 * copies it and no choice depends on its elements. format/weights/table.h says how code gets them.
 */
#ifndef KW_COMPILER_WEIGHTS_WEIGHTS_H
#define KW_COMPILER_WEIGHTS_WEIGHTS_H

#include "compiler/unit.h"

/* literals.c: parses text, with its long lists of elements read apart. False, with nothing done, if
 * it has too few of those or does not parse so. */
bool kw_parse_around_literals(kw_unit *unit, kw_span source,
                              kw_error *(*parse)(kw_unit *unit, kw_span text));

/* extract.c: makes weights of what a parsed module has. */
kw_error *kw_extract_weights(kw_unit *unit);

/* hoist.c */
kw_step kw_hoist_constant_work;

/* once.c: keeps the schedules from steps that only move or map elements. */
kw_step kw_lower_light_steps;

/* slots.c: gives a slot to each weight that is needed, and to each result of work on constants. */
kw_step kw_assign_slots;

/* bundle.c: appends the elements that the source gave the slots, and for the `whole` of them also
 * the job's. They are used up. Each slot's place in the bundle goes in `offsets`, unless NULL. */
kw_error *kw_write_bundle(kw_unit *unit, bool whole, kw_text *output, uint64_t *offsets);

#endif
