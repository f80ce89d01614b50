#include "compiler/plan/domain.h"

int64_t kw_leftover(const kw_loop_range *range, kw_index extent, int step) {
    if (kw_is_known(range->count) || step == 1)
        return range->count.constant % step;
    return kw_is_known(extent) && range->grain % step == 0 ? extent.constant % step : -1;
}

void kw_narrow_to_block(kw_builder *b, kw_loop_range *range, kw_index extent, kw_index start,
                        kw_index size, int64_t grain, bool at_least_once) {
    bool counted = kw_is_known(range->count);
    if (counted && kw_is_known(size) && range->count.constant <= size.constant)
        return;
    bool even = kw_is_known(size) && kw_leftover(range, extent, size.constant) == 0 &&
                (!at_least_once || counted);
    /* A range that is the whole extent ends where the extent does, and so has any grain. */
    bool whole = counted && kw_is(extent, range->count.constant);
    *range = (kw_loop_range){
        .start = start,
        .count =
            even ? size
                 : kw_min(b, size, kw_subtract(b, kw_add(b, range->start, range->count), start)),
        .grain = whole ? grain : kw_common_divisor(grain, range->grain),
        .likely = kw_is_known(size) ? KW_MIN(size.constant, range->likely) : range->likely,
    };
}

void kw_domain_fix(kw_domain *domain, kw_dims dims) {
    KW_EACH_DIM (dim, dims)
        domain->ranges[dim] = kw_one_index(kw_dynamic());
}

void kw_domain_block(kw_domain *domain, int dim, kw_index size, int64_t grain, bool at_least_once) {
    kw_narrow_to_block(NULL, &domain->ranges[dim], domain->nest->extents[dim], kw_dynamic(), size,
                       grain, at_least_once);
}

void kw_dim_strides(kw_builder *b, const kw_access *access, const kw_layout *layout,
                    kw_index *strides) {
    for (int axis = 0; axis < access->view->rank; axis++)
        KW_EACH_DIM (dim, KW_ALL_DIMS) {
            kw_index step = kw_known(access->subscripts[axis].steps[dim]);
            strides[dim] = kw_add(b, strides[dim], kw_multiply(b, step, layout->strides[axis]));
        }
}
