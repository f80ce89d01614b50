"""The benchmarks' driver on suites that measure nothing, and the page that it has written."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import ROOT, run

HEAD = '''"""{title}

Its method.
"""
import os
from bench.harness import Row, attempt

def rows():
'''


@pytest.fixture(autouse=True)
def driver(scratch, monkeypatch):
    # Bytecode would hide a change to a suite that keeps its size and comes within a second.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    shutil.copytree(ROOT / "bench", "bench", ignore=shutil.ignore_patterns("suites"))
    Path("bench/suites").mkdir()


def write_suite(name, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    Path(f"bench/suites/{name}.py").write_text(HEAD.format(title=f"The {name}, timed") + body)


def bench(*suites, status=0):
    """The lines of the page, and each suite's rows."""
    run(sys.executable, "-m", "bench", *suites, "--page=page.md", status=status)
    recorded = json.loads(Path("page.json").read_text())
    assert {suite["method"] for suite in recorded.values()} == {"Its method."}
    return Path("page.md").read_text().splitlines(), {k: v["rows"] for k, v in recorded.items()}


def test_a_group_has_one_line_and_its_worst_case_is_named():
    write_suite(
        "matmul",
        "yield Row('Aside', '1 s')",
        "for n in 1, 2, 32: yield Row(f'n={n}', '', '', n / 4, 1, 'Large matmuls, 1 thread')",
        "yield Row('n=0', '', '', 50, 1, 'Small matmuls, 1 thread')",
    )
    page, rows = bench()
    assert "| Large matmuls, 1 thread (3 cases) |  | OpenBLAS | 1.00x (0.25x to 8.00x) |" in page
    assert page[-2:] == ["", "- `matmul`: n=1, the worst of 2: 0.25x, for a goal of 1x"]
    assert rows["matmul"][0] == {"case": "Aside", "ours": "1 s"} and len(rows["matmul"]) == 5


def test_a_run_of_one_suite_keeps_the_others():
    write_suite("calls", "yield Row('Load and unload', '', '', 1)", "yield Row('Gone', '')")
    write_suite("python", "yield Row('Checked call', '', '', 2)")
    page, rows = bench()
    write_suite("calls", "yield Row('Load and unload', '', '', 7)")
    write_suite("python", "yield Row('Checked call', '', '', 3)")
    assert "| Checked call |  |  | 2.00x |" in page
    assert bench("calls") == (
        [line.replace("1.00x", "7.00x") for line in page],
        rows | {"calls": [{"case": "Load and unload", "ours": "", "ratio": 7}]},
    )


def test_a_failure_loses_only_what_it_would_have_measured():
    write_suite("crashes", "yield Row('Before', '1 s')", "os._exit(3)")
    write_suite("lacks", "import absent_peer")
    write_suite(
        "partial",
        "def missing(): yield __import__('absent_peer')",
        "return attempt(missing(), [Row('After', '2 s')])",
    )
    page, rows = bench(status=1)
    assert rows["crashes"][0]["case"] == "Before" and rows["partial"][1]["case"] == "After"
    assert "lacks" not in rows
    assert "status 3" in page[-2] and "absent_peer" in page[-1]


def test_the_page_is_short_and_is_what_its_rows_give():
    Path("docs").mkdir()
    shutil.copy(ROOT / "docs/performance.json", "docs")
    run(sys.executable, "-m", "bench.page")
    page = (ROOT / "docs/performance.md").read_text()
    assert Path("docs/performance.md").read_text() == page
    assert len(page.split()) < 2100


def test_the_page_finds_each_row_that_it_asks_for_and_shows_every_suite():
    script = f"""from bench import page, record
suites = record.read(page.Path("{ROOT}/docs/performance.json"))
for section in page.SECTIONS:
    for name in section.lines.keys() & suites:
        for choice in section.lines[name]:
            assert page.table_lines(choice, suites[name].rows), choice
shown = {{name for section in page.SECTIONS for name in section.lines}}
assert shown >= {{path.stem for path in page.Path("{ROOT}/bench/suites").glob("[!_]*.py")}}"""
    run(sys.executable, "-c", script)
