/* kw_value to Python's numbers and NumPy's arrays. */
#include "ndarray.h"

static PyArray_Descr *dtype_of(kw_element element) {
    if (element != KW_BF16)
        return PyArray_DescrFromType(kw_py_type_numbers[element]);
    static PyArray_Descr *dtype;
    if (dtype)
        return (PyArray_Descr *)Py_NewRef((PyObject *)dtype);
    PyObject *package = kw_py_import("ml_dtypes");
    PyObject *type = package ? PyObject_GetAttrString(package, "bfloat16") : NULL;
    if (type)
        PyArray_DescrConverter(type, &dtype);
    Py_XDECREF(type);
    Py_XDECREF(package);
    return (PyArray_Descr *)Py_XNewRef((PyObject *)dtype);
}

/* NumPy frees an array's data through the array's own allocator. A kernel aligns a result inside a
 * larger block, so each result gets an allocator that knows where its block starts. */
typedef struct block {
    PyDataMem_Handler handler;
    char *memory, *data;
} block;

static void *allocate(void *Py_UNUSED(owner), size_t size) {
    return malloc(size);
}

static void *allocate_zeroed(void *Py_UNUSED(owner), size_t count, size_t size) {
    return calloc(count, size);
}

static void *reallocate(void *context, void *data, size_t size) {
    block *owner = context;
    if (data != owner->data)
        return realloc(data, size);
    size_t lead = owner->data - owner->memory;
    char *moved = realloc(owner->memory, lead + size);
    if (!moved)
        return NULL;
    owner->memory = moved;
    return owner->data = moved + lead;
}

static void release(void *context, void *data, size_t Py_UNUSED(size)) {
    block *owner = context;
    kw_array_destroy(&(kw_array){.memory = data == owner->data ? owner->memory : data});
}

static void drop_block(PyObject *capsule) {
    free(PyCapsule_GetPointer(capsule, "mem_handler"));
}

/* Makes `view` the owner of the array's memory. */
static bool adopt(PyArrayObject *view, const kw_array *array) {
    block *owner = malloc(sizeof *owner);
    if (!owner)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(owner, "mem_handler", drop_block);
    if (!capsule) {
        free(owner);
        return false;
    }
    *owner = (block){{"kernwright", 1, {owner, allocate, allocate_zeroed, reallocate, release}},
                     array->memory,
                     array->data};
    ((PyArrayObject_fields *)view)->mem_handler = capsule;
    PyArray_ENABLEFLAGS(view, NPY_ARRAY_OWNDATA);
    return true;
}

static PyObject *from_array(kw_array *array) {
    npy_intp strides[KW_MAX_RANK];
    npy_intp size = kw_element_size(array->element);
    for (int i = 0; i < array->rank; i++)
        strides[i] = array->strides[i] * size;
    PyArray_Descr *dtype = kw_py_import_numpy() ? dtype_of(array->element) : NULL;
    PyObject *view = dtype ? PyArray_NewFromDescr(&PyArray_Type, dtype, array->rank, array->shape,
                                                  strides, array->data, NPY_ARRAY_WRITEABLE, NULL)
                           : NULL;
    if (view && array->data && adopt((PyArrayObject *)view, array))
        return view;
    if (array->data) /* otherwise it is empty, and NumPy has made its own */
        Py_CLEAR(view);
    kw_array_destroy(array);
    return view;
}

static PyObject *from_scalar(const kw_scalar *scalar) {
    switch (scalar->element) {
    case KW_BOOL:
        return PyBool_FromLong(scalar->boolean);
    case KW_I64:
        return PyLong_FromLongLong(scalar->i64);
    case KW_U64:
        return PyLong_FromUnsignedLongLong(scalar->u64);
    case KW_F64:
        return PyFloat_FromDouble(scalar->f64);
    case KW_C64:
        return PyComplex_FromDoubles(scalar->c64[0], scalar->c64[1]);
    case KW_C128:
        return PyComplex_FromDoubles(scalar->c128[0], scalar->c128[1]);
    default: /* a double holds each of the others exactly */
        return scalar->element >= KW_F16 ? PyFloat_FromDouble(kw_scalar_real(scalar))
                                         : PyLong_FromLongLong(kw_scalar_real(scalar));
    }
}

PyObject *kw_py_from_value(kw_value *value, bool kept) {
    if (value->kind == KW_VALUE_ARRAY) {
        void *data = value->array.data;
        return kept ? kw_py_wrap_kept(from_array(&value->array), data) : from_array(&value->array);
    }
    return value->kind == KW_VALUE_SCALAR ? from_scalar(&value->scalar)
                                          : PyLong_FromVoidPtr(value->pointer);
}
