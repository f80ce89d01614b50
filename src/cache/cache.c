/* The cache on disk.
 *
 *     FOLDER/user-UID/KEY.so         an ordinary ELF file, so that perf can read it, and a seal
 *     FOLDER/user-UID/KEY.weights    the constants of a module as its code reads them, and a seal
 *     FOLDER/user-UID/usage          grows by a byte for each block stored, and so is their tally
 *
 * An entry is code that we run, so it counts only if no other user could have written it or its
 * folder, and if its seal is the hash of its key and content. Entries appear by rename and are
 * never changed, and the tally is only appended to, so nothing needs a lock. The folder is listed
 * only when the tally passes the limit. */
#include "cache/cache.h"

#include "base/error.h"
#include "base/file.h"
#include "base/vec.h"

#include <kernwright/cache.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_LIMIT ((uint64_t)8 << 30)

enum {
    BLOCK = 4096,
    KEY_DIGITS = 32,
    LARGE_ENTRY = 1 << 20,    /* which is not hashed again while it has its stamp */
    TOUCH_SECONDS = 60,       /* how stale an entry's time of last use may be */
    ABANDONED_SECONDS = 3600, /* the age at which a draft's writer is taken to have died */
};

static const char tally_name[] = "usage";

typedef struct folder {
    char *path;
    int fd;
    const char *problem; /* why `fd` is -1 */
} folder;

typedef struct entry {
    char name[KEY_DIGITS + sizeof ".weights"];
    uint64_t size; /* in whole blocks */
    struct timespec used;
} entry;

typedef KW_VEC(entry) entries;

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static char *root_path(void) {
    const char *own = setting("KERNWRIGHT_CACHE"), *xdg = setting("XDG_CACHE_HOME");
    if (own)
        return kw_strdup(own);
    if (xdg && *xdg == '/')
        return kw_format("%s/kernwright", xdg);
    return setting("HOME") ? kw_format("%s/.cache/kernwright", setting("HOME")) : NULL;
}

/* False if the setting makes no sense, and then the default holds. */
static bool read_limit(uint64_t *limit) {
    static const char units[] = "KMGT";
    const char *text = setting("KERNWRIGHT_CACHE_LIMIT");
    *limit = DEFAULT_LIMIT;
    if (!text)
        return true;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end & ~0x20) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (end == text || *text == '-' || end[unit != NULL] || number > UINT64_MAX >> shift)
        return false;
    *limit = number << shift;
    return true;
}

static bool is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static void make_folders(char *path) {
    char *slash = strrchr(path, '/');
    if (mkdir(path, 0700) == 0 || errno != ENOENT || !slash)
        return;
    *slash = '\0';
    make_folders(path);
    *slash = '/';
    mkdir(path, 0700);
}

