/* Python's numbers and arrays to kw_value.
 *
 * A value is described as it is, and the library judges whether it fits. Only Python's own numbers,
 * which have no width, take theirs from the signature. NumPy is imported when the first array is
 * met, since that takes far longer than a cached compile. */
#include "core.h"
#include "dlpack.h"
#include "ndarray.h"
#include "repack.h"
#include "torch.h"

#include <kernwright/device.h>

static bool refuse(const char *reason) {
    PyErr_SetString(PyExc_TypeError, reason);
    return false;
}

static bool read_element(const PyArray_Descr *dtype, kw_element *element) {
    int number = dtype->type_num == NPY_LONGLONG    ? NPY_INT64
                 : dtype->type_num == NPY_ULONGLONG ? NPY_UINT64
                                                    : dtype->type_num;
    for (*element = 0; *element < KW_ELEMENT_COUNT; ++*element)
        if (kw_py_type_numbers[*element] == number)
            return true;
    *element = KW_BF16;
    if (strcmp(kw_py_name_type(dtype->typeobj).text, "bfloat16") == 0)
        return true;
    PyErr_Format(PyExc_TypeError, "no kernel takes the dtype %S", dtype);
    return false;
}

/* The array is kept, since another thread could resize it while the kernel runs. */
static bool read_ndarray(PyArrayObject *from, kw_py_arguments *arguments, size_t index) {
    kw_array *array = &arguments->values[index].array;
    if (PyArray_NDIM(from) > KW_MAX_RANK)
        return refuse("it has too many dimensions");
    if (!read_element(PyArray_DESCR(from), &array->element))
        return false;
    arguments->needs_repacking |= !kw_py_view_ndarray(from, array);
    arguments->keepers[index] = Py_NewRef((PyObject *)from);
    return true;
}

static bool read_foreign_array(PyObject *object, kw_py_arguments *arguments, size_t index) {
    if (kw_py_has_dlpack(object)) {
        arguments->keepers[index] = kw_py_borrow_dlpack(object, &arguments->values[index].array);
        return arguments->keepers[index] != NULL;
    }
    if (!PyObject_CheckBuffer(object))
        return refuse("it is neither a number nor an array");
    PyObject *buffer = PyMemoryView_FromObject(object);
    PyObject *ndarray = buffer ? PyArray_FromAny(buffer, NULL, 0, 0, 0, NULL) : NULL;
    bool read = ndarray && read_ndarray((PyArrayObject *)ndarray, arguments, index);
    Py_XDECREF(ndarray);
    Py_XDECREF(buffer);
    return read;
}

PyObject *kw_py_borrow_array(PyObject *object, kw_array *array) {
    if (!kw_py_import_numpy())
        return NULL;
    kw_value value;
    PyObject *keeper = NULL;
    kw_py_arguments one = {&value, &keeper};
    bool is_numpy = PyArray_Check(object) || PyArray_IsScalar(object, Generic);
    PyObject *native = is_numpy
                           ? PyArray_CheckFromAny(object, NULL, 0, 0,
                                                  NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED, NULL)
                           : NULL;
    bool read = is_numpy ? native && read_ndarray((PyArrayObject *)native, &one, 0)
                         : read_foreign_array(object, &one, 0);
    Py_XDECREF(native);
    if (read && one.needs_repacking && !refuse("its strides are not whole elements"))
        Py_CLEAR(keeper);
    if (keeper)
        *array = value.array;
    return keeper;
}

static bool read_numpy_scalar(PyObject *object, kw_scalar *scalar) {
    PyArray_Descr *dtype = PyArray_DescrFromScalar(object);
    PyObject *array =
        dtype && read_element(dtype, &scalar->element) ? PyArray_FromScalar(object, NULL) : NULL;
    if (array)
        memcpy(&scalar->u64, PyArray_DATA((PyArrayObject *)array),
               kw_element_size(scalar->element));
    Py_XDECREF(array);
    Py_XDECREF((PyObject *)dtype);
    return array != NULL;
}

