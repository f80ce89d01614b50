/* <kernwright/block.h> and <kernwright/analysis.h>. A block is assembly as str, or machine code as
 * bytes. The GIL is released from reading a block to the end of its analysis. */
#include "analysis.h"

typedef struct model_object {
    PyObject ob_base;
    kw_model *model;
    kw_reader *spare; /* costly to make, so kept between calls; a call takes it while it runs */
} model_object;

typedef struct input {
    kw_span bytes;
    bool is_assembly;
} input;

static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    const kw_target *target;
    if (!PyArg_ParseTuple(arguments, "O&", kw_py_read_target, &target))
        return NULL;
    model_object *self = (model_object *)PyType_GenericAlloc(type, 0);
    kw_error *error = self ? kw_model_create(target, &self->model) : NULL;
    if (!error)
        return (PyObject *)self;
    Py_DECREF(self);
    return kw_py_raise(error);
}

static void model_dealloc(model_object *self) {
    kw_reader_destroy(self->spare);
    kw_model_destroy(self->model);
    kw_py_free(&self->ob_base);
}

/* NULL with an exception set on failure. */
static kw_reader *take_reader(model_object *self) {
    kw_reader *reader = self->spare;
    self->spare = NULL;
    kw_error *error = reader ? NULL : kw_reader_create(self->model, NULL, &reader);
    return error ? (kw_reader *)kw_py_raise(error) : reader;
}

static void return_reader(model_object *self, kw_reader *reader) {
    kw_reader_destroy(self->spare);
    self->spare = reader;
}

static int read_input(PyObject *object, void *address) {
    input *in = address;
    Py_ssize_t size = 0;
    if ((in->is_assembly = PyUnicode_Check(object)))
        in->bytes.data = PyUnicode_AsUTF8AndSize(object, &size);
    else if (PyBytes_AsStringAndSize(object, (char **)&in->bytes.data, &size) < 0)
        return 0;
    in->bytes.size = size;
    return in->bytes.data != NULL;
}

static int read_options(PyObject *keywords, void *address) {
    static char *names[] = {"views",
                            "iterations",
                            "timeline_iterations",
                            "dispatch_width",
                            "register_file_size",
                            "load_queue_size",
                            "store_queue_size",
                            "micro_op_queue_size",
                            "decoder_throughput",
                            "aliasing",
                            NULL};
    kw_analysis_options *options = address;
    kw_sim_options *sim = &options->simulation;
    *options = (kw_analysis_options){0};
    int aliasing = 0;
    PyObject *nothing = PyTuple_New(0);
    int read = PyArg_ParseTupleAndKeywords(
        nothing, keywords, "|$IKKIIIIIIp:simulate", names, &options->views, &sim->iterations,
        &options->timeline_iterations, &sim->dispatch_width, &sim->register_file_size,
        &sim->load_queue_size, &sim->store_queue_size, &sim->micro_op_queue_size,
        &sim->decoder_throughput, &aliasing);
    Py_DECREF(nothing);
    sim->aliasing = aliasing;
    return read;
}

static kw_error *count_regions(kw_reader *reader, input in, size_t *count) {
    *count = 1;
    return in.is_assembly ? kw_reader_parse(reader, (kw_source){"<assembly>", in.bytes}, count)
                          : NULL;
}

/* `*block` is for kw_block_destroy whatever the outcome. */
static kw_error *analyze_region(kw_reader *reader, input in, size_t region,
                                const kw_analysis_options *options, kw_block **block,
                                kw_analysis **analysis) {
    *block = NULL;
    *analysis = NULL;
    kw_error *error = in.is_assembly ? kw_reader_region(reader, region, block)
                                     : kw_reader_decode(reader, in.bytes, block);
    return error ? error : kw_analyze(*block, options, analysis);
}

