/* <kernwright/predict.h>, <kernwright/measure.h> and <kernwright/batch.h>. The GIL is released for
 * each block. */
#include "core.h"

#include <kernwright/batch.h>
#include <kernwright/measure.h>
#include <kernwright/predict.h>

typedef struct predictor_object {
    PyObject ob_base;
    kw_predictor *predictor;
} predictor_object;

typedef struct job {
    const kw_predictor *predictor;
    bool measures;
    kw_predict_options predicting;
    kw_measure_options measuring;
    kw_batch *batch;
} job;

static PyObject *predictor_new(PyTypeObject *type, PyObject *arguments,
                               PyObject *Py_UNUSED(keywords)) {
    const kw_target *target;
    if (!PyArg_ParseTuple(arguments, "O&", kw_py_read_target, &target))
        return NULL;
    predictor_object *self = (predictor_object *)PyType_GenericAlloc(type, 0);
    kw_error *error = self ? kw_predictor_create(target, &self->predictor) : NULL;
    if (!error)
        return (PyObject *)self;
    Py_DECREF(self);
    return kw_py_raise(error);
}

static void predictor_dealloc(predictor_object *self) {
    kw_predictor_destroy(self->predictor);
    kw_py_free(&self->ob_base);
}

static PyObject *predictor_describe(predictor_object *self, PyObject *Py_UNUSED(nothing)) {
    const kw_predictor_info *info = kw_predictor_describe(self->predictor);
    PyObject *limits = PyList_New(0);
    for (kw_limit limit = 0; limits && limit < KW_LIMIT_COUNT; limit++)
        kw_py_append(&limits, kw_py_text(kw_limit_name(limit)));
    return Py_BuildValue("(szNsN)", info->cpu, info->family, PyBool_FromLong(info->checked),
                         info->evidence, limits);
}

static PyObject *from_cycles(const void *cycles) {
    return PyFloat_FromDouble(*(const double *)cycles);
}

static PyObject *from_link(const void *link) {
    return PyLong_FromLong(((const kw_chain_link *)link)->index);
}

static PyObject *from_prediction(const kw_prediction *prediction) {
    PyObject *ports = PyList_New(0);
    for (uint32_t unit = 0; ports && unit < prediction->cpu->unit_count; unit++)
        if (prediction->busiest_units >> unit & 1)
            kw_py_append(&ports, kw_py_text(prediction->cpu->resources[unit].name));
    return Py_BuildValue(
        "(didINNN)", prediction->cycles, prediction->bottleneck, prediction->cycles_without,
        prediction->micro_ops,
        kw_py_list(prediction->limits, KW_LIMIT_COUNT, sizeof(double), from_cycles), ports,
        kw_py_list(prediction->chain, prediction->chain_length, sizeof(kw_chain_link), from_link));
}

static PyObject *from_measurement(const kw_measurement *took) {
    return Py_BuildValue("(ddIdNN)", took->cycles, took->spread, took->samples, took->hertz,
                         PyBool_FromLong(took->counted), PyBool_FromLong(took->disturbed));
}

static kw_error *work_on(const job *j, size_t index, kw_block **block, kw_prediction **prediction,
                         kw_measurement *measurement) {
    kw_error *error = kw_batch_read(j->batch, index, block);
    if (!error)
        error = j->measures ? kw_measure(*block, &j->measuring, measurement)
                            : kw_predict(j->predictor, *block, &j->predicting, prediction);
    return kw_batch_locate(j->batch, index, error);
}

/* A tuple, or an exception that is not raised. */
static PyObject *answer(const job *j, size_t index) {
    kw_block *block;
    kw_prediction *prediction = NULL;
    kw_measurement measurement = {0};
    kw_error *error;
    KW_PY_UNLOCKED(error = work_on(j, index, &block, &prediction, &measurement));
    PyObject *result = error        ? kw_py_exception(error)
                       : prediction ? from_prediction(prediction)
                                    : from_measurement(&measurement);
    kw_error_destroy(error);
    kw_prediction_destroy(prediction);
    kw_block_destroy(block);
    return result;
}

static bool report(PyObject *progress, size_t done, size_t count) {
    PyObject *result = progress == Py_None ? Py_NewRef(Py_None)
                                           : PyObject_CallFunction(progress, "nn", done, count);
    Py_XDECREF(result);
    return result && PyErr_CheckSignals() == 0;
}

static PyObject *predictor_answer(predictor_object *self, PyObject *arguments) {
    kw_source source;
    Py_ssize_t size;
    int format, measures, unrolled;
    job j = {self->predictor};
    PyObject *progress;
    if (!PyArg_ParseTuple(arguments, "y#yippKdO", &source.bytes.data, &size, &source.name, &format,
                          &measures, &unrolled, &j.predicting.address, &j.measuring.seconds,
                          &progress))
        return NULL;
    source.bytes.size = size;
    j.measures = measures;
    j.predicting.unrolled = j.measuring.unrolled = unrolled;
    kw_error *error;
    KW_PY_UNLOCKED(error =
                       kw_batch_create(kw_predictor_model(j.predictor), source, format, &j.batch));
    if (error)
        return kw_py_raise(error);
    PyObject *list = PyList_New(0);
    for (size_t i = 0, count = kw_batch_count(j.batch); list && i < count; i++) {
        kw_py_append(&list, answer(&j, i));
        if (list && !report(progress, i + 1, count))
            Py_CLEAR(list);
    }
    kw_batch_destroy(j.batch);
    return list;
}

static PyMethodDef predictor_methods[] = {
    {"describe", KW_PY_METHOD(predictor_describe), METH_NOARGS},
    {"answer", KW_PY_METHOD(predictor_answer), METH_VARARGS},
    {0},
};

static PyType_Slot predictor_slots[] = {
    {Py_tp_new, predictor_new},
    {Py_tp_dealloc, predictor_dealloc},
    {Py_tp_methods, predictor_methods},
    {0},
};

static PyType_Spec predictor_spec = {"kernwright._core.Predictor", sizeof(predictor_object),
                                     .flags = KW_PY_TYPE_FLAGS, .slots = predictor_slots};

int kw_py_add_blocks(PyObject *core) {
    return kw_py_add_type(core, &predictor_spec, NULL);
}
