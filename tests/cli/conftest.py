"""What the command-line tests share: the built programs, a scratch folder and an empty cache."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KW_BUILD", ROOT / "build"))
INPUTS = ROOT / "tests/cli/inputs"
LLVM = Path(subprocess.check_output(["llvm-config-22", "--prefix"], text=True).strip())


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test works in its own folder, with its own cache and no stored calibration."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERNWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def run(*command, status=0, **options):
    """Runs a program, asserts its exit status unless that is None, and gives its output as text."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    done = subprocess.run([str(word) for word in command], check=False, **options)
    assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
    return done


def kernwright(*arguments, **options):
    return run(BUILD / "bin/kernwright", *arguments, **options)


def slow_source():
    """Writes a kernel that takes minutes to compile, and gives its name."""
    step = "%v{1} = arith.divui %v0, %v{0} : i32\ncf.br ^b{0}\n^b{0}:\n"
    steps = (step.format(i, i + 1) for i in range(50_000))
    Path("slow.mlir").write_text(
        f"func.func @main(%v0: i32) -> i32 {{\n{''.join(steps)}return %v50000 : i32\n}}"
    )
    return "slow.mlir"


def in_own_mount(options, script):
    """Runs a shell script in which `disk` is a new tmpfs, and $0 is the folder of programs."""
    Path("disk").mkdir()
    shell = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o {options} none disk"
    if run(*shell, mount, status=None).returncode:
        pytest.skip("this system allows no private mounts")
    return run(*shell, f"{mount} && {script}", BUILD / "bin")


def engine_sources():
    """The flags and files that build the engine alone, less kw_require_features.

    Jansson is installed for this machine only, so that engine cannot read safetensors.
    """
    folders = ["base", "format", "array", "runtime", "loader", "cache"]
    folders += ["engine", "listeners", "stop"]
    files = [file for folder in folders for file in sorted((ROOT / "src" / folder).rglob("*.c"))]
    strings = [f'-D{name}=""' for name in ("KW_VERSION", "KW_PREFIX", "KW_MLIR_LIBRARIES")]
    flags = ["-D_GNU_SOURCE", "-DKW_LISTENER_GDB", f"-I{ROOT}/include", f"-I{ROOT}/src", *strings]
    library = run("cc", "-print-file-name=libjansson.a").stdout.strip()
    jansson = re.findall(r" T (json_\w+)", run("nm", library).stdout)
    flags.append("-Wl," + ",".join(f"--defsym={name}=0" for name in jansson))
    return flags, [file for file in files if file.name != "features.c"]


def call(source, *inputs, outputs=1, flags=(), **options):
    """Runs a kernel, given as text or a path, on arrays and numbers, and gives its arrays."""
    if isinstance(source, str):
        Path("kernel.mlir").write_text(source)
        source = "kernel.mlir"
    words = []
    for number, value in enumerate(inputs):
        if isinstance(value, np.ndarray):
            np.save(f"in{number}.npy", value)
            value = f"in{number}.npy"
        words += ["--in", value]
    paths = [f"out{number}.npy" for number in range(outputs)]
    for path in paths:
        words += ["--out", path]
    kernwright("run", source, *words, *flags, **options)
    arrays = [np.load(path) for path in paths]
    return arrays[0] if outputs == 1 else arrays
