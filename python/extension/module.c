/* <kernwright/module.h>: Code is a loaded module, and Function is one of its entries. A function
 * keeps its code alive and nothing points back, so code is unloaded once it is unreachable. */
#include "core.h"

#include <kernwright/device.h>
#include <kernwright/listener.h>
#include <kernwright/stop.h>

#include <signal.h>
#include <structmember.h>

/* The stable ABI has vectorcall from 3.12 on. Python 3.11 has the same protocol and numbers, and
 * only keeps their names from the limited API. Without it, each call would make a tuple. */
#define HAS_VECTORCALL (1U << 11)
#define VECTORCALL_COUNT_MASK (SIZE_MAX >> 1)

typedef struct code_object {
    PyObject ob_base;
    kw_module *module;
    PyObject *borrowed; /* as in kw_py_options */
} code_object;

typedef struct function_object {
    PyObject ob_base;
    PyObject *(*call)(PyObject *callable, PyObject *const *objects, size_t flagged_count,
                      PyObject *keywords);
    PyObject *code;
    kw_py_callee callee;
} function_object;

static PyTypeObject *function_type;

static PyObject *from_results(kw_value *results, size_t count, bool kept) {
    if (count <= 1)
        return count ? kw_py_from_value(results, kept) : Py_NewRef(Py_None);
    PyObject *tuple = PyTuple_New(count);
    for (size_t i = 0; i < count; i++) {
        if (!tuple) {
            if (kept && results[i].kind == KW_VALUE_ARRAY)
                kw_device_forget(results[i].array.data);
            kw_value_destroy(&results[i]);
            continue;
        }
        PyObject *item = kw_py_from_value(&results[i], kept);
        if (item)
            PyTuple_SetItem(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static kw_error *call(const kw_py_callee *callee, const kw_py_arguments *arguments,
                      kw_value *results) {
    kw_error *error = arguments->on_device ? kw_device_keep_results(true) : NULL;
    if (error)
        return error;
    error = kw_function_call(callee->function, arguments->values, arguments->count, results,
                             callee->signature->result_count);
    if (arguments->on_device)
        kw_error_destroy(kw_device_keep_results(false));
    return error;
}

/* The GIL is released for every call. No one can tell a short call from a long one beforehand, and
 * a kernel's threads may call back into Python. */
__attribute__((always_inline)) static inline PyObject *
call_without_keywords(const function_object *self, PyObject *const *objects, size_t object_count) {
    kw_py_arguments arguments;
    if (!kw_py_read_arguments(&self->callee, objects, object_count, &arguments))
        return NULL;

    size_t count = self->callee.signature->result_count;
    kw_value few[KW_PY_FEW_VALUES];
    kw_value *results = count <= KW_PY_FEW_VALUES ? few : PyMem_New(kw_value, count);
    kw_error *error = NULL;
    if (results)
        KW_PY_UNLOCKED(error = call(&self->callee, &arguments, results));
    kw_py_arguments_release(&arguments);
    PyObject *answer = !results ? PyErr_NoMemory()
                       : error  ? kw_py_raise(error)
                                : from_results(results, count, arguments.on_device);
    if (results != few)
        PyMem_Free(results);
    return answer;
}

static PyObject *call_with_timeout(const function_object *self, PyObject *const *objects,
                                   size_t count, PyObject *timeout) {
    double seconds = PyFloat_AsDouble(timeout);
    if (!(seconds > 0))
        return kw_py_raise(kw_error_create(
            KW_ERROR_USAGE, "timeout is %g, not a number of seconds above 0", seconds));
    kw_stopper *stopper = kw_stopper_create(), *outer = kw_stopper_bind(stopper);
    kw_stopper_stop_after(stopper, seconds);
    PyObject *answer = call_without_keywords(self, objects, count);
    kw_stopper_destroy(kw_stopper_bind(outer));
    return answer;
}

static PyObject *function_call(PyObject *callable, PyObject *const *objects, size_t flagged_count,
                               PyObject *keywords) {
    const function_object *self = (function_object *)callable;
    size_t count = flagged_count & VECTORCALL_COUNT_MASK;
    if (!keywords || PyTuple_Size(keywords) == 0)
        return call_without_keywords(self, objects, count);
    if (PyTuple_Size(keywords) > 1 ||
        PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "timeout") != 0)
        return kw_py_raise(kw_error_create_at(KW_ERROR_ARGUMENT, self->callee.signature->location,
                                              "@%s takes no keyword arguments but timeout",
                                              self->callee.signature->name));
    return objects[count] == Py_None ? function_call(callable, objects, count, NULL)
                                     : call_with_timeout(self, objects, count, objects[count]);
}

static PyObject *from_type(const void *type) {
    return kw_py_text(((const kw_type *)type)->text);
}

static PyObject *function_name(function_object *self, void *Py_UNUSED(closure)) {
    return kw_py_text(self->callee.signature->name);
}

static PyObject *function_arguments(function_object *self, void *Py_UNUSED(closure)) {
    return kw_py_list(self->callee.signature->arguments, self->callee.signature->argument_count,
                      sizeof(kw_type), from_type);
}

static PyObject *function_results(function_object *self, void *Py_UNUSED(closure)) {
    return kw_py_list(self->callee.signature->results, self->callee.signature->result_count,
                      sizeof(kw_type), from_type);
}

static PyObject *function_address(function_object *self, void *Py_UNUSED(closure)) {
    return PyLong_FromVoidPtr(kw_function_address(self->callee.function));
}

/* Consumes the list. */
static PyObject *join_with_commas(PyObject *list) {
    PyObject *comma = list ? PyUnicode_FromString(", ") : NULL;
    PyObject *text = comma ? PyUnicode_Join(comma, list) : NULL;
    Py_XDECREF(comma);
    Py_XDECREF(list);
    return text;
}

static PyObject *function_repr(function_object *self) {
    PyObject *arguments = join_with_commas(function_arguments(self, NULL));
    PyObject *results = arguments ? join_with_commas(function_results(self, NULL)) : NULL;
    PyObject *text = results
                         ? PyUnicode_FromFormat("<kernwright.Function %s(%U) -> (%U)>",
                                                self->callee.signature->name, arguments, results)
                         : NULL;
    Py_XDECREF(arguments);
    Py_XDECREF(results);
    return kw_py_printable(text);
}

/* A function is pickled as its code and its name. */
static PyObject *function_reduce(function_object *self, PyObject *Py_UNUSED(nothing)) {
    return Py_BuildValue("N(ON)", PyObject_GetAttrString((PyObject *)Py_TYPE(self->code), "find"),
                         self->code, function_name(self, NULL));
}

static void function_dealloc(function_object *self) {
    Py_DECREF(self->code);
    kw_py_free(&self->ob_base);
}

static PyMemberDef function_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(function_object, call), READONLY},
    {0},
};

