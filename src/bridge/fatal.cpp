/* Turns what would end the process inside LLVM into an exception, and that into a kw_error. LLVM is
 * built without exceptions but with unwind tables, so one passes through its frames. */
#include "bridge/mc.h"

#include <cfenv>
#include <csignal>
#include <mutex>
#include <pthread.h>

using namespace llvm;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names for the ends of our code */
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _etext[];

namespace {

struct FatalError {
    kw_error *error;
};

struct DivisionTrap {};

template <kw_error_kind kind> void on_fatal_error(void *, const char *reason, bool) {
    throw FatalError{kw_error_create(kind, "%s", StringRef(reason).trim().str().c_str())};
}

/* LLVM evaluates `/` and `mod` in the source unchecked, and x86 traps on a divisor of zero or an
 * overflow. While any thread is in the parser, this takes the traps of our own code, and leaves all
 * others to the action that the process had. */
class DivisionGuard {
public:
    DivisionGuard() {
        sigset_t trap;
        sigemptyset(&trap);
        sigaddset(&trap, SIGFPE);
        pthread_sigmask(SIG_UNBLOCK, &trap, &mask);
        struct sigaction ours = {};
        ours.sa_sigaction = on_trap;
        ours.sa_flags = SA_SIGINFO | SA_NODEFER;
        std::lock_guard locked(lock);
        if (users++ == 0)
            sigaction(SIGFPE, &ours, &previous);
    }

    ~DivisionGuard() {
        if (sigismember(&mask, SIGFPE))
            pthread_sigmask(SIG_SETMASK, &mask, nullptr);
        std::lock_guard locked(lock);
        struct sigaction now;
        if (--users == 0 && sigaction(SIGFPE, &previous, &now) == 0 && now.sa_sigaction != on_trap)
            sigaction(SIGFPE, &now, nullptr); /* the process has set its own meanwhile */
    }

    /* A child has none of the threads that were parsing. */
    static void guard_forks() {
        pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); },
                       [] {
                           if (std::exchange(users, 0))
                               sigaction(SIGFPE, &previous, nullptr);
                           lock.unlock();
                       });
    }

private:
    static void on_trap(int number, siginfo_t *info, void *context) {
        const char *at = static_cast<const char *>(info->si_addr);
        if (info->si_code == FPE_INTDIV && at >= __ehdr_start && at < _etext)
            throw DivisionTrap();
        if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
            sigaction(number, &previous, nullptr);
            raise(number);
        } else if (previous.sa_flags & SA_SIGINFO) {
            previous.sa_sigaction(number, info, context);
        } else {
            previous.sa_handler(number);
        }
    }

    static inline std::mutex lock;
    static inline unsigned users;
    static inline struct sigaction previous;
    sigset_t mask;
};

kw_error *division_error(MCAsmParser &parser) {
    const SourceMgr &sources = parser.getSourceManager();
    SMLoc at = parser.getTok().getLoc();
    std::string name =
        sources.getMemoryBuffer(sources.getMainFileID())->getBufferIdentifier().str();
    bool has_line = parser.getTok().isNot(AsmToken::Eof) &&
                    sources.FindBufferContainingLoc(at) == sources.getMainFileID();
    return kw_error_create_at(KW_ERROR_INPUT,
                              {name.c_str(), has_line ? sources.FindLineNumber(at) : 0, 0},
                              "a division is by zero, or overflows");
}

} // namespace

void kw::run(MCAsmParser &parser) {
    std::fenv_t rounding; /* which the system resets for a signal handler */
    std::fegetenv(&rounding);
    DivisionGuard guard;
    try {
        parser.Run(false);
    } catch (DivisionTrap) {
        std::fesetenv(&rounding);
        throw FatalError{division_error(parser)};
    }
}

kw_error *kw::guarded(function_ref<kw_error *()> work) {
    static pthread_once_t once;
    pthread_once(&once, [] {
        install_fatal_error_handler(on_fatal_error<KW_ERROR_INPUT>);
        install_bad_alloc_error_handler(on_fatal_error<KW_ERROR_LIMIT>);
        DivisionGuard::guard_forks();
    });
    try {
        return work();
    } catch (const FatalError &fatal) {
        return fatal.error;
    }
}
