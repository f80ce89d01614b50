/* What no shared library has, since a linker takes it from the system's archives: `atexit` and its
 * kin, and the data behind __builtin_cpu_supports. */
#ifndef KW_LOADER_NONSHARED_H
#define KW_LOADER_NONSHARED_H

/* NULL for any other name. */
void *kw_nonshared_symbol(const char *name);

#endif
