#include "compiler/gpu/kernels/gemm.h"

#include "compiler/ir/map.h"

enum { MOST_SUMS = 16 }; /* vectors of them */

int64_t kw_gemm_k_step(const kw_gemm_kernel *k) {
    const kw_gpu_tile *tile = k->tile;
    return tile->splits > 1 ? tile->splits * tile->k_a_split.constant : tile->k;
}

MlirValue kw_gemm_padding(kw_builder *b, MlirType type, int operand) {
    bool negative = operand == 0 && mlirTypeIsAFloat(kw_element_of(type));
    return negative ? kw_build_float(b, type, -0.0) : kw_zeros(b, type);
}

/* Loads this thread's share of the slabs that begin so far into its split. */
static void fetch(const kw_gemm_kernel *k, const kw_gemm_steps *steps, MlirValue distance,
                  kw_carried incoming) {
    kw_builder *b = k->b;
    MlirValue start =
        kw_plus(b, kw_times(b, k->split, kw_as_index(b, k->tile->k_a_split)), distance);
    for (int operand = 0; operand < 2; operand++)
        for (size_t nth = 0; nth < incoming.count / 2; nth++)
            incoming.items[operand * (incoming.count / 2) + nth] =
                steps->fetch(k, operand, (int)nth, start);
}

/* A thread waits for a load at its first use. So whatever between these two operations depends on
 * a load moves to `b`, and the wait with it. */
static void postpone_uses_of_loads(kw_builder *b, MlirOperation first, MlirOperation last) {
    kw_map loaded = {0};
    for (MlirOperation op = first, next; op.ptr != last.ptr; op = next) {
        next = mlirOperationGetNextInBlock(op);
        bool waits = false;
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
            waits |= kw_map_get(&loaded, kw_owner(kw_operand(op, i)).ptr) != NULL;
        if (waits || kw_op_is(op, "memref.load scf.if"))
            kw_map_add(&loaded, op.ptr);
        if (waits) {
            mlirOperationRemoveFromParent(op);
            kw_build_insert(b, op);
        }
    }
    kw_map_destroy(&loaded);
}

void kw_gemm_walk_k(const kw_gemm_kernel *k, const kw_gemm_steps *steps, kw_carried sums) {
    kw_builder *b = k->b;
    const kw_gpu_tile *tile = k->tile;
    size_t each = tile->side * tile->k / KW_QUAD / tile->threads;
    MlirValue state[2 * KW_MOST_FETCHED + MOST_SUMS];
    kw_carried incoming = {state, 2 * each}, carried = {state + incoming.count, sums.count};
    for (size_t i = 0; i < sums.count; i++)
        carried.items[i] = sums.items[i];

    MlirValue zero = kw_build_index(b, 0), length = kw_as_index(b, tile->k_a_split);
    kw_scope choice =
        kw_open_choice(b, kw_when(kw_build_compare(b, "ne", length, zero)), steps->quad, incoming);
    fetch(k, steps, zero, incoming);
    kw_otherwise(b, &choice);
    KW_EACH (quad, &incoming)
        *quad = kw_zeros(b, steps->quad);
    kw_close(b, &choice);

    kw_scope loop = kw_open_index_loop(b, tile->k_a_split, kw_known(tile->k),
                                       (kw_carried){state, incoming.count + sums.count});
    for (int operand = 0; operand < 2; operand++)
        for (size_t nth = 0; nth < each; nth++)
            steps->deposit(k, operand, (int)nth, incoming.items[operand * each + nth]);
    steps->barrier(b);
    /* The last round fetches its own slab again, which is cheaper than a branch. */
    MlirValue next = kw_shifted(b, loop.index.value, tile->k);
    MlirValue more = kw_build_compare(b, "ult", next, length);
    fetch(k, steps, kw_select(b, more, next, loop.index.value), incoming);
    MlirOperation fetched = kw_definer(kw_build_index(b, 0));
    steps->multiply(k, carried);
    postpone_uses_of_loads(b, kw_definer(more), fetched);
    steps->barrier(b);
    kw_close(b, &loop);
    for (size_t i = 0; i < sums.count; i++)
        sums.items[i] = carried.items[i];
}

static MlirValue add(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, mlirTypeIsAFloat(mlirValueGetType(x)) ? "arith.addf" : "arith.addi", x, y);
}

static void finish_point(kw_builder *b, kw_gpu_point *point, MlirValue sum) {
    const kw_group *group = point->group;
    point->finished[0][0] =
        add(b, kw_point_value(b, point, 0, group->first->outputs[0].start), sum);
    for (int phase = 1; phase < group->phase_count; phase++)
        kw_finish_phase(b, point, phase);
}

