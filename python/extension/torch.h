#ifndef KW_PYTHON_TORCH_H
#define KW_PYTHON_TORCH_H

#include "core.h"

/* Tells PyTorch that `object` is written in place, if it is one of its tensors. Autograd compares
 * versions to refuse a gradient from a value that has since changed. False on an exception. */
bool kw_py_bump_torch_version(PyObject *object);

#endif
