#include "format/interpretation.h"

#define WIRE_LIST(wire, list, describe)                                                            \
    kw_wire_list(wire, &(list)->items, &(list)->count, sizeof *(list)->items, describe)

static void describe_dense(kw_wire *wire, void *item) {
    kw_dense *dense = item;
    kw_wire_enum(wire, &dense->element, KW_ELEMENT_COUNT);
    kw_wire_enum(wire, &dense->rank, KW_MAX_RANK + 1);
    kw_wire_bytes(wire, dense->shape, dense->rank * sizeof *dense->shape);
    kw_wire_span(wire, &dense->bytes);
    kw_wire_span(wire, &dense->bounds);
}

static void describe_call(kw_wire *wire, void *item) {
    kw_requested_call *call = item;
    kw_wire_string(wire, &call->entry);
    WIRE_LIST(wire, &call->arguments, describe_dense);
    kw_wire_flag(wire, &call->is_optional);
}

void kw_wire_interpreter_request(kw_wire *wire, kw_interpreter_request *request) {
    kw_wire_flag(wire, &request->with_bounds);
    kw_wire_number(wire, &request->after_step);
    WIRE_LIST(wire, &request->calls, describe_call);
}

static void describe_outcome(kw_wire *wire, void *item) {
    kw_outcome *outcome = item;
    kw_wire_enum(wire, &outcome->ending, KW_ENDING_COUNT);
    kw_wire_optional_string(wire, &outcome->message);
    kw_wire_location(wire, &outcome->location);
    kw_wire_number(wire, &outcome->mismatch);
    WIRE_LIST(wire, &outcome->outputs, describe_dense);
    kw_wire_span(wire, &outcome->printed);
    describe_dense(wire, &outcome->printed_numbers);
    kw_wire_location(wire, &outcome->fork);
    kw_wire_flag(wire, &outcome->used_globals);
    kw_wire_flag(wire, &outcome->resets_globals);
}

static void describe_origin(kw_wire *wire, void *item) {
    kw_wire_location(wire, item);
}

void kw_wire_interpreter_answer(kw_wire *wire, kw_interpreter_answer *answer) {
    kw_wire_number(wire, &answer->step_count);
    kw_wire_optional_string(wire, &answer->step);
    kw_wire_location(wire, &answer->step_location);
    WIRE_LIST(wire, &answer->outcomes, describe_outcome);
    WIRE_LIST(wire, &answer->origins, describe_origin);
}
