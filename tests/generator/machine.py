"""Where programs are compiled and run: this CPU, under valgrind, on Vulkan, or under qemu."""

import io
import os
import platform
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..cli.conftest import ROOT, engine_sources
from .calls import encode, read_reply

RUNNER = Path(__file__).with_name("runner.c")
WRAPPERS = {
    "aarch64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "valgrind": [
        *("valgrind", "--quiet", "--error-exitcode=1", "--exit-on-first-error=yes"),
        # Padding and unused lanes are copied about unset, and the leak check is the runner's.
        *("--undef-value-errors=no", "--leak-check=no"),
    ],
}

# With no cache of freed blocks, glibc counts the heap exactly, and spoils all that is freed.
SPOILING = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}


@dataclass(frozen=True)
class Settings:
    flags: tuple  # of `kernwright run`
    threads: int
    dialects: tuple  # see grammar.generate


def x86(*targets):
    return targets if platform.machine() == "x86_64" else ("",)


TARGETS = {
    # The tiles of AVX-512 run on any CPU, as LLVM splits what is too wide for it.
    "cpu": [*x86("", "", "-mcpu=x86-64-v2", "-mcpu=x86-64-v3") * 3, "-vector-width=512"],
    "verify": [""],
    "valgrind": x86("-mcpu=x86-64-v2"),
    "vulkan": [""],
    "aarch64": [f"-mtriple=aarch64-linux-gnu -mcpu={cpu}" for cpu in ("generic", "neoverse-n1")],
}


def settings_for(mode, dice):
    target = dice.choice(TARGETS[mode])
    flags = [f"-O{dice.choice('0000000001233s')}"]
    if target:
        flags.append(f"--target=llvm {'' if '-mcpu' in target else '-mcpu=native '}{target}")
    if mode == "vulkan":
        flags.append("--device=vulkan")
    elif mode == "verify" and dice.random() < 0.5:  # no other mode allows for its roundings
        flags.append("--precision=bf16")
    elif dice.random() < 0.05:
        flags.append("--check")
    dialects = dice.choices([(), ("tosa",), ("sparse",)], [88, 8, 4 * (mode == "cpu")])[0]
    return Settings(tuple(flags), dice.choice([1, 2, 3, 5]), dialects)


def build_runner(mode, build, folder):
    """Gives the command that starts it."""
    program = folder / "runner"
    command = ["cc", f"-I{build.parent}/include", RUNNER, f"-L{build}/lib", "-lkernwright"]
    command += [f"-Wl,-rpath,{build}/lib", f"-I{ROOT}/include"]
    if mode == "aarch64":
        flags, files = engine_sources()
        command = ["aarch64-linux-gnu-gcc", *flags, "-DENGINE_ALONE", RUNNER, *files, "-lm"]
    subprocess.run([*command, "-o", program], check=True)
    return [*WRAPPERS.get(mode, []), program]


@dataclass
class Machine:
    build: Path
    runner: list
    folder: Path
    caches: bool = False

    def compile(self, text, entries, settings):
        """Gives the compiler's complaint, if it has one."""
        (self.folder / "p.mlir").write_text(text)
        command = [self.build / "bin/kernwright", "run", "p.mlir", *settings.flags]
        command += [] if self.caches else ["--no-cache"]
        command += [*(f"-e={name}" for name in entries), "--emit=shared", "-o", "p.so"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        if done.returncode == 0:
            return None
        lines = done.stderr.decode(errors="replace").splitlines()
        return next((line for line in lines if "error" in line), f"status {done.returncode}")

    def run(self, calls, settings):
        """For each program with its arguments, a reply, or the text of how the runner died."""
        replies = []
        while len(replies) < len(calls):
            left = calls[len(replies) :]
            done = subprocess.run(
                [*self.runner, "./p.so", str(settings.threads)],
                input=b"".join(encode(*call) for call in left),
                cwd=self.folder,
                env=os.environ | SPOILING,
                capture_output=True,
                check=False,
            )
            stream = io.BytesIO(done.stdout)
            for call in left:
                replies.append(read_reply(stream, *call) or cause_of_death(done))
                if isinstance(replies[-1], str):
                    break
            else:
                replies[-1] = cause_of_death(done) if done.returncode else replies[-1]
        return replies


def cause_of_death(done):
    said = re.sub(r"==\d+== ", "", done.stderr.decode(errors="replace")).strip().splitlines()
    status = signal.strsignal(-done.returncode) if done.returncode < 0 else "it exits"
    return ": ".join([status, *said[:1]])
