/* Checked and packed calls.
 *
 * A checked call builds the packed call's slots and descriptors in one frame on the stack. It reads
 * and writes only the fields that a value uses, and leaves all that is rare, such as copies and
 * messages, to arguments.c. */
#include "engine/arguments.h"

#include "base/error.h"
#include "engine/copies.h"
#include "runtime/call.h"
#include "runtime/helpers/memref.h"

enum {
    SCALAR_WORDS = 2,
    UNRANKED_WORDS = sizeof(kw_rt_unranked) / sizeof(int64_t),
    MEMREF_WORDS = sizeof(kw_rt_memref) / sizeof(int64_t),
    STACK_WORDS = 2048,
};

typedef struct frame {
    const kw_function *function;
    const kw_value *arguments;
    void **slots;
    int64_t *free_words;
    kw_array *copies; /* one for each argument, once any is needed; unused ones are zeroed */
} frame;

static bool is_array(const kw_type *type) {
    return type->kind == KW_TYPE_TENSOR || type->kind == KW_TYPE_MEMREF;
}

static size_t words_for(const kw_type *type) {
    if (!is_array(type))
        return SCALAR_WORDS;
    if (type->rank == KW_UNRANKED)
        return UNRANKED_WORDS + MEMREF_WORDS + 2 * KW_MAX_RANK;
    return MEMREF_WORDS + 2 * type->rank;
}

void kw_function_plan_calls(kw_function *function) {
    const kw_signature *signature = function->signature;
    bool reads_tensor = false, writes = false;
    function->frame_words = 1;
    for (size_t i = 0; i < signature->argument_count + signature->result_count; i++) {
        bool argument = i < signature->argument_count;
        const kw_type *type = argument ? &signature->arguments[i]
                                       : &signature->results[i - signature->argument_count];
        function->frame_words += 1 + words_for(type);
        function->opaque |= type->kind == KW_TYPE_OPAQUE;
        reads_tensor |= argument && type->kind == KW_TYPE_TENSOR;
        writes |= argument && kw_may_write_through(type);
    }
    function->may_alias = reads_tensor && writes;
}

static void *take_words(frame *call, const kw_type *type) {
    int64_t *words = call->free_words;
    call->free_words += words_for(type);
    return words;
}

/* False if the function cannot take the array where it lies. An unranked array must be dense,
 * since the kernel may cast it to a dense type. */
static bool describe_array(const kw_array *array, const kw_type *type, kw_rt_memref *memref) {
    const kw_element_info *element = &kw_elements[array->element];
    int64_t offset = type->offset == KW_DYNAMIC ? 0 : type->offset;
    memref->allocated = memref->aligned = (char *)((uintptr_t)array->data - offset * element->size);
    memref->offset = offset;

    bool usable = ((uintptr_t)array->data & (element->alignment - 1)) == 0;
    uint64_t count = 1;
    for (int32_t i = array->rank; i-- > 0; count *= array->shape[i]) {
        int64_t stride = type->strides ? type->strides[i] : (int64_t)count;
        if (stride == KW_DYNAMIC)
            stride = array->strides[i];
        usable &= stride == array->strides[i] || array->shape[i] == 1;
        memref->extents[i] = array->shape[i];
        memref->extents[array->rank + i] = stride;
    }
    return usable || count == 0;
}

static bool is_written(const kw_type *type) {
    return type->kind == KW_TYPE_MEMREF && type->written;
}

/* A tensor is a value, so it must not change when the kernel writes a memref over the same data. */
static bool is_overwritten(const frame *call, const kw_array *tensor) {
    const kw_signature *signature = call->function->signature;
    for (size_t i = 0; i < signature->argument_count; i++) {
        const kw_value *other = &call->arguments[i];
        if (kw_may_write_through(&signature->arguments[i]) && other->kind == KW_VALUE_ARRAY &&
            (unsigned)other->array.rank <= KW_MAX_RANK &&
            (unsigned)other->array.element < KW_ELEMENT_COUNT &&
            kw_arrays_overlap(tensor, &other->array))
            return true;
    }
    return false;
}

