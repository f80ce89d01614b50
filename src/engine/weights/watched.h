/* A file that others may change at any time. It is only ever read, never mapped, since a mapping
 * would show half a rewrite, and fault once the file is cut short. */
#ifndef KW_ENGINE_WEIGHTS_WATCHED_H
#define KW_ENGINE_WEIGHTS_WATCHED_H

#include "base/arena.h"
#include "format/hash.h"

#include <kernwright/error.h>

typedef struct kw_watched_file {
    const char *name; /* as it was given */
    const char *path; /* the same, from any working folder */
    int fd;
    uint64_t size;
    kw_key status;    /* a hash of its number, size and times */
    kw_key identity;  /* equal only for equal contents; `status`, until kw_watched_settle */
    bool is_timeless; /* it is in memory, where a write through a mapping leaves its times alone */
    int closings;     /* of such a file by writers, as an inotify instance; or -1 */
} kw_watched_file;

/* `path` may be NULL for `name` in the working folder. */
kw_error *kw_watched_open(const char *name, const char *path, kw_arena *arena,
                          kw_watched_file *file);

/* Also after opening failed. */
void kw_watched_close(kw_watched_file *file);

/* Makes sure that `identity` will differ after any change, before something is stored under it. */
kw_error *kw_watched_settle(kw_watched_file *file);

/* Whether its path now has other contents. One that has been deleted has not changed. */
bool kw_watched_changed(kw_watched_file *file);

/* The error for one that changed while it was being read. */
KW_ERROR_MAKER kw_error *kw_watched_torn(const kw_watched_file *file);

kw_error *kw_watched_read(const kw_watched_file *file, uint64_t offset, void *bytes, size_t size);

#endif
