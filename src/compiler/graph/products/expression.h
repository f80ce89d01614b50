/* The elements of tensors as scalar expressions, over the loops of one operation that reads them.
 *
 * Reading looks back through reshapes and elementwise operations, and cuts a loop in two wherever a
 * reshape or a `floordiv` calls for that. Writing makes a `linalg.generic` of an expression, with
 * no reshape left inside. Tensors are values, so none of this depends on where an operation stands.
 */
#ifndef KW_COMPILER_GRAPH_PRODUCTS_EXPRESSION_H
#define KW_COMPILER_GRAPH_PRODUCTS_EXPRESSION_H

#include "compiler/graph/nest.h"

/* The loops that together run through an axis, outermost first. None has an extent of 1. */
typedef struct kw_loop_list {
    int count, items[KW_MAX_DIMS];
} kw_loop_list;

typedef struct kw_position {
    kw_loop_list axes[KW_MAX_DIMS];
} kw_position;

typedef enum kw_expression_kind {
    KW_EXPRESSION_CONSTANT,
    KW_EXPRESSION_SCALAR,
    KW_EXPRESSION_INDEX, /* along the first axis of `at` */
    KW_EXPRESSION_ELEMENT,
    KW_EXPRESSION_APPLY,
    KW_EXPRESSION_REDUCE, /* joins its operand's values, starting from `constant` */
} kw_expression_kind;

typedef struct kw_expression {
    kw_expression_kind kind;
    MlirType type;
    kw_dims loops, reduced; /* those along which it may change, and those of a REDUCE */
    MlirAttribute constant;
    MlirValue value; /* the scalar, or the tensor */
    kw_position at;
    const char *name; /* of the operation that it applies, or joins by */
    MlirOperation op; /* one such whose attributes hold, or null */
    int operand_count, operands[3];
} kw_expression;

typedef struct kw_loop_space kw_loop_space;

/* Decides how an element is read. Here and below, KW_NONE is an expression that cannot be had. */
typedef int kw_element_reader(kw_loop_space *space, MlirValue tensor, const kw_position *at);

struct kw_loop_space {
    kw_element_reader *reader;
    MlirOperation root;
    kw_position root_loops; /* what each of the root's own loops has become */
    struct kw_space_loop {
        int64_t size;     /* or MLIR's number for a dynamic one, which is then... */
        MlirValue tensor; /* ...that of this tensor's axis, over `divisor` */
        int64_t axis, divisor;
    } loops[KW_MAX_DIMS];
    int loop_count;
    kw_dims whole; /* the loops that must not be cut */
    bool stale;    /* one has been cut, so all must be read again */

    KW_VEC(kw_expression) expressions; /* each after its operands, and no two alike */
    KW_VEC(struct kw_known_element {
        MlirValue tensor;
        kw_position at;
        int expression;
    }) known;
};

/* Whether `op` is a linalg operation on ranked tensors, whose body is arithmetic that cannot fail.
 */
bool kw_is_pure_linalg(MlirOperation op);
bool kw_has_reductions(MlirOperation op);

/* Whether kw_read_producer may look through `op`. */
bool kw_is_transparent(MlirOperation op);

/* The operands that such an operation, or a reduction, computes from. */
intptr_t kw_count_inputs(MlirOperation op);

/* About how many instructions each of its elements takes. */
int kw_element_cost(MlirOperation op);

/* Whether a pure operation has one result, which sums products of two inputs' floats. */
bool kw_sums_products(MlirOperation op);

/* False if the extent of one of the root's loops is no operand's size, or is 0. */
bool kw_space_create(MlirOperation root, kw_element_reader *reader, kw_loop_space *space);
void kw_space_destroy(kw_loop_space *space);

/* Forgets all expressions. */
void kw_space_restart(kw_loop_space *space);

/* Adds a loop as long as one of `op`'s own, and gives its number. */
int kw_space_add_loop(kw_loop_space *space, MlirOperation op, int own);

kw_dims kw_list_loops(const kw_loop_list *list);
kw_dims kw_position_loops(const kw_position *at);
kw_loop_list kw_flatten_position(const kw_position *at);
int64_t kw_list_size(const kw_loop_space *space, const kw_loop_list *list);

/* Moves to `inner` the last loops of a list, of `size` steps in all, which divides the list's. */
bool kw_take_inner(kw_loop_space *space, kw_loop_list *list, int64_t size, kw_loop_list *inner);

/* Where an operand is read, when `op`'s own loops are at `loops`. */
bool kw_operand_position(kw_loop_space *space, MlirOperation op, intptr_t operand,
                         const kw_position *loops, kw_position *at);

/* The reverse, for a result. Gives the set of `op`'s loops that this leaves open. */
bool kw_result_loops(MlirValue result, const kw_position *at, kw_position *loops, kw_dims *open);

/* Follows a position from one side of a reshape or a cast to the other. */
bool kw_cross_reshape(kw_loop_space *space, MlirOperation reshape, bool backwards,
                      const kw_position *from, kw_position *to);

/* An element: as the space's reader decides, as it lies, and as its producer computes it. */
int kw_read_element(kw_loop_space *space, MlirValue tensor, const kw_position *at);
int kw_read_stored(kw_loop_space *space, MlirValue tensor, const kw_position *at);
int kw_read_producer(kw_loop_space *space, MlirValue tensor, const kw_position *at);

/* Whether the root's result could have an axis for each of its loops, as they now are. */
bool kw_can_place_root(kw_loop_space *space);

/* What a reduction joins into `result` when its loops are at `loops`, and by which operation. */
int kw_read_term(kw_loop_space *space, MlirValue result, const kw_position *loops,
                 const char **combiner);

int kw_add_expression(kw_loop_space *space, kw_expression expression);
int kw_add_operation(kw_loop_space *space, const char *name, MlirType type, int first, int second);

static inline kw_expression *kw_expression_at(const kw_loop_space *space, int number) {
    return &space->expressions.items[number];
}

/* Sets `needed` for an expression and all that it is computed from. */
void kw_mark_expression(const kw_loop_space *space, int number, bool *needed);

/* The constant that a tensor is filled with, or null. */
MlirAttribute kw_filling_of(MlirValue tensor);

/* write.c: whether a `linalg.generic` could compute it: it is short, and every loop that it
 * reduces runs through some tensor. */
bool kw_can_write(const kw_loop_space *space, int number);

/* Where a result goes: its position, in a tensor of this rank. */
typedef struct kw_result_layout {
    kw_position at;
    intptr_t rank;
} kw_result_layout;

/* Computes an expression by an operation whose loops come in `order`. Its result has an axis for
 * each loop of the placement. A REDUCE with no constant starts from `start`, which is placed so. */
MlirOperation kw_write_expression(kw_builder *b, const kw_loop_space *space, int number,
                                  const kw_loop_list *order, const kw_result_layout *to,
                                  MlirValue start);

/* Gives the uses of `old` to such a result. */
void kw_replace_placed(kw_builder *b, const kw_loop_space *space, MlirValue old, MlirValue result,
                       const kw_result_layout *to);

/* Erases the pure operations on tensors that are unused, or only asked for their sizes. */
void kw_erase_unused(MlirOperation root);

bool kw_asks_size(MlirOperation op);

#endif