static bool is_same_view(const kw_array *a, const kw_array *b) {
    size_t size = a->rank * sizeof(int64_t);
    return a->data == b->data && a->element == b->element && a->rank == b->rank &&
           memcmp(a->shape, b->shape, size) == 0 && memcmp(a->strides, b->strides, size) == 0;
}

static kw_error *pass_copy(frame *call, size_t index, kw_rt_memref *memref) {
    const kw_signature *signature = call->function->signature;
    const kw_type *types = signature->arguments;
    const kw_array *array = &call->arguments[index].array;
    if (!call->copies)
        call->copies = kw_alloc(signature->argument_count, sizeof(kw_array));
    kw_array *copy = &call->copies[index];

    /* One array given for two memrefs must still be one array to the kernel. */
    for (size_t i = 0; i < index; i++) {
        if (call->copies[i].data && types[i].kind == types[index].kind &&
            is_same_view(array, &call->arguments[i].array) &&
            describe_array(&call->copies[i], &types[index], memref)) {
            *copy = call->copies[i];
            copy->memory = NULL;
            return NULL;
        }
    }
    KW_TRY(kw_error_locate(kw_array_create_for(array, &types[index], copy), signature->location));
    kw_copy_argument(call->function->module, array, copy);
    describe_array(copy, &types[index], memref);
    return NULL;
}

static kw_error *pass_array(frame *call, size_t index, const kw_type *type) {
    const kw_value *value = &call->arguments[index];
    const kw_array *array = &value->array;
    if (value->kind != KW_VALUE_ARRAY || !kw_array_fits(array, type) ||
        (array->read_only && is_written(type)) || (!array->data && kw_array_count(array)))
        return kw_wrong_argument(call->function, index, value);

    kw_rt_memref *memref = call->slots[index];
    if (type->rank == KW_UNRANKED) {
        kw_rt_unranked *unranked = call->slots[index];
        memref = (kw_rt_memref *)(unranked + 1);
        *unranked = (kw_rt_unranked){array->rank, memref};
    }
    if (describe_array(array, type, memref) &&
        !(call->function->may_alias && type->kind == KW_TYPE_TENSOR && is_overwritten(call, array)))
        return NULL;
    return pass_copy(call, index, memref);
}

/* An array of no dimensions does for a scalar, and a dense one for a pointer. */
static bool pass_word(const kw_value *value, const kw_type *type, void *slot) {
    const kw_array *array = &value->array;
    if (type->kind == KW_TYPE_POINTER) {
        bool dense = value->kind == KW_VALUE_ARRAY && (unsigned)array->rank <= KW_MAX_RANK &&
                     !array->read_only && kw_array_is_dense(array);
        memcpy(slot, dense ? &array->data : &value->pointer, sizeof(void *));
        return dense || value->kind == KW_VALUE_POINTER;
    }
    if (value->kind == KW_VALUE_SCALAR) {
        memcpy(slot, KW_SCALAR_BYTES(&value->scalar), SCALAR_WORDS * sizeof(int64_t));
        return kw_element_fits(value->scalar.element, type);
    }
    if (value->kind != KW_VALUE_ARRAY || !kw_array_fits(array, type) || !array->data)
        return false;
    memcpy(slot, array->data, kw_elements[array->element].size);
    return true;
}

static kw_error *fill_slots(frame *call) {
    const kw_signature *signature = call->function->signature;
    for (size_t i = 0; i < signature->argument_count; i++) {
        const kw_type *type = &signature->arguments[i];
        call->slots[i] = take_words(call, type);
        if (is_array(type))
            KW_TRY(pass_array(call, i, type));
        else if (!pass_word(&call->arguments[i], type, call->slots[i]))
            return kw_wrong_argument(call->function, i, &call->arguments[i]);
    }
    for (size_t i = 0; i < signature->result_count; i++) {
        int64_t *words = take_words(call, &signature->results[i]);
        words[0] = words[1] = 0;
        call->slots[signature->argument_count + i] = words;
    }
    return call->copies ? kw_check_copies(call->function, call->arguments, call->copies) : NULL;
}