static PyMethodDef function_methods[] = {
    {"__reduce__", KW_PY_METHOD(function_reduce), METH_NOARGS},
    {0},
};

static PyGetSetDef function_properties[] = {
    {"__name__", (getter)function_name},
    {"arguments", (getter)function_arguments, .doc = "The arguments' types, as text."},
    {"results", (getter)function_results, .doc = "The results' types, as text."},
    {"address", (getter)function_address, .doc = "The unchecked function, for ctypes."},
    {0},
};

static PyType_Slot function_slots[] = {
    {Py_tp_doc, "A compiled function. A call checks its arguments, and is safe from any thread."},
    {Py_tp_members, function_members},
    {Py_tp_call, PyObject_Call}, /* which finds `call` */
    {Py_tp_dealloc, function_dealloc},
    {Py_tp_repr, function_repr},
    {Py_tp_methods, function_methods},
    {Py_tp_getset, function_properties},
    {0},
};

static PyType_Spec function_spec = {"kernwright.Function", sizeof(function_object),
                                    .flags = KW_PY_TYPE_FLAGS | HAS_VECTORCALL |
                                             Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                    .slots = function_slots};

int kw_py_read_function(PyObject *object, void *callee) {
    if (!Py_IS_TYPE(object, function_type)) {
        PyErr_Format(PyExc_TypeError, "expected a kernwright.Function, not %s",
                     kw_py_name_type(Py_TYPE(object)).text);
        return 0;
    }
    *(kw_py_callee *)callee = ((function_object *)object)->callee;
    return 1;
}

/* Consumes the error. kw_module_load does not know where its bytes came from. */
static kw_error *name_file(kw_error *error, const char *name) {
    kw_location at = error->location.file ? error->location : (kw_location){name};
    kw_error *named = kw_error_create_at(error->kind, at, "%s", error->message);
    kw_error_destroy(error);
    return named;
}

