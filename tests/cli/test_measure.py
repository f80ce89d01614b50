"""`kernwright measure`, and both verbs from Python.

Only chains are timed, since a busy machine hardly slows them. How well other blocks repeat is a
figure of `make bench`.
"""

import json
import pickle
import platform
from pathlib import Path

import kernwright as kw
import pytest
from conftest import kernwright

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="measuring needs x86-64")

IMUL = "imul %rbx, %rbx"


def measure(blocks, *flags, status=0):
    Path("a.s").write_text("".join(f"# LLVM-MCA-BEGIN\n{b}\n# LLVM-MCA-END\n" for b in blocks))
    return json.loads(kernwright("measure", "a.s", "--json", *flags, status=status).stdout)[
        "blocks"
    ]


def assert_cycles(block, cycles):
    tolerance = 0.5 if block["disturbed"] else 0.1
    assert block["cycles_per_iteration"] == pytest.approx(cycles, rel=tolerance)


@pytest.mark.parametrize("flags", [[], ["--unrolled"]])
def test_a_chain_of_multiplications_takes_three_cycles(flags):
    (block,) = measure([IMUL], *flags)
    assert_cycles(block, 3)
    assert block["samples"] >= 5
    assert block["spread"] >= 0
    assert 2e8 < block["hertz"] < 1e10


def test_the_updates_of_a_histogram_do_not_all_meet():
    """In one slot, they would be a chain of nine cycles or more."""
    update = "mov (%rsi,%rax,4), %edx" + "; imul %edx, %edx" * 3 + "; mov %edx, (%rsi,%rax,4)"
    (block,) = measure([f"1: movzbl (%rdi), %eax; {update}; inc %rdi; cmp %rdi, %r8; jne 1b"])
    assert block["disturbed"] or block["cycles_per_iteration"] < 7.5


def test_memory_and_branches_are_provided_for():
    every_register = "; ".join(f"xchg %r{n}, %r{n}" for n in range(8, 16))
    companions = [
        "mov (%rdi), %rax; mov 8(%rax), %rax; mov %rax, -4096(%rsp)",
        "movaps 24(%rsi), %xmm0; movaps %xmm0, table(%rip); mov 0x601040, %eax",
        "push %rax; mov (%rsi,%rcx,8), %edx; add %r8, %rsi",
        "cmp %rax, %rax; je elsewhere; jne elsewhere; nop",
        f"{every_register}; xchg %rax, %rcx; xchg %rdx, %rbp; xchg %rsi, %rdi; mov (%rsp), %eax",
    ]
    closings = ["", "cmp %r9, %rbx; jne top", "add $4, %r10; jnz top", "jmp top"]
    chain = "; ".join([IMUL] * 8)
    blocks = [f"{chain}; {c}; {closings[i % 4]}" for i, c in enumerate(companions)]
    for block in measure([*blocks, f"{chain}; {companions[-1]}; jne top"]):
        assert_cycles(block, 24)


def test_a_loop_that_soon_leaves_the_cache_is_timed_in_repeats():
    stream = "mov (%rdi), %eax; add $1024, %rdi; cmp %rsi, %rdi; jne top"
    (block,) = measure(["; ".join([IMUL] * 16 + [stream])])
    assert_cycles(block, 48)


def test_a_masked_store_finds_its_pages():
    """Even with an empty mask, a missing page would cost each store hundreds of cycles."""
    store = "vpxor %xmm1, %xmm1, %xmm1; vpmaskmovd %ymm0, %ymm1, 4096(%rdi)"
    (block,) = measure(["; ".join([IMUL] * 16 + [store])])
    assert_cycles(block, 48)


def test_the_model_is_of_the_cpu_that_the_features_give_away():
    """A hypervisor may report an older model than it has."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512_fp16" not in flags:
        pytest.skip("nothing here gives the CPU away")
    assert "rapids" in json.loads(kernwright("predict", "-", "--json", input="nop").stdout)["cpu"]
    assert (
        json.loads(kernwright("predict", "-", "--json", "-mcpu=rocketlake", input="nop").stdout)[
            "cpu"
        ]
        == "rocketlake"
    )


@pytest.mark.parametrize(
    ("assembly", "message"),
    [
        ("nop; syscall", "'syscall' is a system call"),
        ("int $0x80", "is a system call"),
        ("sysenter", "is a system call"),
        ("call f", "leaves the block"),
        ("ret", "leaves the block"),
        ("jmp *%rax", "leaves the block"),
        ("nop; ud2", "'ud2' is not an instruction that this CPU runs"),
        ("hlt", "'hlt' faults: it is privileged"),
        ("xor %eax, %eax; mov (%rax), %rbx", "'movq (%rax), %rbx' touches 0x0"),
        ("xor %ecx, %ecx; div %rcx", "'divq %rcx' divides by zero"),
        ("mov $-1, %rcx; rep stosb", "touches more than 4096 pages"),
    ],
)
def test_a_bad_block_costs_only_its_own_answer(assembly, message):
    bad, good = measure([assembly, IMUL], status=1)
    assert message in bad["error"]
    assert (bad["line"], bad["cycles_per_iteration"]) == (2, None)
    assert_cycles(good, 3)


def test_a_block_that_hangs():
    Path("a.hex").write_text("ebfe\n90\n")
    done = kernwright("measure", "a.hex", "--timeout=0.3", status=1)
    assert done.stdout.startswith("nan\n0.")
    assert "a.hex:1: error: the block had not finished after 0.3 s" in done.stderr
    assert "spread" in done.stderr


def test_a_branch_cannot_lead_into_an_instruction():
    """The jump aims at the bytes of a `ud2` that lie inside the move's constant."""
    Path("a.hex").write_text("eb01b80f0b0000\n")
    assert float(kernwright("measure", "a.hex").stdout) > 0


def test_python_predicts():
    prediction = kw.predict(IMUL, "-mcpu=skylake")
    assert (prediction.cycles, prediction.bottleneck) == (3, "dependency chain")
    assert (prediction.limits["ports"], prediction.busiest_ports) == (1, ["p1"])
    predictor = pickle.loads(pickle.dumps(kw.blocks.Predictor("-mcpu=skylake")))
    assert (predictor.family, predictor.checked) == ("Skylake", True)
    with pytest.raises(kw.errors.InputError, match="bogus"):
        predictor.predict("bogus")


def test_python_batches_keep_their_order_and_show_progress():
    predictor, heard = kw.blocks.Predictor("-mcpu=skylake"), []
    blocks = [b"\x90", b"\x06", b"", IMUL, "bogus", b"\x48\x01\xd8"]
    answers = predictor.batch(blocks, progress=lambda *counts: heard.append(counts))
    assert [getattr(a, "cycles", None) for a in answers] == [0.25, None, None, 3, None, 1]
    assert heard == [(done, 6) for done in range(1, 7)]
    Path("a.hex").write_text("90\nzz\n")
    good, bad = predictor.batch(Path("a.hex"), unrolled=True)
    assert (good.cycles, bad.file, bad.line) == (0.25, "a.hex", 2)


def test_python_measures():
    good, bad = kw.blocks.measure_batch([IMUL, b"\x0f\x0b"])
    assert good.cycles == pytest.approx(3, rel=0.5 if good.disturbed else 0.1)
    assert isinstance(bad, kw.Error)
    with pytest.raises(kw.errors.UnsupportedError, match="system call"):
        kw.measure("syscall")
