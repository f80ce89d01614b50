/* <kernwright/target.h> */
#include "core.h"

#include <kernwright/target.h>

typedef struct target_object {
    PyObject ob_base;
    kw_target *target;
} target_object;

static PyTypeObject *target_type;

int kw_py_read_target(PyObject *object, void *target) {
    if (!PyObject_TypeCheck(object, target_type)) {
        PyErr_Format(PyExc_TypeError, "expected a Target, not %s",
                     kw_py_name_type(Py_TYPE(object)).text);
        return 0;
    }
    *(const kw_target **)target = ((target_object *)object)->target;
    return 1;
}

static PyObject *target_new(PyTypeObject *type, PyObject *arguments,
                            PyObject *Py_UNUSED(keywords)) {
    const char *spec;
    if (!PyArg_ParseTuple(arguments, "s", &spec))
        return NULL;
    target_object *self = (target_object *)PyType_GenericAlloc(type, 0);
    kw_error *error = self ? kw_target_create(spec, &self->target) : NULL;
    if (!error)
        return (PyObject *)self;
    Py_DECREF(self);
    return kw_py_raise(error);
}

static void target_dealloc(target_object *self) {
    kw_target_destroy(self->target);
    kw_py_free(&self->ob_base);
}

static PyObject *target_describe(target_object *self, PyObject *Py_UNUSED(nothing)) {
    const kw_target_info *info = kw_target_describe(self->target);
    return Py_BuildValue("{ss ss ss ss ss sN sN sI sI sN sN}", "text", info->text, "json",
                         info->json, "triple", info->triple, "architecture", info->architecture,
                         "cpu", info->cpu, "enabled_features", kw_py_names(info->features),
                         "missing", kw_py_names(info->missing), "vector_bits", info->vector_bits,
                         "preferred_vector_bits", info->preferred_vector_bits, "scalable_vectors",
                         PyBool_FromLong(info->scalable_vectors), "known_features",
                         kw_py_names(info->known_features));
}

static PyObject *target_has(target_object *self, PyObject *features) {
    bool has;
    kw_error *error;
    if (PyUnicode_Check(features)) { /* the common case, with no copy */
        const char *name;
        if (!PyArg_Parse(features, "s", &name))
            return NULL;
        error = kw_target_has(self->target, name, &has);
    } else {
        kw_py_strings strings;
        if (!kw_py_read_strings(features, &strings))
            return NULL;
        error = kw_target_has_all(self->target, strings.names, &has);
        kw_py_strings_release(&strings);
    }
    return error ? kw_py_raise(error) : PyBool_FromLong(has);
}

static PyObject *target_explain(target_object *self, PyObject *argument) {
    const char *name;
    kw_feature feature;
    if (!PyArg_Parse(argument, "s", &name))
        return NULL;
    kw_error *error = kw_target_explain(self->target, name, &feature);
    return error ? kw_py_raise(error)
                 : Py_BuildValue("(sssz)", feature.name, feature.description,
                                 kw_feature_origin_name(feature.origin), feature.implied_by);
}

static PyObject *target_subtract(target_object *self, PyObject *argument) {
    const kw_target *other;
    if (!kw_py_read_target(argument, &other))
        return NULL;
    const char *names[kw_target_describe(self->target)->features.count + 1];
    size_t count = kw_target_subtract(self->target, other, names);
    return kw_py_names((kw_names){names, count});
}

static PyObject *target_find_cpus(target_object *self, PyObject *features) {
    kw_py_strings strings;
    if (!kw_py_read_strings(features, &strings))
        return NULL;
    const char *names[kw_target_describe(self->target)->known_cpus.count + 1];
    size_t count;
    kw_error *error = kw_target_find_cpus(self->target, strings.names, names, &count);
    kw_py_strings_release(&strings);
    return error ? kw_py_raise(error) : kw_py_names((kw_names){names, count});
}

static PyObject *target_resolve_alias(target_object *self, PyObject *argument) {
    const char *cpu;
    return PyArg_Parse(argument, "s", &cpu) ? kw_py_text(kw_target_resolve_alias(self->target, cpu))
                                            : NULL;
}

static PyMethodDef target_methods[] = {
    {"has", KW_PY_METHOD(target_has), METH_O,
     "Whether the target has the feature, or all of several."},
    {"resolve_alias", KW_PY_METHOD(target_resolve_alias), METH_O,
     "The CPU for which this is another name, or else None."},
    {"_describe", KW_PY_METHOD(target_describe), METH_NOARGS},
    {"_explain", KW_PY_METHOD(target_explain), METH_O},
    {"_subtract", KW_PY_METHOD(target_subtract), METH_O},
    {"_find_cpus", KW_PY_METHOD(target_find_cpus), METH_O},
    {0},
};

static PyType_Slot target_slots[] = {
    {Py_tp_new, target_new},
    {Py_tp_dealloc, target_dealloc},
    {Py_tp_methods, target_methods},
    {0},
};

static PyType_Spec target_spec = {"kernwright._core.Target", sizeof(target_object),
                                  .flags = KW_PY_TYPE_FLAGS | Py_TPFLAGS_BASETYPE,
                                  .slots = target_slots};

static PyObject *describe_llvm(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(nothing)) {
    const kw_llvm_info *llvm;
    kw_error *error = kw_llvm_describe(&llvm);
    return error ? kw_py_raise(error)
                 : Py_BuildValue("(sIN)", llvm->version, llvm->major_version,
                                 kw_py_names(llvm->architectures));
}

static PyObject *from_cache(const void *item) {
    const kw_cpu_cache *cache = item;
    return Py_BuildValue("(IsKIII)", cache->level, cache->kind, (unsigned long long)cache->bytes,
                         cache->line_bytes, cache->ways, cache->sharing_threads);
}

static PyObject *describe_host(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(nothing)) {
    kw_host host;
    kw_host_describe(&host);
    return Py_BuildValue(
        "(sIIN)", host.vendor, host.cores, host.threads,
        kw_py_list(host.caches, host.cache_count, sizeof *host.caches, from_cache));
}

int kw_py_add_target(PyObject *core) {
    static PyMethodDef functions[] = {{"describe_llvm", describe_llvm, METH_NOARGS},
                                      {"describe_host", describe_host, METH_NOARGS},
                                      {0}};
    return kw_py_add_type(core, &target_spec, &target_type) < 0
               ? -1
               : PyModule_AddFunctions(core, functions);
}
