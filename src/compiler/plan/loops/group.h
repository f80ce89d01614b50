/* Planning works inwards. A group is what is still to be ordered within one round of the loops that
 * have been chosen, whose counters are then variables like any other. Groups are never changed. */
#ifndef KW_COMPILER_PLAN_LOOPS_GROUP_H
#define KW_COMPILER_PLAN_LOOPS_GROUP_H

#include "compiler/plan/loops/plan.h"

/* Some of a statement's instances. */
typedef struct kw_part {
    const kw_statement *statement;
    isl_set *points;
    isl_pw_aff *values[KW_MAX_DEPTH]; /* of its counters; NULL for one that is still open */
    double trips[KW_MAX_DEPTH];
} kw_part;

/* A set of a group's parts. */
typedef uint64_t kw_part_set;
#define KW_PART(number) ((kw_part_set)1 << (number))

typedef struct kw_loop_group {
    kw_region_plan *plan;
    struct {
        kw_part *items;
        size_t count;
    } parts;
    struct {
        kw_loop_dependence *items; /* from part to part */
        size_t count;
    } edges;
    isl_set *context; /* what is known where it runs */
    bool threaded, tiled;
} kw_loop_group;

/* A row of a schedule: for each part, a linear formula of its counters. */
typedef struct kw_row {
    isl_pw_aff *of[KW_MAX_STATEMENTS];
} kw_row;

static inline const kw_source_loop *kw_part_loop(const kw_part *part, int depth) {
    return part->statement->scope->loops[depth];
}

kw_dims kw_open_dims(const kw_part *part);

/* The open counters that a linear formula depends on. */
kw_dims kw_formula_dims(const kw_part *part, isl_pw_aff *formula);

/* About how many instructions they take. */
double kw_part_work(const kw_part *part);
double kw_group_work(const kw_loop_group *g);
const kw_part *kw_heaviest_part(const kw_loop_group *g);

/* How many loops of the source hold all its parts, and whether those are all that they have. */
int kw_group_depth(const kw_loop_group *g);
bool kw_is_perfect(const kw_loop_group *g);

kw_row kw_source_row(const kw_loop_group *g, int depth);

/* The differences of a row's values between the ends of a dependence. */
isl_set *kw_distances(const kw_loop_group *g, const kw_loop_dependence *edge, const kw_row *row);
unsigned kw_signs_of(isl_set *distances);

/* The signs of those along a loop that all parts share: for one edge, and for any. */
unsigned kw_edge_signs(kw_loop_dependence *edge, int depth);
unsigned kw_signs_along(const kw_loop_group *g, int depth);

/* Whether every dependence stays within one round of such a loop. */
static inline bool kw_is_parallel(const kw_loop_group *g, int depth) {
    return !(kw_signs_along(g, depth) & ~KW_ZERO);
}

kw_loop_group kw_subgroup(const kw_loop_group *g, kw_part_set parts);

/* A group of other parts, each of which is a piece of the part that `origins` names. */
kw_loop_group kw_regroup(const kw_loop_group *g, const kw_part *parts, const int *origins,
                         size_t count);

/* Keeps the points where `formula` has this value. */
void kw_settle(kw_part *part, isl_pw_aff *formula, isl_pw_aff *value);

/* The instances where the row, rounded down to a multiple of `size`, is `index` times that. */
kw_loop_group kw_confine(const kw_loop_group *g, const kw_row *row, int64_t size,
                         isl_pw_aff *index);

/* The smallest sets of parts that can run one after another, in such an order. Returns how many. */
size_t kw_find_components(const kw_loop_group *g, kw_part_set *components);

/* scan.c: each of these makes a loop, and gives the group that is its body. */
typedef struct kw_opened_loop {
    kw_loop_plan *loop;
    kw_loop_group inside;
    bool grows; /* its later rounds hold more work */
} kw_opened_loop;

kw_opened_loop kw_scan_source(const kw_loop_group *g, int depth);
kw_opened_loop kw_scan_tiles(const kw_loop_group *g, const kw_row *row, int64_t size,
                             isl_pw_aff **index);

/* As kw_scan_source, with bounds that are the same for all values of an outer loop's counter. */
kw_opened_loop kw_scan_uniformly(const kw_loop_group *g, int depth, isl_id *lanes);

/* Two loops over the tiles of two rows along which no distance is negative. The outer one goes from
 * one diagonal to the next, and the inner, which it holds, has independent rounds. */
kw_opened_loop kw_scan_wavefronts(const kw_loop_group *g, const kw_row rows[2],
                                  const int64_t sizes[2], isl_pw_aff *indexes[2]);

/* Bounds on a variable that hold all of `points`. Narrows the context to them, if it can. */
kw_bounds kw_find_bounds(const kw_loop_group *g, isl_set *points, isl_id *variable,
                         isl_set **context);

/* The part's points, with only these of its counters left among their variables. */
isl_set *kw_project(const kw_part *part, kw_dims dims);

/* Where the part has any instance at all. */
static inline isl_set *kw_where_it_runs(const kw_part *part) {
    return kw_project(part, 0);
}

/* A node that runs only within `points`. */
kw_loop_plan *kw_new_node(const kw_loop_group *g, int kind, isl_set *points);
kw_loop_plan *kw_plan_statement(const kw_loop_group *g, const kw_part *part);

/* Adds `item` to the end of a sequence, which is made if it is NULL. */
kw_loop_plan *kw_append_plan(const kw_loop_group *g, kw_loop_plan *sequence, kw_loop_plan *item);

/* Gives the rounds of a loop, which are independent, to threads if they could repay that. */
bool kw_could_use_threads(const kw_loop_group *g);
void kw_offer_to_threads(const kw_loop_group *g, kw_opened_loop *opened);

/* Leaves to the source's own loops the calls in which this one, on which the plan has staked its
 * vectors, turns out to have no more than `rounds`. */
enum { KW_FEW_ROUNDS = 4 };
void kw_expect_long(const kw_loop_group *g, const kw_part *part, int dim, int rounds);

void kw_note_loop(const kw_loop_group *g, MlirLocation loop, const char *format, ...)
    KW_PRINTF(3, 4);

/* order.c */
kw_loop_plan *kw_plan_group(const kw_loop_group *g);

/* A loop of the source, as it is or on threads, around the plan of its body. */
kw_loop_plan *kw_keep_loop(const kw_loop_group *g, int depth);

/* splits.c: whether the parts have one open loop, of independent rounds, whose bounds they share
 * but for a few rounds at either end. */
bool kw_differ_at_margins(const kw_loop_group *g);

/* A way to run a group whose parts cannot be separated. NULL if it does not apply. */
typedef kw_loop_plan *kw_loop_strategy(const kw_loop_group *g);

kw_loop_strategy kw_plan_box, kw_plan_blocks;       /* boxes.c */
kw_loop_strategy kw_plan_diamonds, kw_plan_skewed;  /* stencils.c */
kw_loop_strategy kw_plan_crossing, kw_plan_margins; /* splits.c */
kw_loop_strategy kw_plan_lockstep;                  /* lockstep.c */

#endif
