"""`kernwright predict`: one case for each mechanism of the hardware model, and bad input."""

import json
from pathlib import Path

import pytest
from conftest import INPUTS, kernwright

FAMILIES = {
    "ivybridge": True,
    "haswell": True,
    "broadwell": False,
    "skylake": True,
    "cascadelake": True,
    "icelake-server": False,
    "alderlake": False,
    "sapphirerapids": False,
    "graniterapids": True,
    "znver1": False,
    "znver2": False,
    "znver3": True,
    "znver4": False,
    "znver5": True,
}


def predict(assembly, cpu, *flags):
    done = kernwright("predict", "-", f"-mcpu={cpu}", "--json", *flags, input=assembly)
    (block,) = json.loads(done.stdout)["blocks"]
    return block


def times(count, instruction):
    return f"{instruction}; " * count


@pytest.mark.parametrize(
    ("name", "cpu", "measured"),
    [
        ("fma512", "icelake-server", 6.00),
        ("memdep", "icelake-server", 4.25),
        ("width", "icelake-server", 4.03),
        ("zero_idiom", "icelake-server", 1),
        ("zero_idiom", "alderlake", 1),
        ("zero_idiom", "sapphirerapids", 1),
    ],
)
def test_reported_loops(name, cpu, measured):
    done = kernwright("predict", INPUTS / f"reports/mca_{name}.s", f"-mcpu={cpu}")
    assert float(done.stdout) == pytest.approx(measured, rel=0.1)


def test_a_cpu_with_one_fma_unit():
    assert (
        predict((INPUTS / "reports/mca_fma512.s").read_text(), "cannonlake")["limits"]["ports"]
        == 12
    )