__attribute__((cold)) static kw_error *failure_of(const kw_rt_call *running) {
    const kw_rt_site *site = running->site;
    kw_location location = {site->file, site->line, site->column};
    if (site == &running->stop_site && running->a)
        return kw_error_create_at(KW_ERROR_STOPPED, location,
                                  "the kernel was stopped at its timeout of %g s",
                                  (double)running->a / 1e9);
    if (site == &running->stop_site)
        return kw_error_create_at(KW_ERROR_STOPPED, location, "%s", site->text);
    kw_text text = {0};
    size_t size = kw_rt_describe(site, running->a, running->b, NULL, 0);
    kw_rt_describe(site, running->a, running->b, kw_text_reserve(&text, size), size + 1);
    kw_error_kind kind = site->failure == KW_RT_DEVICE ? (kw_error_kind)running->a : KW_ERROR_FAULT;
    kw_error *error = kw_error_create_at(kind, location, "%s", text.data);
    kw_text_destroy(&text);
    return error;
}

kw_error *kw_invoke(const kw_module *module, void (*body)(void *), void *argument,
                    kw_rt_call *running) {
    kw_rt_call_begin(running, module->threads);
    running->timeout = module->timeout;
    running->device = &module->device;
    return kw_rt_run(running, body, argument) ? NULL : failure_of(running);
}

static kw_error *invoke(const kw_function *function, void **slots, kw_rt_call *running) {
    kw_error *error =
        kw_invoke(function->module, (void (*)(void *))function->packed, slots, running);
    return error ? kw_error_locate(error, function->signature->location) : NULL;
}

/* A result that the call did not allocate is an argument, a global or another result, and is
 * copied. */
static kw_error *receive_array(kw_rt_call *running, kw_element element, kw_rt_unranked result,
                               kw_array *array) {
    if ((uint64_t)result.rank > KW_MAX_RANK)
        return kw_error_create(KW_ERROR_LIMIT, "a result has more than %d dimensions", KW_MAX_RANK);
    const kw_rt_memref *memref = result.ranked;
    array->element = element;
    array->rank = (int32_t)result.rank;
    array->data = kw_rt_memref_data(memref, kw_elements[element].size);
    array->read_only = false;
    for (int32_t i = 0; i < array->rank; i++) {
        array->shape[i] = memref->extents[i];
        array->strides[i] = memref->extents[array->rank + i];
    }
    if (!kw_rt_buffers_release(&running->buffers, memref->allocated))
        return kw_array_clone(array, array);
    array->memory = memref->allocated;
    return NULL;
}

static kw_error *receive(kw_rt_call *running, const kw_type *type, void *slot, kw_value *result) {
    result->name = NULL;
    if (type->kind == KW_TYPE_POINTER) {
        result->kind = KW_VALUE_POINTER;
        memcpy(&result->pointer, slot, sizeof(void *));
        return NULL;
    }
    if (type->kind == KW_TYPE_SCALAR) {
        result->kind = KW_VALUE_SCALAR;
        result->scalar.element = type->element;
        memcpy(KW_SCALAR_BYTES(&result->scalar), slot, SCALAR_WORDS * sizeof(int64_t));
        return NULL;
    }
    result->kind = KW_VALUE_ARRAY;
    result->array.memory = NULL;
    if (type->rank != KW_UNRANKED)
        return receive_array(running, type->element, (kw_rt_unranked){type->rank, slot},
                             &result->array);
    kw_rt_unranked *unranked = slot;
    kw_error *error = receive_array(running, type->element, *unranked, &result->array);
    kw_rt_buffers_release(&running->buffers, unranked->ranked);
    free(unranked->ranked);
    return error;
}

