/* An analysis stays in C, and each view becomes Python's lists and tuples when it is asked for. */
#include "analysis.h"

typedef struct analysis_object {
    PyObject ob_base;
    PyObject *model;
    kw_block *block;
    kw_analysis *analysis;
} analysis_object;

static PyTypeObject *analysis_type, *summary_type;

static PyStructSequence_Desc summary_description = {
    "kernwright.sim.Summary", "What a block's simulation comes to.",
    (PyStructSequence_Field[]){{"cycles_per_iteration"},
                               {"instructions_per_cycle"},
                               {"micro_ops_per_cycle"},
                               {"reciprocal_throughput", "cycles, were there no dependencies"},
                               {"instructions", "over all iterations"},
                               {"micro_ops", "over all iterations"},
                               {"dispatch_width"},
                               {0}},
    7};

PyObject *kw_py_from_summary(const kw_summary *summary) {
    PyObject *items[] = {PyFloat_FromDouble(summary->cycles_per_iteration),
                         PyFloat_FromDouble(summary->instructions_per_cycle),
                         PyFloat_FromDouble(summary->micro_ops_per_cycle),
                         PyFloat_FromDouble(summary->reciprocal_throughput),
                         PyLong_FromSize_t(summary->instructions),
                         PyLong_FromSize_t(summary->micro_ops),
                         PyLong_FromSize_t(summary->dispatch_width)};
    PyObject *result = PyStructSequence_New(summary_type);
    for (size_t i = 0; i < Py_ARRAY_LENGTH(items); i++) {
        if (result && items[i]) {
            PyStructSequence_SetItem(result, i, items[i]);
        } else {
            Py_CLEAR(result);
            Py_XDECREF(items[i]);
        }
    }
    return result;
}

static PyObject *from_count(const void *item) {
    return PyLong_FromUnsignedLongLong(*(const uint64_t *)item);
}

static PyObject *from_real(const void *item) {
    return PyFloat_FromDouble(*(const double *)item);
}

static PyObject *from_counts(const uint64_t *counts, size_t count) {
    return kw_py_list(counts, count, sizeof *counts, from_count);
}

static PyObject *from_instruction(const void *item) {
    const kw_instruction *in = item;
    return Py_BuildValue("(NsIIidNN)", kw_py_text(in->text), in->opcode_name, in->line,
                         in->micro_ops, in->table.latency, in->table.reciprocal_throughput,
                         PyBool_FromLong(in->loads), PyBool_FromLong(in->stores));
}

static PyObject *from_row(const void *item) {
    const kw_timeline_row *row = item;
    return Py_BuildValue("(KKKKK)", row->dispatched, row->ready, row->issued, row->executed,
                         row->retired);
}

static PyObject *from_link(const void *item) {
    const kw_critical_link *link = item;
    return Py_BuildValue("(IIi)", link->from, link->to, link->cause);
}

static PyObject *from_file(const void *item) {
    const kw_register_file_statistics *file = item;
    return Py_BuildValue("(KKKK)", file->mappings, file->peak_mappings, file->moves,
                         file->eliminated_moves);
}

static PyObject *get_head(analysis_object *self, void *Py_UNUSED(closure)) {
    const kw_analysis *a = self->analysis;
    return Py_BuildValue("(NKKN)", kw_py_text(a->block->name), a->iterations, a->cycles,
                         kw_py_from_summary(a->summary));
}

static PyObject *get_instructions(analysis_object *self, void *Py_UNUSED(closure)) {
    return kw_py_list(self->block->instructions, self->block->count, sizeof(kw_instruction),
                      from_instruction);
}

static PyObject *get_pressure(analysis_object *self, void *Py_UNUSED(closure)) {
    return kw_py_list(self->analysis->pressure,
                      (self->block->count + 1) * self->block->cpu->port_count, sizeof(double),
                      from_real);
}

static PyObject *get_timeline(analysis_object *self, void *Py_UNUSED(closure)) {
    const kw_timeline *timeline = self->analysis->timeline;
    return timeline ? kw_py_list(timeline->rows, timeline->iterations * self->block->count,
                                 sizeof *timeline->rows, from_row)
                    : Py_NewRef(Py_None);
}

