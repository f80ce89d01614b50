/* What the verbs that take a kernel share: their flags, and the way from a file to a function with
 * its arguments.
 *
 *     kw_kernel kernel = KW_KERNEL_TO_CALL;
 *     const kw_flag_group groups[] = {KW_COMPILE_FLAGS(&kernel), KW_CALL_FLAGS(&kernel), {0}};
 *     kw_flags_parse(...);
 *     kw_kernel_read(&kernel, &operands, arena);
 *     kw_kernel_prepare_call(&kernel, true);
 *     kw_kernel_destroy(&kernel);
 */
#ifndef KW_CLI_KERNEL_H
#define KW_CLI_KERNEL_H

#include "base/text.h"
#include "cli/option_flags.h"
#include "cli/target_flags.h"

#include <kernwright/module.h>

#define KW_KERNEL_SIZE_LIMIT ((size_t)2 << 30)

typedef struct kw_kernel {
    /* From the flags. `options` is complete after kw_kernel_read. */
    kw_module_options options;
    kw_target_flags target;
    const char *architecture;
    kw_names inputs, listeners;
    uint64_t seed;
    bool remarks;

    kw_arena *arena;
    kw_names words; /* the file's path, then what followed it */
    kw_source source;
    kw_text content; /* of that, unless it is mapped */
    bool is_mapped;

    kw_module *module;
    const kw_function *function;
    const kw_signature *signature;
    kw_value *arguments; /* as many as the signature has */
    bool is_program;     /* it is a C `main`, whose result is an exit status */
} kw_kernel;

extern const kw_flag kw_compile_flag_table[], kw_call_flag_table[], kw_load_flag_table[];

/* clang-format off */
#define KW_KERNEL_TO_CALL {.options.compile.main_only = true}
#define KW_COMPILE_FLAGS(kernel)                                                                   \
    {"Compiling", kw_option_flags(KW_OPTIONS_COMPILE), &(kernel)->options},                        \
    {NULL, kw_compile_flag_table, (kernel)},                                                       \
    {"Target", kw_target_flag_table, &(kernel)->target}
#define KW_CALL_FLAGS(kernel)                                                                      \
    {"Calling", kw_call_flag_table, (kernel)},                                                     \
    {NULL, kw_option_flags(KW_OPTIONS_CALL), &(kernel)->options}
#define KW_LOAD_FLAGS(kernel) {NULL, kw_load_flag_table, (kernel)} /* for kw_kernel_prepare_call */
/* clang-format on */

/* Reads the one file among the operands, or else standard input. */
kw_error *kw_kernel_read(kw_kernel *kernel, const kw_operands *operands, kw_arena *arena);

/* Refuses an output file that is the kernel's own. `path` may be NULL. */
kw_error *kw_kernel_protect(const kw_kernel *kernel, const char *flag, const char *path);

/* Compiles and loads the module, and finds the entry. */
kw_error *kw_kernel_load_entry(kw_kernel *kernel);

/* The same, and makes its arguments from --in. Those beyond
 * the ones given are an error, or else `made_up` at random. */
kw_error *kw_kernel_prepare_call(kw_kernel *kernel, bool made_up);

void kw_kernel_destroy(kw_kernel *kernel);

#endif
