/* The reference interpreter's view of a module, and its state while it runs.
 *
 * Each MLIR operation is read once into an instruction, which points at its row in a dialect's
 * table and at the slots of its operands and results. Nothing is folded, reordered or rewritten.
 * An operation that cannot go on calls kwi_stop, which leaves by longjmp over C frames alone.
 *
 * Nothing here may use the compiler's knowledge of what an operation means. That is what makes it
 * an oracle. Its names start with kwi_. */
#ifndef KW_COMPILER_INTERPRET_PROGRAM_H
#define KW_COMPILER_INTERPRET_PROGRAM_H

#include "base/arena.h"
#include "compiler/interpret/number.h"
#include "compiler/ir/inspect.h"
#include "compiler/ir/map.h"
#include "format/interpretation.h"

#include <setjmp.h>

typedef enum kwi_kind { KWI_SCALAR, KWI_VECTOR, KWI_TENSOR, KWI_MEMREF } kwi_kind;

typedef struct kwi_type {
    MlirType mlir;
    kwi_kind kind;
    kwi_format format; /* of the numbers in it; zero if it holds none */
    int64_t parts;     /* the cells in one element: two if complex, or all of a vector's */
    int rank;          /* may be KW_UNRANKED */
    int64_t *shape;    /* with KW_DYNAMIC */
    const struct kwi_type *element; /* NULL for a scalar */
    bool is_known;                  /* to the interpreter */
} kwi_type;

/* The cells in each of the innermost elements. */
static inline int64_t kwi_scalar_parts(const kwi_type *type) {
    while (type->element)
        type = type->element;
    return type->parts;
}

/* The slot of an SSA value. */
typedef struct kwi_value {
    kwi_cell cells[2];       /* of a scalar */
    struct kwi_array *array; /* of anything else; the slot holds a reference */
    const kwi_type *type;
} kwi_value;

/* An affine expression. */
typedef struct kwi_expr {
    enum { KWI_CONSTANT, KWI_INPUT, KWI_ADD, KWI_MUL, KWI_MOD, KWI_FLOORDIV, KWI_CEILDIV } kind;
    int64_t number; /* the constant, or which input: dimensions come before symbols */
    const struct kwi_expr *lhs, *rhs;
} kwi_expr;

/* An attribute, read into whichever of these fits it. An absent one is all zeros. */
typedef struct kwi_attribute {
    MlirAttribute mlir;
    size_t count;
    int64_t *items;                        /* one integer, or a list of them */
    const struct kwi_attribute **children; /* any array */
    const kwi_expr **results;              /* an affine map, or the constraints of a set */
    size_t inputs;                         /* of either */
    const char *text;                      /* a string, a symbol, or a dialect's own attribute */
} kwi_attribute;

typedef struct kwi_instr kwi_instr;
typedef struct kwi_run kwi_run;

/* One element's share of an elementwise operation. The results start as defined zeros. */
typedef struct kwi_lane {
    const kwi_instr *in;
    const struct kwi_operation *operation;
    const kwi_format *from, *to; /* of the first operand, and of the first result */
    int arity;
    const kwi_cell *x[3];
    kwi_cell *result, *second;
} kwi_lane;

/* How far from the correctly rounded result the manual lets a function be. */
typedef enum kwi_accuracy {
    KWI_EXACT,      /* and it needs no rounding */
    KWI_IEEE_RULES, /* correctly rounded */
    KWI_QUOTIENT,   /* the same on a CPU */
    KWI_LIBRARY,    /* some units in the last place */
} kwi_accuracy;

/* A row of a dialect's table. It has `execute`, or else it is elementwise and has `formula`. */
typedef struct kwi_operation {
    const char *name;
    void (*execute)(const kwi_instr *in);
    const char *attributes; /* the names of those that the instruction gets, in order */
    void (*formula)(const kwi_lane *lane);
    double (*unary)(double), (*binary)(double, double);
    kwi_accuracy accuracy;
    int variant;         /* tells rows apart that share a function */
    bool sees_undefined; /* the formula runs even on undefined operands */
} kwi_operation;

/* What an operation's flags promise or allow. */
enum {
    KWI_NSW = 1,
    KWI_NUW = 2,
    KWI_IS_EXACT = 4,
    KWI_NO_NANS = 8,
    KWI_NO_INFINITIES = 16,
    KWI_NO_SIGNED_ZEROS = 32,
    KWI_APPROXIMATE = 64, /* any of reassoc, contract, arcp and afn */
    KWI_FAST_MATH = KWI_NO_NANS | KWI_NO_INFINITIES | KWI_NO_SIGNED_ZEROS | KWI_APPROXIMATE,
};