/* The whole result, as one line. Each split's partial sums lie in this order. */
static kw_flat_dims all_results(const kw_kernel_plan *plan) {
    kw_flat_dims all = {.length = kw_known(1)};
    const kw_flat_dims *lines[] = {&plan->batch, &plan->rows, &plan->columns};
    for (size_t i = 0; i < KW_COUNT(lines); i++) {
        memcpy(all.dims + all.count, lines[i]->dims, lines[i]->count * sizeof *all.dims);
        all.count += lines[i]->count;
        all.length.constant *= lines[i]->length.constant;
    }
    return all;
}

static void store_partial(const kw_gemm_kernel *k, const kw_gpu_point *point, MlirValue sum) {
    kw_builder *b = k->b;
    const kw_flat_dims all = all_results(k->plan);
    MlirValue index = k->split;
    for (const int *dim = all.dims; dim < all.dims + all.count; dim++)
        index = kw_plus(b, kw_scaled(b, index, point->group->first->extents[*dim].constant),
                        point->at[*dim]);
    kw_scope guard = kw_open_if(b, point->inside);
    kw_store_flat(b, sum, k->partials, index);
    kw_close(b, &guard);
}

void kw_gemm_finish(const kw_gemm_kernel *k, kw_gpu_point **points, MlirValue sums) {
    for (int lane = 0; lane < KW_QUAD; lane++) {
        if (k->partials.ptr)
            store_partial(k, points[lane], kw_lane(k->b, sums, lane));
        else
            finish_point(k->b, points[lane], kw_lane(k->b, sums, lane));
    }
    kw_store_rows(k->b, (kw_gpu_points){points, KW_QUAD});
}

static void add_up_splits(const kw_gemm_kernel *k, const kw_gpu_point *origin) {
    kw_builder *b = k->b;
    const kw_flat_dims all = all_results(k->plan);
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, kw_ceil_divide(b, all.length, KW_GROUP_THREADS),
                                KW_GROUP_THREADS);
    MlirValue index = kw_plus(b, kw_scaled(b, grid.group, KW_GROUP_THREADS), grid.thread);
    kw_bounded position = kw_clamp_index(b, index, all.length, KW_GROUP_THREADS);
    kw_gpu_point *point = kw_point_like(origin);
    kw_point_move(b, point, &all, position);
    MlirValue sum = kw_load_flat(b, k->partials, position.index);
    for (int split = 1; split < k->tile->splits; split++)
        sum = add(b, sum,
                  kw_load_flat(b, k->partials,
                               kw_shifted(b, position.index, split * all.length.constant)));
    finish_point(b, point, sum);
    kw_store_rows(b, (kw_gpu_points){&point, 1});
    kw_close_grid(b, &grid);
}

static void place_workgroup(kw_gemm_kernel *k, const kw_grid *grid) {
    kw_builder *b = k->b;
    MlirValue splits = kw_build_index(b, k->tile->splits), rest = kw_over(b, grid->group, splits);
    k->split = kw_modulo(b, grid->group, splits);
    k->thread = grid->thread;
    for (kw_gemm_operand *f = k->operands + 1; f >= k->operands; f--) {
        MlirValue tiles = kw_as_index(b, kw_ceil_divide(b, f->line->length, k->tile->side));
        f->corner = kw_scaled(b, kw_modulo(b, rest, tiles), k->tile->side);
        rest = kw_over(b, rest, tiles);
    }
    kw_point_move(b, k->origin, &k->plan->batch, (kw_bounded){rest, kw_known(1)});
}

static void launch(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_tile *tile,
                   const kw_gpu_point *origin) {
    kw_gemm_kernel k = {b,
                        plan,
                        tile,
                        {{&plan->rows, plan->along_k[0]}, {&plan->columns, plan->along_k[1]}},
                        .origin = kw_point_like(origin)};
    if (tile->splits > 1)
        k.partials =
            kw_allocate_flat(b, plan->group.first->contraction.type,
                             kw_build_index(b, tile->splits * all_results(plan).length.constant));
    kw_note_strides(b, &plan->group, &plan->rows);
    kw_note_strides(b, &plan->group, &plan->columns);
    if (tile->on_matrices)
        kw_note_strides(b, &plan->group, &plan->k);
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE,
                                kw_multiply(b, tile->count, kw_known(tile->splits)), tile->threads);
    place_workgroup(&k, &grid);
    (tile->on_matrices ? kw_gemm_with_matrices : kw_gemm_with_vectors)(&k);
    kw_close_grid(b, &grid);
    if (tile->splits > 1)
        add_up_splits(&k, origin);
}

void kw_launch_gemm(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin) {
    kw_scope choices[KW_COUNT(plan->tiles)];
    for (int i = 0; i < plan->tile_count; i++) {
        choices[i] = kw_open_if(b, plan->tiles[i].suits);
        launch(b, plan, &plan->tiles[i], origin);
        if (i + 1 < plan->tile_count)
            kw_otherwise(b, &choices[i]);
    }
    kw_close_all(b, choices, plan->tile_count);
}
