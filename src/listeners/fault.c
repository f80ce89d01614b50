/* Turns a fatal signal into a report. The heap may be corrupt by then, so nothing here allocates:
 * the report is built on the signal stack. */
#include <kernwright/fault.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/printable.h"
#include "format/manifest.h"
#include "listeners/listener.h"
#include "listeners/unwind.h"
#include "loader/lifetime.h"
#include "runtime/call.h"

#include <kernwright/listener.h>

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIGNAL_STACK = 256 << 10, FRAMES_SHOWN = 32, INLINED_DEPTH = 16 };

static struct caught {
    int signal;
    const char *cause;
    struct sigaction before;
} caught[] = {
    {SIGSEGV, "segmentation fault"},
    {SIGBUS, "bus error"},
    {SIGFPE, "arithmetic exception"},
    {SIGILL, "illegal instruction or trap"},
    {SIGTRAP, "trap"},
    {SIGABRT, "abort"},
};

static kw_fault_handler *_Atomic user_handler;
static void *_Atomic user_context;
static pthread_key_t signal_stack;

/* The thread that is walking its stack. A thread-local would be found through the heap. */
static _Atomic pid_t walker;
static sigjmp_buf escape;

typedef struct report {
    char text[8192];
    size_t size;
} report;

KW_PRINTF(2, 3) static void put(report *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(out->text + out->size, sizeof out->text - out->size, format, arguments);
    va_end(arguments);
    out->size = KW_MIN(out->size + KW_MAX(size, 0), sizeof out->text - 1);
}

typedef struct backtrace {
    report *heading; /* gets the innermost source line */
    report lines;
    size_t kept;    /* the size of the lines up to the outermost frame of a kernel */
    size_t frames;  /* numbered so far */
    size_t omitted; /* frames of kernels beyond those shown */
    bool in_kernel;
} backtrace;

static void put_library_frame(backtrace *trace, uintptr_t address) {
    Dl_info found = {0};
    dladdr((void *)address, &found);
    put(&trace->lines, "  #%zu ", trace->frames++);
    if (found.dli_sname)
        put(&trace->lines, "%s", found.dli_sname);
    else
        put(&trace->lines, "0x%" PRIxPTR, address);
    put(&trace->lines, found.dli_fname ? " in %s\n" : "\n",
        found.dli_fname ? basename(found.dli_fname) : "");
}

static void put_frame(backtrace *trace, uintptr_t address, size_t repeats) {
    const kw_image *image = kw_image_containing(address);
    const kw_code *code = image ? image->code : NULL;
    kw_origin origins[INLINED_DEPTH];
    size_t count = code ? kw_code_locate_nearby(code, address, origins, INLINED_DEPTH) : 0;
    trace->in_kernel |= count > 0;
    if (count == 1 && kw_span_starts_with(kw_span_of(origins->function), KW_PACKED_PREFIX))
        return;
    if (trace->frames >= FRAMES_SHOWN) {
        trace->omitted += count * repeats;
        return;
    }
    if (count == 0)
        put_library_frame(trace, address);
    for (const kw_origin *origin = origins; origin < origins + count; origin++) {
        kw_location at = origin->location;
        put(&trace->lines, "  #%zu @%s", trace->frames++, origin->function);
        if (at.line)
            put(&trace->lines, " at %s:%u:%u", at.file, at.line, at.column);
        put(&trace->lines, "%s\n", origin + 1 < origins + count ? " (inlined)" : "");
        if (at.line && trace->heading->size == 0)
            put(trace->heading, "%s:%u:%u: ", at.file, at.line, at.column);
    }
    if (repeats > 1)
        put(&trace->lines, "     and the same %zu more times\n", repeats - 1);
    if (count)
        trace->kept = trace->lines.size;
}

static void walk(kw_unwinder unwinder, backtrace *trace) {
    for (bool more = true; more;) {
        uintptr_t address = unwinder.address;
        size_t repeats = 1;
        while ((more = kw_unwinder_step(&unwinder)) && unwinder.address == address)
            repeats++;
        put_frame(trace, address, repeats);
    }
    trace->lines.size = trace->kept;
    if (trace->omitted)
        put(&trace->lines, "     and %zu more frames\n", trace->omitted);
}

