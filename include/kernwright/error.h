/* Errors. A call that can fail returns one, or NULL on success, and the caller destroys it. */
#ifndef KERNWRIGHT_ERROR_H
#define KERNWRIGHT_ERROR_H

#include <kernwright/api.h>

typedef enum kw_error_kind {
    KW_ERROR_USAGE = 1,   /* an option or flag that makes no sense */
    KW_ERROR_INPUT,       /* a source or data file that is wrong */
    KW_ERROR_ARGUMENT,    /* values that do not fit a function's signature */
    KW_ERROR_NOT_FOUND,   /* no function, symbol, CPU or device of that name */
    KW_ERROR_UNSUPPORTED, /* valid, but beyond this machine or this build */
    KW_ERROR_LIMIT,       /* past a stated limit, or out of memory */
    KW_ERROR_FAULT,       /* a kernel failed while it ran */
    KW_ERROR_SYSTEM,      /* the operating system or a driver refused */
    KW_ERROR_INTERNAL,    /* the compiler crashed, or another defect of ours */
    KW_ERROR_STOPPED,     /* a kernel ran past its timeout, or was told to stop */
} kw_error_kind;

/* A place in a source file. What is unknown is NULL or 0; lines and columns count from 1. */
typedef struct kw_location {
    const char *file;
    uint32_t line, column;
} kw_location;

typedef struct kw_error {
    kw_error_kind kind;
    kw_location location;
    const char *message; /* "argument 2 of @f is ..." */
    const char *report;  /* "model.mlir:4:1: error: argument 2 of @f is ..." */
} kw_error;

#define KW_ERROR_MAKER __attribute__((returns_nonnull, warn_unused_result))

KW_API KW_ERROR_MAKER kw_error *kw_error_create(kw_error_kind kind, const char *format, ...)
    KW_PRINTF(2, 3);

/* The error keeps its own copy of the file's name. */
KW_API KW_ERROR_MAKER kw_error *kw_error_create_at(kw_error_kind kind, kw_location location,
                                                   const char *format, ...) KW_PRINTF(3, 4);

/* Accepts NULL. */
KW_API void kw_error_destroy(kw_error *error);

#endif
