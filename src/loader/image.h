/* An ELF shared object in memory. Unlike dlopen, this loads any number of independent instances,
 * from a file or from bytes, and lets the caller decide what each import means.
 *
 * Mapping and linking run none of the object's code and are safe on any bytes. lifetime.h then
 * starts the image. */
#ifndef KW_LOADER_IMAGE_H
#define KW_LOADER_IMAGE_H

#include "base/text.h"

#include <kernwright/error.h>

#include <elf.h>
#include <stdatomic.h>

enum { KW_MAX_SEGMENTS = 8 };

/* What an unwinder reads. */
typedef struct kw_frame_tables {
    const char *index; /* .eh_frame_hdr, or NULL */
    kw_span memory;    /* holds that and .eh_frame */
} kw_frame_tables;

typedef struct kw_image {
    char *base; /* where the object's address 0 is */
    size_t size;
    Elf64_Phdr segments[KW_MAX_SEGMENTS], relro;
    size_t segment_count;
    uint64_t dynamic[DT_NUM], gnu_hash; /* the dynamic section, by tag */
    kw_frame_tables frames;
    bool has_indirect_functions;

    /* These belong to lifetime.c. */
    struct kw_image *_Atomic older, *newer;
    const struct kw_code *_Atomic code; /* what listeners are told of it, or NULL */
    void *registered_frames;
    atomic_bool has_exit_handlers;
} kw_image;

/* `fd` is the file that holds `object`, or -1. Profilers can name code only when it is mapped from
 * its file, so the bytes are copied only when there is no file, or it may not be executed. */
kw_error *kw_image_map(kw_span object, int fd, kw_image *image);

/* Gives the address of an import. A weak one may stay NULL. */
typedef kw_error *kw_binder(void *context, const char *name, bool weak, void **address);

kw_error *kw_image_link(kw_image *image, kw_binder *bind, void *context);

/* Runs the resolvers of indirect functions, then makes the relocated constants read-only. */
void kw_image_seal(kw_image *image);

/* An exported symbol, or NULL. */
void *kw_image_symbol(const kw_image *image, const char *name);

/* NULL unless `size` bytes at the object's `address` are mapped, and aligned to `alignment`. */
void *kw_image_at(const kw_image *image, uint64_t address, uint64_t size, size_t alignment);

/* Accepts a zeroed image. */
void kw_image_unmap(kw_image *image);

#endif
