"""Assembly that LLVM would not survive, read by a process that has threads and handlers."""

import sys
import textwrap

from conftest import run


def test_bad_assembly_leaves_a_threaded_caller_as_it_was():
    script = r"""
        import concurrent.futures, ctypes, os, signal
        import kernwright as kw
        libc = ctypes.CDLL(None)
        forks, traps = [], []
        on_fork = ctypes.CFUNCTYPE(None)(lambda: forks.append(1))
        libc.__register_atfork(on_fork, None, None, None)
        signal.signal(signal.SIGFPE, lambda *_: traps.append(1))
        target, upward = "x86_64 -mcpu=skylake", 0x800

        def check(number):
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGFPE])
            libc.fesetround(upward)
            for divisor in ("/ 0", "mod (1 - 1)", "%not -1"):
                source = "nop\n" * number + f".intel_syntax\nmov eax, 8 {divisor}\nnop"
                try:
                    kw.simulate(source, target)
                except kw.Error as error:
                    assert f":{number + 2}: error: a division is by zero" in str(error), error
                else:
                    raise AssertionError(divisor)
            assert kw.simulate(".rept 3\nadd $8/2, %rax\n.endr", target).cycles_per_iteration >= 3
            assert libc.fegetround() == upward
            assert signal.SIGFPE in signal.pthread_sigmask(signal.SIG_BLOCK, [])

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(check, range(24)))
        os.kill(os.getpid(), signal.SIGFPE)
        assert (forks, traps) == ([], [1])
    """
    run(sys.executable, "-c", textwrap.dedent(script))
