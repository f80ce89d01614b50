"""The process around a kernel: its folder, its files, its descriptors and its terminal."""

import os
import sys
import textwrap
from pathlib import Path

import kernwright as kw
import pytest
from conftest import BUILD, kernwright, run

IMPORTER = """func.func private @answer() -> i32
func.func @main() -> i32 {
  %a = call @answer() : () -> i32
  return %a : i32
}"""

INCBIN = r"""module asm ".section .rodata; .hidden blob; blob: .incbin \22blob.bin\22; .text"
@blob = external hidden constant i8
define i8 @first() {
  %b = load i8, ptr @blob
  ret i8 %b
}"""


def build_library(path, answer):
    Path(path).unlink(missing_ok=True)
    run("cc", "-shared", "-xc", "-", "-o", path, input=f"int answer(void) {{ return {answer}; }}")


@pytest.mark.parametrize("name", ["./a.so", "a.so"])
def test_a_library_is_the_file_that_its_path_names_now(name, tmp_path):
    for answer, folder in enumerate(["one", "two", "two", "two"]):
        (tmp_path / folder).mkdir(exist_ok=True)
        os.chdir(tmp_path / folder)
        build_library("a.so", answer)
        for _ in range(2):
            assert kw.compile(IMPORTER, libraries=[name]).main() == answer
    os.chdir(tmp_path / "one")
    assert kw.compile(IMPORTER, libraries=[name]).main() == 0
    os.chdir(tmp_path)
    with pytest.raises(kw.Error, match="cannot load"):
        kw.compile(IMPORTER, libraries=[name])


def test_the_cache_follows_an_included_file(tmp_path):
    for value, folder in enumerate(["one", "one", "two"]):
        (tmp_path / folder).mkdir(exist_ok=True)
        os.chdir(tmp_path / folder)
        Path("blob.bin").write_bytes(bytes([value]))
        for cached in (False, True):
            module = kw.compile(INCBIN)
            assert (module.first(), module.from_cache) == (value, cached)


@pytest.mark.parametrize("path", ["scripts/schedule.mlir", "scripts"])
def test_the_cache_follows_a_library_of_transforms(path):
    def write(body):
        Path("scripts/schedule.mlir").write_text(
            "module attributes {transform.with_named_sequence} {\n"
            "transform.named_sequence @__transform_main(%m: !transform.any_op) {\n"
            f"{body}\ntransform.yield }} }}"
        )

    Path("scripts").mkdir()
    source = "func.func @main() {\nreturn }"
    passes = (
        f"builtin.module(transform-preload-library{{transform-library-paths={path}}},"
        "transform-interpreter,convert-to-llvm)"
    )
    write("")
    assert [kw.compile(source, passes=passes).from_cache for _ in range(2)] == [False, True]
    write("transform.no_such_step")
    with pytest.raises(kw.Error):
        kw.compile(source, passes=passes)


def test_closed_standard_streams_stay_closed():
    script = """
        import os
        import kernwright as kw
        os.closerange(0, 3)
        for n in (1, 2):
            source = f"func.func @f() -> i8 {{\\n%c = arith.constant {n} : i8\\nreturn %c : i8 }}"
            assert kw.compile(source).f() == n
            assert not any(os.path.exists(f"/proc/self/fd/{fd}") for fd in range(3))
        os._exit(0)
    """
    listeners = {"KERNWRIGHT_LISTENERS": "jitdump", "JITDUMPDIR": "."}
    run(sys.executable, "-c", textwrap.dedent(script), env={**os.environ, **listeners})


HOSTILE = "\x1b[2J\x07\x9b\u202e\r."
CONTROLS = set("\x1b\x07\x9b\u202e\r")
QUOTED = "".join(f"\\{byte:02x}" for byte in HOSTILE.encode())
BUSY = f"""func.func @"name{QUOTED}"(%a: memref<4096xf32>) {{
  affine.for %i = 0 to 4096 {{ // {HOSTILE[:-2]}
    %x = affine.load %a[%i] : memref<4096xf32> // {HOSTILE[:-2]}
    %y = math.exp %x : f32 loc("file{QUOTED}":3:1)
    affine.store %y, %a[%i] : memref<4096xf32>
  }}
  return
}}"""
FAILS = f"""func.func @main() {{
  %no = arith.constant false
  cf.assert %no, "text{QUOTED}" loc("file{QUOTED}":3:1)
  return
}}"""
CRASHES = f"""define void @"name{QUOTED}"() {{
  store volatile i8 0, ptr inttoptr (i64 8 to ptr)
  ret void
}}"""


@pytest.mark.parametrize(
    ("source", "command"),
    [
        (f"func.func @main() {{ {HOSTILE} }}", "run"),
        (f'func.func @main() {{ "bad{QUOTED}"() : () -> () }}', "run"),
        (FAILS, "run"),
        (CRASHES, "run"),
        (BUSY, "run -e absent"),
        (BUSY, "bench --seconds 0.01 --remarks --device vulkan"),
        (BUSY, "bench --seconds 0.01"),
        (BUSY, "profile --seconds 0.1 --instructions 50"),
        (BUSY, "profile --seconds 0.3 --folded"),
        (BUSY, "profile --seconds 0.1 --json"),
        (BUSY, "explain --no-run --asm"),
        (BUSY, "explain --no-run --json"),
        (BUSY, "opt --remarks -o /dev/null"),
        (f"# LLVM-MCA-BEGIN {HOSTILE[:-2]}\nnop\n# LLVM-MCA-END\n", None),
    ],
    ids=lambda value: value if value and len(value) < 50 and value.isprintable() else "",
)
def test_no_escape_reaches_the_terminal(source, command):
    path = Path(f"source{HOSTILE}")
    path.write_text(source)
    options = {"status": None, "text": False}
    if command:
        done = kernwright(*command.split(), path, **options)
    else:
        done = run(BUILD / "bin/kernwright-mca", path, **options)
    shown = (done.stdout + done.stderr).decode().replace("\r\n", "\n")
    assert shown and done.returncode != 2, shown
    assert not set(shown) & CONTROLS, ascii(shown)


def test_python_shows_no_escape():
    module = kw.compile(BUSY)
    with pytest.raises(kw.Error) as failure:
        kw.compile(FAILS).main()
    shown = f"{module} {module['name' + HOSTILE]} {failure.value}"
    assert not set(shown) & CONTROLS, ascii(shown)
