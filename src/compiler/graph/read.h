/* Reading linalg operations and copies as nests. */
#ifndef KW_COMPILER_GRAPH_READ_H
#define KW_COMPILER_GRAPH_READ_H

#include "compiler/graph/nest.h"

typedef struct kw_nest_reader {
    kw_arena *arena;
    MlirSymbolTable symbols;
    bool reads_tables;              /* a body may load */
    KW_VEC(kw_memref_view *) views; /* of the nests read so far; they share equal ones */
} kw_nest_reader;

/* Whether `op` is code for the host, in one of the module's own functions. */
bool kw_can_outline(MlirOperation module, MlirOperation op);

bool kw_is_nest_op(MlirOperation op);

/* Whether a nest can load and store elements of this type. */
bool kw_is_storable(MlirType type);

/* NULL if it was read, or else why it cannot be: "its body holds func.call". */
const char *kw_read_nest(kw_nest_reader *reader, MlirOperation op, kw_nest **nest);

#endif