CHAIN, LONG_NOP = "dependency chain", "nopw 0x100(%rax,%rax)"
RECURRENCE = "mov {}(%rdi), %rax; imul %rax, %rax; mov %rax, (%rdi); add $8, %rdi"
MECHANISMS = {
    "rename width": ("skylake", times(20, "nop"), 5, "width"),
    "move elimination": ("haswell", "imul %rax, %rax; mov %rax, %rbx; mov %rbx, %rax", 3, CHAIN),
    "no elimination onto itself": ("haswell", "imul %rax, %rax; mov %eax, %eax", 4, CHAIN),
    "vector zero idiom": (
        "haswell",
        "vmulps %ymm0, %ymm0, %ymm0; vxorps %xmm0, %xmm0, %xmm0",
        0.5,
        "ports",
    ),
    "micro-fusion": (
        "skylake",
        "add (%rdi), %eax; mov %ebx, (%rsi); " + times(6, "nop"),
        2,
        "width",
    ),
    "unlamination": ("skylake", "vaddps (%rdi,%rax), %ymm1, %ymm0; " + times(6, "nop"), 2, "width"),
    "macro-fusion": ("skylake", "1: " + times(7, "nop") + "cmp %rax, %rbx; jne 1b", 2, "width"),
    "no fusion on the sign": (
        "skylake",
        "1: " + times(7, "nop") + "cmp %rax, %rbx; js 1b",
        2.25,
        "width",
    ),
    "stack engine": ("znver3", "pop %rax; pop %rbx; pop %rcx", 1, "ports"),
    "stack sync": ("znver3", "pop %rax; pop %rbx; add $8, %rsp", 2, CHAIN),
    "the carry is apart": (
        "skylake",
        "imul %rax, %rax; adc $0, %rbx; inc %rax; mov %rbx, %rax",
        4,
        CHAIN,
    ),
    "partial write": ("skylake", "imul %rax, %rax; mov $1, %al", 4, CHAIN),
    "a load is beside its chain": ("skylake", "xor (%rdi), %eax; imul %eax, %eax", 4, CHAIN),
    "chased pointer": ("skylake", "mov 8(%rax), %rax", 4, CHAIN),
    "far pointer": ("skylake", "mov 4096(%rax), %rax", 5, CHAIN),
    "long lea": ("skylake", "lea 8(%rax,%rbx), %rax", 3, CHAIN),
    "through memory": ("znver3", RECURRENCE.format(-8), 9, CHAIN),
    "two iterations back": ("znver3", RECURRENCE.format(-16), 4.5, CHAIN),
    "ahead of the store": ("znver3", RECURRENCE.format(8), 1, CHAIN),
    "through a copied pointer": (
        "haswell",
        "lea 8(%rdi), %rsi; mov (%rsi), %eax; neg %eax; mov %eax, 8(%rdi)",
        6,
        CHAIN,
    ),
    "through a symbol": ("haswell", "mov a(%rip), %eax; neg %eax; mov %eax, a(%rip)", 6, CHAIN),
    "another symbol": ("haswell", "mov a(%rip), %eax; neg %eax; mov %eax, b(%rip)", 1, "ports"),
    "renamed stack slot": (
        "znver3",
        "mov 8(%rsp), %rax; imul %rax, %rax; mov %rax, 8(%rsp)",
        3,
        CHAIN,
    ),
    "renamed update": ("znver5", "addb $1, (%rdi,%rsi)", 1, CHAIN),
    "flags that reach cmov late": ("znver5", "cmp %rdx, %rax; cmovl %rdx, %rax", 3, CHAIN),
    "the carry, which does not": ("znver5", "cmp %rdx, %rax; cmovb %rdx, %rax", 2, CHAIN),
    "nor does one other flag": ("znver5", "cmp %rdx, %rax; cmove %rdx, %rax", 2, CHAIN),
    "a line of two fetches": ("znver5", "1: " + "nop; " * 12 + "jne 1b", 3, "micro-op cache"),
    "two jumps in a cycle": ("znver5", "1: jmp 2f; 2: jmp 3f; 3: jmp 4f; 4: jne 1b", 2, "ports"),
    "writers of masks": (
        "znver5",
        "vcmpltps %zmm0, %zmm1, %k1; kunpckwd %k2, %k3, %k4",
        1.04,
        "ports",
    ),
    "no vector result in one cycle": ("znver5", "vpaddd (%rdi), %zmm0, %zmm0", 2, CHAIN),
    "failed forwarding": ("znver3", "mov %eax, (%rdi); mov (%rdi), %rbx", 18, CHAIN),
    "stores to one granule": ("znver3", "mov %rax, (%rdi); mov %rax, 8(%rdi)", 1, "ports"),
    "stores to two": ("znver3", "mov %rax, (%rdi); mov %rax, 64(%rdi)", 2, "ports"),
    "straddled line": ("znver3", "vmovups 40(%rdi), %ymm0", 1, "ports"),
    "crossing vector units": (
        "znver3",
        "vmulps %ymm1, %ymm0, %ymm0; vpaddd %ymm1, %ymm0, %ymm0",
        6,
        CHAIN,
    ),
    "lock": ("haswell", "lock incl (%rdi)", 19, CHAIN),
    "taken branch": ("haswell", "1: jmp 1b", 1, "ports"),
    "micro-op cache": (
        "znver3",
        "1: " + times(8, "nop") + "cmp %rax, %rbx; jne 1b",
        2,
        "micro-op cache",
    ),
    "jump erratum": (
        "skylake",
        "1: " + times(3, LONG_NOP) + "cmp %rax, %rbx; jne 1b",
        2,
        "predecoder",
    ),
}
INDEXED = "vaddps (%rdi,%rsi), %ymm1, %ymm0; "
ON_GRANITE_RAPIDS = {
    "folded constant": ("add $1, %rax; imul %rax, %rax", 3, CHAIN),
    "constant too large to fold": (times(6, "add $1024, %rax"), 6, CHAIN),
    "no folding in 32 bits": (times(6, "add $1, %eax"), 6, CHAIN),
    "a shift adds the constant first": ("add $1, %rax; shlx %rbx, %rax, %rax", 3, CHAIN),
    "scaled lea": ("lea (%rax,%rbx,4), %rax", 2, CHAIN),
    "sum to sum": ("addss %xmm1, %xmm0; addss %xmm1, %xmm0; mulss %xmm1, %xmm0", 8, CHAIN),
    "select after logic": ("test %eax, %eax; cmovne %ebx, %eax", 3, CHAIN),
    "renamed memory": ("mov (%rdi), %rax; imul %rax, %rax; mov %rax, (%rdi)", 3, CHAIN),
    "no renaming with an index": (
        "mov (%rdi,%rsi,8), %eax; imul %eax, %eax; mov %eax, (%rdi,%rsi,8)",
        8,
        CHAIN,
    ),
    "three loads": ("mov (%rdi), %rax; mov 8(%rdi), %rbx; mov 16(%rdi), %rcx", 1, "ports"),
    "one bank": ("mov (%rdi), %rax; mov 64(%rdi), %rbx; mov 128(%rdi), %rcx", 1.5, "ports"),
    "a broadcast reads one element": (
        "".join(f"vmulps {at}(%rdi){{1to16}}, %zmm1, %zmm0; " for at in (52, 56, 60, 48)),
        2,
        "ports",
    ),
    "stores commit in pairs": (
        "".join(f"mov %rax, {at}(%rdi); " for at in (0, 8, 16, 24, 32, 64)),
        4,
        "ports",
    ),
    "a straddling store": ("vmovups %ymm0, 48(%rdi)", 2, "ports"),
    "a port lent to 512 bits": (
        times(3, "vpaddd %ymm1, %ymm2, %ymm0; vpaddd %zmm1, %zmm2, %zmm0"),
        3,
        "ports",
    ),
    "unfusing early in a cycle": (INDEXED + times(7, "nop"), 2, "width"),
    "fused move": (
        "1: movups (%rcx), %xmm4; movaps %xmm3, %xmm2; cmpltps %xmm4, %xmm2; andps %xmm4, %xmm2;"
        "movups %xmm2, (%rdx); add $16, %rax; cmp %rax, %rsi; jne 1b",
        1,
        "width",
    ),
}
MECHANISMS |= {name: ("graniterapids", *case) for name, case in ON_GRANITE_RAPIDS.items()}
UNROLLED = {
    "cmov needs the complex decoder": (
        "skylake",
        "cmove %eax, %ebx; cmove %eax, %ecx",
        2,
        "decoders",
    ),
    "pop r12 is decoded alone": ("haswell", "pop %r12; nopl (%rax)", 2, "decoders"),
    "bytes": ("skylake", times(16, LONG_NOP), 9, "predecoder"),
    "length-changing prefix": ("skylake", "add $1000, %bx", 3.3125, "predecoder"),
    "four decoders": ("znver3", times(12, "nop"), 3, "decoders"),
    "one complex decoder": ("skylake", "bt %eax, %ebx", 1, "decoders"),
    "a fusible one waits": ("haswell", "nop; nop; cmp %eax, %ebx", 1, "decoders"),
}


