/* <kernwright/device.h>. A DeviceArray is a dense NumPy array that no one else can see, whose copy
 * on the device is the one that counts. */
#include "core.h"

#include <kernwright/device.h>

typedef struct device_array {
    PyObject ob_base;
    PyObject *host;
    void *data;
} device_array;

static PyTypeObject *array_type;

static PyObject *array_numpy(device_array *self, PyObject *Py_UNUSED(nothing)) {
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_device_fetch(self->data));
    return error ? kw_py_raise(error) : PyObject_CallMethod(self->host, "copy", NULL);
}

/* NumPy's protocol. NumPy itself converts to the dtype that it asked for. */
static PyObject *array_as_array(device_array *self, PyObject *Py_UNUSED(arguments),
                                PyObject *keywords) {
    if (keywords && PyDict_GetItemString(keywords, "copy") == Py_False)
        return PyErr_Format(PyExc_ValueError, "an array on a device cannot be read without a copy");
    return array_numpy(self, NULL);
}

static PyObject *array_get(device_array *self, void *name) {
    return PyObject_GetAttrString(self->host, name);
}

static void array_dealloc(device_array *self) {
    KW_PY_UNLOCKED(kw_device_forget(self->data));
    Py_DECREF(self->host);
    kw_py_free(&self->ob_base);
}

static PyMethodDef array_methods[] = {
    {"numpy", KW_PY_METHOD(array_numpy), METH_NOARGS, "A copy on the host."},
    {"__array__", KW_PY_METHOD(array_as_array), METH_VARARGS | METH_KEYWORDS},
    {0},
};

static PyGetSetDef array_properties[] = {
    {"shape", (getter)array_get, .closure = "shape"},
    {"dtype", (getter)array_get, .closure = "dtype"},
    {0},
};

static PyType_Slot array_slots[] = {
    {Py_tp_doc,
     "An array that stays on a Vulkan device. A call that takes one leaves its results there."},
    {Py_tp_dealloc, array_dealloc},
    {Py_tp_methods, array_methods},
    {Py_tp_getset, array_properties},
    {0},
};

static PyType_Spec array_spec = {"kernwright.DeviceArray", sizeof(device_array),
                                 .flags = KW_PY_TYPE_FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                 .slots = array_slots};

PyObject *kw_py_wrap_kept(PyObject *host, void *data) {
    device_array *self = host ? PyObject_New(device_array, array_type) : NULL;
    if (self) {
        *self = (device_array){self->ob_base, host, data};
    } else {
        kw_device_forget(data);
        Py_XDECREF(host);
    }
    return (PyObject *)self;
}

PyObject *kw_py_unwrap_kept(PyObject *object) {
    return Py_IS_TYPE(object, array_type) ? ((device_array *)object)->host : NULL;
}

static PyObject *keep(PyObject *Py_UNUSED(core), PyObject *arguments) {
    PyObject *host;
    const char *device;
    unsigned long long address, size;
    if (!PyArg_ParseTuple(arguments, "OKKs", &host, &address, &size, &device))
        return NULL;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_device_keep(device, (void *)address, size));
    return error ? kw_py_raise(error) : kw_py_wrap_kept(Py_NewRef(host), (void *)address);
}

static PyObject *from_device(const void *item) {
    const kw_device_info *device = item;
    return Py_BuildValue("(NNsNssKK)", PyUnicode_FromFormat("vulkan:%u", device->index),
                         kw_py_text(device->name), device->kind, PyBool_FromLong(device->preferred),
                         device->version, device->types, device->memory, device->max_array);
}

static PyObject *list_devices(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(nothing)) {
    kw_device_info *devices;
    size_t count;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_device_list(&devices, &count));
    if (error)
        return kw_py_raise(error);
    PyObject *list = kw_py_list(devices, count, sizeof *devices, from_device);
    free(devices);
    return list;
}

static PyObject *read_usage(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(none)) {
    kw_device_usage usage;
    KW_PY_UNLOCKED(usage = kw_device_read_usage());
    return Py_BuildValue("(KKKKK)", usage.launches, usage.bytes_to_device, usage.bytes_from_device,
                         usage.submits, usage.recordings);
}

int kw_py_add_device(PyObject *core) {
    static PyMethodDef functions[] = {{"keep", keep, METH_VARARGS},
                                      {"list_devices", list_devices, METH_NOARGS},
                                      {"read_usage", read_usage, METH_NOARGS},
                                      {0}};
    return kw_py_add_type(core, &array_spec, &array_type) < 0
               ? -1
               : PyModule_AddFunctions(core, functions);
}
