/* The functions of an ELF object, library or program, and the names of the places in them.
 * Addresses are as KW_SECTION_SHIFT describes. */
#ifndef KW_EXPLAIN_BINARY_H
#define KW_EXPLAIN_BINARY_H

#include "base/vec.h"
#include "bridge/objects.h"

#include <kernwright/listener.h>

#include <elf.h>

/* LLVM, set up for one CPU. */
typedef struct kw_tools {
    const kw_mc_objects *llvm;
    const kw_mc_cpu *cpu;
    const kw_mc_spec *spec; /* of that CPU */
} kw_tools;

kw_error *kw_objects_open(const kw_mc_objects **llvm);
kw_error *kw_tools_open(const kw_model *model, kw_tools *tools);

/* These three begin with their address, and are kept in that order. */
typedef struct kw_label {
    uint64_t address;
    const char *name;
    uint64_t size;
    bool starts_function;
    uint64_t leads_to; /* for a stub of a function that is in this file; otherwise 0 */
    bool is_ifunc;     /* it, or what its stub leads to, is a resolver */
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
    bool is_ifunc;
} kw_reference;

typedef struct kw_binary {
    kw_span image;
    kw_span debug; /* the file that has its DWARF: a separate one, or else the image */
    kw_tools tools;
    bool linked;
    KW_VEC(kw_label) labels;
    KW_VEC(kw_routine) routines;
    KW_VEC(kw_reference) references;
    KW_VEC(kw_reference) pointers; /* relocations to any place in this file; they have no names */
    kw_mc_dwarf *dwarf;
} kw_binary;

/* It needs the image, of which kw_elf_header approves, and `debug`, which may be empty. What is
 * damaged is left out. A label among `wanted` starts a function, even if the file does not call it
 * one. */
void kw_binary_open(kw_span image, kw_span debug, kw_tools tools, kw_names wanted,
                    kw_binary *binary);
void kw_binary_close(kw_binary *binary);

/* The address as a disassembler shows it. */
uint64_t kw_binary_shown_address(const kw_binary *binary, uint64_t address);

/* Each gives NULL if there is none. */
const kw_routine *kw_binary_routine_at(const kw_binary *binary, uint64_t address);
const kw_label *kw_binary_label_at(const kw_binary *binary, uint64_t address);
const kw_reference *kw_binary_reference_in(const kw_binary *binary, uint64_t start, uint64_t end);
const kw_reference *kw_binary_pointer_at(const kw_binary *binary, uint64_t address);

/* False past the last program header. */
bool kw_segment_at(kw_span image, size_t index, Elf64_Phdr *segment);

/* Of a linked file: where a byte of it is loaded, or 0; and the bytes that are loaded there. */
uint64_t kw_binary_address_of(const kw_binary *binary, uint64_t offset);
bool kw_binary_read(const kw_binary *binary, uint64_t address, void *bytes, size_t size);

enum { KW_MOST_FRAMES = 64 };

/* An instruction's origin, and then each call that it was inlined through. */
typedef struct kw_frames {
    kw_origin items[KW_MOST_FRAMES];
    size_t count;
    bool reassociates; /* the compiler says that it was allowed to reorder floating point */
} kw_frames;

/* Whether the text has a flag that allows that. */
bool kw_names_fast_math(kw_span text);

/* Until this is called, no address has frames. LLVM may crash, here or later, on damaged DWARF. */
void kw_binary_open_lines(kw_binary *binary);
void kw_binary_locate(const kw_binary *binary, uint64_t address, kw_arena *arena,
                      kw_frames *frames);

#endif