/* With None for its content, the source is the file of that name. */
static PyObject *code_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    kw_source source = {0};
    Py_ssize_t size;
    int compiled;
    PyObject *keywords;
    kw_py_options options;
    if (!PyArg_ParseTuple(arguments, "z#ypO!", &source.bytes.data, &size, &source.name, &compiled,
                          &PyDict_Type, &keywords) ||
        !kw_py_read_options(keywords, &options))
        return NULL;
    source.bytes.size = size;

    kw_module *module;
    kw_error *error;
    KW_PY_UNLOCKED(error = compiled ? kw_module_load(source.bytes, &options.c, &module)
                           : source.bytes.data
                               ? kw_module_compile(source, &options.c, &module)
                               : kw_module_compile_file(source.name, &options.c, &module));
    code_object *self = error ? NULL : (code_object *)PyType_GenericAlloc(type, 0);
    if (self)
        *self = (code_object){self->ob_base, module, Py_XNewRef(options.borrowed)};
    else if (!error)
        kw_module_destroy(module);
    kw_py_options_release(&options);
    if (error)
        return kw_py_raise(compiled ? name_file(error, source.name) : error);
    return (PyObject *)self;
}

static void code_dealloc(code_object *self) {
    KW_PY_UNLOCKED(kw_module_destroy(self->module));
    Py_XDECREF(self->borrowed);
    kw_py_free(&self->ob_base);
}

static PyObject *wrap_function(code_object *code, const kw_function *function) {
    function_object *self = PyObject_New(function_object, function_type);
    if (self)
        *self = (function_object){self->ob_base,
                                  function_call,
                                  Py_NewRef(&code->ob_base),
                                  {function, kw_function_signature(function),
                                   kw_module_describe(code->module)->uses_device}};
    return (PyObject *)self;
}

static PyObject *code_find(code_object *self, PyObject *arguments) {
    const char *name;
    const kw_function *function;
    if (!PyArg_ParseTuple(arguments, "z", &name))
        return NULL;
    kw_error *error = kw_module_find(self->module, name, &function);
    return error ? kw_py_raise(error) : wrap_function(self, function);
}

static PyObject *code_functions(code_object *self, PyObject *Py_UNUSED(nothing)) {
    PyObject *list = PyList_New(0);
    const kw_function *function;
    for (size_t i = 0; list && (function = kw_module_function(self->module, i)); i++)
        kw_py_append(&list, wrap_function(self, function));
    return list;
}

static PyObject *from_remark(const void *item) {
    const kw_remark *remark = item;
    return Py_BuildValue("(NNN)", kw_py_text(remark->text), kw_py_location(remark->location),
                         PyBool_FromLong(remark->warning));
}

static PyObject *code_describe(code_object *self, PyObject *Py_UNUSED(nothing)) {
    const kw_module_info *info = kw_module_describe(self->module);
    return Py_BuildValue(
        "(ssNNN)", info->triple, info->cpu, kw_py_names(info->features),
        kw_py_list(info->remarks, info->remark_count, sizeof(kw_remark), from_remark),
        PyBool_FromLong(info->from_cache));
}

static PyObject *code_object_bytes(code_object *self, PyObject *Py_UNUSED(nothing)) {
    char *bytes;
    size_t size;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_module_save(self->module, &bytes, &size));
    if (error)
        return kw_py_raise(error);
    PyObject *object = PyBytes_FromStringAndSize(bytes, size);
    free(bytes);
    return object;
}

static PyObject *code_describe_weights(code_object *self, PyObject *Py_UNUSED(nothing)) {
    const kw_module_info *info = kw_module_describe(self->module);
    return Py_BuildValue("(NN)", PyBool_FromLong(info->has_weights),
                         PyBytes_FromStringAndSize(info->bare_source.data, info->bare_source.size));
}

/* One thread at a time, so that `borrowed` changes in the same order as the module does. */
static PyObject *code_set_weights(code_object *self, PyObject *keywords) {
    kw_py_options options;
    if ((!self->borrowed && !(self->borrowed = PyDict_New())) ||
        !kw_py_read_options(keywords, &options))
        return NULL;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_module_set_weights(self->module, &options.c.weights));
    if (!error && options.borrowed && PyDict_Update(self->borrowed, options.borrowed) < 0)
        options.borrowed = NULL; /* a leak, since the module points into it */
    kw_py_options_release(&options);
    return error ? kw_py_raise(error) : PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *from_lines(const kw_code *code, size_t function, size_t count) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        kw_code_line line = kw_code_line_at(code, function, i);
        kw_py_append(&list, Py_BuildValue("(KnNN)", (unsigned long long)line.address, line.size,
                                          kw_py_text(line.origin.function),
                                          kw_py_location(line.origin.location)));
    }
    return list;
}

