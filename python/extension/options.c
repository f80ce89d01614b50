/* Keyword arguments to kw_module_options, by the table in format/options.c. */
#include "core.h"

#include "base/status_line.h"
#include "format/options.h"

static bool refuse_type(const kw_option *option, const char *wanted, PyObject *object) {
    PyErr_Format(PyExc_TypeError, "compile() argument '%s' must be %s, not %s", option->keyword,
                 wanted, object == Py_None ? "None" : kw_py_name_type(Py_TYPE(object)).text);
    return false;
}

static bool read_switch(PyObject *object, bool negated, bool *field) {
    int is_true = PyObject_IsTrue(object);
    *field = is_true != negated;
    return is_true >= 0;
}

static bool read_level(PyObject *object, kw_level *level) {
    static const char levels[] = "0123sz";
    if (object == Py_None)
        return true;
    PyObject *string = PyObject_Str(object);
    const char *text = string ? PyUnicode_AsUTF8AndSize(string, NULL) : NULL;
    const char *found = text && strlen(text) == 1 ? strchr(levels, text[0]) : NULL;
    if (found)
        *level = KW_O0 + (found - levels);
    else if (text)
        kw_py_raise(kw_error_create(KW_ERROR_USAGE, "level is %s, not 0 to 3, 's' or 'z'", text));
    Py_XDECREF(string);
    return found != NULL;
}

static bool read_text(const kw_option *option, PyObject *object, const char **text) {
    if (object != Py_None && !PyUnicode_Check(object))
        return refuse_type(option, "str or None", object);
    return PyArg_Parse(object, "z", text);
}

static bool read_list(PyObject *object, kw_py_options *options, kw_names *names) {
    kw_py_strings list = {0};
    if (!kw_py_read_strings(object, &list))
        return false;
    kw_vec_push(&options->lists, list);
    *names = list.names;
    return true;
}

static bool read_threads(PyObject *object, unsigned *threads) {
    long count = object == Py_None ? 0 : PyLong_AsLong(object);
    if ((count < 0 || count > INT_MAX) && !PyErr_Occurred())
        kw_py_raise(kw_error_create(KW_ERROR_USAGE, "%ld is not a number of threads", count));
    *threads = count;
    return !PyErr_Occurred();
}

static bool read_seconds(PyObject *object, double *seconds) {
    *seconds = object == Py_None ? 0 : PyFloat_AsDouble(object);
    return !PyErr_Occurred();
}

/* `addresses` maps names to ints. */
static bool read_symbols(const kw_option *option, PyObject *addresses, kw_py_options *options) {
    if (!PyDict_Check(addresses))
        return refuse_type(option, "dict", addresses);
    kw_names names;
    if (!read_list(addresses, options, &names))
        return false;
    kw_symbol *symbols = PyMem_Calloc(names.count, sizeof *symbols);
    if (!(options->c.symbols = symbols))
        return PyErr_NoMemory();
    PyObject *address;
    for (Py_ssize_t cursor = 0; options->c.symbol_count < names.count && !PyErr_Occurred() &&
                                PyDict_Next(addresses, &cursor, NULL, &address);) {
        size_t i = options->c.symbol_count++;
        symbols[i] = (kw_symbol){names.items[i], PyLong_AsVoidPtr(address)};
    }
    return !PyErr_Occurred();
}

static bool read_weight(PyObject *name, PyObject *object, kw_py_options *options,
                        kw_weight *weight) {
    if (!PyArg_Parse(name, "s;the name of a weight must be a str", &weight->name))
        return false;
    PyObject *keeper = kw_py_borrow_array(object, &weight->array), *kind, *reason, *traceback;
    bool read = keeper && PyDict_SetItem(options->borrowed, name, keeper) == 0;
    Py_XDECREF(keeper);
    if (read ||
        !(PyErr_ExceptionMatches(PyExc_TypeError) || PyErr_ExceptionMatches(PyExc_BufferError)))
        return read;
    PyErr_Fetch(&kind, &reason, &traceback);
    PyObject *text = PyObject_Str(reason);
    if (text && PyUnicode_AsUTF8AndSize(text, NULL))
        kw_py_raise(kw_error_create(KW_ERROR_ARGUMENT, "weight '%s' cannot take this %s: %s",
                                    weight->name, kw_py_name_type(Py_TYPE(object)).text,
                                    PyUnicode_AsUTF8AndSize(text, NULL)));
    Py_XDECREF(text);
    Py_XDECREF(kind);
    Py_XDECREF(reason);
    Py_XDECREF(traceback);
    return false;
}

