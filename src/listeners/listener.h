/* The engine's side of listeners, and what a built-in one consists of. */
#ifndef KW_LISTENERS_LISTENER_H
#define KW_LISTENERS_LISTENER_H

#include "format/lines.h"
#include "loader/image.h"

/* What every `kw_code *` points at. */
typedef struct kw_loaded_code {
    kw_code code;
    kw_lines lines;
    const kw_image *image;
    struct kw_loaded_code *older, *newer;
    void *debugger_entry; /* for gdb.c */
} kw_loaded_code;

/* Turns on the default listeners and those that the environment names, unless that is done. */
kw_error *kw_listeners_start(void);

/* Fills in `loaded`, which must then stay in place, and tells every listener. */
void kw_code_register(kw_loaded_code *loaded, const char *name, kw_span object, kw_image *image);
void kw_code_unregister(kw_loaded_code *loaded);

/* A stretch of a function that is either its own code or that of one function inlined into it. */
typedef struct kw_code_piece {
    const char *name;
    uintptr_t address;
    size_t size;
    size_t first_line, line_count;
    bool inlined;
} kw_code_piece;

/* Moves on to the function's next piece, or from a zeroed one to its first. False at the end. */
bool kw_code_next_piece(const kw_code *code, size_t function, kw_code_piece *piece);

/* All of it runs under the engine's lock. */
typedef struct kw_builtin_listener {
    kw_error *(*start)(void); /* may be NULL, and may be called again */
    kw_listener listener;
} kw_builtin_listener;

extern const kw_builtin_listener kw_gdb_listener, kw_jitdump_listener, kw_perfmap_listener,
    kw_vtune_listener, kw_oprofile_listener;

/* The variable by which VTune names its collector to the programs that it runs. */
#define KW_VTUNE_VARIABLE "INTEL_JIT_PROFILER64"

/* As kw_code_locate, but an instruction that the optimizer left with no line takes that of the
 * nearest one before it. */
size_t kw_code_locate_nearby(const kw_code *code, uintptr_t address, kw_origin *origins,
                             size_t capacity);

#endif
