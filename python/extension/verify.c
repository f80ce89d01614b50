/* <kernwright/verify.h> */
#include "core.h"

#include <kernwright/verify.h>

static PyObject *from_argument(const void *item) {
    kw_value copy = *(const kw_value *)item;
    kw_error *error = copy.kind == KW_VALUE_ARRAY ? kw_array_clone(&copy.array, &copy.array) : NULL;
    return error ? kw_py_raise(error) : kw_py_from_value(&copy, false);
}

static PyObject *from_index(const void *item) {
    return PyLong_FromLongLong(*(const int64_t *)item);
}

static PyObject *from_verdict(const kw_verdict *verdict, size_t argument_count) {
    return Py_BuildValue("(NNnnNNNNN)", PyBool_FromLong(verdict->agrees),
                         kw_py_text(verdict->report), verdict->calls, verdict->numbers,
                         kw_py_list(verdict->arguments, verdict->arguments ? argument_count : 0,
                                    sizeof(kw_value), from_argument),
                         kw_py_text(verdict->output),
                         kw_py_list(verdict->element, verdict->rank, sizeof(int64_t), from_index),
                         kw_py_location(verdict->location), kw_py_text(verdict->step));
}

static PyObject *judge(const kw_py_callee *callee, kw_source source, PyObject *objects,
                       kw_verify_options *options) {
    /* The signature is cut to the arguments that are given. */
    size_t count = PyTuple_Size(objects);
    kw_signature given = *callee->signature;
    given.argument_count = Py_MIN(count, given.argument_count);
    kw_py_arguments arguments;
    if (!kw_py_read_tuple(&(kw_py_callee){callee->function, &given}, objects, &arguments))
        return NULL;
    options->arguments = arguments.values;
    options->argument_count = count;
    kw_verdict *verdict;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_function_verify(callee->function, source, options, &verdict));
    kw_py_arguments_release(&arguments);
    PyObject *answer =
        error ? kw_py_raise(error) : from_verdict(verdict, callee->signature->argument_count);
    kw_verdict_destroy(verdict);
    return answer;
}

static PyObject *verify(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_py_callee callee;
    kw_source source = {0};
    kw_verify_options options = {0};
    Py_ssize_t size, other_size;
    PyObject *objects, *keywords;
    kw_py_options module;
    if (!PyArg_ParseTuple(tuple, "O&(y#y)(y#y)O!KIO!", kw_py_read_function, &callee,
                          &source.bytes.data, &size, &source.name, &options.against.bytes.data,
                          &other_size, &options.against.name, &PyTuple_Type, &objects,
                          &options.seed, &options.calls, &PyDict_Type, &keywords) ||
        !kw_py_read_options(keywords, &module))
        return NULL;
    source.bytes.size = size;
    options.against.bytes.size = other_size;
    options.module = module.c;
    PyObject *answer = judge(&callee, source, objects, &options);
    kw_py_options_release(&module);
    return answer;
}

int kw_py_add_verify(PyObject *core) {
    static PyMethodDef functions[] = {{"verify", verify, METH_VARARGS}, {0}};
    return PyModule_AddFunctions(core, functions);
}