/* From the paths, the dict of arrays and the bytes that module.py makes of the keyword. */
static bool read_weights(PyObject *parts, kw_py_options *options) {
    kw_weights *weights = &options->c.weights;
    PyObject *files, *arrays, *saved, *name, *object;
    if (!PyArg_ParseTuple(parts, "OO!S", &files, &PyDict_Type, &arrays, &saved) ||
        !read_list(files, options, &weights->files) ||
        !(options->borrowed = Py_BuildValue("{NO}", PyLong_FromVoidPtr(saved), saved)))
        return false;
    weights->saved = (kw_span){PyBytes_AsString(saved), PyBytes_Size(saved)};
    size_t count = PyDict_Size(arrays);
    kw_weight *each = PyMem_Calloc(count, sizeof *each);
    if (!(weights->arrays = each))
        return PyErr_NoMemory();
    for (Py_ssize_t cursor = 0;
         weights->array_count < count && PyDict_Next(arrays, &cursor, &name, &object);)
        if (!read_weight(name, object, options, &each[weights->array_count++]))
            return false;
    return true;
}

static bool read_option(const kw_option *option, PyObject *object, kw_py_options *options) {
    void *field = (char *)&options->c + option->offset;
    switch (option->kind) {
    case KW_OPTION_SWITCH:
        return read_switch(object, false, field);
    case KW_OPTION_OPT_OUT:
        return read_switch(object, true, field);
    case KW_OPTION_LEVEL:
        return read_level(object, field);
    case KW_OPTION_TEXT:
        return read_text(option, object, field);
    case KW_OPTION_LIST:
    case KW_OPTION_FUNCTIONS:
    case KW_OPTION_PATHS:
        return read_list(object, options, field);
    case KW_OPTION_THREADS:
        return read_threads(object, field);
    case KW_OPTION_SECONDS:
        return read_seconds(object, field);
    case KW_OPTION_SYMBOLS:
        return read_symbols(option, object, options);
    case KW_OPTION_WEIGHTS:
        return read_weights(object, options);
    }
    Py_UNREACHABLE();
}

static bool read_keyword(PyObject *keyword, PyObject *object, kw_py_options *options) {
    KW_EACH (option, &kw_options)
        if (option->keyword && PyUnicode_CompareWithASCIIString(keyword, option->keyword) == 0)
            return read_option(option, object, options);
    PyErr_Format(PyExc_TypeError, "'%U' is an invalid keyword argument for compile()", keyword);
    return false;
}

/* Runs Python's signal handlers, and leaves what they raise for kw_py_raise to pass on. */
static bool is_interrupted(void *Py_UNUSED(context)) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return raised;
}

bool kw_py_read_options(PyObject *keywords, kw_py_options *options) {
    *options =
        (kw_py_options){.c.gives_up = is_interrupted,
                        .c.shows_progress = kw_has_status_line() ? kw_show_status_line : NULL};
    bool read = PyArg_ValidateKeywordArguments(keywords);
    PyObject *keyword, *object;
    for (Py_ssize_t cursor = 0; read && PyDict_Next(keywords, &cursor, &keyword, &object);)
        read = read_keyword(keyword, object, options);
    if (!read)
        kw_py_options_release(options);
    return read;
}

void kw_py_options_release(kw_py_options *options) {
    KW_EACH (list, &options->lists)
        kw_py_strings_release(list);
    kw_vec_destroy(&options->lists);
    PyMem_Free((void *)options->c.symbols);
    PyMem_Free((void *)options->c.weights.arrays);
    Py_XDECREF(options->borrowed);
}

/* `list_options` has the keywords that take one name or several. */
int kw_py_add_options(PyObject *core) {
    PyObject *keywords = PyList_New(0);
    KW_EACH (option, &kw_options)
        if (keywords && option->keyword && kw_option_is_list(option))
            kw_py_append(&keywords, kw_py_text(option->keyword));
    int status = PyModule_AddObjectRef(core, "list_options", keywords);
    Py_XDECREF(keywords);
    return status;
}