static void put_cause(report *out, const struct caught *kind, const siginfo_t *info,
                      const kw_unwinder *top) {
    enum { BELOW = 64 << 10, ABOVE = 4 << 10 }; /* how far from the stack pointer a probe lands */
    uintptr_t address = (uintptr_t)info->si_addr;
    bool access = (kind->signal == SIGSEGV || kind->signal == SIGBUS) && info->si_code > 0;
    if (access && address - (top->stack - BELOW) < BELOW + ABOVE)
        put(out, "stack overflow");
    else if (access && info->si_code == SI_KERNEL)
        put(out, "%s at an invalid or misaligned address", kind->cause);
    else if (access)
        put(out, "%s at address 0x%" PRIxPTR, kind->cause, address);
    else
        put(out, "%s",
            info->si_code == FPE_INTDIV && kind->signal == SIGFPE
                ? "integer division by zero, or its overflow"
                : kind->cause);
}

/* A kernel that has run wild may have overwritten what the walk reads. A second fault then ends the
 * walk, and leaves what it had found. */
static void walk_warily(kw_unwinder top, backtrace *trace) {
    while (!atomic_compare_exchange_strong(&walker, &(pid_t){0}, gettid()))
        sched_yield();
    kw_images_hold();
    if (sigsetjmp(escape, false) == 0) {
        walk(top, trace);
    } else {
        trace->in_kernel = true;
        put(&trace->lines, "  memory is too corrupt to show any more frames\n");
    }
    kw_images_release();
    walker = 0;
}

static bool describe(const struct caught *kind, const siginfo_t *info, const ucontext_t *context,
                     report *out) {
    backtrace trace = {out};
    kw_unwinder top = kw_unwinder_at(context);
    walk_warily(top, &trace);
    put(out, "error: ");
    put_cause(out, kind, info, &top);
    put(out, "%s\n%.*s", trace.in_kernel ? "" : " outside compiled code", (int)trace.lines.size,
        trace.lines.text);
    return trace.in_kernel;
}

static void pass_on(const struct caught *kind, siginfo_t *info, void *context) {
    const struct sigaction *before = &kind->before;
    if (before->sa_handler == SIG_DFL || before->sa_handler == SIG_IGN) {
        sigaction(kind->signal, before, NULL);
        /* Blocked until the handler returns, so that a core file shows the fault's own frame. */
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, kind->signal);
        pthread_sigmask(SIG_BLOCK, &only, NULL);
        raise(kind->signal);
    } else if (before->sa_flags & SA_SIGINFO) {
        before->sa_sigaction(kind->signal, info, context);
    } else {
        before->sa_handler(kind->signal);
    }
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    if (walker == gettid())
        siglongjmp(escape, 1);
    int saved_errno = errno;
    const struct caught *kind = caught;
    while (kind->signal != signal)
        kind++;
    report out = {0};
    kw_fault fault = {signal, .report = out.text};
    fault.in_kernel = describe(kind, info, context, &out);
    kw_make_printable(out.text, out.size);
    kw_fault_handler *handler = user_handler;
    if (handler)
        handler(user_context, &fault);
    else if (fault.in_kernel)
        kw_fd_write_all(STDERR_FILENO, out.text, out.size);
    errno = saved_errno;
    pass_on(kind, info, context);
}

static void drop_signal_stack(void *memory) {
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(memory, SIGNAL_STACK);
}

/* A stack that has overflowed has no room for a handler. The guard page also stops a kernel that
 * writes past a large array, mapped just below, before it reaches libc's own thread data. */
static void prepare_thread(void) {
    static _Thread_local bool prepared;
    if (prepared)
        return;
    prepared = true;
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    void *memory =
        mmap(NULL, SIGNAL_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    mprotect(memory, getpagesize(), PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK}, NULL);
    pthread_setspecific(signal_stack, memory);
}

static void install(void) {
    if (pthread_key_create(&signal_stack, drop_signal_stack) == 0)
        kw_rt_prepare_thread = prepare_thread;
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < KW_COUNT(caught); i++)
        sigaction(caught[i].signal, &action, &caught[i].before);
}

void kw_faults_catch(kw_fault_handler *handler, void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    user_context = context;
    user_handler = handler;
    pthread_once(&once, install);
    if (kw_rt_prepare_thread)
        prepare_thread();
}
