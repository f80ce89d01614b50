/* Finds what a module declares but does not define. */
#ifndef KW_ENGINE_IMPORTS_H
#define KW_ENGINE_IMPORTS_H

#include "base/vec.h"
#include "format/manifest.h"
#include "loader/image.h"
#include "loader/library.h"

#include <kernwright/module.h>

/* What linking learned of a module. */
typedef struct kw_imports {
    KW_VEC(kw_library *) libraries; /* those that its options named */
    bool calls_out;                 /* it reaches code that may unwind through it */
    bool uses_device;               /* it calls the Vulkan runtime as our own lowering does */
    bool starts_tasks;              /* of the async dialect */
    bool escapes;                   /* something may keep a pointer into it after it is destroyed */
    kw_arena arena; /* what the image points into; for its owner to destroy once it is unmapped */
} kw_imports;

/* Links the module's image, and fills in its `imports`. */
kw_error *kw_imports_link(kw_module *module, const kw_module_options *options);

/* Also after linking failed. */
void kw_imports_destroy(kw_imports *imports);

#endif