static PyObject *code_layout(code_object *self, PyObject *Py_UNUSED(nothing)) {
    const kw_code *code = kw_module_code(self->module);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < code->function_count; i++) {
        kw_code_function function = kw_code_function_at(code, i);
        kw_py_append(&list, Py_BuildValue("(NKnN)", kw_py_text(function.name),
                                          (unsigned long long)function.address, function.size,
                                          from_lines(code, i, function.line_count)));
    }
    return Py_BuildValue("(NKnN)", kw_py_text(code->name), (unsigned long long)code->base,
                         code->size, list);
}

static PyMethodDef code_methods[] = {
    {"find", KW_PY_METHOD(code_find), METH_VARARGS},
    {"functions", KW_PY_METHOD(code_functions), METH_NOARGS},
    {"describe", KW_PY_METHOD(code_describe), METH_NOARGS},
    {"layout", KW_PY_METHOD(code_layout), METH_NOARGS},
    {"object", KW_PY_METHOD(code_object_bytes), METH_NOARGS},
    {"describe_weights", KW_PY_METHOD(code_describe_weights), METH_NOARGS},
    {"set_weights", KW_PY_METHOD(code_set_weights), METH_O},
    {0},
};

static PyType_Slot code_slots[] = {
    {Py_tp_new, code_new},
    {Py_tp_dealloc, code_dealloc},
    {Py_tp_methods, code_methods},
    {0},
};

static PyType_Spec code_spec = {"kernwright._core.Code", sizeof(code_object),
                                .flags = KW_PY_TYPE_FLAGS | Py_TPFLAGS_BASETYPE,
                                .slots = code_slots};

static void raise_if_default_handler(void) {
    PyObject *signal = PyImport_ImportModule("_signal");
    PyObject *handler = signal ? PyObject_CallMethod(signal, "getsignal", "i", SIGINT) : NULL;
    PyObject *usual = handler ? PyObject_GetAttrString(signal, "default_int_handler") : NULL;
    if (usual && handler == usual)
        PyErr_SetNone(PyExc_KeyboardInterrupt);
    Py_XDECREF(usual);
    Py_XDECREF(handler);
    Py_XDECREF(signal);
}

/* Runs Python's signal handlers, and leaves what they raise for kw_py_raise to pass on. If they
 * have run already, it was in a callback of the kernel's, where ctypes drops the exception. */
static bool handler_raises(bool during_call) {
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && during_call)
        raise_if_default_handler();
    bool raised = PyErr_Occurred();
    PyGILState_Release(state);
    return raised;
}

static int stop_on_interrupt(void *Py_UNUSED(nothing)) {
    kw_stop_on_interrupt(handler_raises);
    return 0;
}

/* Like `original`, this succeeds only on the main thread. */
static PyObject *set_signal_handler(PyObject *original, PyObject *arguments) {
    PyObject *previous = PyObject_Call(original, arguments, NULL);
    if (previous)
        stop_on_interrupt(NULL);
    return previous;
}

/* signal.signal displaces the library's hook on SIGINT, as notebooks and asyncio do all the time. A
 * call cannot afford to ask the system, so the function that signal.signal calls is wrapped. */
static int follow_signal_handlers(void) {
    static PyMethodDef method = {"signal", set_signal_handler, METH_VARARGS,
                                 "Set the action for the given signal."};
    PyObject *module = PyImport_ImportModule("_signal");
    PyObject *original = module ? PyObject_GetAttrString(module, "signal") : NULL;
    PyObject *wrapper = original ? PyCFunction_New(&method, original) : NULL;
    int status = wrapper ? PyObject_SetAttrString(module, "signal", wrapper) : -1;
    Py_XDECREF(wrapper);
    Py_XDECREF(original);
    Py_XDECREF(module);
    return status;
}

int kw_py_add_module(PyObject *core) {
    Py_AddPendingCall(stop_on_interrupt, NULL); /* which runs on the main thread, as handlers do */
    if (follow_signal_handlers() < 0)
        return -1;
    return kw_py_add_type(core, &code_spec, NULL) < 0
               ? -1
               : kw_py_add_type(core, &function_spec, &function_type);
}
