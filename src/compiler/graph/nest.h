/* A nest: a box of loops, and what is computed at each of its points.
 *
 * Every linalg operation that the schedules handle is read into this one form, and nothing after
 * that knows its name. The computation is a graph of scalar nodes, whose leaves load elements at
 * linear functions of the loops' indexes. */
#ifndef KW_COMPILER_GRAPH_NEST_H
#define KW_COMPILER_GRAPH_NEST_H

#include "base/arena.h"
#include "compiler/graph/view.h"

enum { KW_MAX_NODES = 256, KW_MAX_OUTPUTS = 8, KW_NONE = -1 };

/* A set of a nest's dimensions. */
typedef uint32_t kw_dims;

#define KW_DIM(dim) ((kw_dims)1 << (dim))
#define KW_ALL_DIMS (KW_DIM(KW_MAX_DIMS) - 1)
#define KW_EACH_DIM(dim, set)                                                                      \
    for (int(dim) = 0; (dim) < KW_MAX_DIMS; (dim)++)                                               \
        if ((set) & KW_DIM(dim))

/* The index along one axis of a view: `offset`, plus each dimension's index times its step. */
typedef struct kw_subscript {
    int32_t offset, steps[KW_MAX_DIMS];
    int32_t whole; /* the dimension that alone runs through the whole axis, or KW_NONE */
} kw_subscript;

typedef struct kw_access {
    const kw_memref_view *view;
    kw_subscript subscripts[KW_MAX_DIMS];
} kw_access;

typedef enum kw_node_kind {
    KW_NODE_CONSTANT,
    KW_NODE_SCALAR, /* a value from outside the nest */
    KW_NODE_INDEX,
    KW_NODE_LOAD,
    KW_NODE_RUNNING, /* a reduction's value so far */
    KW_NODE_APPLY,
    KW_NODE_GATHER, /* a load, some of whose indexes are its operands */
    KW_NODE_PADDED, /* a load that gives its operand where it would leave its array */
} kw_node_kind;

typedef struct kw_node {
    kw_node_kind kind;
    MlirType type;
    kw_dims dims; /* those along which it may change */
    int which;    /* the dimension of an INDEX, the output of a RUNNING, the result of an APPLY */
    MlirAttribute constant;
    MlirValue scalar;
    const kw_access *access;
    const kw_access *table; /* of a GATHER or a PADDED */
    int axes[3];            /* along which a GATHER's operands go */
    kw_dims padded_axes;    /* along which a PADDED may leave it */
    MlirOperation op;       /* an `arith` or `math` operation, to be cloned */
    int operand_count, operands[3];
} kw_node;

/* Marks on the operation that ends a reduction's step, where that came from the source's own loops.
 * With the first its terms keep their order, and with the second each product is rounded. */
#define KW_IN_ORDER "kw.in_order"
#define KW_UNFUSED "kw.unfused"

/* Marks a linalg operation whose output is known to overlap none of its other operands. */
#define KW_APART "kw.apart"

/* An operation that may join a reduction's terms in any order. */
typedef struct kw_combiner {
    const char *name;
    bool idempotent; /* any of the terms may be joined twice, so none need be an identity */
    double identity;
} kw_combiner;

typedef struct kw_output {
    const kw_access *access; /* it covers its view, each element once */
    int value;
    int start;     /* a reduction's first value; KW_NONE for what is stored at every point */
    bool epilogue; /* computed from the finished reductions */
    const kw_combiner *combiner; /* of a reduction whose terms are independent; else NULL */
} kw_output;

/* result[row, column] += lhs[row, k] * rhs[k, column], where each operand is reused along some
 * dimension of the result. Matmuls are such, and so are most convolutions. */
typedef struct kw_contraction {
    bool found;
    int lhs, rhs;      /* nodes: loads, or anything computed from them */
    int row, column;   /* the result is contiguous along `column` */
    kw_dims row_dims;  /* `row`, and all others along which the RHS stays the same */
    MlirType type;     /* of the sums */
    int64_t row_bytes; /* of the result, if it could also run as long dot products; else 0 */
} kw_contraction;

/* A reduction that keeps its first or last greatest, or least, term, and facts about that such as
 * its index. */
typedef struct kw_argmax {
    const struct kw_ordering {
        const char *comparison;
        int code, mirrored; /* in `arith`, with the term as the first operand and as the second */
        const char *predicate;         /* by which a term replaces the best so far */
        const char *join, *other_join; /* operations that keep the winner */
        bool last;                     /* of equal terms */
    } *ordering;                       /* NULL if the nest is no argmax */
    int dim, term;
    int best;             /* the output that keeps the term */
    bool tells_zeros;     /* which that does by an operation that puts -0 below +0 */
    bool keeps_last_zero; /* of any sign, though it keeps the first one's index */
} kw_argmax;

/* A reduction over a window that slides across an image whose channels are last, and that keeps
 * them apart: a depthwise convolution, or a pool. */
