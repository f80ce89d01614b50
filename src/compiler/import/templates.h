/* Algorithms that are written in MLIR, as functions, and inlined where they are needed. */
#ifndef KW_COMPILER_IMPORT_TEMPLATES_H
#define KW_COMPILER_IMPORT_TEMPLATES_H

#include "compiler/import/importer.h"

/* Builds, at the importer's place, what a call of a function that is only declared stands for. */
typedef struct kw_template_hook {
    const char *name;
    MlirValue (*build)(void *context, const MlirValue *arguments); /* null for no result */
} kw_template_hook;

typedef struct kw_templates {
    const char *text;
    const char *alias; /* may be NULL: a type that the text uses and does not define, */
    MlirType type;     /* and what it is */
    const kw_template_hook *hooks;
    void *context;  /* for the hooks */
    bool in_bounds; /* none of its accesses needs a check */
    MlirOperation module;
} kw_templates;

/* Sets `module`. On failure it sets the importer's error, and returns false. */
bool kw_templates_parse(kw_importer *im, kw_templates *templates);
void kw_templates_destroy(kw_templates *templates);

/* Inlines a function, and those that it calls. Arguments are cast to the types that it takes. */
kw_values kw_expand_template(kw_importer *im, const kw_templates *templates, const char *name,
                             kw_values arguments);

#endif
