/* Compiling without loading, exporting, timing, profiling and the built-in listeners. */
#include "core.h"

#include <kernwright/bench.h>
#include <kernwright/export.h>
#include <kernwright/fault.h>
#include <kernwright/profile.h>

/* Reads (bytes, name, text, options), which both ways of compiling without loading take. */
static bool read_job(PyObject *arguments, kw_source *source, const char **text,
                     kw_py_options *options) {
    Py_ssize_t size;
    PyObject *keywords;
    if (!PyArg_ParseTuple(arguments, "y#yyO!", &source->bytes.data, &size, &source->name, text,
                          &PyDict_Type, &keywords))
        return false;
    source->bytes.size = size;
    return kw_py_read_options(keywords, options);
}

static PyObject *emit(PyObject *Py_UNUSED(core), PyObject *arguments) {
    kw_source source = {0};
    const char *stage;
    kw_py_options options;
    if (!read_job(arguments, &source, &stage, &options))
        return NULL;
    char *bytes;
    size_t size;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_compile(source, &options.c, stage, &bytes, &size));
    kw_py_options_release(&options);
    if (error)
        return kw_py_raise(error);
    PyObject *result = PyBytes_FromStringAndSize(bytes, size);
    free(bytes);
    return result;
}

static PyObject *export(PyObject *Py_UNUSED(core), PyObject *arguments) {
    kw_source source = {0};
    const char *path;
    kw_py_options options;
    if (!read_job(arguments, &source, &path, &options))
        return NULL;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_export(source, &options.c, path));
    kw_py_options_release(&options);
    return error ? kw_py_raise(error) : Py_NewRef(Py_None);
}

static PyObject *bench(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_py_callee callee;
    PyObject *objects;
    kw_bench_options options = {0};
    kw_py_arguments arguments;
    if (!PyArg_ParseTuple(tuple, "O&O!dK", kw_py_read_function, &callee, &PyTuple_Type, &objects,
                          &options.seconds, &options.samples) ||
        !kw_py_read_tuple(&callee, objects, &arguments))
        return NULL;
    kw_timing timing;
    kw_error *error = arguments.on_device ? kw_device_keep_results(true) : NULL;
    if (!error)
        KW_PY_UNLOCKED(error = kw_function_bench(callee.function, arguments.values, arguments.count,
                                                 &options, &timing));
    if (arguments.on_device)
        kw_error_destroy(kw_device_keep_results(false));
    kw_py_arguments_release(&arguments);
    return error ? kw_py_raise(error)
                 : Py_BuildValue("(dddddKKddd)", timing.min_seconds, timing.median_seconds,
                                 timing.mean_seconds, timing.max_seconds, timing.spread,
                                 timing.samples, timing.calls, timing.device.device_seconds,
                                 timing.device.transfer_seconds, timing.device.submit_seconds);
}

static PyObject *from_hotspot(const void *item) {
    const kw_hotspot *hotspot = item;
    kw_location at = hotspot->origin.location;
    return Py_BuildValue("(dKNNIIKN)", hotspot->share, hotspot->samples,
                         kw_py_text(hotspot->origin.function), kw_py_text(at.file), at.line,
                         at.column, (unsigned long long)hotspot->address,
                         kw_py_text(hotspot->stack));
}

static PyObject *from_hotspots(kw_hotspots hotspots) {
    return kw_py_list(hotspots.items, hotspots.count, sizeof *hotspots.items, from_hotspot);
}

static PyObject *profile(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_py_callee callee;
    PyObject *objects;
    kw_profile_options options = {0};
    kw_py_arguments arguments;
    if (!PyArg_ParseTuple(tuple, "O&O!dI", kw_py_read_function, &callee, &PyTuple_Type, &objects,
                          &options.seconds, &options.frequency) ||
        !kw_py_read_tuple(&callee, objects, &arguments))
        return NULL;
    kw_profile *found;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_function_profile(callee.function, arguments.values, arguments.count,
                                               &options, &found));
    kw_py_arguments_release(&arguments);
    if (error)
        return kw_py_raise(error);
    char *layers = kw_layers_json(&found->layers), *table = kw_layers_text(&found->layers, 0);
    PyObject *result =
        Py_BuildValue("(NNNKKdNN)", from_hotspots(found->lines), from_hotspots(found->instructions),
                      from_hotspots(found->stacks), found->samples, found->calls,
                      found->seconds_per_call, kw_py_text(layers), kw_py_text(table));
    free(layers);
    free(table);
    kw_profile_destroy(found);
    return result;
}

static PyObject *listen(PyObject *Py_UNUSED(core), PyObject *argument) {
    const char *names;
    if (!PyArg_Parse(argument, "s", &names))
        return NULL;
    kw_error *error = kw_listen(names);
    return error ? kw_py_raise(error) : Py_NewRef(Py_None);
}

static PyObject *report_faults(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(nothing)) {
    kw_faults_catch(NULL, NULL);
    Py_RETURN_NONE;
}

int kw_py_add_tools(PyObject *core) {
    static PyMethodDef functions[] = {{"emit", emit, METH_VARARGS},
                                      {"export", export, METH_VARARGS},
                                      {"bench", bench, METH_VARARGS},
                                      {"profile", profile, METH_VARARGS},
                                      {"listen", listen, METH_O},
                                      {"report_faults", report_faults, METH_NOARGS},
                                      {0}};
    return PyModule_AddFunctions(core, functions);
}
