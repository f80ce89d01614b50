/* One source on its way through the compiler.
 *
 * A job is a process that exits as soon as it has answered. So the compiler frees only what is
 * large, and takes the rest from the unit's arena. */
#ifndef KW_COMPILER_UNIT_H
#define KW_COMPILER_UNIT_H

#include "base/error.h"
#include "base/vec.h"
#include "format/job.h"
#include "format/manifest.h"
#include "runtime/abi.h"

#include <kernwright/target.h>

#include <mlir-c/IR.h>

/* The allocator's names in a lowered module. llvm/guards.c turns them into the runtime's. */
#define KW_ALLOCATE "_mlir_memref_to_llvm_alloc"
#define KW_DEALLOCATE "_mlir_memref_to_llvm_free"

typedef struct kw_unit {
    const kw_job *job;
    const kw_compile_options *options; /* the job's; the level is never KW_LEVEL_DEFAULT */
    const char *name;                  /* of the source; never NULL */
    const char *folder;                /* that the name is relative to; never NULL */
    const kw_target *target;
    bool on_vulkan;   /* kernels go to a Vulkan device, and `target` runs the code around them */
    bool allows_bf16; /* --precision bf16: products may round their f32 inputs */
    kw_arena arena;

    /* Null for a source in LLVM IR. */
    MlirContext context;
    MlirOperation module;
    bool takes_addresses; /* the source takes the address of a buffer */

    struct kw_unit_weights *weights; /* see weights/records.h */
    KW_VEC(kw_signature) entries;    /* sorted by name */
    KW_VEC(kw_note) imports;         /* the symbols that the module needs, each at its first use */
    KW_VEC(kw_note) remarks;
    KW_VEC(kw_rt_site) sites; /* of the requirements in the module; see ir/require.h */
    struct kw_map *layers;    /* NULL unless the module is a model; see layers/source.h */
    kw_error *diagnostic;     /* the first error that MLIR reported, until it is taken */

    /* May be NULL. It is shown the module after each step and each pass, by name. */
    void (*observer)(struct kw_unit *unit, const char *step);
} kw_unit;

/* One step of the lowering. driver/pipeline.c puts them in order. */
typedef kw_error *kw_step(kw_unit *unit);

/* Tells the user of a choice that was made. Remarks are kept with the compiled object. */
void kw_remark(kw_unit *unit, kw_location location, const char *format, ...) KW_PRINTF(3, 4);

/* A remark that the user sees without asking. `text` must last. */
void kw_warn(kw_unit *unit, kw_location location, const char *text);

/* NULL unless the function of this name is one that the caller asked for. */
kw_signature *kw_find_entry(const kw_unit *unit, kw_span name);

/* Whether the symbol is an entry, or the C interface that MLIR makes for one on request. */
bool kw_is_exported(const kw_unit *unit, kw_span name);

/* Whether the job ends at this stage, to show it. */
bool kw_stops_at(const kw_unit *unit, const char *stage);

#endif
