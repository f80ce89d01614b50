"""One export for several CPUs, on this machine and on each that qemu can be."""

import platform
import shutil
import sys
from pathlib import Path

import kernwright as kw
import numpy as np
import pytest
from conftest import BUILD, kernwright, run
from safetensors_files import save

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86's CPUs")

LEVELS = "x86-64-v2,x86-64-v3,x86-64-v4"
M, K, N = 8, 512, 1000
RANDOM = np.random.default_rng(20)
X = (np.arange(M * K) % 5).astype(np.float32).reshape(M, K)
W = RANDOM.integers(-3, 4, (K, N)).astype(np.float32)
BIAS = RANDOM.integers(-9, 9, (M, N)).astype(np.float32)

# One weight of each kind: supplied and packed, held by the source, and written by the kernel.
MODEL = f"""
!X = tensor<{M}x{K}xf32>
!W = tensor<{K}x{N}xf32>
!Y = tensor<{M}x{N}xf32>
ml_program.global private @w(#ml_program.extern<!W>) : !W
ml_program.global private mutable @sum(#ml_program.extern<!Y>) : !Y
func.func @step(%x: !X) -> !Y {{
  %w = ml_program.global_load_const @w : !W
  %bias = arith.constant dense<"0x{BIAS.tobytes().hex()}"> : !Y
  %y = linalg.matmul ins(%x, %w : !X, !W) outs(%bias : !Y) -> !Y
  %old = ml_program.global_load @sum : !Y
  %new = arith.addf %old, %y : !Y
  ml_program.global_store @sum = %new : !Y
  return %new : !Y
}}
"""
WEIGHTS = {"w": W, "sum": np.ones((M, N), np.float32)}
FIRST, SECOND = (1 + calls * (X @ W + BIAS) for calls in (1, 2))

PROGRAM = f"""
#include "libnet.h"
#include <stdio.h>

int main(void) {{
    static float x[{M * K}];
    for (int i = 0; i < {M * K}; i++) x[i] = i % 5;
    net_f32_2d in = {{x, {{{M}, {K}}}}}, out;
    const char *error = net_step(in, &out);
    if (error || (error = net_step(in, &out)))
        return printf("%s%s", error, net_kw_cpu() ? "?" : ""), 1;
    fwrite(out.data, sizeof(float), {M * N}, fopen("out.bin", "w"));
    printf("%s", net_kw_cpu());
}}
"""


def export(output, *flags):
    Path("net.mlir").write_text(MODEL)
    save("w.safetensors", WEIGHTS)
    kernwright("export", "net.mlir", "--weights=w.safetensors", "-o", output, *flags)


def link(library, compiler="gcc"):
    run(compiler, "-Wall", "-Werror", "-xc", "-", "-xnone", f"./{library}", "-lm", input=PROGRAM)


def chosen(*emulator):
    """Runs the program, checks its result, and gives the CPU whose code it ran."""
    name = run(*emulator, "./a.out").stdout
    np.testing.assert_array_equal(np.fromfile("out.bin", np.float32).reshape(M, N), SECOND)
    Path("out.bin").unlink()
    return name


def qemu(cpu):
    return ["qemu-x86_64", "-cpu", cpu]


def best_level():
    """As the system's own loader sees this machine."""
    lines = run("/lib64/ld-linux-x86-64.so.2", "--help").stdout.splitlines()
    return max(line.split()[0] for line in lines if "x86-64-v" in line and "supported" in line)


@pytest.mark.parametrize("output", ["libnet.so", "libnet.o"])
def test_each_machine_runs_the_best_that_it_can(output):
    export(output, "-mcpu=x86-64-v3,x86-64-v4,x86-64-v2,x86-64-v3")
    link(output)
    assert chosen() == best_level()
    assert chosen(*qemu("Haswell")) == "x86-64-v3"
    assert chosen(*qemu("Haswell,-xsave")) == "x86-64-v2"  # the system does not save AVX's state
    assert chosen(*qemu("Nehalem")) == "x86-64-v2"
    refusal = run(*qemu("core2duo"), "./a.out", status=1).stdout
    assert "x86-64-v4" in refusal and "sse4.2" in refusal and "avx" not in refusal
    assert refusal.endswith("which this CPU lacks")
    assert f'net_KW_CPUS "{LEVELS.replace(",", " ")}"' in Path("libnet.h").read_text()