@pytest.mark.parametrize("name", [*MECHANISMS, *UNROLLED])
def test_mechanism(name):
    cpu, assembly, cycles, bottleneck = {**MECHANISMS, **UNROLLED}[name]
    block = predict(assembly, cpu, *["--unrolled"] * (name in UNROLLED))
    assert block["cycles_per_iteration"] == pytest.approx(cycles, rel=0.02)
    assert block["bottleneck"] == bottleneck


def test_a_long_iteration_outgrows_the_scheduler():
    block = predict("vmovaps %ymm1, %ymm0; " + times(150, "vmulps %ymm0, %ymm0, %ymm0"), "skylake")
    assert block["bottleneck"] == "scheduling"
    assert block["cycles_without"] == 75 < block["cycles_per_iteration"] < 600


def test_the_bottleneck_as_data():
    block = predict("nop; imul %rax, %rbx; imul %rbx, %rax", "skylake")
    assert (block["chain"], block["cycles_without"], block["busiest_ports"]) == ([1, 2], 2, ["p1"])
    line = kernwright("predict", "-", "-mcpu=skylake", "--details", input="imul $3, %rax, %rbx")
    assert line.stdout == "1.00\tports p1; 0.25 without that limit\n"


@pytest.mark.parametrize("cpu", FAMILIES)
def test_every_family_says_whether_it_was_checked(cpu):
    done = kernwright("predict", "-", f"-mcpu={cpu}", input="vaddps (%rdi), %ymm0, %ymm0")
    assert 2 <= float(done.stdout) <= 4
    assert ("model, checked against" in done.stderr) == FAMILIES[cpu]


