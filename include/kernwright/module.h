/* Compiling kernels, loading them and calling them.
 *
 *     kw_module_compile_file("matmul.mlir", NULL, &module);
 *     kw_module_find(module, "matmul", &matmul);
 *     kw_function_call(matmul, arguments, 2, &result, 1);
 *     kw_value_destroy(&result);
 *     kw_module_destroy(module);
 *
 * Everything here is safe from any thread, and after fork. Options may be NULL, and are not needed
 * once a call returns. */
#ifndef KERNWRIGHT_MODULE_H
#define KERNWRIGHT_MODULE_H

#include <kernwright/options.h>
#include <kernwright/value.h>
#include <kernwright/weights.h>

/* Compiled code, loaded and ready to call. Each module has its own globals, even two of one
 * source. */
typedef struct kw_module kw_module;

/* One of a module's entries. It lives as long as its module. */
typedef struct kw_function kw_function;

typedef struct kw_symbol {
    const char *name;
    void *address;
} kw_symbol;

/* What a kernel declares but does not define is looked for in `symbols`, then `libraries`, then
 * the built-in helpers, the process, and the C, C++ and MLIR runtime libraries. */
typedef struct kw_module_options {
    kw_compile_options compile;
    const kw_symbol *symbols;
    size_t symbol_count;
    kw_names libraries; /* paths of shared libraries */
    unsigned threads;   /* the most that one call uses; 0 for all that the process may */
    bool no_cache;      /* neither read nor write the cache */

    /* May be NULL. The thread that waits for the compiler asks this several times a second, and
     * after any signal. True ends the compile, with a KW_ERROR_SYSTEM. */
    bool (*gives_up)(void *context);
    void *context;

    /* Seconds after which a call, or the constructors, are stopped (stop.h); 0 for no limit. */
    double timeout;

    /* Compile nothing: the reference interpreter runs each checked call, from fresh globals. Such a
     * call asks `gives_up` too, so `context` must outlive the module. */
    bool interpret;

    kw_weights weights;

    /* May be NULL. The waiting thread tells this what a compile or a load is doing, several times a
     * second once that has taken a second, and then passes NULL when it is over. */
    void (*shows_progress)(void *context, const char *activity, double seconds);
} kw_module_options;

/* Compiles the source, or finds it in the cache, then loads it and runs its constructors. */
KW_API kw_error *kw_module_compile(kw_source source, const kw_module_options *options,
                                   kw_module **module);

/* The path "-" is standard input. */
KW_API kw_error *kw_module_compile_file(const char *path, const kw_module_options *options,
                                        kw_module **module);

/* Loads the object of another module or of kw_compile, perhaps on another machine. The bytes are
 * copied. Code that needs features this CPU lacks is a KW_ERROR_UNSUPPORTED that names them. An
 * object is code: load only those that you trust. */
KW_API kw_error *kw_module_load(kw_span object, const kw_module_options *options,
                                kw_module **module);
KW_API kw_error *kw_module_load_file(const char *path, const kw_module_options *options,
                                     kw_module **module);

/* Replaces the weights that are given, with no compile. The others are read again from where they
 * came from, so NULL takes in changes to borrowed arrays. Waits for calls in progress. After an
 * error the module is as it was. */
KW_API kw_error *kw_module_set_weights(kw_module *module, const kw_weights *weights);

/* The module's object with all of its weights, for kw_module_load. `*bytes` is for free(). */
KW_API kw_error *kw_module_save(const kw_module *module, char **bytes, size_t *size);

/* Runs the module's destructors and unloads it. No call may be in progress. Accepts NULL. */
KW_API void kw_module_destroy(kw_module *module);

/* Compiles without loading, so for any target. `stage` is input, tensors, buffers, plan, gpu,
 * spirv, loops, llvm-dialect, passes, llvm, optimized, asm, object, or shared, which is what
 * kw_module_load takes and what NULL means. `*bytes` is for free(), and has a NUL after its end.
 *
 * The stage opt runs LLVM's optimizer alone, with `passes` as LLVM's. It gives the IR, a NUL, and
 * what LLVM printed; opt-remarks has it print why each loop was or was not vectorized. */
KW_API kw_error *kw_compile(kw_source source, const kw_module_options *options, const char *stage,
                            char **bytes, size_t *size);

/* Something that the compiler tells of its choices. */
typedef struct kw_remark {
    const char *text;
    kw_location location;
    bool warning; /* the user should see this one without asking */
} kw_remark;

/* All of it lives as long as the module. */
typedef struct kw_module_info {
    kw_span object; /* an ELF shared object, and then the weights that its source held */
    const char *triple, *cpu;
    kw_names features; /* those that the code may use */
    const kw_remark *remarks;
    size_t remark_count;
    size_t function_count;
    bool from_llvm_ir;
    bool from_cache;
    bool uses_device; /* its functions take arrays that are kept on a device (device.h) */
    bool has_weights;

    /* If the source held weights: bytecode that compiles as it did, given `object` as `saved`. */
    kw_span bare_source;
} kw_module_info;

KW_API const kw_module_info *kw_module_describe(const kw_module *module);

/* In order of name. NULL past the last. */
KW_API const kw_function *kw_module_function(const kw_module *module, size_t index);

/* A NULL name means `main`, or else the only function. An unknown name's error lists the names
 * there are. */
KW_API kw_error *kw_module_find(const kw_module *module, const char *name,
                                const kw_function **function);

KW_API const kw_signature *kw_function_signature(const kw_function *function);

/* Checks the arguments against the signature, calls, and turns a failure in the kernel into a
 * KW_ERROR_FAULT. No element is ever converted. An array whose layout the function cannot take is
 * copied, and copied back if the function writes it; apart from that and the results, a call
 * allocates nothing. Array results own their memory, for kw_value_destroy, and outlive the module.
 * After an error there are no results. */
KW_API kw_error *kw_function_call(const kw_function *function, const kw_value *arguments,
                                  size_t argument_count, kw_value *results, size_t result_count);

/* Calls with no check of the arguments; a failure in the kernel is still returned. There is one
 * slot for each argument and then for each result, which points at
 *
 *     a scalar or pointer    its value
 *     a ranked array         { void *allocated, *aligned; int64_t offset, sizes[], strides[]; }
 *     an unranked array      { int64_t rank; void *ranked; }; a result's `ranked` is for free()
 *
 * If the function allocated a result, its `allocated` is for free(). */
KW_API kw_error *kw_function_call_packed(const kw_function *function, void **slots);

/* The function itself, with MLIR's calling convention. Called so, a failure in the kernel prints a
 * message and aborts, as a C assertion does. */
KW_API void *kw_function_address(const kw_function *function);

#endif
