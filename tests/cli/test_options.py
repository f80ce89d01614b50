"""The table in src/format/options.c against all that it cannot drive: the public structs, Python's
TypedDict and the manual. And each of its rows, through the flags, the keywords and the cache."""

import re
import typing
from collections import namedtuple
from pathlib import Path

import kernwright as kw
import pytest
from conftest import ROOT, kernwright
from kernwright import errors
from kernwright.options import Options

Row = namedtuple("Row", "field kind keyword flag")
ROWS = [
    Row(*row)
    for row in re.findall(
        r'\{AT\(([\w.]+)\),\s+KW_OPTION_(\w+)(?:,\s+"(\w+)")?(?:,\s+"([\w-]+)")?',
        (ROOT / "src/format/options.c").read_text(),
    )
]
KEYWORDS = {row.keyword for row in ROWS if row.keyword}
FLAGS = [row.flag for row in ROWS if row.flag]
SOURCE = "define i32 @f() { ret i32 1 }\ndefine i32 @g() { ret i32 2 }"

# What is no default, for the compiler's options that are no switches: in Python, and as flags.
VALUES = {
    "entries": ("f", ["-e", "@f"]),
    "level": (1, ["-O1"]),
    "passes": ("convert-to-llvm", ["--passes=convert-to-llvm"]),
    "target": ("llvm -mcpu=generic", ["--target", "llvm -mcpu=generic"]),
    "device": ("cpu", ["--device=cpu"]),
    "precision": ("bf16", ["--precision=bf16"]),
    "llvm_options": (iter(["-unroll-count=4"]), ["--llvm-option=-unroll-count=4"]),
}


def fields_of(struct, header):
    text = (ROOT / "include/kernwright" / header).read_text()
    body = re.search(rf"struct {struct} \{{(.*?)\}} {struct};", text, re.DOTALL)[1]
    body = re.sub(r"/\*.*?\*/|\)\(.*?\)", "", body, flags=re.DOTALL)
    return set(re.findall(r"(\w+) *[;,]", body))


def section(page, title):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"^#+ {title}\n(.*?)^#", text, re.DOTALL | re.MULTILINE)[1]


def first_cells(text):
    return " ".join(re.findall(r"^\| (`.*?`) \|", text, re.MULTILINE))


def test_every_field_has_one_row():
    """A field of the compiler's with no row would reach neither it nor the cache's key."""
    fields = {f"compile.{name}" for name in fields_of("kw_compile_options", "options.h")}
    fields |= fields_of("kw_module_options", "module.h")
    only_in_c = {"compile", "symbol_count", "gives_up", "shows_progress", "context"}
    assert sorted(row.field for row in ROWS) == sorted(fields - only_in_c)


def test_the_typed_dict_has_each_keyword_with_its_type():
    hints = typing.get_type_hints(Options)
    assert set(hints) == KEYWORDS
    wanted = {"SWITCH": bool, "OPT_OUT": bool, "TEXT": str, "THREADS": int, "SECONDS": float}
    wanted |= dict.fromkeys(["LIST", "FUNCTIONS", "PATHS"], str)
    for row in ROWS:
        if row.keyword and row.kind in wanted:
            hint = hints[row.keyword]
            assert wanted[row.kind] in (hint, *typing.get_args(hint)), row.keyword


def test_the_manual_has_each_keyword_and_no_other():
    table = section("python.md", "Compiling").partition("| Function |")[0]
    assert set(re.findall(r"`(\w+)`", first_cells(table))) == KEYWORDS


def test_the_manual_and_the_help_have_each_flag():
    manual = first_cells((ROOT / "docs/command-line.md").read_text())
    help_ = kernwright("run", "--help").stdout
    for flag in FLAGS:
        written = rf"--{flag}(?![\w-])" if flag[1:] else rf"-{flag}"
        assert re.search(f"`{written}", manual), flag
        assert re.search(rf"^  {written}", help_, re.MULTILINE), flag


def test_each_option_of_the_compiler_reaches_the_key_of_the_cache():
    def count_entries():
        return len(list(Path("cache").rglob("*.so")))

    Path("f.mlir").write_text("func.func @f() { return }")
    kw.compile("f.mlir")
    kernwright("run", "f.mlir")
    for row in ROWS:
        if not row.field.startswith("compile.") or not row.keyword:
            continue
        value, flags = (True, [f"--{row.flag}"]) if row.kind == "SWITCH" else VALUES[row.keyword]
        before = count_entries()
        kw.compile("f.mlir", **{row.keyword: value})
        kernwright("run", "f.mlir", *flags)
        assert count_entries() == before + 2, row.keyword  # only `run` sets main_only


def test_an_opt_out_is_its_flag_negated():
    assert not kw.compile(SOURCE, cache=False).from_cache
    assert not kw.compile(SOURCE, cache=True).from_cache
    assert kw.compile(SOURCE).from_cache
    assert not kw.compile(SOURCE, cache=0).from_cache


class Undecided:
    def __bool__(self):
        raise ZeroDivisionError("neither")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"main_only": True}, TypeError, "'main_only' is an invalid keyword argument"),
        ({"passes": 3}, TypeError, "'passes' must be str or None, not int"),
        ({"device": "cpu\0"}, ValueError, "embedded null"),
        ({"symbols": None}, TypeError, "'symbols' must be dict, not None"),
        ({"entries": "f", "llvm_options": [1]}, TypeError, "expected str"),
        ({"threads": -1}, errors.UsageError, "-1 is not a number of threads"),
        ({"timeout": "1"}, TypeError, "real number"),
        ({"check": Undecided()}, ZeroDivisionError, "neither"),
    ],
)
def test_a_wrong_keyword_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        kw.compile(SOURCE, **options)


@pytest.mark.parametrize("count", [257, 2**32, 2**32 + 1])
def test_too_many_threads_do_not_wrap(count):
    done = kernwright("run", "-", f"--threads={count}", input=SOURCE, status=2)
    assert "--threads takes at most 256" in done.stderr
