/* DWARF call frame information is a small program for each function. Run up to an address, it says
 * where the caller's stack pointer (the CFA) is, and where registers were saved. Only three of them
 * matter to a backtrace: the stack pointer, the frame pointer and the return address. */
#include "listeners/unwind.h"

#include "loader/lifetime.h"
#include "loader/system.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7, RETURN_ADDRESS = 16, PUSHED_BY_CALL = 8 };
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31, RETURN_ADDRESS = 30, PUSHED_BY_CALL = 0 };
#endif

enum { PAGE = 4096, REMEMBERED = 4, ENTRY_HEADER = 16 };

/* DW_CFA_*. The first three keep an operand in their low six bits. */
enum {
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
    NOP = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    SAME_VALUE = 0x08,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEFINE_CFA = 0x0c,
    DEFINE_CFA_REGISTER = 0x0d,
    DEFINE_CFA_OFFSET = 0x0e,
    OFFSET_SIGNED = 0x11,
    SIGN_RETURN_ADDRESS = 0x2d,
    ARGUMENTS_SIZE = 0x2e,
};

/* A saved register's place is an offset from the CFA, or 0 while it is still in its register. */
typedef struct rules {
    uint64_t base;
    int64_t cfa, frame, link;
} rules;

typedef struct program {
    const uint8_t *next, *end;
    uint64_t code_unit;
    int64_t data_unit;
    int64_t remaining; /* the distance from the current row to the address that is wanted */
    rules now, initial, remembered[REMEMBERED];
    size_t depth;
} program;

static int32_t word_at(const void *address) {
    int32_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

static bool holds(kw_span memory, uintptr_t address, uint64_t size) {
    return size <= memory.size && address - (uintptr_t)memory.data <= memory.size - size;
}

/* A CIE or an FDE, either of which has at least four words. */
static bool find_record(kw_span memory, uintptr_t address, kw_span *record) {
    if (!holds(memory, address, sizeof(uint32_t)))
        return false;
    const char *start = (const char *)address;
    *record = (kw_span){start, sizeof(uint32_t) + (uint32_t)word_at(start)};
    return record->size >= ENTRY_HEADER && holds(memory, address, record->size);
}

bool kw_frame_entry_find(kw_frame_tables frames, uintptr_t address, kw_frame_entry *entry) {
    if (!frames.index || memcmp(frames.index, KW_FRAME_INDEX_FORMAT, 4) != 0)
        return false;
    const struct {
        int32_t start, entry;
    } *table = (const void *)(frames.index + 12);
    uintptr_t index = (uintptr_t)frames.index;
    size_t low = 0, high = (uint32_t)word_at(frames.index + 8);
    if (!holds(frames.memory, (uintptr_t)table, high * sizeof *table))
        return false;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index + table[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || !find_record(frames.memory, index + table[low - 1].entry, &entry->own))
        return false;
    const char *own = entry->own.data;
    entry->start = index + table[low - 1].start;
    /* Only an entry whose own start is a 32-bit distance has its length where we look. */
    return find_record(frames.memory, (uintptr_t)own + 4 - word_at(own + 4), &entry->common) &&
           (uintptr_t)own + 8 + word_at(own + 8) == entry->start &&
           address - entry->start < (uint32_t)word_at(own + 12);
}

static uint64_t read_fixed(program *run, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size && run->next < run->end; i++)
        value |= (uint64_t)*run->next++ << 8 * i;
    return value;
}

static int64_t read_leb(program *run, bool is_signed) {
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7)
        value |= ((byte = read_fixed(run, 1)) & 0x7f) << shift;
    return (int64_t)(is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value);
}

static void set_rule(program *run, uint64_t column, int64_t frame, int64_t link) {
    if (column == FRAME_POINTER)
        run->now.frame = frame;
    else if (column == RETURN_ADDRESS)
        run->now.link = link;
}

static void read_offset(program *run, uint64_t column, bool is_signed) {
    int64_t offset = (int64_t)(read_leb(run, is_signed) * (uint64_t)run->data_unit);
    set_rule(run, column, offset, offset);
}

/* False at the outermost frame, and for rules that compiled code does not use. */
static bool execute(program *run, uint8_t opcode) {
    uint64_t operand = opcode & 0x3f;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        operand = read_fixed(run, 1 << (opcode - ADVANCE_1));
        /* fall through */
    case ADVANCE:
        run->remaining -= (int64_t)(uint32_t)(operand * run->code_unit);
        return true;
    case OFFSET_EXTENDED:
    case OFFSET_SIGNED:
        operand = read_leb(run, false);
        /* fall through */
    case OFFSET:
        read_offset(run, operand, opcode == OFFSET_SIGNED);
        return true;
    case RESTORE_EXTENDED:
    case SAME_VALUE:
        operand = read_leb(run, false);
        /* fall through */
    case RESTORE:
        set_rule(run, operand, run->initial.frame, run->initial.link);
        return true;
    case UNDEFINED:
        return read_leb(run, false) != RETURN_ADDRESS;
    case REMEMBER_STATE:
        if (run->depth == REMEMBERED)
            return false;
        run->remembered[run->depth++] = run->now;
        return true;
    case RESTORE_STATE:
        if (run->depth == 0)
            return false;
        run->now = run->remembered[--run->depth];
        return true;
    case DEFINE_CFA:
        run->now.base = read_leb(run, false);
        /* fall through */
    case DEFINE_CFA_OFFSET:
        run->now.cfa = read_leb(run, false);
        return true;
    case DEFINE_CFA_REGISTER:
        run->now.base = read_leb(run, false);
        return true;
    case ARGUMENTS_SIZE:
        read_leb(run, false);
        return true;
    default:
        return opcode == NOP || opcode == SIGN_RETURN_ADDRESS;
    }
}

