/* perf's jitdump: each function's lines, unwinding and code, from which `perf inject --jit` makes a
 * small ELF file. The format knows nothing of inlining, so inlined code is written as a function of
 * its own. perf learns of the dump by seeing the process map it as executable. */
#include "listeners/listener.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "format/elf.h"
#include "listeners/unwind.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAGIC = 0x4A695444, CODE_LOAD = 0, DEBUG_INFO = 2, UNWINDING_INFO = 4 };
enum { MOST_PIECES = 64 };

#ifdef __x86_64__
enum { MACHINE = EM_X86_64 };
#else
enum { MACHINE = EM_AARCH64 };
#endif

typedef struct record {
    uint32_t kind, size;
    uint64_t time;
} record;

static struct {
    pid_t owner; /* a forked child needs a dump of its own */
    int fd;
    uint64_t loads;
} dump = {.fd = -1};

#define PUT(text, type, ...)                                                                       \
    kw_text_append((text), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static kw_error *begin_dump(const char *path) {
    if (dump.fd >= 0)
        close(dump.fd);
    dump.fd = kw_fd_private(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    const struct {
        uint32_t magic, version, size, machine, padding, process;
        uint64_t time, flags;
    } header = {MAGIC, 1, sizeof header, MACHINE, 0, getpid(), kw_clock_ns()};
    if (dump.fd < 0 || !kw_fd_write_all(dump.fd, &header, sizeof header))
        return kw_error_from_errno("cannot write %s", path);
    if (mmap(NULL, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump.fd, 0) == MAP_FAILED)
        return kw_error_from_errno("set JITDUMPDIR to another folder: cannot map %s for perf",
                                   path);
    dump.owner = getpid();
    return NULL;
}

/* perf fixes the file's name, so a folder of its own keeps it apart from another JIT's. */
static kw_error *start(void) {
    if (dump.owner == getpid())
        return NULL;
    const char *parent = secure_getenv("JITDUMPDIR");
    char *folder = kw_format("%s/kernwright-jit-XXXXXX", parent && *parent ? parent : ".");
    char *path = mkdtemp(folder) ? kw_format("%s/jit-%d.dump", folder, getpid()) : NULL;
    kw_error *error =
        path ? begin_dump(path)
             : kw_error_from_errno("set JITDUMPDIR: cannot make the folder %s", folder);
    free(path);
    free(folder);
    return error;
}

/* Writes `body` as one record, and empties it. */
static void write_record(uint32_t kind, kw_text *body) {
    record header = {kind, sizeof header + body->size, kw_clock_ns()};
    if (kw_fd_write_all(dump.fd, &header, sizeof header))
        kw_fd_write_all(dump.fd, body->data, body->size);
    body->size = 0;
}

static void put_line(kw_text *body, uint64_t address, kw_origin origin) {
    const char *path = origin.path ? origin.path : "?";
    PUT(body, uint64_t, address);
    PUT(body, uint32_t, origin.location.line, 0);
    kw_text_append(body, path, strlen(path) + 1);
}

/* perf ends the table at its last entry, so one more marks the end of the code. */
static void write_lines(const kw_code *code, size_t function, kw_code_piece piece, kw_text *body) {
    if (piece.line_count == 0)
        return;
    PUT(body, uint64_t, piece.address, piece.line_count + 1);
    kw_code_line line = {0};
    for (size_t i = 0; i < piece.line_count; i++) {
        line = kw_code_line_at(code, function, piece.first_line + i);
        put_line(body, i ? line.address : piece.address, line.origin);
    }
    put_line(body, piece.address + piece.size, line.origin);
    write_record(DEBUG_INFO, body);
}

static void set_word(kw_text *body, size_t offset, int32_t value) {
    memcpy(body->data + offset, &value, sizeof value);
}

/* perf maps this data just after the piece: first .eh_frame and then its index, although the
 * specification says the reverse. Later pieces hide what they overlap, so padding takes every
 * piece's data to the same place, in the room that the compiler left after the function. */
static void write_unwinding(const kw_image *image, kw_code_function function, kw_code_piece piece,
                            kw_text *body) {
    enum { INDEX_SIZE = 20 };
    kw_frame_entry frame;
    if (!kw_frame_entry_find(image->frames, function.address, &frame))
        return;
    uintptr_t place = kw_round_up(function.address + function.size, 4) + 4;
    size_t padding = place - (piece.address + kw_round_up(piece.size, 8));
    int32_t code = (int32_t)(function.address - place), entry = frame.common.size;
    int32_t index = entry + frame.own.size + sizeof(uint32_t);
    uint64_t size = padding + index + INDEX_SIZE;
    PUT(body, uint64_t, size, INDEX_SIZE, size);
    kw_text_repeat(body, 0, padding);

    size_t start = body->size;
    kw_text_append(body, frame.common.data, frame.common.size);
    kw_text_append(body, frame.own.data, frame.own.size);
    set_word(body, start + entry + 4, entry + 4);
    set_word(body, start + entry + 8, code - (entry + 8));
    PUT(body, uint32_t, 0);
    kw_text_append(body, KW_FRAME_INDEX_FORMAT, 4);
    PUT(body, int32_t, -(index + 4), 1, code - index, entry - index);
    write_record(UNWINDING_INFO, body);
}

static void write_piece(const kw_code *code, size_t function, kw_code_piece piece, kw_text *body) {
    /* perf aligns the index to four bytes from the start of the code. */
    piece.size += piece.address % 4;
    piece.address -= piece.address % 4;
    write_lines(code, function, piece, body);
    write_unwinding(((const kw_loaded_code *)code)->image, kw_code_function_at(code, function),
                    piece, body);
    PUT(body, uint32_t, dump.owner, gettid());
    PUT(body, uint64_t, piece.address, piece.address, piece.size, dump.loads);
    kw_text_append(body, piece.name, strlen(piece.name) + 1);
    kw_text_append(body, (const void *)piece.address, piece.size);
    write_record(CODE_LOAD, body);
    dump.loads++;
}

/* Each piece becomes a file, so a function of very many stays whole. */
static void write_function(const kw_code *code, size_t index, kw_text *body) {
    kw_code_piece pieces[MOST_PIECES], next = {0};
    size_t count = 0;
    while (count < MOST_PIECES && kw_code_next_piece(code, index, &next))
        pieces[count++] = next;
    if (count == MOST_PIECES) {
        kw_code_function whole = kw_code_function_at(code, index);
        pieces[0] = (kw_code_piece){whole.name, whole.address, whole.size, 0, whole.line_count};
        count = 1;
    }
    for (size_t i = 0; i < count; i++)
        write_piece(code, index, pieces[i], body);
}

static void loaded(void *context, const kw_code *code) {
    (void)context;
    kw_error *error = start();
    kw_text body = {0};
    for (size_t i = 0; !error && i < code->function_count; i++)
        write_function(code, i, &body);
    kw_text_destroy(&body);
    kw_error_destroy(error);
}

const kw_builtin_listener kw_jitdump_listener = {start, {loaded}};
