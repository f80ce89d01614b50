/* Generated code has no polls, so that stopping costs nothing until it happens. A kernel may be
 * left at any of its own instructions, since the runtime tracks what it holds. Other code may hold
 * a lock or be halfway through an update, so it runs to its end: the address to which it would
 * return is replaced, which garbage collectors call a return barrier.
 *
 * Where neither can be done, nothing is, and the next signal finds the thread elsewhere. */
#include "stop/preempt.h"

#include "listeners/listener.h"
#include "listeners/unwind.h"
#include "loader/lifetime.h"
#include "stop/interrupt.h"

#include <semaphore.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

_Noreturn void kw_land(void);

__attribute__((used)) void kw_land(void) {
    kw_rt_current_thread()->part->pinned = true;
    kw_interrupt_ask_late();
    kw_rt_leave();
}

/* Reached by a jump or a return, not a call. Unwinders take it for the stack's end; they look one
 * byte before a return address. */
__attribute__((visibility("hidden"))) extern const char kw_landing_pad[];

#ifdef __x86_64__
__asm__(".pushsection .text\n"
        ".cfi_startproc\n"
        ".cfi_undefined %rip\n"
        "    nop\n"
        "kw_landing_pad:\n"
        "    sub $128, %rsp\n" /* other threads may be using the kernel's red zone */
        "    and $-16, %rsp\n"
        "    emms\n" /* empties the x87 stack */
        "    call kw_land\n"
        ".cfi_endproc\n"
        ".popsection");

static uintptr_t *program_counter(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_RIP];
}

/* The processor would refuse a return to another address. This is a no-op with no shadow stack. */
static bool has_shadow_stack(void) {
    uintptr_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer != 0;
}

static uintptr_t *link_register(ucontext_t *context) {
    (void)context;
    return NULL;
}

static const char system_call[] = {0x0f, 0x05};
#else
__asm__(".pushsection .text\n"
        ".cfi_startproc\n"
        ".cfi_undefined x30\n"
        "    nop\n"
        "kw_landing_pad:\n"
        "    bl kw_land\n"
        ".cfi_endproc\n"
        ".popsection");

static uintptr_t *program_counter(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.pc;
}

/* CHKFEAT clears bit 0 under a guarded control stack, and is a no-op on older processors. */
static bool has_shadow_stack(void) {
    register uintptr_t features __asm__("x16") = 1;
    __asm__ volatile("hint #40" : "+r"(features));
    return features == 0;
}

static uintptr_t *link_register(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.regs[30];
}

static const char system_call[] = {0x01, 0x00, 0x00, (char)0xd4};
#endif

/* Functions that may never return, or be called again at once, and that hold nothing of libc's own
 * while they are blocked. */
static const void *const waits[] = {pthread_barrier_wait,
                                    pthread_cond_wait,
                                    pthread_cond_timedwait,
                                    pthread_cond_clockwait,
                                    pthread_mutex_lock,
                                    pthread_rwlock_rdlock,
                                    pthread_rwlock_wrlock,
                                    sem_wait,
                                    nanosleep,
                                    usleep,
                                    sleep,
                                    read,
                                    write,
                                    recv,
                                    send,
                                    accept,
                                    waitpid,
                                    syscall};

/* A system call that will be restarted is the next instruction, and any other was the last. */
static bool is_blocked_in_wait(uintptr_t function, ucontext_t *context) {
    bool is_wait = false;
    for (size_t i = 0; i < KW_COUNT(waits); i++)
        is_wait |= function == (uintptr_t)waits[i];
    const char *next = (const char *)*program_counter(context);
    return is_wait && (memcmp(next, system_call, sizeof system_call) == 0 ||
                       memcmp(next - sizeof system_call, system_call, sizeof system_call) == 0);
}

static kw_rt_site site_at(const kw_image *image, uintptr_t address) {
    const kw_code *code = image->code;
    kw_origin origin;
    if (!code || !kw_code_locate_nearby(code, address, &origin, 1) || !origin.location.line)
        return (kw_rt_site){0};
    return (kw_rt_site){origin.location.file, NULL, origin.location.line, origin.location.column};
}

typedef struct stack_walk {
    bool sound;        /* it found `frame`, and no other code can be outside that */
    bool may_catch;    /* an exception may be on its way to one of the kernel's frames */
    kw_unwinder frame; /* the safepoint's */
    kw_rt_site site;
} stack_walk;

/* What lies between the part's start, or kw_rt_call_back, and the first frame of the kernel is the
 * runtime's. */
static stack_walk walk_stack(const kw_rt_part *part, const ucontext_t *context) {
    stack_walk walk = {0};
    bool in_kernel = false;
    for (kw_unwinder at = kw_unwinder_at(context); at.stack <= (uintptr_t)part->frame;) {
        const kw_image *image = kw_image_containing(at.address);
        if (image && !walk.site.line)
            walk.site = site_at(image, at.address);
        if (image && !in_kernel) {
            walk.frame = at;
            walk.sound = true;
        }
        in_kernel = image != NULL;
        if (!kw_unwinder_step(&at)) {
            walk.sound &= in_kernel; /* a kernel's inline assembly may hide its frame */
            break;
        }
        if (walk.sound && at.callee == (uintptr_t)kw_rt_call_back)
            break;
        walk.may_catch |= in_kernel && at.callee_catches;
    }
    return walk;
}

/* The stack's words are not those of any variable. */
__attribute__((no_sanitize("address", "thread"))) static bool holds(const uintptr_t *slot,
                                                                    uintptr_t value) {
    return slot && *slot == value;
}

kw_safepoint kw_safepoint_find(const kw_rt_part *part, ucontext_t *context) {
    kw_images_hold();
    stack_walk walk = walk_stack(part, context);
    kw_images_release();

    const kw_unwinder *frame = &walk.frame;
    kw_safepoint point = {.return_address =
                              frame->link_slot ? frame->link_slot : link_register(context),
                          .site = walk.site};
    if (!walk.sound)
        return point;
    if (frame->interrupted)
        point.kind = KW_SAFEPOINT_IN_KERNEL;
    else if (is_blocked_in_wait(frame->callee, context))
        point.kind = KW_SAFEPOINT_IN_WAIT;
    /* A return address that is signed differs from the plain one, and cannot be replaced. */
    else if (frame->callee && !walk.may_catch && !has_shadow_stack() &&
             holds(point.return_address, frame->address + 1))
        point.kind = KW_SAFEPOINT_AT_RETURN;
    return point;
}

__attribute__((no_sanitize("address", "thread"))) void kw_safepoint_arm(const kw_safepoint *point,
                                                                        ucontext_t *context) {
    if (point->kind == KW_SAFEPOINT_IN_WAIT) /* glibc's waits make it asynchronous meanwhile */
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, NULL);
    if (point->kind == KW_SAFEPOINT_AT_RETURN)
        *point->return_address = (uintptr_t)kw_landing_pad;
    else if (point->kind != KW_SAFEPOINT_NONE)
        *program_counter(context) = (uintptr_t)kw_landing_pad;
}
