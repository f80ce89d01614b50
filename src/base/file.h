/* Whole files, read and written. The path "-" is standard input or output. */
#ifndef KW_BASE_FILE_H
#define KW_BASE_FILE_H

#include "base/text.h"

#include <kernwright/error.h>

/* Every descriptor that we open passes through this. In a process that has closed a standard
 * stream, a new one takes its number, and would get what is printed or be replaced by dup2. Gives
 * `fd`, or moves it above those numbers; -1 passes through with its `errno`. */
int kw_fd_private(int fd);

enum { KW_LARGE_FILE = 1 << 20 }; /* from here on, a source is not held in memory without need */

/* Appends all that is left in `fd`. More than `limit` bytes is an error; `name` is for messages. */
kw_error *kw_fd_read_all(int fd, const char *name, size_t limit, kw_text *content);
kw_error *kw_file_read(const char *path, size_t limit, kw_text *content);

/* False on failure, with `errno` set; that is ENODATA if the file ends too soon. */
bool kw_fd_read_at(int fd, uint64_t offset, void *bytes, size_t size);

/* False on failure, with `errno` set. */
bool kw_fd_write_all(int fd, const void *bytes, size_t size);

/* A file that appears under its name whole or not at all. Devices and pipes are written directly.
 */
typedef struct kw_draft {
    int fd;
    char *path;      /* after following links */
    char *temporary; /* NULL when `fd` is the destination itself */
    bool nameless;   /* the file gets that name only on its way to `path` */
} kw_draft;

/* A new file gets `mode` less the umask; one that replaces another keeps that one's mode. */
kw_error *kw_draft_open(const char *path, unsigned mode, kw_draft *draft);
kw_error *kw_draft_write(kw_draft *draft, const void *bytes, size_t size);

/* Each of these ends the draft, whatever its outcome. */
kw_error *kw_draft_publish(kw_draft *draft);
void kw_draft_discard(kw_draft *draft);

/* Publishes drafts until there is an error, discards the rest, and gives that error. */
kw_error *kw_drafts_finish(kw_draft *drafts, size_t count, kw_error *error);

/* One draft, from open to publish. */
kw_error *kw_file_write(const char *path, unsigned mode, kw_span content);

#endif
