"""Uses an installed package, through each part of its extension. scripts/test-packages runs it."""

import gc
import pickle
import platform
import sys
import weakref
from pathlib import Path

import kernwright as kw
import numpy as np
from kernwright import errors
from programs import use_programs

# It spends its time in the C library, so a stop must unwind through a library of the system's.
ENDLESS = """
declare double @cbrt(double)
define void @spin(ptr %x) {
  br label %again
again:
  %old = load volatile double, ptr %x
  %new = call double @cbrt(double %old)
  store volatile double %new, ptr %x
  br label %again
}"""


def raises(kind, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        return str(error)
    raise AssertionError(f"{function} raised no {kind}")


class Lender:
    def __dlpack__(self, **options):
        return np.ones(3, np.float32).__dlpack__(**options)


def use_calls():
    a = np.random.default_rng(0).random((512, 512), np.float32)
    matmul = kw.compile("matmul.mlir", cache=False).matmul
    np.testing.assert_allclose(matmul(a, a.T), a @ a.T, 1e-4)
    assert kw.bench(matmul, a, a, seconds=0.02).min_seconds > 0
    assert kw.profile(matmul, a, a, seconds=0.2).lines[0].file.endswith("matmul.mlir")

    add = pickle.loads(pickle.dumps(kw.compile("sum.mlir").sum))
    x = np.arange(3, dtype=">f4")
    assert add(x, Lender()).tolist() == add.__call__(x, Lender(), timeout=9).tolist() == [1, 2, 3]
    assert "cannot take this list" in raises(errors.ArgumentError, add, x, [])
    raises(TypeError, kw.Function)
    assert kw.verify(add).agrees

    spin = kw.compile(ENDLESS).spin
    assert "<string>:" in raises(errors.StoppedError, spin, np.full(1, 9.0), timeout=0.05)
    code = weakref.ref(spin.__reduce__()[1][0])
    del spin
    gc.collect()
    assert code() is None


def use_tools():
    target = kw.target.Target("x86_64 -mcpu=znver3")
    assert pickle.loads(pickle.dumps(kw.simulate("nop", target))).cycles
    assert kw.predict("imul %rax, %rax", target).cycles == 3
    raises(errors.InputError, kw.simulate, "nonsense", target)
    # This traps inside LLVM, and unwinds as an exception of C++.
    overflow = "mov $((1 << 63) / -1), %rax"
    assert "divi" in raises(errors.InputError, kw.simulate, overflow, target)
    assert "shl" in kw.optimize("define i8 @f(i8 %x) {\n%y = mul i8 %x, 8\nret i8 %y\n}").ir


assert Path(kw.__file__).is_relative_to(sys.prefix)
use_calls()
use_tools()
assert "LLVM" not in Path("/proc/self/maps").read_text()
use_programs(Path(sys.prefix, "bin"))
print(f"Python {platform.python_version()}, NumPy {np.__version__}, glibc {platform.libc_ver()[1]}")
