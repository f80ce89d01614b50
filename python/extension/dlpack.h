/* Arrays that other libraries lend through DLPack. */
#ifndef KW_PYTHON_DLPACK_H
#define KW_PYTHON_DLPACK_H

#include "core.h"

/* Whether it is a capsule, or can give one. */
bool kw_py_has_dlpack(PyObject *object);

/* Views the memory of an object that has `__dlpack__`. The view lasts as long as the returned
 * object. NULL, with an exception set, on failure. */
PyObject *kw_py_borrow_dlpack(PyObject *object, kw_array *array);

#endif
