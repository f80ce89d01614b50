/* A loaded module, as the engine's own files see it. */
#ifndef KW_ENGINE_MODULE_H
#define KW_ENGINE_MODULE_H

#include "engine/imports.h"
#include "format/job.h"
#include "listeners/listener.h"
#include "loader/object.h"
#include "runtime/call.h"

struct kw_function {
    const kw_module *module;
    const kw_signature *signature;
    void (*packed)(void **slots);
    void *address;
    /* In place of those two, in a module that is interpreted. */
    kw_error *(*interpret)(const kw_function *function, const kw_value *arguments,
                           kw_value *results);
    size_t frame_words; /* the room that a checked call needs for descriptors */
    bool may_alias;     /* it takes both a tensor and a memref that it writes */
    bool opaque;        /* a checked call cannot pass one of its types */
};

/* What the calls of a module with weights pass through. Exports have none, and so no code for it.
 */
typedef struct kw_call_gate {
    kw_error *(*enter)(struct kw_call_gate *gate, const struct kw_call_gate **outer);
    void (*leave)(struct kw_call_gate *gate, const struct kw_call_gate *outer);
} kw_call_gate;

struct kw_module {
    kw_object object;
    kw_span elf;        /* that, less the weights at its end */
    kw_call_gate *gate; /* may be NULL */
    kw_image image;
    kw_imports imports;
    kw_loaded_code code;
    kw_arena arena;
    kw_manifest manifest;
    kw_module_info info;
    kw_function *functions;
    const char *name; /* of the source or object, or NULL */
    unsigned threads;
    kw_rt_device_options device;
    uint64_t timeout;                   /* of each call, in nanoseconds; 0 for none */
    struct kw_interpreter *interpreter; /* if it has no code, and only that runs it */
    kw_module *next_waiting;            /* to be unloaded */
};

typedef enum kw_provenance { KW_FROM_COMPILER, KW_FROM_CACHE, KW_FROM_ELSEWHERE } kw_provenance;

/* Takes the object, whatever the outcome. */
kw_error *kw_module_create(kw_object object, kw_provenance provenance, const char *name,
                           const kw_module_options *options, kw_module **result);

/* A module of the job's source that the interpreter runs. */
kw_error *kw_module_create_interpreted(const kw_job *job, const kw_module_options *options,
                                       kw_module **result);

/* Refuses code that this machine cannot run. The manifest's own verdict holds only where it was
 * compiled. */
kw_error *kw_require_features(const kw_manifest *manifest, bool compiled_here);

/* Of an exported library's objects, the best that this machine can run, or else the first. False if
 * the bytes are no such library. */
bool kw_choose_variant(kw_span export, kw_span *object);

/* Begins `running`, which the caller ends, and runs `body` as that call. */
kw_error *kw_invoke(const kw_module *module, void (*body)(void *), void *argument,
                    kw_rt_call *running);

/* Fills in what a checked call needs to know of the function's signature. */
void kw_function_plan_calls(kw_function *function);

#endif
