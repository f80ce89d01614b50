/* Arguments that share an element which the function may write must still share it as copies. Such
 * a group is copied into one block, where its views lie against each other as they did before. */
#include "repack.h"

#include "ndarray.h"

typedef struct repacker {
    const kw_signature *signature;
    kw_py_arguments *arguments;
    size_t *group, count; /* the indices of the arguments to copy together */
} repacker;

/* The addresses `low + n * step` up to `high`, which take in each element of a group. */
typedef struct lattice {
    char *low, *high;
    npy_intp step;
} lattice;

/* NULL for an array that came through DLPack. */
static PyArrayObject *ndarray_of(const repacker *r, size_t index) {
    PyObject *keeper = r->arguments->keepers[index];
    return keeper && PyArray_Check(keeper) ? (PyArrayObject *)keeper : NULL;
}

static bool is_by_reference(const repacker *r, size_t index) {
    const kw_type *type = &r->signature->arguments[index];
    return r->arguments->keepers[index] &&
           (type->kind == KW_TYPE_MEMREF || type->kind == KW_TYPE_POINTER);
}

static bool is_written(const repacker *r, size_t index) {
    return kw_py_may_write(&r->signature->arguments[index]) &&
           !r->arguments->values[index].array.read_only;
}

/* The argument's bytes, as an array that NumPy can reason about. */
static PyObject *footprint(const repacker *r, size_t index) {
    if (ndarray_of(r, index))
        return Py_NewRef(r->arguments->keepers[index]);
    const kw_array *array = &r->arguments->values[index].array;
    npy_intp strides[KW_MAX_RANK], size = (npy_intp)kw_element_size(array->element);
    for (int i = 0; i < array->rank; i++)
        strides[i] = array->strides[i] * size;
    return PyArray_New(&PyArray_Type, array->rank, array->shape, NPY_VOID, strides, array->data,
                       (int)size, 0, NULL);
}

/* 1 or 0, or -1 on an exception. */
static int must_alias(const repacker *r, size_t a, size_t b) {
    if (!is_by_reference(r, a) || !is_by_reference(r, b) || !(is_written(r, a) || is_written(r, b)))
        return 0;
    PyObject *numpy = kw_py_import("numpy");
    PyObject *answer =
        numpy ? PyObject_CallMethod(numpy, "shares_memory", "NN", footprint(r, a), footprint(r, b))
              : NULL;
    int shares = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    Py_XDECREF(numpy);
    return shares;
}

static bool gather_group(repacker *r, size_t first) {
    r->group[0] = first;
    r->count = 1;
    for (size_t next = 0; next < r->count; next++) {
        for (size_t other = 0; other < r->arguments->count; other++) {
            bool known = false;
            for (size_t i = 0; i < r->count; i++)
                known |= r->group[i] == other;
            int joins = known ? 0 : must_alias(r, r->group[next], other);
            if (joins < 0)
                return false;
            if (joins)
                r->group[r->count++] = other;
        }
    }
    return true;
}

static npy_intp gcd(npy_intp a, npy_intp b) {
    return b ? gcd(b, a % b) : labs(a);
}

/* False if the group's elements are of several types, or may overlap in part. */
static bool find_lattice(const repacker *r, lattice *grid) {
    PyArrayObject *first = ndarray_of(r, r->group[0]);
    *grid = (lattice){PyArray_BYTES(first), PyArray_BYTES(first)};
    for (size_t i = 0; i < r->count; i++) {
        PyArrayObject *view = ndarray_of(r, r->group[i]);
        if (!view || !PyArray_EquivArrTypes(view, first))
            return false;
        char *low = PyArray_BYTES(view), *high = low;
        grid->step = gcd(grid->step, low - PyArray_BYTES(first));
        for (int axis = 0; axis < PyArray_NDIM(view); axis++) {
            npy_intp stride = PyArray_DIM(view, axis) > 1 ? PyArray_STRIDE(view, axis) : 0;
            *(stride < 0 ? &low : &high) += stride * (PyArray_DIM(view, axis) - 1);
            grid->step = gcd(grid->step, stride);
        }
        grid->low = Py_MIN(grid->low, low);
        grid->high = Py_MAX(grid->high, high);
    }
    grid->step = grid->step ? grid->step : PyArray_ITEMSIZE(first);
    return grid->step >= PyArray_ITEMSIZE(first);
}