static bool read_real(double real, double imaginary, kw_element element, kw_scalar *scalar) {
    if (element == KW_F64) {
        *scalar = (kw_scalar){KW_F64, .f64 = real};
        return true;
    }
    kw_scalar second = kw_scalar_from_real(element, imaginary);
    *scalar = kw_scalar_from_real(element, real);
    if (element == KW_C64)
        scalar->c64[1] = second.c64[0];
    if (element == KW_C128)
        scalar->c128[1] = second.c128[0];
    bool overflows = (isfinite(real) && isinf(kw_scalar_real(scalar))) ||
                     (isfinite(imaginary) && isinf(kw_scalar_real(&second)));
    return !overflows || refuse("its value is out of range");
}

static bool read_integer(PyObject *object, const kw_type *type, kw_scalar *scalar) {
    kw_element element = type->element;
    if (element >= KW_F16) {
        double real = PyLong_AsDouble(object);
        if (PyErr_Occurred() || !read_real(real, 0, element, scalar))
            return false;
        PyObject *back = PyFloat_FromDouble(kw_scalar_real(scalar));
        int exact = back ? PyObject_RichCompareBool(back, object, Py_EQ) : -1;
        Py_XDECREF(back);
        return exact > 0 || (exact == 0 && refuse("its value would be rounded; pass a float"));
    }
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
    bool negative = overflow < 0 || (!overflow && value < 0);
    uint64_t bits = overflow > 0 ? PyLong_AsUnsignedLongLong(object) : (uint64_t)value;
    unsigned width = element == KW_BOOL ? 1 : 8 * kw_element_size(element);
    bool is_signed = element >= KW_I8 && element <= KW_I64;
    uint64_t most = UINT64_MAX >> (64 - width) >> (is_signed && (negative || !type->signless));
    if (overflow < 0 || (overflow && PyErr_Occurred()) ||
        (negative ? !is_signed || ~bits > most : bits > most))
        return refuse("its value is out of range");
    *scalar = (kw_scalar){element, .u64 = bits}; /* the narrower members are its low bytes */
    return true;
}

static bool read_number(PyObject *object, const kw_type *type, kw_scalar *scalar) {
    if (PyFloat_CheckExact(object))
        return read_real(PyFloat_AsDouble(object), 0,
                         type->element >= KW_F16 ? type->element : KW_F64, scalar);
    if (!PyComplex_CheckExact(object))
        return read_integer(object, type, scalar);
    return read_real(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object),
                     type->element == KW_C64 ? KW_C64 : KW_C128, scalar);
}

/* An array from `tensor.numpy()`, and any view of that, has the tensor for its last base. */
static bool note_write(PyObject *object) {
    while (object && PyArray_Check(object))
        object = PyArray_BASE((PyArrayObject *)object);
    return !object || kw_py_bump_torch_version(object);
}

static bool read_value(PyObject *object, const kw_type *type, kw_py_arguments *arguments,
                       size_t index) {
    kw_value *value = &arguments->values[index];
    value->name = NULL;
    if (type->kind == KW_TYPE_POINTER && (object == Py_None || PyLong_CheckExact(object))) {
        value->kind = KW_VALUE_POINTER;
        value->pointer = object == Py_None ? NULL : PyLong_AsVoidPtr(object);
        return !PyErr_Occurred();
    }
    /* NumPy's float64 is a Python float too, but one with a width. */
    value->kind = KW_VALUE_SCALAR;
    if (PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyComplex_CheckExact(object) ||
        PyLong_Check(object))
        return read_number(object, type, &value->scalar);
    if (!kw_py_import_numpy())
        return false;
    if (!PyArray_Check(object) && PyArray_IsScalar(object, Generic))
        return read_numpy_scalar(object, &value->scalar);
    value->kind = KW_VALUE_ARRAY;
    bool read = PyArray_Check(object) ? read_ndarray((PyArrayObject *)object, arguments, index)
                                      : read_foreign_array(object, arguments, index);
    return read && (!kw_py_may_write(type) || value->array.read_only || note_write(object));
}

/* Turns the pending exception into one that names the argument. */
static void blame_argument(const kw_signature *signature, size_t index, PyObject *object) {
    if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError))
        return;
    PyObject *kind, *exception, *traceback;
    PyErr_Fetch(&kind, &exception, &traceback);
    PyErr_NormalizeException(&kind, &exception, &traceback);
    PyObject *reason = PyObject_Str(exception);
    const char *text = reason ? PyUnicode_AsUTF8AndSize(reason, NULL) : NULL;
    if (text)
        kw_py_raise(kw_error_create_at(KW_ERROR_ARGUMENT, signature->location,
                                       "argument %zu of @%s is %s, and cannot take this %s: %s",
                                       index + 1, signature->name, signature->arguments[index].text,
                                       kw_py_name_type(Py_TYPE(object)).text, text));
    Py_XDECREF(reason);
    Py_XDECREF(kind);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);
}

