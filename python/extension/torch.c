#include "torch.h"

/* Borrowed; NULL if the module is not imported, or lacks the name. */
static PyObject *find_in(const char *module_name, const char *name) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    return module && PyModule_Check(module) ? PyDict_GetItemString(PyModule_GetDict(module), name)
                                            : NULL;
}

/* PyTorch has had the function since 2.1. */
bool kw_py_bump_torch_version(PyObject *object) {
    PyObject *tensor = find_in("torch", "Tensor");
    if (!tensor || !PyType_Check(tensor) || !PyObject_TypeCheck(object, (PyTypeObject *)tensor))
        return true;
    PyObject *increment = find_in("torch.autograd.graph", "increment_version");
    PyObject *result =
        increment ? PyObject_CallFunctionObjArgs(increment, object, NULL) : Py_NewRef(Py_None);
    Py_XDECREF(result);
    return result != NULL;
}