/* Skips the augmentation data that precedes the instructions, then runs those. */
static bool execute_all(program *run) {
    uint64_t skipped = read_leb(run, false);
    if (skipped > (uint64_t)(run->end - run->next))
        return false;
    run->next += skipped;
    while (run->next < run->end && run->remaining >= 0)
        if (!execute(run, *run->next++))
            return false;
    return true;
}

static const char *augmentation_of(const kw_frame_entry *entry) {
    return entry->common.data + 9;
}

static bool find_rules(const kw_frame_entry *entry, uintptr_t address, rules *found) {
    const char *augmentation = augmentation_of(entry);
    const uint8_t *last = memchr(augmentation, '\0', entry->common.size - 9);
    if (*augmentation != 'z' || !last)
        return false;
    program run = {.next = last + 1,
                   .end = (const uint8_t *)entry->common.data + entry->common.size,
                   .remaining = (int64_t)(address - entry->start)};
    run.code_unit = read_leb(&run, false);
    run.data_unit = read_leb(&run, true);
    if (read_fixed(&run, 1) != RETURN_ADDRESS || !execute_all(&run))
        return false;
    run.initial = run.now;
    run.next = (const uint8_t *)entry->own.data + ENTRY_HEADER;
    run.end = (const uint8_t *)entry->own.data + entry->own.size;
    bool understood = execute_all(&run);
    *found = run.now;
    return understood;
}

static kw_frame_tables frames_for(uintptr_t address) {
    const kw_image *image = kw_image_containing(address);
    if (image)
        return image->frames;
    void *index = kw_system_frame_index((void *)address);
    if (!index)
        return (kw_frame_tables){0};
    /* The system tells only of the segment that holds the code. Its own libraries are sound. */
    return (kw_frame_tables){index, {NULL, SIZE_MAX}};
}

/* The stack may be corrupt, so the system is asked first: given an unknown operation, this call
 * reads its argument and does nothing else. */
__attribute__((no_sanitize("address"))) static bool
read_stack(kw_unwinder *unwinder, uintptr_t address, uintptr_t *value) {
    enum { NO_OPERATION = -1, MASK_SIZE = 8 };
    if (address % sizeof *value || address < PAGE)
        return false;
    if (address / PAGE != unwinder->readable_page &&
        (syscall(SYS_rt_sigprocmask, NO_OPERATION, address, NULL, MASK_SIZE) == 0 ||
         errno != EINVAL))
        return false;
    unwinder->readable_page = address / PAGE;
    *value = *(const uintptr_t *)address;
    return true;
}

bool kw_unwinder_step(kw_unwinder *unwinder) {
    /* Code with no entry is a PLT stub or a wild jump, and so has only just been called. */
    rules at = {STACK_POINTER, PUSHED_BY_CALL, 0, -PUSHED_BY_CALL};
    kw_frame_entry entry;
    bool known = kw_frame_entry_find(frames_for(unwinder->address), unwinder->address, &entry);
    if (known ? !find_rules(&entry, unwinder->address, &at) : !unwinder->interrupted)
        return false;
    if ((at.base != STACK_POINTER && at.base != FRAME_POINTER) ||
        (!at.link && !unwinder->interrupted))
        return false;
    uintptr_t cfa = (at.base == STACK_POINTER ? unwinder->stack : unwinder->frame) + at.cfa;
    if (cfa < unwinder->stack + !unwinder->interrupted ||
        (at.link && !read_stack(unwinder, cfa + at.link, &unwinder->link)) ||
        (at.frame && !read_stack(unwinder, cfa + at.frame, &unwinder->frame)))
        return false;
    unwinder->callee = known ? entry.start : 0;
    unwinder->link_slot = at.link ? (uintptr_t *)(cfa + at.link) : NULL;
    unwinder->callee_catches = known && strchr(augmentation_of(&entry), 'P');
    unwinder->stack = cfa;
    unwinder->address = (unwinder->link << 16 >> 16) - 1; /* less AArch64's signature */
    unwinder->interrupted = false;
    return unwinder->link != 0;
}

kw_unwinder kw_unwinder_at(const ucontext_t *context) {
#ifdef __x86_64__
    const greg_t *saved = context->uc_mcontext.gregs;
    return (kw_unwinder){saved[REG_RIP], saved[REG_RSP], saved[REG_RBP], .interrupted = true};
#else
    const mcontext_t *saved = &context->uc_mcontext;
    return (kw_unwinder){saved->pc, saved->sp, saved->regs[FRAME_POINTER],
                         saved->regs[RETURN_ADDRESS], .interrupted = true};
#endif
}
