/* Kernels as plain libraries, for programs that have neither Kernwright nor LLVM. */
#ifndef KERNWRIGHT_EXPORT_H
#define KERNWRIGHT_EXPORT_H

#include <kernwright/module.h>

/* Compiles the source for the options' target, and writes it to `path`: a shared library if that
 * ends in ".so", or an object if it ends in ".o". Its C header goes beside it, ending in ".h".
 * Neither file is replaced until both are written.
 *
 * Here alone the target may list CPUs, as in "llvm -mcpu=x86-64-v2,x86-64-v3". The file then has
 * code for each and one copy of the weights, and a machine runs the best code that it can.
 *
 * The file's name, less any "lib", starts each name in the header: in libmodel.so, @step becomes
 * model_step. kw_module_load_file loads the shared library too. Safe from any thread. */
KW_API kw_error *kw_export(kw_source source, const kw_module_options *options, const char *path);

#endif
