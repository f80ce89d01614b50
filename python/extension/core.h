/* kernwright._core: the public C API, in Python's terms. It converts values and decides nothing.
 * Each file binds one header and adds its names to the module. */
#ifndef KW_PYTHON_CORE_H
#define KW_PYTHON_CORE_H

#define Py_LIMITED_API 0x030B0000 /* one build serves every Python from 3.11 on */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/vec.h"

#include <kernwright/module.h>

/* Runs a statement with the GIL released. */
#define KW_PY_UNLOCKED(...)                                                                        \
    do {                                                                                           \
        PyThreadState *kw_py_thread = PyEval_SaveThread();                                         \
        __VA_ARGS__;                                                                               \
        PyEval_RestoreThread(kw_py_thread);                                                        \
    } while (0)

/* For a PyMethodDef whose function has another type than PyCFunction. */
#define KW_PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

#define KW_PY_TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE)

/* Makes a type that lasts, and stores it in `type` unless that is NULL. Returns -1 on failure. */
int kw_py_add_type(PyObject *core, PyType_Spec *spec, PyTypeObject **type);

/* The last step of such a type's destructor. */
void kw_py_free(PyObject *self);

typedef struct kw_py_type_name {
    char text[64];
} kw_py_type_name;

/* Its `__name__`, cut short if need be. */
kw_py_type_name kw_py_name_type(PyTypeObject *type);

/* Imports a module in a way that is safe from a fork in another thread. */
PyObject *kw_py_import(const char *name);

/* A str that is safe to show on a terminal. Consumes `text`, and passes NULL through. */
PyObject *kw_py_printable(PyObject *text);

/* The error as one of kernwright.errors. */
PyObject *kw_py_exception(const kw_error *error);

/* Raises that, unless a signal handler has raised first. Destroys the error, and returns NULL. */
PyObject *kw_py_raise(kw_error *error);

/* A str from text that may hold any bytes, as a path or a quoted source may; None for NULL. */
PyObject *kw_py_text(const char *text);

/* A tuple of str. */
PyObject *kw_py_names(kw_names names);

/* (file, line, column) */
PyObject *kw_py_location(kw_location location);

/* Consumes `item`. If that is NULL or cannot be added, the list is dropped and becomes NULL. */
void kw_py_append(PyObject **list, PyObject *item);

/* A list of `convert`'s answers for `count` items of `size` bytes. */
PyObject *kw_py_list(const void *items, size_t count, size_t size,
                     PyObject *(*convert)(const void *item));

/* Names read from Python. A zeroed one is empty. */
typedef struct kw_py_strings {
    kw_names names;
    PyObject *owner;
} kw_py_strings;

/* An "O&" converter to kw_py_strings, from one str or path, or any iterable of them. */
int kw_py_read_strings(PyObject *object, void *address);
void kw_py_strings_release(kw_py_strings *strings);

/* The keyword arguments that everything which compiles or loads takes. */
typedef struct kw_py_options {
    kw_module_options c;
    KW_VEC(kw_py_strings) lists; /* what its names point into */
    PyObject *borrowed;          /* NULL, or a dict of what keeps its weights' elements alive */
} kw_py_options;

/* `keywords` must outlive the options. After success they are for kw_py_options_release. */
bool kw_py_read_options(PyObject *keywords, kw_py_options *options);
void kw_py_options_release(kw_py_options *options);

typedef struct kw_py_callee {
    const kw_function *function;
    const kw_signature *signature;
    bool uses_device;
} kw_py_callee;

static inline bool kw_py_may_write(const kw_type *type) {
    return type->written || type->kind == KW_TYPE_POINTER;
}

/* The arguments of one call, as C sees them. */
enum { KW_PY_FEW_VALUES = 8 };
typedef struct kw_py_arguments {
    kw_value *values;
    PyObject **keepers; /* what keeps each value's memory alive, or NULL */
    size_t count;
    PyObject *write_backs; /* a list of (array, its copy), or NULL */
    bool needs_repacking;  /* some NumPy array is not made of whole, native elements */
    bool on_device;        /* one of them is a DeviceArray */
    kw_value few_values[KW_PY_FEW_VALUES];
    PyObject *few_keepers[KW_PY_FEW_VALUES];
} kw_py_arguments;

/* After success the arguments are for kw_py_arguments_release, which completes any writes. */
bool kw_py_read_arguments(const kw_py_callee *callee, PyObject *const *objects, size_t count,
                          kw_py_arguments *arguments);
bool kw_py_read_tuple(const kw_py_callee *callee, PyObject *tuple, kw_py_arguments *arguments);
void kw_py_arguments_release(kw_py_arguments *arguments);

/* As kw_py_read_tuple, from (function, arguments). */
bool kw_py_read_call(PyObject *call, kw_py_arguments *arguments);

/* An `on_progress` whose context is a callable. An exception waits until the library returns. */
void kw_py_report_progress(void *callback, size_t done, size_t total);

/* Gives what keeps the array's elements alive. */
PyObject *kw_py_borrow_array(PyObject *object, kw_array *array);

/* Takes over the value's memory, whatever the outcome. An array that is `kept` on a device becomes
 * a DeviceArray. */
PyObject *kw_py_from_value(kw_value *value, bool kept);

/* A DeviceArray over `host`, whose `data` is kept. Consumes `host`; if that is NULL, forgets. */
PyObject *kw_py_wrap_kept(PyObject *host, void *data);

/* The NumPy array inside a DeviceArray, borrowed; NULL for any other object. */
PyObject *kw_py_unwrap_kept(PyObject *object);

/* An "O&" converter from a Function to its kw_py_callee. */
int kw_py_read_function(PyObject *object, void *callee);

/* The same from a Target to its `const kw_target *`. */
int kw_py_read_target(PyObject *object, void *target);

/* Each returns -1 on failure. */
int kw_py_add_analysis(PyObject *core);
int kw_py_add_blocks(PyObject *core);
int kw_py_add_device(PyObject *core);
int kw_py_add_dlpack(PyObject *core);
int kw_py_add_explain(PyObject *core);
int kw_py_add_simulator(PyObject *core);
int kw_py_add_module(PyObject *core);
int kw_py_add_options(PyObject *core);
int kw_py_add_target(PyObject *core);
int kw_py_add_tools(PyObject *core);
int kw_py_add_tuning(PyObject *core);
int kw_py_add_verify(PyObject *core);

#endif
