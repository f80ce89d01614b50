/* What finding loops needs of LLVM: an assembler, a disassembler that knows where branches go, and
 * the source lines of any ELF file. */
#ifndef KW_BRIDGE_OBJECTS_H
#define KW_BRIDGE_OBJECTS_H

#include "bridge/assembler.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "base/text.h"

/* The sections of an object that is not linked all start at 0. Here an address in one of them has
 * the section's number in its high bits, so that any file has one address space. */
#define KW_SECTION_SHIFT 40

/* An object's DWARF. It needs the object's bytes. For one thread. */
typedef struct kw_mc_dwarf kw_mc_dwarf;

/* A stream of Zstandard that is being expanded. LLVM brings that library for debug sections. */
typedef struct ZSTD_DCtx_s kw_mc_zstd;

/* One instruction, or else bytes that are none, whose `text` is empty. */
typedef struct kw_mc_decoded {
    uint64_t address, size;
    kw_span text; /* on x86 in Intel's syntax, which tells the size of each access */
    bool is_branch, is_conditional, is_call, is_return, has_target;
    uint64_t target;
} kw_mc_decoded;

/* The strings last for the call. What is unknown is "" or 0. */
typedef struct kw_mc_frame {
    const char *function, *file, *path;
    const char *producer; /* the compiler, often with its flags */
    uint32_t line;
} kw_mc_frame;

typedef struct kw_mc_objects {
    /* Fills the empty `object` with ELF whose DWARF gives each instruction's line, and whose
     * symbols include local labels. The source ends in a NUL. Faults in it go to the visitor's
     * `on_message`. */
    kw_error *(*assemble)(const kw_mc_cpu *cpu, kw_source source, const kw_mc_visitor *visitor,
                          kw_text *object);

    kw_error *(*disassemble)(const kw_mc_cpu *cpu, kw_span code, uint64_t address,
                             void (*visit)(void *context, const kw_mc_decoded *), void *context);

    /* Visits each stub of a procedure linkage table, with the slot that it jumps through. */
    void (*find_stubs)(const kw_mc_cpu *cpu, kw_span code, uint64_t address,
                       void (*visit)(void *context, uint64_t stub, uint64_t slot), void *context);

    /* A name that is not mangled comes back as it is. */
    const char *(*demangle)(const char *name, kw_arena *arena);

    /* NULL for a file that LLVM cannot read. The other two accept that. */
    kw_mc_dwarf *(*dwarf_open)(kw_span object);
    void (*dwarf_close)(kw_mc_dwarf *dwarf);

    /* Visits the origin of an instruction, and then each call that it was inlined through. */
    void (*locate)(kw_mc_dwarf *dwarf, uint64_t address,
                   void (*visit)(void *context, const kw_mc_frame *), void *context);

    /* A part of the object; empty if it has none. */
    kw_span (*build_id)(kw_span object);

    /* As .gnu_debuglink has it. */
    uint32_t (*checksum)(kw_span bytes);

    /* The spans last for the call. The members of a thin archive are looked for beside its name. */
    kw_error *(*read_archive)(kw_source archive,
                              void (*visit)(void *context, kw_span name, kw_span bytes),
                              void *context);

    kw_mc_zstd *(*zstd_open)(void);
    size_t (*zstd_close)(kw_mc_zstd *stream);

    /* Takes from the front of `input`, until that or the room runs out. False if it is damaged. */
    bool (*zstd_expand)(kw_mc_zstd *stream, kw_span *input, char *output, size_t room,
                        size_t *made);
} kw_mc_objects;

/* The name under which libkernwright-mc exports its `const kw_mc_objects`. */
#define KW_OBJECTS_SYMBOL "kw_llvm_objects"

#ifdef __cplusplus
}
#endif

#endif