typedef struct kwi_block {
    kwi_value **arguments;
    size_t argument_count;
    kwi_instr *instrs;
    size_t count;
} kwi_block;

struct kwi_instr {
    void (*execute)(const kwi_instr *in);
    kwi_value **operands, **results;
    size_t operand_count, result_count;
    kwi_run *run;
    const kwi_operation *operation;
    uint32_t id; /* its place in the run's list, from 1 */
    unsigned flags;
    MlirOperation op;
    const kwi_attribute *attributes[6];
    kwi_block **regions; /* the first block of each; NULL if it has none */
    kwi_block **successors;

    /* So that a tensor's update need not copy it, and dead arrays go. */
    bool *is_last_use;         /* for each operand */
    KW_VEC(kwi_value *) dying; /* once this has run */

    KW_VEC(const kwi_instr *) snapshots; /* `to_tensor`s that run again once this has */
};

/* Two accesses race if a loop was running at the first, and is in a later round at the second. */
typedef struct kwi_parallel_loop {
    const struct kwi_parallel_loop *outer;
    const kwi_instr *in;
    uint64_t start, round_start;
} kwi_parallel_loop;

/* What the manual lets compiled code do. With none of it, each number has one right value. */
typedef struct kwi_allowance {
    bool reorders;    /* sums and products, and approximates math functions */
    bool narrow_sums; /* of f16 and bf16 may be rounded at each step */
    bool fast_math;
    bool on_gpu;
    bool bf16_products; /* the factors in a linalg sum of products may be rounded to bf16 */
} kwi_allowance;

struct kwi_run {
    const struct kw_unit *unit;
    kwi_allowance allowed;
    kw_arena arena;
    kw_map types, attributes, values, blocks, functions, constants, globals, symbols, owners;
    KW_VEC(const kwi_instr *) instrs;
    uint32_t buffer_count;

    /* Of the call in progress. */
    jmp_buf escape;
    kw_outcome *outcome;
    int64_t budget;
    int depth;
    kwi_block *next_block;             /* set by a branch */
    KW_VEC(struct kwi_buffer *) stack; /* what `memref.alloca` has made */
    const kwi_parallel_loop *parallel; /* the innermost */
    uint64_t clock;                    /* ticks at each round of a parallel loop */
    bool is_atomic;                    /* the access in progress */
    const int64_t *point;              /* of the linalg operation whose body is running */
    const struct kwi_array *mask;      /* inside `vector.mask` */
    KW_VEC(kwi_cell) printed;          /* each number, as a real */
    bool wrote_global;
};

#define KWI_NEW(run, count, type) ((type *)kw_arena_alloc(&(run)->arena, count, sizeof(type)))

/* load.c */

extern const kwi_operation kwi_integer_operations[], kwi_real_operations[],
    kwi_conversion_operations[], kwi_complex_operations[], kwi_control_operations[],
    kwi_call_operations[], kwi_parallel_operations[], kwi_affine_operations[],
    kwi_memref_operations[], kwi_view_operations[], kwi_tensor_operations[],
    kwi_constant_operations[], kwi_linalg_operations[], kwi_vector_operations[],
    kwi_transfer_operations[], kwi_reduction_operations[], kwi_sparse_operations[],
    kwi_print_operations[], kwi_async_operations[];

/* NULL for an operation that the interpreter lacks. */
const kwi_operation *kwi_find_operation(const char *name);

typedef struct kwi_function {
    MlirOperation op;
    kwi_block *body; /* NULL if it is only declared */
    KW_VEC(kwi_value *) slots;
    const kw_outcome *running_for; /* the call from outside that is inside it now, if any is */
} kwi_function;

/* The operation of that name in the symbol table around `user`. */
MlirOperation kwi_find_symbol(kwi_run *run, MlirOperation user, const char *name);
kwi_function *kwi_load_function(kwi_run *run, MlirOperation op);

/* An instruction that never runs, for errors and origins at `op`. */
const kwi_instr *kwi_stand_in(kwi_run *run, MlirOperation op);

/* attributes.c */

const kwi_type *kwi_load_type(kwi_run *run, MlirType mlir);
const kwi_attribute *kwi_load_attribute(kwi_run *run, MlirAttribute mlir);

/* run.c */

