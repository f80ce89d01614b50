/* NumPy's C API. Each file that uses it calls kw_py_import_numpy first. */
#ifndef KW_PYTHON_NDARRAY_H
#define KW_PYTHON_NDARRAY_H

#include "core.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

/* bfloat16 is not NumPy's own: the package ml_dtypes adds it. */
static const int kw_py_type_numbers[KW_ELEMENT_COUNT] = {
    [KW_BOOL] = NPY_BOOL,   [KW_I8] = NPY_INT8,       [KW_I16] = NPY_INT16,
    [KW_I32] = NPY_INT32,   [KW_I64] = NPY_INT64,     [KW_U8] = NPY_UINT8,
    [KW_U16] = NPY_UINT16,  [KW_U32] = NPY_UINT32,    [KW_U64] = NPY_UINT64,
    [KW_F16] = NPY_FLOAT16, [KW_BF16] = NPY_NOTYPE,   [KW_F32] = NPY_FLOAT32,
    [KW_F64] = NPY_FLOAT64, [KW_C64] = NPY_COMPLEX64, [KW_C128] = NPY_COMPLEX128,
};

/* Inline, since each file has its own table of NumPy's functions. */
static inline bool kw_py_import_numpy(void) {
    if (PyArray_API)
        return true;
    PyObject *numpy = kw_py_import("numpy");
    Py_XDECREF(numpy);
    return numpy && PyArray_ImportNumPyAPI() == 0;
}

/* Fills in all but the element. False if the array's bytes do not lie as whole, native elements. */
static inline bool kw_py_view_ndarray(PyArrayObject *from, kw_array *array) {
    npy_intp size = PyArray_ITEMSIZE(from), remainders = 0;
    array->rank = PyArray_NDIM(from);
    array->data = PyArray_DATA(from);
    array->memory = NULL;
    array->read_only = !PyArray_ISWRITEABLE(from);
    for (int i = 0; i < array->rank; i++) {
        array->shape[i] = PyArray_DIM(from, i);
        array->strides[i] = PyArray_STRIDE(from, i) >> __builtin_ctzl(size);
        remainders |= PyArray_STRIDE(from, i) & (size - 1);
    }
    return !remainders && PyArray_ISALIGNED(from) && PyArray_ISNOTSWAPPED(from);
}

#endif