static PyObject *model_analyze(model_object *self, PyObject *arguments) {
    input in;
    kw_analysis_options options;
    kw_reader *reader;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_input, &in, read_options, &options) ||
        !(reader = take_reader(self)))
        return NULL;
    size_t count;
    kw_error *error;
    KW_PY_UNLOCKED(error = count_regions(reader, in, &count));
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && !error && i < count; i++) {
        kw_block *block;
        kw_analysis *analysis;
        KW_PY_UNLOCKED(error = analyze_region(reader, in, i, &options, &block, &analysis));
        if (error)
            kw_block_destroy(block);
        else
            kw_py_append(&list, kw_py_wrap_analysis((PyObject *)self, block, analysis));
    }
    return_reader(self, reader);
    if (error)
        Py_XDECREF(list);
    return error ? kw_py_raise(error) : list;
}

typedef struct outcome {
    input in;
    kw_error *error;
    kw_summary summary;
} outcome;

static void summarize(kw_reader *reader, const kw_analysis_options *options, outcome *one) {
    size_t count;
    kw_block *block = NULL;
    kw_analysis *analysis = NULL;
    if (!(one->error = count_regions(reader, one->in, &count)) && count > 1)
        one->error = kw_error_create(KW_ERROR_INPUT, "it has %zu regions, not one", count);
    if (!one->error &&
        !(one->error = analyze_region(reader, one->in, 0, options, &block, &analysis)))
        one->summary = *analysis->summary;
    kw_analysis_destroy(analysis);
    kw_block_destroy(block);
}

/* Appends a summary or an exception for each block. */
static void summarize_some(kw_reader *reader, const kw_analysis_options *options, PyObject *blocks,
                           size_t first, size_t count, PyObject **list) {
    outcome outcomes[count];
    for (size_t i = 0; i < count; i++) {
        if (!read_input(PyTuple_GetItem(blocks, first + i), &outcomes[i].in)) {
            Py_CLEAR(*list);
            return;
        }
    }
    KW_PY_UNLOCKED(for (size_t i = 0; i < count; i++) summarize(reader, options, &outcomes[i]));
    for (const outcome *one = outcomes; one < outcomes + count; one++) {
        if (*list)
            kw_py_append(list, one->error ? kw_py_exception(one->error)
                                          : kw_py_from_summary(&one->summary));
        kw_error_destroy(one->error);
    }
}

static PyObject *model_summarize(model_object *self, PyObject *arguments) {
    enum { BETWEEN_SIGNALS = 256 };
    PyObject *blocks;
    kw_analysis_options options;
    kw_reader *reader;
    if (!PyArg_ParseTuple(arguments, "O!O&", &PyTuple_Type, &blocks, read_options, &options) ||
        !(reader = take_reader(self)))
        return NULL;
    options.views = KW_VIEW_SUMMARY;
    PyObject *list = PyList_New(0);
    size_t count = PyTuple_Size(blocks);
    for (size_t done = 0; list && done < count; done += BETWEEN_SIGNALS) {
        summarize_some(reader, &options, blocks, done, Py_MIN(count - done, BETWEEN_SIGNALS),
                       &list);
        if (list && PyErr_CheckSignals() < 0)
            Py_CLEAR(list);
    }
    return_reader(self, reader);
    return list;
}

static PyObject *from_resource(const void *item) {
    const kw_resource *resource = item;
    return Py_BuildValue("(sI)", resource->name, resource->port_count);
}

static PyObject *model_units(model_object *self, PyObject *Py_UNUSED(nothing)) {
    const kw_cpu *cpu = kw_model_cpu(self->model);
    return kw_py_list(cpu->resources, cpu->unit_count, sizeof(kw_resource), from_resource);
}

static PyMethodDef model_methods[] = {
    {"analyze", KW_PY_METHOD(model_analyze), METH_VARARGS},
    {"summarize", KW_PY_METHOD(model_summarize), METH_VARARGS},
    {"units", KW_PY_METHOD(model_units), METH_NOARGS},
    {0},
};

static PyType_Slot model_slots[] = {
    {Py_tp_new, model_new},
    {Py_tp_dealloc, model_dealloc},
    {Py_tp_methods, model_methods},
    {0},
};

static PyType_Spec model_spec = {"kernwright._core.Model", sizeof(model_object),
                                 .flags = KW_PY_TYPE_FLAGS, .slots = model_slots};

int kw_py_add_simulator(PyObject *core) {
    return kw_py_add_type(core, &model_spec, NULL);
}