typedef struct kw_window {
    bool found;
    int image;      /* the node that loads it */
    int slide, tap; /* the parallel dimension and the reduction along its innermost such axis */
    int stride, dilation;
} kw_window;

typedef struct kw_nest {
    MlirLocation location;
    kw_index extents[KW_MAX_DIMS]; /* 1 for a dimension that is not there; values are indexes */
    kw_dims reductions;
    kw_dims parts; /* a dimension whose indexes each take a share of the reductions, if any */
    KW_VEC(kw_node) nodes; /* each after its operands */
    int output_count;
    kw_output outputs[KW_MAX_OUTPUTS]; /* reductions first */
    kw_contraction contraction;        /* these, and the combiners, are set by kw_match */
    kw_argmax argmax;
    kw_window window;
} kw_nest;

typedef KW_VEC(kw_nest *) kw_nests;

typedef struct kw_accesses {
    const kw_access *items[KW_MAX_OUTPUTS + KW_MAX_NODES];
    size_t count;
} kw_accesses;

/* What the node reads, if anything. */
static inline const kw_access *kw_node_source(const kw_node *node) {
    return node->table ? node->table : node->access;
}

/* Whether an output's value comes from an operation with this mark. */
static inline bool kw_output_is(const kw_nest *nest, int output, const char *mark) {
    MlirOperation step = nest->nodes.items[nest->outputs[output].value].op;
    return step.ptr && kw_attribute(step, mark).ptr;
}

static inline bool kw_has_epilogue(const kw_nest *nest) {
    return nest->outputs[nest->output_count - 1].epilogue;
}

/* The dimensions whose extent may be other than 1. */
kw_dims kw_nest_dims(const kw_nest *nest);

/* The product of these dimensions' extents, by kw_estimate_of. */
double kw_nest_volume(const kw_nest *nest, kw_dims dims);

/* Whether that product reaches `points`, or is not known. */
bool kw_nest_may_exceed(const kw_nest *nest, kw_dims dims, double points);

bool kw_nest_is_static(const kw_nest *nest, kw_dims dims);

/* The loads that a node is computed from, padded or not. */
kw_accesses kw_node_loads(const kw_nest *nest, int node);

/* The least distance along `dim` in what a node loads; 0 if it stays the same. */
int64_t kw_node_stride(const kw_nest *nest, int node, int dim);

/* Gives the node's number. A load that the nest already has is not added twice. */
int kw_nest_add(kw_nest *nest, kw_node node);
int kw_nest_add_load(kw_nest *nest, const kw_access *access);

/* Makes a leaf the node numbered 0. */
void kw_nest_prepend(kw_nest *nest, kw_node leaf);

/* Sets `needed` for a node and all that it is computed from. */
void kw_nest_mark(const kw_nest *nest, int node, bool *needed);

/* Drops the nodes that no output needs. */
void kw_nest_prune(kw_nest *nest);

/* The stores, in order, and then the loads and tables. */
kw_accesses kw_nest_accesses(const kw_nest *nest);
#define KW_EACH_ACCESS(access, nest)                                                               \
    for (kw_accesses all_ = kw_nest_accesses(nest); all_.count; all_.count = 0)                    \
        KW_EACH (access, &all_)

/* What the nest loads, if all that it does is copy that to a view of the same shape; else NULL. */
const kw_access *kw_copied_by(const kw_nest *nest);

/* Whether the nest loads from, or stores to, any view with this one's root. */
bool kw_nest_reads(const kw_nest *nest, const kw_memref_view *view);
bool kw_nest_writes(const kw_nest *nest, const kw_memref_view *view);

/* Whether the node divides integers, and so may fail. */
bool kw_node_divides(const kw_node *node);

/* About how many instructions the node takes. */
int kw_node_cost(const kw_node *node);

/* For a node that is one of `names` and joins a running value with a term, that term; for any
 * other, KW_NONE. */
int kw_nest_term(const kw_nest *nest, int node, const char *names);

/* Allocates a dense temporary at `b`, with an axis for each of the nest's dimensions in `order`. */
const kw_access *kw_nest_allocate(kw_arena *arena, kw_builder *b, const kw_nest *nest,
                                  MlirType element, const int *order, int rank);

kw_dims kw_subscript_dims(const kw_subscript *subscript);
kw_dims kw_access_dims(const kw_access *access);

/* The one parallel dimension that runs forwards along an axis, or KW_NONE. */
int kw_sliding_dim(const kw_nest *nest, const kw_subscript *subscript);

bool kw_access_equal(const kw_access *x, const kw_access *y);

/* The dimension that runs through the view's last axis, or KW_NONE. */
int kw_access_last_dim(const kw_access *access);

/* The distance in elements between neighbours along `dim`. Dynamic strides are taken to be those
 * of a row-major array; `exact` tells whether there were none. */
int64_t kw_access_stride(const kw_access *access, int dim, bool *exact);

/* The same access in a nest where dimension `d` is called `renamed[d]`. */
const kw_access *kw_access_rename(kw_arena *arena, const kw_access *access, const int *renamed);

#endif
