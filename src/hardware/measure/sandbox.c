#include "hardware/measure/sandbox.h"

#include "base/memory.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

// NOLINTBEGIN(*-no-int-to-ptr,*.FixedAddressDereference): the child's addresses are chosen, not
// allocated

enum { PAGE = 4096, LOWEST_PAGE = 1 << 16, HEAP_PLACES = 16, MASKED_PAGES = 12 };

static struct {
    sigjmp_buf escape;
    volatile bool trying, expired;
    kw_sandbox_stop stop;
    kw_setup setup;
    uint64_t *pages[KW_MOST_PAGES];
    volatile size_t page_count;
} sandbox;

/* `state` holds 16 registers, then the code's address, the caller's stack, a vector, two values for
 * MXCSR, and whether there is AVX. The program runs with denormals flushed, which would otherwise
 * make its time depend on the data that we make up. */
typedef struct entry_state {
    uint64_t registers[KW_GENERAL_REGISTERS];
    uint64_t code, stack;
    float vector[4];
    uint32_t flushing, plain, has_avx;
} entry_state;

__attribute__((used)) entry_state kw_sandbox_state = {
    .vector = {1.375F, 1.375F, 1.375F, 1.375F}, .flushing = 0x9fc0, .plain = 0x1f80};

void kw_sandbox_enter(void), kw_sandbox_leave(void);
__asm__(".pushsection .text\n"
        ".hidden kw_sandbox_enter, kw_sandbox_leave\n"
        ".globl kw_sandbox_enter, kw_sandbox_leave\n"
        "kw_sandbox_enter:\n"
        ".irp name, rbx, rbp, r12, r13, r14, r15\n  push %\\name\n.endr\n"
        "  mov %rsp, kw_sandbox_state+136(%rip)\n"
        "  ldmxcsr kw_sandbox_state+160(%rip)\n"
        ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "  movups kw_sandbox_state+144(%rip), %xmm\\number\n"
        ".endr\n"
        ".set .Lat, 0\n"
        ".irp name, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
        "  mov kw_sandbox_state+.Lat(%rip), %\\name\n"
        "  .set .Lat, .Lat+8\n"
        ".endr\n"
        "  lfence\n"
        "  jmp *kw_sandbox_state+128(%rip)\n"
        "kw_sandbox_leave:\n"
        "  mfence\n" /* or stores that wait in their buffer would seem free */
        "  lfence\n"
        "  mov kw_sandbox_state+136(%rip), %rsp\n"
        "  cld\n"
        "  emms\n"
        "  ldmxcsr kw_sandbox_state+164(%rip)\n"
        "  cmpl $0, kw_sandbox_state+168(%rip)\n"
        "  je 1f\n"
        "  vzeroupper\n"
        "1:\n"
        ".irp name, r15, r14, r13, r12, rbp, rbx\n  pop %\\name\n.endr\n"
        "  ret\n"
        ".popsection");
_Static_assert(offsetof(entry_state, has_avx) == 168, "the assembly above knows these offsets");

static void fill_varied(uint64_t *page, unsigned size) {
    uint64_t low_bytes = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size)) * UINT8_MAX;
    uint64_t state = (uintptr_t)page * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t i = 0; i < PAGE / sizeof *page; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        page[i] = (state ^ state >> 32) & low_bytes;
    }
}

/* Neighbouring words point to different lines, so that what is loaded through them is unrelated. */
static void fill(uint64_t *page) {
    if (sandbox.setup.varied_size) {
        fill_varied(page, sandbox.setup.varied_size);
        return;
    }
    uintptr_t first = (uintptr_t)page >> 12 ^ (uintptr_t)page >> 20;
    for (size_t i = 0; i < PAGE / sizeof *page; i++)
        page[i] =
            sandbox.setup.small_words ? 64 : KW_HEAP_AT + (first + i) % HEAP_PLACES * (PAGE + 192);
}

static bool map_at(uintptr_t address, size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    return mmap((void *)address, size, PROT_READ | PROT_WRITE, flags, -1, 0) == (void *)address;
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    uintptr_t address = (uintptr_t)info->si_addr, page = address / PAGE * PAGE;
    bool unmapped = signal == SIGSEGV && info->si_code == SEGV_MAPERR;
    bool full = sandbox.page_count == KW_MOST_PAGES;
    if (unmapped && !full && page >= LOWEST_PAGE && map_at(page, PAGE)) {
        fill(sandbox.pages[sandbox.page_count++] = (uint64_t *)page);
        return;
    }
    sandbox.stop =
        (kw_sandbox_stop){signal, unmapped && full, signal == SIGSEGV && info->si_code != SI_KERNEL,
                          address, ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]};
    sandbox.expired |= signal == SIGPROF;
    if (sandbox.trying)
        siglongjmp(sandbox.escape, 1);
    if (signal != SIGPROF)
        _exit(1);
}

