/* Keyword arguments to kw_module_options. */
#include "core.h"

static int read_level(PyObject *object, void *level) {
    static const char levels[] = "0123sz";
    if (object == Py_None)
        return 1;
    PyObject *string = PyObject_Str(object);
    const char *text = string ? PyUnicode_AsUTF8(string) : NULL;
    const char *found = text && strlen(text) == 1 ? strchr(levels, text[0]) : NULL;
    if (found)
        *(kw_level *)level = KW_O0 + (found - levels);
    else if (text)
        kw_py_raise(kw_error_create(KW_ERROR_USAGE, "level is %s, not 0 to 3, 's' or 'z'", text));
    Py_XDECREF(string);
    return found != NULL;
}

static int read_threads(PyObject *object, void *threads) {
    long count = object == Py_None ? 0 : PyLong_AsLong(object);
    if ((count < 0 || count > INT_MAX) && !PyErr_Occurred())
        kw_py_raise(kw_error_create(KW_ERROR_USAGE, "%ld is not a number of threads", count));
    *(unsigned *)threads = count;
    return !PyErr_Occurred();
}

static int read_timeout(PyObject *object, void *seconds) {
    *(double *)seconds = object == Py_None ? 0 : PyFloat_AsDouble(object);
    return !PyErr_Occurred();
}

/* `addresses` maps names to ints. */
static bool read_symbols(PyObject *addresses, kw_py_options *options) {
    if (!kw_py_read_strings(addresses, &options->symbol_names))
        return false;
    kw_names names = options->symbol_names.names;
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

/* Runs Python's signal handlers, and leaves what they raise for kw_py_raise to pass on. */
static bool is_interrupted(void *Py_UNUSED(context)) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return raised;
}

bool kw_py_read_options(PyObject *keywords, kw_py_options *options) {
    static char *names[] = {"entries",      "level",   "passes",    "target",      "device",
                            "llvm_options", "check",   "fast_math", "plain_loops", "libraries",
                            "symbols",      "threads", "cache",     "unchecked",   "timeout",
                            "interpret",    NULL};
    *options = (kw_py_options){0};
    kw_compile_options *compile = &options->c.compile;
    int check = 0, fast_math = 0, plain_loops = 0, cache = 1, unchecked = 0, interpret = 0;
    PyObject *addresses = NULL, *nothing = PyTuple_New(0);
    bool read = PyArg_ParseTupleAndKeywords(
        nothing, keywords, "|$O&O&zzzO&pppO&O!O&ppO&p:compile", names, kw_py_read_strings,
        &options->entries, read_level, &compile->level, &compile->passes, &compile->target,
        &compile->device, kw_py_read_strings, &options->llvm_options, &check, &fast_math,
        &plain_loops, kw_py_read_strings, &options->libraries, &PyDict_Type, &addresses,
        read_threads, &options->c.threads, &cache, &unchecked, read_timeout, &options->c.timeout,
        &interpret);
    Py_DECREF(nothing);
    if (!read || (addresses && !read_symbols(addresses, options))) {
        kw_py_options_release(options);
        return false;
    }
    compile->entries = options->entries.names;
    compile->llvm_options = options->llvm_options.names;
    compile->check = check;
    compile->fast_math = fast_math;
    compile->plain_loops = plain_loops;
    compile->unchecked = unchecked;
    options->c.libraries = options->libraries.names;
    options->c.interpret = interpret;
    options->c.no_cache = !cache;
    options->c.gives_up = is_interrupted;
    return true;
}

void kw_py_options_release(kw_py_options *options) {
    kw_py_strings_release(&options->entries);
    kw_py_strings_release(&options->llvm_options);
    kw_py_strings_release(&options->libraries);
    kw_py_strings_release(&options->symbol_names);
    PyMem_Free((void *)options->c.symbols);
}
