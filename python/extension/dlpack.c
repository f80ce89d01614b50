/* The capsule that `__dlpack__` returns is read but never marked as used. So it stays its
 * producer's, and releases the tensor itself when we drop it. */
#include "dlpack.h"

/* The layouts of DLPack 1.x. Debian's header is older than they are. */
typedef struct tensor {
    char *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* no strides means dense */
    uint64_t byte_offset;
} tensor;

typedef struct versioned_tensor {
    uint32_t major, minor;
    void *context, (*deleter)(void *);
    uint64_t flags;
    tensor tensor;
} versioned_tensor;

enum { READ_ONLY = 1, COPIED = 2 };
enum { CPU = 1, CUDA_HOST = 3, ROCM_HOST = 11 };
enum { INT = 0, UINT = 1, FLOAT = 2, BFLOAT = 4, COMPLEX = 5, BOOL = 6 };

static const uint8_t codes[KW_ELEMENT_COUNT] = {
    [KW_BOOL] = BOOL,   [KW_I8] = INT,    [KW_I16] = INT,   [KW_I32] = INT,     [KW_I64] = INT,
    [KW_U8] = UINT,     [KW_U16] = UINT,  [KW_U32] = UINT,  [KW_U64] = UINT,    [KW_F16] = FLOAT,
    [KW_BF16] = BFLOAT, [KW_F32] = FLOAT, [KW_F64] = FLOAT, [KW_C64] = COMPLEX, [KW_C128] = COMPLEX,
};

/* Returns why the tensor cannot be viewed, or NULL. */
static const char *view(const tensor *from, bool read_only, kw_array *array) {
    if (from->device_type != CPU && from->device_type != CUDA_HOST &&
        from->device_type != ROCM_HOST)
        return "it is not in the CPU's memory";
    if (from->rank < 0 || from->rank > KW_MAX_RANK)
        return "it has too many dimensions";
    for (kw_element element = 0; from->lanes == 1 && element < KW_ELEMENT_COUNT; element++) {
        if (codes[element] != from->code || 8 * kw_element_size(element) != from->bits)
            continue;
        *array = kw_array_view(element, from->rank, from->shape,
                               from->data ? from->data + from->byte_offset : NULL);
        array->read_only = read_only;
        if (from->strides)
            memcpy(array->strides, from->strides, from->rank * sizeof(int64_t));
        return NULL;
    }
    return "no kernel takes its element type";
}

static const char *view_capsule(PyObject *capsule, kw_array *array) {
    /* The old form cannot say whether it may be written, and JAX's arrays may not. */
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return view(PyCapsule_GetPointer(capsule, "dltensor"), true, array);
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return "its __dlpack__ gave no tensor";
    const versioned_tensor *from = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (from->major != 1)
        return "its version of DLPack is not 1";
    return view(&from->tensor, from->flags & (READ_ONLY | COPIED), array);
}

/* Made once, since making them would take most of a call. */
static PyObject *dlpack_name, *is_neg_name, *no_arguments, *version_keywords;

int kw_py_add_dlpack(PyObject *Py_UNUSED(core)) {
    bool made = (dlpack_name = PyUnicode_InternFromString("__dlpack__")) &&
                (is_neg_name = PyUnicode_InternFromString("is_neg")) &&
                (no_arguments = PyTuple_New(0)) &&
                (version_keywords =
                     Py_BuildValue("{N(ii)}", PyUnicode_InternFromString("max_version"), 1, 0));
    return made ? 0 : -1;
}

bool kw_py_has_dlpack(PyObject *object) {
    return PyCapsule_CheckExact(object) || PyObject_HasAttr(object, dlpack_name);
}

static PyObject *request_capsule(PyObject *object) {
    PyObject *method = PyObject_GetAttr(object, dlpack_name);
    PyObject *keywords =
        method ? PyDict_Copy(version_keywords) : NULL; /* the callee may change it */
    PyObject *capsule = keywords ? PyObject_Call(method, no_arguments, keywords) : NULL;
    if (keywords && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) { /* an older producer */
        PyErr_Clear();
        capsule = PyObject_CallNoArgs(method);
    }
    Py_XDECREF(keywords);
    Py_XDECREF(method);
    return capsule;
}

/* PyTorch may note a negation beside the data, as for `z.conj().imag`, and lends the data alone. */
static bool is_lazily_negated(PyObject *object) {
    PyObject *answer = PyObject_HasAttr(object, is_neg_name)
                           ? PyObject_CallMethodObjArgs(object, is_neg_name, NULL)
                           : NULL;
    bool negated = answer == Py_True;
    Py_XDECREF(answer);
    PyErr_Clear();
    return negated;
}

PyObject *kw_py_borrow_dlpack(PyObject *object, kw_array *array) {
    /* The PyTorch adapter passes the capsule itself, since `__dlpack__` costs more than a call. */
    bool is_bare = PyCapsule_CheckExact(object);
    PyObject *capsule = is_bare ? Py_NewRef(object) : request_capsule(object);
    if (!capsule)
        return NULL;
    const char *problem = !is_bare && is_lazily_negated(object)
                              ? "its negative bit is set; use resolve_neg()"
                              : view_capsule(capsule, array);
    if (problem) {
        Py_CLEAR(capsule);
        PyErr_SetString(PyExc_TypeError, problem);
    }
    return capsule;
}
