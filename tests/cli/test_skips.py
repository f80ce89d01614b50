"""scripts/check_skips.py, on what the real pytest, lit and cmocka print under ctest."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, run

PYTEST = f"{sys.executable} -m pytest --quiet -c {ROOT}/pyproject.toml -p no:cacheprovider"


def check(command, status):
    Path("CTestTestfile.cmake").write_text(f"add_test(sample {command})")
    run("ctest")
    return run(ROOT / "scripts/check_skips.py", ".", status=status).stdout.splitlines()


def test_pytest():
    Path("test_some.py").write_text(
        "import pytest\n"
        "def test_listed(): pytest.skip('needs AMX')\n"
        "@pytest.mark.skipif(True, reason='too hard')\n"
        "def test_marked(): pass\n"
        "def test_absent(): pytest.importorskip('absent_peer')\n"
        "@pytest.mark.parametrize('case', [])\n"
        "def test_no_cases(case): pass\n"
        "@pytest.mark.xfail\n"
        "def test_known_to_fail(): assert False\n"
    )
    assert check(f"{PYTEST} test_some.py::test_listed", 0) == ["Skipped in sample: needs AMX"]
    unexpected = [line for line in check(f"{PYTEST} test_some.py", 1) if "UNEXPECTED" in line]
    assert len(unexpected) == 4
    for cause in "too hard", "absent_peer", "empty parameter set", "test_known_to_fail":
        assert any(cause in line for line in unexpected), cause


@pytest.mark.parametrize("directive", ["REQUIRES: absent", "UNSUPPORTED: true", "XFAIL: *"])
def test_lit(directive):
    """With the flags that the build gives it, but a folder of its own."""
    command = re.search(
        r'lit\S* (".*/lit" "--.*)\)', (BUILD / "tests/CTestTestfile.cmake").read_text()
    )
    Path("lit").mkdir()
    shutil.copy(ROOT / "tests/lit/lit.cfg", "lit")
    Path("lit/runs.test").write_text("RUN: true\n")
    Path("lit/idle.test").write_text(f"{directive}\nRUN: false\n")
    ours = command[1].replace(f"build={BUILD}", f"build={Path.cwd()}")
    assert check(ours.replace(f"{ROOT}/tests/", ""), 1) == ["UNEXPECTED SKIP in sample: idle.test"]


def test_cmocka():
    program = """#include "unit.h"
    TEST(runs) {}
    TEST(idle) { skip(); }
    int main(void) {
        const struct CMUnitTest tests[] = {cmocka_unit_test(runs), cmocka_unit_test(idle)};
        return cmocka_run_group_tests(tests, NULL, NULL);
    }"""
    run("cc", f"-I{ROOT}/include", f"-I{ROOT}/tests/unit", "-xc", "-", "-lcmocka", input=program)
    assert check("./a.out", 1) == ["UNEXPECTED SKIP in sample: idle"]


def test_a_run_of_nothing_fails():
    Path("CTestTestfile.cmake").touch()
    run("ctest")
    assert "no tests" in run(ROOT / "scripts/check_skips.py", ".", status=1).stderr


def test_each_expected_skip_can_still_happen():
    files = [path for path in (ROOT / "tests").rglob("*") if path.suffix in (".py", ".c")]
    sources = "".join(path.read_text() for path in files if path != Path(__file__))
    for line in (ROOT / "tests/expected-skips.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            assert line in sources or (ROOT / "tests/lit" / line).exists(), line