static PyObject *get_bottlenecks(analysis_object *self, void *Py_UNUSED(closure)) {
    const kw_bottlenecks *found = self->analysis->bottlenecks;
    return found ? Py_BuildValue("(KNNN)", found->cycles,
                                 from_counts(found->by_cause, KW_CAUSE_COUNT),
                                 from_counts(found->by_unit, self->block->cpu->unit_count),
                                 kw_py_list(found->sequence, found->link_count,
                                            sizeof *found->sequence, from_link))
                 : Py_NewRef(Py_None);
}

static PyObject *get_statistics(analysis_object *self, void *Py_UNUSED(closure)) {
    const kw_analysis *a = self->analysis;
    if (!a->dispatch || !a->scheduler || !a->retire || !a->register_files)
        Py_RETURN_NONE;
    return Py_BuildValue("(NNNNN)", from_counts(a->dispatch->stalls, KW_STALL_COUNT),
                         from_counts(a->dispatch->micro_ops.cycles, a->dispatch->micro_ops.count),
                         from_counts(a->scheduler->micro_ops.cycles, a->scheduler->micro_ops.count),
                         from_counts(a->retire->instructions.cycles, a->retire->instructions.count),
                         kw_py_list(a->register_files, a->block->cpu->file_count,
                                    sizeof *a->register_files, from_file));
}

static PyObject *get_report(analysis_object *self, void *as_json) {
    const kw_analysis *analysis = self->analysis;
    char *text = as_json ? kw_analysis_json(&analysis, 1) : kw_analysis_text(&analysis, 1);
    PyObject *result = kw_py_text(text);
    free(text);
    return result;
}

static void analysis_dealloc(analysis_object *self) {
    kw_analysis_destroy(self->analysis);
    kw_block_destroy(self->block);
    Py_DECREF(self->model);
    kw_py_free(&self->ob_base);
}

static PyGetSetDef analysis_properties[] = {
    {"head", (getter)get_head},
    {"instructions", (getter)get_instructions},
    {"pressure", (getter)get_pressure},
    {"timeline", (getter)get_timeline},
    {"bottlenecks", (getter)get_bottlenecks},
    {"statistics", (getter)get_statistics},
    {"text", (getter)get_report},
    {"json", (getter)get_report, .closure = "as JSON"},
    {0},
};

static PyType_Slot analysis_slots[] = {
    {Py_tp_dealloc, analysis_dealloc},
    {Py_tp_getset, analysis_properties},
    {0},
};

static PyType_Spec analysis_spec = {"kernwright._core.Analysis", sizeof(analysis_object),
                                    .flags = KW_PY_TYPE_FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                    .slots = analysis_slots};

PyObject *kw_py_wrap_analysis(PyObject *model, kw_block *block, kw_analysis *analysis) {
    analysis_object *self = PyObject_New(analysis_object, analysis_type);
    if (self) {
        *self = (analysis_object){self->ob_base, Py_NewRef(model), block, analysis};
    } else {
        kw_analysis_destroy(analysis);
        kw_block_destroy(block);
    }
    return (PyObject *)self;
}

int kw_py_add_analysis(PyObject *core) {
    static const struct {
        const char *name;
        long views;
    } masks[] = {{"DEFAULT_VIEWS", KW_VIEW_DEFAULT},
                 {"TIMELINE", KW_VIEW_TIMELINE},
                 {"BOTTLENECKS", KW_VIEW_BOTTLENECKS},
                 {"STATISTICS",
                  KW_VIEW_DISPATCH | KW_VIEW_SCHEDULER | KW_VIEW_RETIRE | KW_VIEW_REGISTER_FILES}};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(masks); i++)
        if (PyModule_AddIntConstant(core, masks[i].name, masks[i].views) < 0)
            return -1;
    summary_type = PyStructSequence_NewType(&summary_description);
    return !summary_type || PyModule_AddType(core, summary_type) < 0
               ? -1
               : kw_py_add_type(core, &analysis_spec, &analysis_type);
}