_Noreturn void kwi_stop(const kwi_instr *in, kw_ending ending, const char *format, ...)
    KW_PRINTF(3, 4);

/* Stops unless the cell is defined. `use` goes on "which ...": "decides a branch". */
void kwi_require_defined(const kwi_instr *in, const kwi_cell *cell, const char *use);

/* The same, and notes that the run has forked if the cell is loose. */
void kwi_commit(const kwi_instr *in, const kwi_cell *cell, const char *use);
void kwi_note_fork(const kwi_instr *in);

/* Stops unless "`what` is `size`", and that is `wanted`. */
void kwi_require_size(const kwi_instr *in, const char *what, int64_t size, int64_t wanted);

void kwi_spend(const kwi_instr *in, int64_t operations);

/* Runs a region from `block`, whose arguments are set. Gives the terminator that left it. */
const kwi_instr *kwi_run_region(kwi_block *block);

/* Gives `count` of `in`'s operands from `first` on to the slots `to`, all at once. */
void kwi_forward(const kwi_instr *in, size_t first, size_t count, kwi_value *const *to);

void kwi_assign(kwi_value *to, const kwi_value *from);

/* The same, and `from` is left empty. */
void kwi_move(kwi_value *to, kwi_value *from);

/* An integer that steers the run, sign-extended. */
static inline int64_t kwi_index_in(const kwi_instr *in, const kwi_format *format,
                                   const kwi_cell *cell) {
    if (cell->state)
        kwi_commit(in, cell, "is used as an index or a size");
    return format->bits == 64 ? (int64_t)cell->integer : (int64_t)kwi_signed(format, cell->integer);
}

static inline int64_t kwi_index(const kwi_instr *in, size_t operand) {
    return kwi_index_in(in, &in->operands[operand]->type->format, in->operands[operand]->cells);
}

static inline void kwi_indices(const kwi_instr *in, size_t first, size_t count, int64_t *indices) {
    for (size_t i = 0; i < count; i++)
        indices[i] = kwi_index(in, first + i);
}

bool kwi_condition(const kwi_instr *in, const kwi_cell *cell);

/* Reads a list whose KW_DYNAMIC items stand for operands, from `*next` on. */
void kwi_mixed(const kwi_instr *in, const kwi_attribute *list, size_t *next, int64_t *numbers);

static inline kwi_cell kwi_integer(const kwi_instr *in, const kwi_format *format, kwi_int value) {
    return (kwi_cell){.integer = kwi_wrap(format, value), .origin = in->id};
}

static inline void kwi_set_integer(const kwi_instr *in, kwi_value *slot, kwi_int value) {
    slot->cells[0] = kwi_integer(in, &slot->type->format, value);
}

/* Formulas apply to scalars, and to each element of vectors and tensors. */
void kwi_execute_scalar(const kwi_instr *in);
void kwi_execute_elementwise(const kwi_instr *in);

/* One operation of `arith` or `math`, on behalf of `in`. `b` may be NULL. */
kwi_cell kwi_compute(const kwi_instr *in, const kwi_operation *operation, const kwi_format *format,
                     const kwi_cell *a, const kwi_cell *b);

void kwi_do_nothing(const kwi_instr *in);

/* control.c */

/* Runs one of `in`'s regions, which may be empty, and makes what it yields the results. */
void kwi_run_for_results(const kwi_instr *in, size_t region);

/* A loop whose last operands are the values that it carries. */
void kwi_run_counted_loop(const kwi_instr *in, kwi_int lower, kwi_int upper, kwi_int step);

/* affine.c */

int64_t kwi_evaluate(const kwi_instr *in, const kwi_expr *expr, const int64_t *inputs);

/* Applies a map to the operands from `first` on. */
void kwi_apply_map(const kwi_instr *in, const kwi_attribute *map, size_t first, int64_t *results);

/* calls.c */

/* Takes the arguments. The results must start empty. Gives their count. */
size_t kwi_call(const kwi_instr *in, kwi_function *function, kwi_value *arguments,
                kwi_value *results);

/* Frees what `memref.alloca` has made since the stack had `height` buffers. */
void kwi_pop_stack(const kwi_instr *in, size_t height);

/* external.c */

/* Calls a function that the module only declares. */
void kwi_call_external(const kwi_instr *in, const char *name);

/* print.c */

/* False unless `name` is one of MLIR's printing helpers. */
bool kwi_call_printer(const kwi_instr *in, const char *name);

#endif
