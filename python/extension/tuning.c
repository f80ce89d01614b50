/* <kernwright/compare.h> and <kernwright/calibrate.h> */
#include "core.h"

#include <kernwright/calibrate.h>
#include <kernwright/compare.h>

/* Consumes it. */
static PyObject *from_owned(char *text) {
    PyObject *result = kw_py_text(text);
    free(text);
    return result;
}

/* `call` is None, or (function, arguments). Gives the report's text and its JSON. */
static PyObject *compare_on(const kw_source sources[KW_VERSIONS], kw_compare_options options,
                            PyObject *call, double allowed) {
    kw_py_arguments arguments = {0};
    if (call != Py_None && !kw_py_read_call(call, &arguments))
        return NULL;
    options.arguments = arguments.values;
    options.argument_count = arguments.count;
    kw_compare_report *report;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_compare(sources[KW_OLD], sources[KW_NEW], &options, &report));
    if (call != Py_None)
        kw_py_arguments_release(&arguments);
    if (error)
        return kw_py_raise(error);
    PyObject *answer = Py_BuildValue("(NN)", from_owned(kw_compare_text(report)),
                                     from_owned(kw_compare_json(report, allowed)));
    kw_compare_report_destroy(report);
    return answer;
}

static PyObject *compare(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_source sources[KW_VERSIONS], *old = &sources[KW_OLD], *new = &sources[KW_NEW];
    Py_ssize_t old_size, new_size;
    PyObject *old_keywords, *new_keywords, *call, *answer = NULL;
    kw_py_strings inputs = {0};
    kw_compare_options options = {0};
    double allowed;
    int loops;
    if (!PyArg_ParseTuple(tuple, "(y#yO!)(y#yO!)O&OKdIpd", &old->bytes.data, &old_size, &old->name,
                          &PyDict_Type, &old_keywords, &new->bytes.data, &new_size, &new->name,
                          &PyDict_Type, &new_keywords, kw_py_read_strings, &inputs, &call,
                          &options.seed, &options.timing.seconds, &options.timing.samples, &loops,
                          &allowed))
        return NULL;
    old->bytes.size = old_size;
    new->bytes.size = new_size;
    options.inputs = inputs.names;
    options.no_loops = !loops;
    kw_py_options old_module, new_module;
    if (kw_py_read_options(old_keywords, &old_module)) {
        if (kw_py_read_options(new_keywords, &new_module)) {
            options.module = old_module.c;
            options.new_module = &new_module.c;
            answer = compare_on(sources, options, call, allowed);
            kw_py_options_release(&new_module);
        }
        kw_py_options_release(&old_module);
    }
    kw_py_strings_release(&inputs);
    return answer;
}

static PyObject *calibrate(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_calibrate_options options = {0};
    PyObject *progress;
    if (!PyArg_ParseTuple(tuple, "zO", &options.forms, &progress))
        return NULL;
    options.on_progress = progress == Py_None ? NULL : kw_py_report_progress;
    options.context = progress;
    kw_calibration_result result;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_calibrate(&options, &result));
    if (error)
        return kw_py_raise(error);
    PyObject *answer = PyErr_Occurred() ? NULL
                                        : Py_BuildValue("(snd)", result.table,
                                                        (Py_ssize_t)result.forms, result.disturbed);
    free(result.table);
    return answer;
}

static PyObject *store_calibration(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_source table;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(tuple, "y#y", &table.bytes.data, &size, &table.name))
        return NULL;
    table.bytes.size = size;
    char *path;
    kw_error *error = kw_calibration_store(table, &path);
    return error ? kw_py_raise(error) : from_owned(path);
}

int kw_py_add_tuning(PyObject *core) {
    static PyMethodDef functions[] = {{"compare", compare, METH_VARARGS},
                                      {"calibrate", calibrate, METH_VARARGS},
                                      {"store_calibration", store_calibration, METH_VARARGS},
                                      {0}};
    return PyModule_AddFunctions(core, functions);
}
