"""Uses the installed programs in the folder that it is given. scripts/test-packages runs it."""

import ctypes
import subprocess
import sys
from pathlib import Path


def use_programs(folder):
    def output(program, *words, given=""):
        return subprocess.check_output([folder / program, *words], input=given, text=True)

    answer = "define i32 @f() { ret i32 42 }"
    assert output("kernwright", "run", "-", given=answer) == "42\n"
    assert "agree" in output("kernwright", "verify", "sum.mlir")
    assert "Cycles" in output("kernwright", "explain", "matmul.mlir")
    output("kernwright", "target", "has", "aarch64", "neon")
    assert "IPC" in output("kernwright-mca", "-mtriple=x86_64", "-mcpu=znver3", given="nop")

    output("kernwright", "export", "matmul.mlir", "-o", "libarm.so", "-mtriple=aarch64-linux-gnu")
    output("kernwright", "export", "matmul.mlir", "-o", "libm2.so", "-mcpu=x86-64,x86-64-v2")
    assert not ctypes.CDLL("./libm2.so").m2_kw_check()
    output("kernwright", "run", "libm2.so", "--in=random", "--in=random", "--out=c.npy")


if __name__ == "__main__":
    use_programs(Path(sys.argv[1]))
