#include "compiler/graph/dependence.h"

/* The dimension that walks the same axis in `y` as `dim` does in `x`, or KW_NONE. */
static int counterpart(const kw_access *x, int dim, const kw_access *y) {
    for (int axis = 0; x->view == y->view && axis < x->view->rank; axis++)
        if (x->subscripts[axis].whole == dim)
            return y->subscripts[axis].whole;
    return KW_NONE;
}

kw_dependence kw_align_nests(const kw_nest *first, kw_dims dims, const kw_nest *second,
                             int *counterparts) {
    kw_dependence found = {.pointwise = true};
    kw_dims taken = 0;
    KW_EACH_DIM (dim, dims)
        taken |= counterparts[dim] == KW_NONE ? 0 : KW_DIM(counterparts[dim]);
    kw_accesses xs = kw_nest_accesses(first), ys = kw_nest_accesses(second);
    KW_EACH (x, &xs)
        KW_EACH (y, &ys) {
            if ((*x)->view->root.ptr != (*y)->view->root.ptr)
                continue;
            kw_dims aligned = 0;
            KW_EACH_DIM (dim, dims) {
                int other = counterpart(*x, dim, *y);
                if (other != KW_NONE && counterparts[dim] == KW_NONE && !(taken & KW_DIM(other)))
                    taken |= KW_DIM(counterparts[dim] = other);
                aligned |= other != KW_NONE && other == counterparts[dim] ? KW_DIM(dim) : 0;
            }
            if (x - xs.items < first->output_count || y - ys.items < second->output_count) {
                found.carried |= dims & ~aligned;
                found.pointwise &=
                    (*x)->view == (*y)->view && __builtin_popcount(aligned) == (*x)->view->rank;
            }
        }
    return found;
}

bool kw_overwrites_inputs(const kw_nest *writer, const kw_nest *reader) {
    for (int i = 0; i < writer->output_count; i++)
        if (kw_nest_reads(reader, writer->outputs[i].access->view))
            return true;
    return false;
}