def test_other_architectures_use_llvms_tables():
    loop = "1: ldr q0, [x0]\nfmul v0.4s, v0.4s, v1.4s\nstr q0, [x0], #16\nb.ne 1b\n"
    done = kernwright("predict", "-", "-mtriple=aarch64", "-mcpu=neoverse-v2", input=loop)
    assert float(done.stdout) < 2, "the base's update must not wait for the stored data"
    assert "LLVM's tables, not checked" in done.stderr


def test_bad_lines_of_hex_cost_only_their_own_answers():
    Path("a.hex").write_text("480fafc0\n48zz\n\n480\n06\n480f\n4801d8\n")
    done = kernwright("predict", "a.hex", "-mcpu=skylake", status=1)
    assert done.stdout.split() == ["3.00", "nan", "nan", "nan", "nan", "1.00"]
    assert done.stderr.splitlines()[:4] == [
        "a.hex:2: error: 'z' is not a hexadecimal digit",
        "a.hex:4: error: byte 2 has only one hexadecimal digit",
        "a.hex:5: error: the bytes at offset 0 are no instruction of skylake",
        "a.hex:6: error: the bytes at offset 0 are no instruction of skylake",
    ]


def test_bad_regions_cost_only_their_own_answers():
    regions = ["imul %rax, %rax", "nop\nbogus", "", "vaddps %zmm0, %zmm0, %zmm0", "neg %rax"]
    Path("a.s").write_text("".join(f"# LLVM-MCA-BEGIN\n{r}\n# LLVM-MCA-END\n" for r in regions))
    done = kernwright("predict", "a.s", "-mcpu=haswell", status=1)
    assert done.stdout.split() == ["3.00", "nan", "nan", "nan", "1.00"]
    assert "a.s:6:1: error: invalid instruction mnemonic 'bogus'" in done.stderr
    assert "a.s:12: error: 'vaddps %zmm0, %zmm0, %zmm0' needs AVX-512" in done.stderr
    blocks = json.loads(kernwright("predict", "a.s", "-mcpu=haswell", "--json", status=1).stdout)
    assert ["error" in block for block in blocks["blocks"]] == [False, True, True, True, False]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf480fafc0\r\n\r\n4801d8",
        b"480fafc0\r4801d8\r",
        b"48 0F AF C0\n\t48 01 D8  \n",
        b"# two blocks\n0x48 0x0f 0xaf 0xc0 # imul\n0x4801d8\n",
    ],
)
def test_hex_as_people_save_it(content):
    for name in ("é b.HEX", "blocks.txt"):
        Path(name).write_bytes(content)
        assert kernwright("predict", name, "-mcpu=skylake").stdout == "3.00\n1.00\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", "found no blocks"),
        ("90\n".encode("utf-16"), "not UTF-8 text"),
        (b"90" * 100_001, "the limit is 100000"),
        (b"90" * 2_000_000, "the limit is 100000"),
    ],
    ids=["empty", "utf-16", "long", "huge"],
)
def test_refusals(content, message):
    Path("a.hex").write_bytes(content)
    assert message in kernwright("predict", "a.hex", "-mcpu=skylake", status=1).stderr
