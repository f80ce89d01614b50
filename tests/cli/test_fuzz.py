"""A short seeded run of each fuzzer in tests/fuzz. KW_FUZZ_SECONDS makes it a long one.

Each function here gives a fuzzer's seeds, and the words for its dictionary.
"""

import io
import os
import random
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, INPUTS, ROOT, kernwright, run
from safetensors_files import encode

UNIT = ROOT / "tests/unit/inputs"
LOOP = "void scale(float *x, long n) { while (n--) x[n] *= 3; }"


def npy():
    def saved(array, version):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version)
        return file.getvalue()

    arrays = [np.asfortranarray(np.ones((2, 3), ">c8")), np.array(True), np.ones((4, 0, 2), "f2")]
    types = "b1 i1 u2 i4 u8 f4 f8 c16 V2 O"
    words = f"{types} True False descr shape fortran_order 0, 1, 4611686018427387904, L"
    return [saved(array, (1 + i, 0)) for i, array in enumerate(arrays)], words.split()


def weights():
    arrays = {"a": np.ones(2, "f4"), "b.c": np.ones((3, 1), bool), "": np.ones((0, 9), "i8")}
    files = [encode(arrays), encode({"a": np.array(1, "f2")}, {"format": "pt"}), encode({})]
    listed = struct.pack("<IQ2sQ4sIQQQ", 1, 2, b"a", 4, b"F32", 1, 2, 64, 8).ljust(72, b"\0")
    bundle = listed + bytes(16) + struct.pack("<Q", len(listed)) + b"KWBUNDLE"
    words = 'F4 F64 BF16 U8 dtype shape data_offsets __metadata__ \\u0000 -1 1e9 [] ",'
    return [*files, b"\x7fELF" + bundle], [*words.split(), "9223372036854775807"]


def compiled(source, entry):
    kernwright("run", source, "-e", entry, "--emit=shared", "-o", "compiled")
    return Path("compiled").read_bytes()


def objects():
    entries = {"calls.mlir": "padded", "lifetime.ll": "next_on_thread"}
    seeds = [compiled(UNIT / source, entry) for source, entry in entries.items()]
    return [*seeds, compiled(INPUTS / "faults.mlir", "deep")], []


def binary():
    Path("loop.c").write_text(LOOP)
    seeds = []
    for architecture in ("x86_64", "aarch64", "riscv64"):
        clang = ["clang-22", f"--target={architecture}-linux-gnu", "-O1", "loop.c", "-o", "built"]
        for flags in ("-c", "-shared -nostdlib -fuse-ld=lld -s"):
            run(*clang, *flags.split())
            seeds.append(Path("built").read_bytes())
    return seeds, [".symtab", ".plt", ".eh_frame_hdr", "_Z", ".cold"]


def cache():
    return [bytes([kind]) * 40 for kind in range(4)], []


def messages():
    def string(text):
        return struct.pack("<Q", len(text) + 1) + text + b"\0"

    job = string(b"a.mlir") + bytes(8) + string(b"/") + struct.pack("<I", 1) + string(b"main")
    reply = struct.pack("<QI", 0, 1) + string(b"a.mlir") + bytes(8) + string(b"wrong")
    return [reply, *(job + bytes(size) for size in range(40, 90, 4))], []


def target():
    seeds = [
        "llvm -mtriple=armv7-linux-gnueabihf -mattr=+neon,-vfp4 -fast-math",
        "native -mattr='-avx' -num-cores 4 -cl-opt=-a:int=1 -host=llvm",
        '{"kind": "llvm", "mcpu": "k8", "keys": ["a b"], "host": {"x": 1}}',
    ]
    keys = re.findall(r'\{"([\w-]+)", [A-Z]+\}', (ROOT / "src/target/spec.c").read_text())
    words = [form.format(key) for key in keys for form in (" -{}=", '"{}":')]
    words += ["native", "null", "-apple-darwin", "-windows-msvc", "-amdhsa", "-none-elf", "\ufeff"]
    for architecture in kernwright("target", "list").stdout.split():
        cpus = kernwright("target", "cpus", architecture).stdout.split()
        features = kernwright("target", "features", architecture, "--all").stdout.split()
        seeds.append(f"{architecture} -mcpu={''.join(cpus[-1:])} -mattr={','.join(features[:2])}")
        words += [f" -mcpu={cpu}" for cpu in cpus[::9]] + [f",+{name}" for name in features[::9]]
    return [seed.encode() for seed in seeds], words