static kw_error *run_frame(frame *call, kw_value *results) {
    const kw_signature *signature = call->function->signature;
    kw_rt_call running;
    kw_error *error = invoke(call->function, call->slots, &running);
    size_t received = 0;
    for (; !error && received < signature->result_count; received++)
        error = receive(&running, &signature->results[received],
                        call->slots[signature->argument_count + received], &results[received]);
    while (error && received-- > 0)
        kw_value_destroy(&results[received]);
    kw_rt_call_end(&running, false);
    return error;
}

static void end_copies(const frame *call, bool succeeded) {
    const kw_signature *signature = call->function->signature;
    for (size_t i = 0; succeeded && i < signature->argument_count; i++)
        if (call->copies[i].data && is_written(&signature->arguments[i]))
            kw_copy_argument(call->function->module, &call->copies[i], &call->arguments[i].array);
    for (size_t i = 0; i < signature->argument_count; i++)
        kw_array_destroy(&call->copies[i]);
    free(call->copies);
}

__attribute__((always_inline)) static inline kw_error *
call_checked(const kw_function *function, const kw_value *arguments, kw_value *results) {
    size_t argument_count = function->signature->argument_count;
    size_t result_count = function->signature->result_count;
    if (function->interpret)
        return function->interpret(function, arguments, results);

    size_t size = function->frame_words;
    int64_t stack[size <= STACK_WORDS ? size : 1];
    int64_t *words = size <= STACK_WORDS ? stack : kw_alloc(size, sizeof *words);
    frame call = {function, arguments, (void **)words, words + argument_count + result_count};
    kw_error *error = fill_slots(&call);
    if (!error)
        error = run_frame(&call, results);
    if (call.copies)
        end_copies(&call, !error);
    if (words != stack)
        free(words);
    return error;
}

__attribute__((noinline)) static kw_error *
call_through_gate(const kw_function *function, const kw_value *arguments, kw_value *results) {
    kw_call_gate *gate = function->module->gate;
    const kw_call_gate *outer;
    KW_TRY(gate->enter(gate, &outer));
    kw_error *error = call_checked(function, arguments, results);
    gate->leave(gate, outer);
    return error;
}

kw_error *kw_function_call(const kw_function *function, const kw_value *arguments,
                           size_t argument_count, kw_value *results, size_t result_count) {
    const kw_signature *signature = function->signature;
    if (argument_count != signature->argument_count || result_count != signature->result_count ||
        function->opaque)
        return kw_wrong_call(function, argument_count, result_count);
    return function->module->gate ? call_through_gate(function, arguments, results)
                                  : call_checked(function, arguments, results);
}

kw_error *kw_function_call_packed(const kw_function *function, void **slots) {
    const kw_signature *signature = function->signature;
    if (function->interpret)
        return kw_error_create(KW_ERROR_USAGE, "an interpreted function takes only checked calls");
    kw_call_gate *gate = function->module->gate;
    const kw_call_gate *outer = NULL;
    if (gate)
        KW_TRY(gate->enter(gate, &outer));
    kw_rt_call running;
    kw_error *error = invoke(function, slots, &running);
    bool keep_all = false; /* an opaque result may hold any of the call's buffers */
    for (size_t i = 0; !error && i < signature->result_count; i++) {
        const kw_type *type = &signature->results[i];
        void *slot = slots[signature->argument_count + i];
        keep_all |= type->kind == KW_TYPE_OPAQUE;
        if (is_array(type) && type->rank == KW_UNRANKED)
            kw_rt_buffers_release(&running.buffers, slot = ((kw_rt_unranked *)slot)->ranked);
        if (is_array(type))
            kw_rt_buffers_release(&running.buffers, ((kw_rt_memref *)slot)->allocated);
    }
    kw_rt_call_end(&running, keep_all);
    if (gate)
        gate->leave(gate, outer);
    return error;
}
