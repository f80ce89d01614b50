/* What the system's loader does for a library once it is linked: constructors, exit handlers,
 * unwinding, and knowing which image an address is in. */
#ifndef KW_LOADER_LIFETIME_H
#define KW_LOADER_LIFETIME_H

#include "loader/image.h"

/* Makes a linked image known, so that it can be unwound and found by address. It must not move
 * afterwards. The system's unwinder is costly to load, and is told only if `unwinds`. */
void kw_image_enter(kw_image *image, bool unwinds);

/* Runs the constructors. The destructors then run in kw_image_destruct or at exit. */
void kw_image_construct(kw_image *image);
void kw_image_destruct(kw_image *image);

void kw_image_leave(kw_image *image);

/* For signal handlers: these take no lock. No image leaves while the images are held. */
void kw_images_hold(void);
void kw_images_release(void);
kw_image *kw_image_containing(uintptr_t address);

#endif