bool kw_sandbox_open(double seconds) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF};
    static char stack[1 << 16];
    kw_sandbox_state.has_avx = __builtin_cpu_supports("avx");

    /* The caller's own handlers must not run here, on a stack that is the program's. */
    sigset_t others;
    sigfillset(&others);
    struct sigaction action = {
        .sa_sigaction = on_signal, .sa_mask = others, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < KW_COUNT(signals); i++) {
        sigaction(signals[i], &action, NULL);
        sigdelset(&others, signals[i]);
    }
    long microseconds = (long)KW_MAX(seconds * 1e6, 1);
    struct itimerval limit = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    return sigaltstack(&(stack_t){stack, .ss_size = sizeof stack}, NULL) == 0 &&
           sigprocmask(SIG_SETMASK, &others, NULL) == 0 &&
           map_at(KW_CODE_AT, KW_CODE_SIZE + KW_SCRATCH_SIZE) &&
           mprotect((void *)KW_CODE_AT, KW_CODE_SIZE, PROT_READ | PROT_EXEC) == 0 &&
           setitimer(ITIMER_PROF, &limit, NULL) == 0;
}

bool kw_sandbox_try(void (*work)(void *context), void *context, kw_sandbox_stop *stop) {
    if (sigsetjmp(sandbox.escape, 1) == 0) {
        sandbox.trying = true;
        if (!sandbox.expired) {
            work(context);
            sandbox.trying = false;
            return true;
        }
    }
    sandbox.trying = false;
    *stop = sandbox.stop;
    return false;
}

uintptr_t kw_sandbox_load(unsigned slot, const kw_timed_program *program, size_t copies,
                          bool probe) {
    uint8_t *code = (uint8_t *)KW_CODE_AT + (size_t)slot * KW_SLOT_SIZE;
    mprotect(code, KW_SLOT_SIZE, PROT_READ | PROT_WRITE);
    uint8_t *top = kw_program_emit(program, copies, probe, (uintptr_t)kw_sandbox_leave, code);
    mprotect(code, KW_SLOT_SIZE, PROT_READ | PROT_EXEC);
    return (uintptr_t)top;
}

void kw_sandbox_run(unsigned slot, const kw_timed_program *program, uint32_t trips) {
    entry_state *state = &kw_sandbox_state;
    memcpy(state->registers, sandbox.setup.registers, sizeof state->registers);
    if (program->counter == KW_NO_COUNTER)
        *(volatile uint32_t *)KW_SCRATCH_AT = trips;
    else
        state->registers[program->counter] = -program->step * trips;
    state->code = KW_CODE_AT + (size_t)slot * KW_SLOT_SIZE;
    kw_sandbox_enter();
}

size_t kw_sandbox_count_pages(void) {
    size_t count = 0;
    for (size_t i = 0; i < sandbox.page_count; i++)
        count += (uintptr_t)sandbox.pages[i] + PAGE - KW_HEAP_AT > (HEAP_PLACES + 2) * PAGE;
    return count;
}

void kw_sandbox_refill(void) {
    for (size_t i = 0; i < sandbox.page_count; i++)
        fill(sandbox.pages[i]);
}

void kw_sandbox_reset(const kw_timed_program *program, const kw_setup *setup) {
    sandbox.setup = *setup;
    while (sandbox.page_count)
        munmap(sandbox.pages[--sandbox.page_count], PAGE);
    for (unsigned code = 0; code < KW_GENERAL_REGISTERS; code++) {
        /* Where a mask hides a missing page, there is no fault, but hundreds of cycles go by. */
        int reach = program->masked_bases >> code & 1 ? MASKED_PAGES : 0;
        if (program->bases >> code & 1 && setup->registers[code] >= KW_POINTERS_AT - PAGE)
            for (int page = -(reach > 0); page <= reach; page++)
                (void)((volatile char *)setup->registers[code])[(ptrdiff_t)page * PAGE];
    }
}

// NOLINTEND(*-no-int-to-ptr,*.FixedAddressDereference)