/* Consumes `copy`, which may be NULL after an exception. */
static bool substitute(const repacker *r, size_t index, PyObject *copy) {
    kw_py_arguments *arguments = r->arguments;
    PyArrayObject *original = ndarray_of(r, index);
    bool done = copy && PyArray_CopyInto((PyArrayObject *)copy, original) == 0;
    if (done && is_written(r, index)) {
        kw_py_append(&arguments->write_backs, PyTuple_Pack(2, original, copy));
        done = arguments->write_backs != NULL;
    }
    if (!done) {
        Py_XDECREF(copy);
        return false;
    }
    kw_array *array = &arguments->values[index].array;
    kw_py_view_ndarray((PyArrayObject *)copy, array);
    array->read_only = !PyArray_ISWRITEABLE(original);
    arguments->keepers[index] = copy;
    Py_DECREF(original);
    return true;
}

static PyObject *create_native(PyArrayObject *like, int rank, const npy_intp *shape) {
    PyArray_Descr *native = PyArray_DescrNewByteorder(PyArray_DESCR(like), NPY_NATIVE);
    return native ? PyArray_Empty(rank, shape, native, 0) : NULL;
}

static PyObject *view_in_block(PyArrayObject *view, lattice grid, PyArrayObject *block) {
    npy_intp strides[KW_MAX_RANK], size = PyArray_ITEMSIZE(view);
    for (int axis = 0; axis < PyArray_NDIM(view); axis++)
        strides[axis] = PyArray_STRIDE(view, axis) / grid.step * size;
    char *data = PyArray_BYTES(block) + (PyArray_BYTES(view) - grid.low) / grid.step * size;
    PyObject *copy = PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(block)),
        PyArray_NDIM(view), PyArray_DIMS(view), strides, data, NPY_ARRAY_WRITEABLE, NULL);
    if (copy && PyArray_SetBaseObject((PyArrayObject *)copy, Py_NewRef((PyObject *)block)) < 0)
        Py_CLEAR(copy);
    return copy;
}

/* An array alone keeps its layout too if it is written, since it may hold an element twice. */
static bool copy_group(const repacker *r) {
    size_t first = r->group[0];
    PyArrayObject *array = ndarray_of(r, first);
    lattice grid;
    bool keeps_layout = (r->count > 1 || is_written(r, first)) && find_lattice(r, &grid);
    if (!keeps_layout && r->count > 1)
        return kw_py_raise(kw_error_create_at(
            KW_ERROR_ARGUMENT, r->signature->location,
            "arguments %zu and %zu of @%s share memory that it may write, and the first is "
            "unaligned or byte-swapped, so it needs a copy, which would part them; pass a copy "
            "yourself",
            first + 1, r->group[1] + 1, r->signature->name));
    if (!keeps_layout)
        return substitute(r, first, create_native(array, PyArray_NDIM(array), PyArray_DIMS(array)));

    PyObject *block = create_native(array, 1, &(npy_intp){(grid.high - grid.low) / grid.step + 1});
    bool done = block != NULL;
    for (const size_t *i = r->group; done && i < r->group + r->count; i++)
        done = substitute(r, *i, view_in_block(ndarray_of(r, *i), grid, (PyArrayObject *)block));
    Py_XDECREF(block);
    return done;
}

bool kw_py_repack(const kw_signature *signature, kw_py_arguments *arguments) {
    repacker r = {signature, arguments, PyMem_New(size_t, arguments->count)};
    bool done = (r.group || PyErr_NoMemory()) && kw_py_import_numpy() &&
                (arguments->write_backs = PyList_New(0));
    for (size_t i = 0; done && i < arguments->count; i++)
        if (ndarray_of(&r, i) && !kw_py_view_ndarray(ndarray_of(&r, i), &(kw_array){0}))
            done = gather_group(&r, i) && copy_group(&r);
    PyMem_Free(r.group);
    return done;
}

void kw_py_write_back(kw_py_arguments *arguments) {
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyList_Size(arguments->write_backs); i++) {
        PyObject *pair = PyList_GetItem(arguments->write_backs, i);
        PyArray_CopyInto((PyArrayObject *)PyTuple_GetItem(pair, 0),
                         (PyArrayObject *)PyTuple_GetItem(pair, 1));
    }
    Py_CLEAR(arguments->write_backs);
}
