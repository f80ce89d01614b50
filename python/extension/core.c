/* The extension's entry point, and the conversions that all its files share. */
#include "core.h"

#include "base/printable.h"

int kw_py_add_type(PyObject *core, PyType_Spec *spec, PyTypeObject **type) {
    PyTypeObject *made = (PyTypeObject *)PyType_FromSpec(spec);
    if (type)
        *type = made;
    return made ? PyModule_AddType(core, made) : -1;
}

void kw_py_free(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

kw_py_type_name kw_py_name_type(PyTypeObject *type) {
    kw_py_type_name name = {0};
    PyObject *string = PyType_GetName(type);
    const char *text = string ? PyUnicode_AsUTF8AndSize(string, NULL) : NULL;
    if (text)
        memcpy(name.text, text, strnlen(text, sizeof name.text - 1));
    Py_XDECREF(string);
    return name;
}

PyObject *kw_py_text(const char *text) {
    return text ? PyUnicode_DecodeFSDefault(text) : Py_NewRef(Py_None);
}

PyObject *kw_py_location(kw_location location) {
    return Py_BuildValue("(NII)", kw_py_text(location.file), location.line, location.column);
}

PyObject *kw_py_import(const char *name) {
    PyObject *imports = PyImport_ImportModule("kernwright._imports"); /* the package has it */
    PyObject *module = imports ? PyObject_CallMethod(imports, "load", "s", name) : NULL;
    Py_XDECREF(imports);
    return module;
}

PyObject *kw_py_printable(PyObject *text) {
    PyObject *bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape") : NULL;
    PyObject *copy = bytes ? PyByteArray_FromObject(bytes) : NULL;
    if (copy)
        kw_make_printable(PyByteArray_AsString(copy), PyByteArray_Size(copy));
    PyObject *shown = copy ? PyUnicode_FromEncodedObject(copy, "utf-8", "surrogateescape") : NULL;
    Py_XDECREF(copy);
    Py_XDECREF(bytes);
    Py_XDECREF(text);
    return shown;
}

static PyObject *printable(PyObject *Py_UNUSED(core), PyObject *text) {
    return kw_py_printable(Py_NewRef(text));
}

PyObject *kw_py_exception(const kw_error *error) {
    PyObject *errors = kw_py_import("kernwright.errors");
    if (!errors)
        return NULL;
    PyObject *exception =
        PyObject_CallMethod(errors, "_create", "iNNN", error->kind, kw_py_text(error->report),
                            kw_py_text(error->message), kw_py_location(error->location));
    Py_DECREF(errors);
    return exception;
}

PyObject *kw_py_raise(kw_error *error) {
    PyObject *exception = PyErr_Occurred() ? NULL : kw_py_exception(error);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    kw_error_destroy(error);
    return NULL;
}

void kw_py_append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

PyObject *kw_py_list(const void *items, size_t count, size_t size,
                     PyObject *(*convert)(const void *item)) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        kw_py_append(&list, convert((const char *)items + i * size));
    return list;
}

static PyObject *from_name(const void *name) {
    return kw_py_text(*(const char *const *)name);
}

PyObject *kw_py_names(kw_names names) {
    PyObject *list = kw_py_list(names.items, names.count, sizeof *names.items, from_name);
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

void kw_py_strings_release(kw_py_strings *strings) {
    PyMem_Free((void *)strings->names.items);
    Py_XDECREF(strings->owner);
    *strings = (kw_py_strings){0};
}

static bool is_one_string(PyObject *object) {
    return PyUnicode_Check(object) || PyBytes_Check(object) ||
           (!PyList_Check(object) && !PyTuple_Check(object) &&
            PyObject_HasAttrString(object, "__fspath__"));
}

int kw_py_read_strings(PyObject *object, void *address) {
    kw_py_strings *strings = address;
    if (!object) { /* a later argument was refused */
        kw_py_strings_release(strings);
        return 0;
    }
    PyObject *list = is_one_string(object) ? Py_BuildValue("[O]", object) : PySequence_List(object);
    if (!list)
        return 0;
    size_t count = PyList_Size(list);
    const char **items = PyMem_Calloc(count, sizeof *items);
    *strings = (kw_py_strings){{items, count}, list};
    bool read = items != NULL;
    if (!read)
        PyErr_NoMemory();
    for (size_t i = 0; read && i < count; i++) {
        PyObject *bytes;
        if ((read = PyUnicode_FSConverter(PyList_GetItem(list, i), &bytes))) {
            items[i] = PyBytes_AsString(bytes);
            PyList_SetItem(list, i, bytes);
        }
    }
    if (!read)
        kw_py_strings_release(strings);
    return read ? Py_CLEANUP_SUPPORTED : 0;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "kernwright._core", .m_size = -1,
                                 .m_methods =
                                     (PyMethodDef[]){{"printable", printable, METH_O}, {0}}};

PyMODINIT_FUNC PyInit__core(void); /* NOLINT(bugprone-reserved-identifier): Python's name */

PyMODINIT_FUNC PyInit__core(void) {
    int (*const parts[])(PyObject *) = {
        kw_py_add_module,  kw_py_add_options,   kw_py_add_target,   kw_py_add_tools,
        kw_py_add_verify,  kw_py_add_simulator, kw_py_add_analysis, kw_py_add_device,
        kw_py_add_explain, kw_py_add_blocks,    kw_py_add_tuning,   kw_py_add_dlpack,
    };
    PyObject *core = PyModule_Create(&definition);
    if (core && PyModule_AddStringConstant(core, "version", kw_version()) < 0)
        Py_CLEAR(core);
    for (size_t i = 0; core && i < Py_ARRAY_LENGTH(parts); i++)
        if (parts[i](core) < 0)
            Py_CLEAR(core);
    return core;
}
