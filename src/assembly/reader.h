/* A reader: the instructions that it last found, where they are, and what the markers say. */
#ifndef KW_ASSEMBLY_READER_H
#define KW_ASSEMBLY_READER_H

#include "assembly/markers.h"
#include "assembly/model.h"
#include "base/text.h"

typedef struct kw_input_place {
    const char *at; /* in the source, in a macro's expansion or in the machine code; or NULL */
    kw_position position;
    uint32_t line;
    bool is_skipped; /* the model lacks the instruction here */
} kw_input_place;

/* A line that did not parse. */
typedef struct kw_line_fault {
    kw_position position;
    kw_error *error;
} kw_line_fault;

struct kw_reader {
    const kw_model *model;
    kw_reader_options options;
    bool shifts_tables; /* a fault of llvm-mca's that only kernwright-mca keeps; see block.c */
    kw_mc_reader *llvm;

    char *name;            /* of the source; NULL for machine code */
    kw_text source;        /* our copy of it */
    kw_span input;         /* that copy, or the machine code */
    kw_input_place latest; /* the last place that was found in the input */
    KW_VEC(kw_input_place) instructions;
    KW_VEC(kw_line_fault) faults; /* by position; only with `confine_errors` */
    kw_markers markers;

    kw_error *error; /* the first that the parse met, with the reports of the others */
    size_t error_count;
    bool is_parsing;
    bool is_failing; /* the latest message was an error that counts */
    bool warned_of_calls, warned_of_returns;
};

static inline void kw_reader_warn(const kw_reader *reader, kw_location location,
                                  const char *message) {
    if (reader->options.on_warning)
        reader->options.on_warning(reader->options.context, location, message);
}

static inline kw_location kw_reader_location(const kw_reader *reader, kw_input_place where) {
    return (kw_location){reader->name, where.line};
}

#endif