/* The library would read or copy the host's side of the array, which may be stale. */
static bool check_kept(const kw_py_callee *callee, const kw_type *type, const kw_array *array) {
    if (!callee->uses_device)
        return refuse("the function runs on the CPU; pass the array's numpy()");
    bool fits = type->kind == KW_TYPE_TENSOR || type->kind == KW_TYPE_MEMREF;
    for (int i = 0; type->strides && i < Py_MIN(type->rank, array->rank); i++)
        fits &= type->strides[i] == KW_DYNAMIC || type->strides[i] == array->strides[i];
    return fits || refuse("it would have to be copied; pass the array's numpy()");
}

static bool read_argument(const kw_py_callee *callee, size_t i, PyObject *object,
                          kw_py_arguments *arguments) {
    const kw_type *type = &callee->signature->arguments[i];
    PyObject *host = kw_py_unwrap_kept(object);
    arguments->on_device |= host != NULL;
    return read_value(host ? host : object, type, arguments, i) &&
           (!host || check_kept(callee, type, &arguments->values[i].array));
}

/* The library copies a tensor that is also given as a written memref, from the host's side. */
static bool fetch_aliased(const kw_signature *signature, const kw_py_arguments *arguments) {
    for (size_t i = 0; i < arguments->count; i++) {
        for (size_t j = 0; signature->arguments[i].written && j < arguments->count; j++) {
            if (signature->arguments[j].kind != KW_TYPE_TENSOR || !arguments->keepers[j] ||
                arguments->keepers[j] != arguments->keepers[i])
                continue;
            kw_error *error;
            KW_PY_UNLOCKED(error = kw_device_fetch(arguments->values[j].array.data));
            if (error)
                return kw_py_raise(error);
        }
    }
    return true;
}

bool kw_py_read_arguments(const kw_py_callee *callee, PyObject *const *objects, size_t count,
                          kw_py_arguments *arguments) {
    const kw_signature *signature = callee->signature;
    bool few = count <= KW_PY_FEW_VALUES;
    arguments->values = few ? arguments->few_values : PyMem_New(kw_value, count);
    arguments->keepers = few ? arguments->few_keepers : PyMem_New(PyObject *, count);
    arguments->count = 0;
    arguments->write_backs = NULL;
    arguments->on_device = arguments->needs_repacking = false;
    bool read = arguments->values && arguments->keepers;
    if (!read)
        PyErr_NoMemory();
    for (size_t i = 0; read && i < count; i++) {
        arguments->keepers[arguments->count++] = NULL;
        if (count != signature->argument_count) /* which the library will report */
            arguments->values[i] = (kw_value){KW_VALUE_POINTER};
        else if (!(read = read_argument(callee, i, objects[i], arguments)))
            blame_argument(signature, i, objects[i]);
    }
    read = read && (!arguments->needs_repacking || kw_py_repack(signature, arguments)) &&
           (!arguments->on_device || fetch_aliased(signature, arguments));
    if (!read)
        kw_py_arguments_release(arguments);
    return read;
}

bool kw_py_read_tuple(const kw_py_callee *callee, PyObject *tuple, kw_py_arguments *arguments) {
    size_t count = PyTuple_Size(tuple);
    PyObject **objects = PyMem_New(PyObject *, count);
    if (!objects)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        objects[i] = PyTuple_GetItem(tuple, i);
    bool read = kw_py_read_arguments(callee, objects, count, arguments);
    PyMem_Free(objects);
    return read;
}

void kw_py_arguments_release(kw_py_arguments *arguments) {
    if (arguments->write_backs)
        kw_py_write_back(arguments);
    for (size_t i = 0; i < arguments->count; i++)
        Py_XDECREF(arguments->keepers[i]);
    if (arguments->values != arguments->few_values) {
        PyMem_Free(arguments->values);
        PyMem_Free(arguments->keepers);
    }
}
