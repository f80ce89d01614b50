/* Explanations. Python reads their figures from the JSON, so each is named in one place. */
#include "core.h"

#include <kernwright/program.h>

static const char capsule_name[] = "kernwright.explanation";

static void destroy(PyObject *capsule) {
    kw_explanation_destroy(PyCapsule_GetPointer(capsule, capsule_name));
}

void kw_py_report_progress(void *callback, size_t done, size_t total) {
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(callback, "nn", (Py_ssize_t)done, (Py_ssize_t)total));
    PyGILState_Release(state);
}

bool kw_py_read_call(PyObject *call, kw_py_arguments *arguments) {
    kw_py_callee callee;
    PyObject *objects;
    return PyArg_ParseTuple(call, "O&O!", kw_py_read_function, &callee, &PyTuple_Type, &objects) &&
           kw_py_read_tuple(&callee, objects, arguments);
}

/* `call` may be None. */
static PyObject *explain_call(kw_source source, kw_explain_options *options, PyObject *call) {
    kw_py_arguments arguments = {0};
    if (call != Py_None && !kw_py_read_call(call, &arguments))
        return NULL;
    options->arguments = arguments.values;
    options->argument_count = arguments.count;
    kw_explanation *explanation;
    kw_error *error;
    KW_PY_UNLOCKED(error = kw_explain(source, options, &explanation));
    if (call != Py_None)
        kw_py_arguments_release(&arguments);
    options->arguments = NULL;
    if (!PyErr_Occurred())
        return error ? kw_py_raise(error) : PyCapsule_New(explanation, capsule_name, destroy);
    kw_error_destroy(error);
    kw_explanation_destroy(explanation);
    return NULL;
}

static PyObject *explain(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_source source;
    Py_ssize_t size;
    PyObject *keywords, *call, *progress, *result = NULL;
    kw_py_strings targets = {0}, inputs = {0};
    kw_py_options shared;
    kw_explain_options options = {0};
    int run;
    if (!PyArg_ParseTuple(tuple, "y#yO!O&O&OpdO", &source.bytes.data, &size, &source.name,
                          &PyDict_Type, &keywords, kw_py_read_strings, &targets, kw_py_read_strings,
                          &inputs, &call, &run, &options.seconds, &progress))
        return NULL;
    source.bytes.size = size;
    if (kw_py_read_options(keywords, &shared)) {
        options.module = shared.c;
        options.targets = targets.names;
        options.inputs = inputs.names;
        options.no_run = !run;
        options.on_progress = progress == Py_None ? NULL : kw_py_report_progress;
        options.context = progress;
        result = explain_call(source, &options, call);
        kw_py_options_release(&shared);
    }
    kw_py_strings_release(&targets);
    kw_py_strings_release(&inputs);
    return result;
}

/* An exception, such as KeyboardInterrupt, ends the recording and is raised afterwards. */
static bool is_interrupted(void *Py_UNUSED(context), double Py_UNUSED(seconds)) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool interrupted = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return interrupted;
}

static kw_error *record(kw_names words, int process, const char *path, double seconds,
                        kw_recording **recording) {
    kw_record_options options = {seconds, .gives_up = is_interrupted};
    if (path)
        return kw_recording_read(path, recording);
    if (process)
        return kw_record_process(process, &options, recording);
    char **command = calloc(words.count + 1, sizeof *command);
    for (size_t i = 0; command && i < words.count; i++)
        command[i] = (char *)words.items[i];
    kw_error *error = kw_record_program(command, &options, recording);
    free(command);
    return error;
}

static PyObject *explain_program(PyObject *Py_UNUSED(core), PyObject *tuple) {
    kw_py_strings command = {0}, targets = {0};
    const char *path;
    Py_ssize_t size;
    double seconds;
    int process;
    if (!PyArg_ParseTuple(tuple, "O&iz#O&d", kw_py_read_strings, &command, &process, &path, &size,
                          kw_py_read_strings, &targets, &seconds))
        return NULL;
    kw_recording *recording;
    kw_explanation *explanation = NULL;
    kw_error *error;
    KW_PY_UNLOCKED(error = record(command.names, process, path, seconds, &recording));
    if (!error && !PyErr_Occurred())
        KW_PY_UNLOCKED(error = kw_explain_recording(recording,
                                                    &(kw_explain_options){.targets = targets.names},
                                                    &explanation));
    kw_recording_destroy(recording);
    kw_py_strings_release(&command);
    kw_py_strings_release(&targets);
    if (!PyErr_Occurred())
        return error ? kw_py_raise(error) : PyCapsule_New(explanation, capsule_name, destroy);
    kw_error_destroy(error);
    return NULL;
}

static PyObject *render(PyObject *Py_UNUSED(core), PyObject *tuple) {
    PyObject *capsule;
    const char *form;
    int colour = 0, assembly = 0;
    kw_text_style style = {0};
    if (!PyArg_ParseTuple(tuple, "Os|pInp", &capsule, &form, &colour, &style.columns, &style.loops,
                          &assembly))
        return NULL;
    const kw_explanation *explanation = PyCapsule_GetPointer(capsule, capsule_name);
    if (!explanation)
        return NULL;
    style.colour = colour;
    style.assembly = assembly;
    char *text = strcmp(form, "json") == 0   ? kw_explanation_json(explanation)
                 : strcmp(form, "html") == 0 ? kw_explanation_html(explanation)
                                             : kw_explanation_text(explanation, &style);
    PyObject *result = kw_py_text(text);
    free(text);
    return result;
}

int kw_py_add_explain(PyObject *core) {
    static PyMethodDef functions[] = {{"explain", explain, METH_VARARGS},
                                      {"explain_program", explain_program, METH_VARARGS},
                                      {"render_explanation", render, METH_VARARGS},
                                      {0}};
    return PyModule_AddFunctions(core, functions);
}