static folder open_folder(bool create) {
    char *root = root_path();
    if (!root)
        return (folder){NULL, -1, "neither KERNWRIGHT_CACHE nor HOME is set"};
    folder in = {kw_format("%s/user-%u", root, geteuid())};
    free(root);
    if (create)
        make_folders(in.path);
    struct stat status;
    in.fd = kw_fd_private(open(in.path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (in.fd < 0) {
        in.problem = "the folder cannot be made or opened";
    } else if (fstat(in.fd, &status) != 0 || !is_private(&status)) {
        close(in.fd);
        in = (folder){in.path, -1, "another user could write to the folder"};
    }
    return in;
}

static void close_folder(folder *in) {
    if (in->fd >= 0)
        close(in->fd);
    free(in->path);
}

static entry entry_for(kw_key key, const char *extension) {
    entry named;
    snprintf(named.name, sizeof named.name, "%016" PRIx64 "%016" PRIx64 "%s", key.high, key.low,
             extension);
    return named;
}

/* The nanoseconds in the time of a large entry that is known to be whole. Any write changes them.
 * They differ after each boot, since a crash may have kept the entry from reaching the disk. */
static long stamp_for(kw_key key, uint64_t size) {
    kw_text boot = {0};
    kw_error *error = kw_file_read("/proc/sys/kernel/random/boot_id", BLOCK, &boot);
    kw_text_append(&boot, &size, sizeof size);
    long stamp = error ? -1 : (long)(kw_key_of_bytes(kw_text_span(&boot), key).low % 1000000000);
    kw_error_destroy(error);
    kw_text_destroy(&boot);
    return stamp;
}

static void mark_as_used(int fd, long stamp) {
    struct timespec now = {time(NULL), stamp};
    futimens(fd, stamp < 0 ? NULL : (struct timespec[]){now, now});
}

static bool is_sealed(kw_key key, const kw_object *object) {
    kw_key seal, stored;
    if (object->bytes.size < LARGE_ENTRY)
        seal = kw_key_of_bytes(object->bytes, key);
    else if (!kw_key_of_file(object->fd, object->bytes.size, key, &seal))
        return false;
    memcpy(&stored, object->bytes.data + object->bytes.size, sizeof stored);
    return kw_key_equal(seal, stored);
}

static bool unseal(kw_key key, const struct stat *status, kw_object *object) {
    object->bytes.size -= sizeof(kw_key);
    long stamp = object->bytes.size < LARGE_ENTRY ? -1 : stamp_for(key, object->bytes.size);
    bool is_stamped = status->st_mtim.tv_nsec == stamp;
    if (!is_stamped && !is_sealed(key, object))
        return false;
    if ((stamp >= 0 && !is_stamped) || time(NULL) - status->st_mtime > TOUCH_SECONDS)
        mark_as_used(object->fd, stamp);
    return true;
}

static bool fetch(kw_key key, const char *extension, kw_object *object) {
    folder in = open_folder(false);
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    *object = (kw_object){
        .fd = in.fd < 0 ? -1 : kw_fd_private(openat(in.fd, entry_for(key, extension).name, flags))};
    close_folder(&in);

    struct stat status;
    if (object->fd < 0 || fstat(object->fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        !is_private(&status) || status.st_size <= (off_t)sizeof(kw_key) ||
        !kw_object_map(object->fd, status.st_size, object) || !unseal(key, &status, object)) {
        kw_object_destroy(object);
        return false;
    }
    return true;
}

/* Also removes the drafts of writers that were killed. */
static entries list_entries(const folder *in) {
    entries found = {0};
    DIR *listing =
        in->fd < 0 ? NULL : fdopendir(kw_fd_private(openat(in->fd, ".", O_RDONLY | O_CLOEXEC)));
    for (struct dirent *file; listing && (file = readdir(listing));) {
        const char *name = file->d_name;
        struct stat status;
        if (fstatat(in->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (strspn(name, "0123456789abcdef") == KEY_DIGITS &&
            kw_is_among(name + KEY_DIGITS, ".so .weights")) {
            entry next = {.size = kw_round_up(status.st_size, BLOCK), .used = status.st_mtim};
            memcpy(next.name, name, strlen(name));
            kw_vec_push(&found, next);
        } else if (kw_span_starts_with(kw_span_of(name), ".draft-") &&
                   time(NULL) - status.st_mtime > ABANDONED_SECONDS) {
            unlinkat(in->fd, name, 0);
        }
    }
    if (listing)
        closedir(listing);
    return found;
}

static int newest_first(const void *left, const void *right) {
    const struct timespec *a = &((const entry *)left)->used, *b = &((const entry *)right)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec < b->tv_sec ? 1 : -1;
    return (int)(b->tv_nsec - a->tv_nsec);
}

/* Keeps the most recently used entries that fit in `room`, and the newest in any case. Returns
 * their size. */
static uint64_t trim(const folder *in, uint64_t room) {
    entries found = list_entries(in);
    if (found.count)
        qsort(found.items, found.count, sizeof(entry), newest_first);
    uint64_t kept = 0;
    KW_EACH (next, &found) {
        if (kept == 0 || kept + next->size <= room)
            kept += next->size;
        else
            unlinkat(in->fd, next->name, 0);
    }
    kw_vec_destroy(&found);
    return kept;
}

static bool add_to_tally(int tally, uint64_t size) {
    char *marks = kw_alloc(size / BLOCK, 1);
    bool added = kw_fd_write_all(tally, marks, size / BLOCK);
    free(marks);
    return added;
}

static void account_for(const folder *in, uint64_t size, uint64_t limit) {
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    int tally = kw_fd_private(openat(in->fd, tally_name, flags, 0600));
    struct stat status;
    if (tally < 0)
        return;
    /* The tally is emptied before the listing, so that no other writer's share is ever lost. */
    if ((!add_to_tally(tally, size) || fstat(tally, &status) != 0 ||
         (uint64_t)status.st_size > limit / BLOCK) &&
        ftruncate(tally, 0) == 0)
        add_to_tally(tally, trim(in, limit / 4 * 3));
    close(tally);
}

static kw_error *write_entry(const char *path, kw_key key, kw_span object) {
    kw_draft draft;
    kw_key seal = kw_key_of_bytes(object, key);
    KW_TRY(kw_draft_open(path, 0600, &draft));
    kw_error *error = kw_draft_write(&draft, object.data, object.size);
    if (!error && !(error = kw_draft_write(&draft, &seal, sizeof seal))) {
        if (object.size >= LARGE_ENTRY)
            mark_as_used(draft.fd, stamp_for(key, object.size));
        return kw_draft_publish(&draft);
    }
    kw_draft_discard(&draft);
    return error;
}

static void store(kw_key key, const char *extension, kw_span object) {
    uint64_t limit, size = kw_round_up(object.size + sizeof key, BLOCK);
    read_limit(&limit);
    if (size > limit)
        return;
    folder in = open_folder(true);
    if (in.fd >= 0) {
        /* What stands there was refused, and a draft would follow its link or keep its mode. */
        entry named = entry_for(key, extension);
        unlinkat(in.fd, named.name, 0);
        char *path = kw_format("%s/%s", in.path, named.name);
        kw_error *error = write_entry(path, key, object);
        if (!error)
            account_for(&in, size, limit);
        kw_error_destroy(error);
        free(path);
    }
    close_folder(&in);
}

bool kw_cache_fetch(kw_key key, kw_object *object) {
    return fetch(key, ".so", object);
}

void kw_cache_store(kw_key key, kw_span object) {
    store(key, ".so", object);
}

bool kw_cache_fetch_weights(kw_key key, kw_object *weights) {
    return fetch(key, ".weights", weights);
}

void kw_cache_store_weights(kw_key key, kw_span weights) {
    store(key, ".weights", weights);
}

kw_error *kw_cache_describe(kw_cache_info *info) {
    *info = (kw_cache_info){0};
    if (!read_limit(&info->limit))
        return kw_error_create(KW_ERROR_USAGE, "KERNWRIGHT_CACHE_LIMIT takes a size such as 500M");
    folder in = open_folder(true);
    info->folder = root_path();
    info->problem = in.problem;
    if (!in.problem && faccessat(in.fd, ".", W_OK, AT_EACCESS) != 0)
        info->problem = "the folder is not writable";
    entries found = list_entries(&in);
    info->entries = found.count;
    KW_EACH (next, &found)
        info->bytes += next->size;
    kw_vec_destroy(&found);
    close_folder(&in);
    return NULL;
}

kw_error *kw_cache_clear(void) {
    folder in = open_folder(false);
    if (in.fd >= 0)
        unlinkat(in.fd, tally_name, 0);
    entries found = list_entries(&in);
    kw_error *error = NULL;
    KW_EACH (next, &found)
        if (!error && unlinkat(in.fd, next->name, 0) != 0 && errno != ENOENT)
            error = kw_error_from_errno("cannot remove %s/%s", in.path, next->name);
    kw_vec_destroy(&found);
    close_folder(&in);
    return error;
}