def hex_text():
    text = b"488b07480fafc0488907\r\n# c\n0x50 5B 48 39 d8 75f0\nc5fc5907c5fc1107"
    raw = bytes.fromhex("f0ff07 6681c3e803 48f7f1 488d441808 62f17c485807")
    return [text, raw], ["0x", "\r\n", "\ufeff", "0f", "c4e27d", "62f17c48", "f3", "4889", "31c0"]


def code():
    draw = random.Random(1).randbytes
    return [bytes([cpu]) + draw(size) for cpu in range(13) for size in (4, 8)], []


def assembly():
    seeds = [
        "\0# LLVM-MCA-BEGIN a\r\n1: addq $8, 4(%rdi,%rax,2) /* c */\njne 1b\n# LLVM-MCA-END\n",
        "\0.intel_syntax noprefix\nf: mov eax, DWORD PTR x[rip+4]\ncall [QWORD PTR [rax]]\n",
        "\1// LLVM-MCA-BEGIN\nldr q0, [x0, #16]!\nadrp x1, :got:a\nfmla z0.s, p0/m, z1.s, z2.s\n",
        "\2# LLVM-MCA-RISCV-LMUL M2\nvsetvli a0, a1, e32, m1\nvle32.v v8, (a0)\nlui a0, %hi(x)\n",
    ]
    words = ["# LLVM-MCA-BEGIN ", "# LLVM-MCA-END ", "# LLVM-MCA-LATENCY ", "\ufeff", "OFFSET "]
    words += [f"\n.{name} " for name in ("loc", "file", "text", "section", "byte", "att_syntax")]
    return [seed.encode() for seed in seeds], words


def recording():
    record = "perf record -N -e cpu-clock -F 20000"
    run("sh", "-c", f"{record} -g -o - true >0.data; {record} -z -o - true >1.data")
    run("sh", "-c", f"{record} -e task-clock --user-regs -o 2.data sh -c 'true | true'")
    return [Path(f"{number}.data").read_bytes() for number in range(3)], ["x86_64", "//anon"]


def calibration():
    heading = "kernwright-calibration 1\ncpu znver5\nfamily Zen 5\nprocessor a\nmicrocode 1\n"
    rows = """chained-arithmetic 0.2
throughput=0.33 latency=1 slots=1 ports=alu1/alu2 false-dependency=1
  BLSR64rr IMUL64rm
throughput=2.5 latency=2,3,3 slots=5 ports=fp0/fp1*2,fp2 hidden-limit
  VDIVPSYrr VPTERNLOGDZrri VMOVUPSYmr
end 5
"""
    words = "255 65535 1000 0.001 *1000 ,agu ,store /divider /fp-load ,branch \r #"
    return [(heading + rows).encode()], words.split(" ")


FUZZERS = {
    "assembly": (assembly, 5000),
    "binary": (binary, 3000),
    "cache": (cache, 2000),
    "calibration": (calibration, 10000),
    "code": (code, 4000),
    "hex": (hex_text, 5000),
    "messages": (messages, 20000),
    "npy": (npy, 20000),
    "object": (objects, 5000),
    "recording": (recording, 10000),
    "target": (target, 5000),
    "weights": (weights, 20000),
}


def quoted(word):
    return '"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"\n'


@pytest.mark.parametrize("name", FUZZERS)
def test_fuzzer(name):
    material, runs = FUZZERS[name]
    seeds, words = material()
    Path("corpus").mkdir()
    for number, seed in enumerate(seeds):
        Path(f"corpus/{number}").write_bytes(seed)
    Path("words").write_text("".join(map(quoted, ["\0\0\0\0", *words])))
    seconds = os.environ.get("KW_FUZZ_SECONDS")
    # Compared values hold addresses, and reloading goes by the clock, so each would undo the seed.
    seeded = ["-seed=1", "-use_cmp=0", "-reload=0", f"-runs={runs}"]
    length = [f"-max_total_time={seconds}"] if seconds else seeded
    fuzzer = [BUILD / f"tests/fuzz_{name}", "-dict=words", "-timeout=60", *length, "corpus"]
    assert "Done " in run(*fuzzer, timeout=None, errors="replace").stderr
