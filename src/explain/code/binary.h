/* The functions of an ELF object, library or program, and the names of the places in them.
 * Addresses are as KW_SECTION_SHIFT describes. */
#ifndef KW_EXPLAIN_BINARY_H
#define KW_EXPLAIN_BINARY_H

#include "base/vec.h"
#include "bridge/objects.h"

#include <kernwright/listener.h>

/* LLVM, set up for one CPU. */
typedef struct kw_tools {
    const kw_mc_objects *llvm;
    const kw_mc_cpu *cpu;
    const kw_mc_spec *spec; /* of that CPU */
} kw_tools;

kw_error *kw_tools_open(const kw_model *model, kw_tools *tools);

/* These three begin with their address, and are kept in that order. */
typedef struct kw_label {
    uint64_t address;
    const char *name;
    uint64_t size;
    bool starts_function;
    uint64_t leads_to; /* for a stub of a function that is in this file; otherwise 0 */
} kw_label;

typedef struct kw_routine {
    uint64_t address;
    const char *name;
    kw_span code;
} kw_routine;

/* A relocation that names code. */
typedef struct kw_reference {
    uint64_t address;
    const char *name;
    uint64_t target; /* with the addend; 0 if the symbol is in another file */
} kw_reference;

typedef struct kw_binary {
    kw_span image;
    kw_tools tools;
    bool linked;
    KW_VEC(kw_label) labels;
    KW_VEC(kw_routine) routines;
    KW_VEC(kw_reference) references;
    kw_mc_dwarf *dwarf;
} kw_binary;

/* It needs the image, of which kw_elf_header approves. What is damaged is left out. A label among
 * `wanted` starts a function, even if the file does not call it one. */
void kw_binary_open(kw_span image, kw_tools tools, kw_names wanted, kw_binary *binary);
void kw_binary_close(kw_binary *binary);

/* The address as a disassembler shows it. */
uint64_t kw_binary_shown_address(const kw_binary *binary, uint64_t address);

/* Each gives NULL if there is none. */
const kw_routine *kw_binary_routine_at(const kw_binary *binary, uint64_t address);
const kw_label *kw_binary_label_at(const kw_binary *binary, uint64_t address);
const kw_reference *kw_binary_reference_in(const kw_binary *binary, uint64_t start, uint64_t end);

enum { KW_MOST_FRAMES = 32 };

/* An instruction's origin, and then each call that it was inlined through. */
typedef struct kw_frames {
    kw_origin items[KW_MOST_FRAMES];
    size_t count;
} kw_frames;

/* Until this is called, no address has frames. LLVM may crash, here or later, on damaged DWARF. */
void kw_binary_open_lines(kw_binary *binary);
void kw_binary_locate(const kw_binary *binary, uint64_t address, kw_arena *arena,
                      kw_frames *frames);

#endif