def test_the_weights_and_their_packed_forms_are_there_once():
    export("libnet.so", f"-mcpu={LEVELS}")
    content = Path("libnet.so").read_bytes()
    assert content.count(W.tobytes()) == content.count(BIAS.tobytes()) == 1
    zeros = int(run("size", "libnet.so").stdout.splitlines()[1].split()[2])
    assert W.nbytes < zeros < 1.5 * W.nbytes


def test_the_engine_chooses_too():
    kw.export(MODEL, "libnet.so", weights=WEIGHTS, target={"mcpu": LEVELS.split(",")})
    module = kw.load("libnet.so")
    assert module.cpu == best_level()
    np.testing.assert_array_equal(module.step(X), FIRST)

    np.save("x.npy", X)
    command = [BUILD / "bin/kernwright", "run", "libnet.so", "--in=x.npy", "--out=y.npy"]
    run(*qemu("Nehalem"), *command)
    np.testing.assert_array_equal(np.load("y.npy"), FIRST)
    assert "sse4.2" in run(*qemu("core2duo"), *command, status=1).stderr
    ask = "import kernwright; print(kernwright.load('libnet.so').cpu)"
    assert run(*qemu("Haswell"), sys.executable, "-c", ask).stdout == "x86-64-v3\n"


def test_a_compiled_function_is_exported_for_other_cpus():
    function = kw.compile(MODEL, weights=WEIGHTS).step
    kw.export(function, "libnet.so", target="-mcpu=native,x86-64", level=1)
    link("libnet.so")
    assert chosen(*qemu("core2duo")) == "x86-64"
    assert chosen() == kw.target.Target().cpu


def test_a_vulkan_export_takes_a_list():
    if kernwright("devices", status=None).returncode:
        pytest.skip("needs a Vulkan device")
    export("libnet.so", f"-mcpu={LEVELS}", "--device=vulkan", "-O1")
    link("libnet.so")
    assert chosen() == best_level()


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-gcc"), reason="needs the cross compiler")
def test_aarch64():
    export("libnet.so", "-mtriple=aarch64-linux-gnu", "-mcpu=neoverse-v1,cortex-a53,neoverse-n1")
    link("libnet.so", "aarch64-linux-gnu-gcc")
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu"]
    for cpu in ("cortex-a53", "neoverse-n1"):
        assert chosen(*emulator, cpu) == cpu


@pytest.mark.parametrize(
    "order",
    [
        "x86-64 nehalem sandybridge haswell skylake alderlake x86-64-v4 skylake-avx512",
        "btver2 x86-64-v3 znver1 znver3 icelake-server sapphirerapids",
    ],
)
def test_wider_vectors_are_better_and_then_more_instructions(order):
    cpus = ",".join(reversed(order.split()))
    kw.export("define void @f() { ret void }", "k.o", target=f"-mcpu={cpus}", level=0)
    assert f'k_KW_CPUS "{order}"' in Path("k.h").read_text()


@pytest.mark.parametrize("output", ["k.so", "k.o"])
def test_only_the_chosen_code_is_constructed(output):
    kernel = """
        int printf(const char *, ...);
        volatile float x = 2;
        __attribute__((constructor)) static void b(void) { printf("b%g ", x * x); }
        __attribute__((constructor(200))) static void a(void) { printf("a "); }
        __attribute__((destructor(200))) static void z(void) { printf("z"); }
        __attribute__((destructor)) static void y(void) { printf("y "); }
        void f(void) { printf("f "); }"""
    run("clang-22", "-xc", "-", "-S", "-emit-llvm", "-o", "k.ll", input=kernel)
    kernwright("export", "k.ll", "-o", output, f"-mcpu={LEVELS}")
    main = '#include "k.h"\n#include <stdio.h>\nint main() { printf("main "); return !!k_f(); }'
    run("gcc", "-xc", "-", "-xnone", f"./{output}", "-lm", input=main)
    for emulator in ([], qemu("Nehalem")):
        assert run(*emulator, "./a.out").stdout == "a b4 main f y z"
    assert run(*qemu("core2duo"), "./a.out", status=1).stdout == "main "


def test_a_wrong_list_is_refused():
    avx = "declare void @llvm.x86.avx.vzeroall()\ndefine void @f() {\n"
    Path("k.ll").write_text(avx + "call void @llvm.x86.avx.vzeroall()\nret void\n}")
    for cpus, message in [
        ("haswell,skylak", "skylake"),
        ("haswell,,skylake", "empty name"),
        ("haswell,neoverse-n1", "neoverse-n1"),
        ("haswell,nehalem", "k.ll:3:"),
    ]:
        assert message in kernwright("export", "k.ll", "-o=k.so", f"-mcpu={cpus}", status=1).stderr
    assert not Path("k.so").exists()
