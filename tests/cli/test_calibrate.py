"""`kernwright calibrate`, its tables, and what `predict` makes of them."""

import json
import re
from pathlib import Path

import kernwright as kw
import pytest
from conftest import INPUTS, ROOT, kernwright

HEADING = """kernwright-calibration 1
cpu skylake
family Skylake
processor GenuineIntel-6-94-3
microcode 0xf0
"""


def table(*rows, heading=HEADING):
    count = sum(len(row.split("\n")[1].split()) for row in rows)
    Path("table.txt").write_text(heading + "\n".join(rows) + f"\nend {count}\n")
    return "table.txt"


def predict(assembly, *flags):
    report = json.loads(kernwright("predict", "-", "--json", *flags, input=assembly).stdout)
    return report, report["blocks"][0]["cycles_per_iteration"]


@pytest.mark.parametrize(
    ("name", "cpu", "measured"),
    [
        ("zen5_compress_filter", "znver5", 5.0),
        ("zen5_blsr", "znver5", 4.0),
        ("zen5_vp2intersect", "znver5", 1.0),
        ("zen5_vtest", "znver5", 0.5),
        ("zen5_gather", "znver5", 12.6),
        ("aarch64_aes_fusion", "neoverse-n2", 2),
    ],
)
def test_reported_loops(name, cpu, measured):
    flags = ["-mtriple=aarch64", "-mattr=+aes"] if name.startswith("aarch64") else []
    source = (INPUTS / f"reports/{name}.s").read_text()
    cycles = predict(source, f"-mcpu={cpu}", *flags)[1]
    assert cycles == pytest.approx(measured, rel=0.1)


@pytest.mark.parametrize(
    ("feature", "pair", "apart"),
    [
        ("fuse-aes", "aesd v4.16b, v8.16b\naesimc v4.16b, v4.16b", None),
        ("fuse-literals", "movz x1, #1\nmovk x1, #2, lsl #16", "movz x1, #1\nmovk x2, #2, lsl #16"),
        ("cmp-bcc-fusion", "1: cmp x1, x2\nb.ne 1b", "1: subs x1, x1, x2\nb.ne 1b"),
        ("arith-bcc-fusion", "1: subs x1, x1, x2\nb.ne 1b", "1: subs x1, x1, x2, lsl #9\nb.ne 1b"),
    ],
)
def test_aarch64_fuses_what_its_features_say(feature, pair, apart):
    def micro_ops(source, sign):
        off = "+aes,-cmp-bcc-fusion,-arith-bcc-fusion,"
        flags = ["-mtriple=aarch64", "-mcpu=neoverse-n2", f"-mattr={off}{sign}{feature}"]
        return predict(source, *flags)[0]["blocks"][0]["micro_ops"]

    assert micro_ops(pair, "+") == micro_ops(pair, "-") - 1
    assert not apart or micro_ops(apart, "+") == micro_ops(apart, "-")


ANDN = "andn %rbx, %rcx, %rax"


@pytest.mark.parametrize(
    ("row", "assembly", "cycles"),
    [
        ("latency=7 ports=p1", "andn %rax, %rcx, %rax", 7),
        ("latency=2,7 ports=p1", "andn %rcx, %rax, %rax", 2),
        ("latency=2,7 ports=p1", "andn %rax, %rcx, %rax", 7),
        ("latency=1 ports=p0/p1*3,p5", ANDN, 1.5),
        ("latency=1 ports=p1", ANDN + "; imul $3, %rbx, %rdx", 2),
        ("latency=1 ports=p1 slots=12", ANDN, 3),
        ("latency=5 ports=p1 false-dependency=3", ANDN, 3),
        ("latency=1 ports=p1 hidden-limit", ANDN, 1.75),
    ],
)
def test_each_field_of_a_row_counts(row, assembly, cycles):
    path = table(f"throughput=1.75 {row}\n  ANDN64rr")
    assert predict(assembly, "-mcpu=skylake", "--calibration", path)[1] == pytest.approx(
        cycles, 0.02
    )


def test_a_table_of_another_machine_is_installed_used_and_named():
    done = kernwright("calibrate", "--install", table("throughput=9 ports=p1*9\n  ANDN64rr"))
    stored = done.stdout.split()[-1]
    report, cycles = predict(ANDN, "-mcpu=skylake")
    assert (cycles, report["calibration"]) == (9, stored)
    assert "GenuineIntel-6-94-3, microcode 0xf0" in report["evidence"]
    assert stored in kernwright("explain", "-mcpu=skylake", "--json", input=ANDN).stdout
    assert predict(ANDN, "-mcpu=skylake", "--calibration=none")[1] < 1
    assert predict(ANDN, "-mcpu=haswell")[0]["calibration"] is None

    Path(stored).write_text(HEADING)
    message = kernwright("predict", "-", "-mcpu=skylake", input=ANDN, status=1).stderr
    assert message.startswith(f"{stored}:") and "cut short" in message


def test_a_cpu_with_no_family_takes_that_of_its_table():
    heading = HEADING.replace("cpu skylake", "cpu gracemont")
    path = table("throughput=9 ports=p1*9\n  ANDN64rr", heading=heading)
    report, cycles = predict(ANDN, "-mcpu=gracemont", "--calibration", path)
    assert (cycles, report["checked"]) == (9, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kernwright-calibration 1", "hello", ":1: error: this is no table"),
        ("calibration 1", "calibration 2", "has format 2, and this version reads only 1"),
        ("cpu skylake", "cpu haswell", "measured on haswell, but the CPU here is skylake"),
        ("cpu skylake", "cpu ../skylake", "is not a short, plain name"),
        ("family Skylake", "family Haswell", "skylake belongs to Skylake"),
        ("family Skylake", "family Zen 9", "not a family of CPUs"),
        ("ports=p1", "ports=p77", ":6: error: Skylake has no port named 'p77'"),
        ("latency=3", "latency=-3", ":6: error: '-3' is not a whole number"),
        ("latency=3", "speed=3", "'speed=3' is not a field"),
        ("throughput=1 ", "", "no throughput"),
        (" ANDN32rr", "", "should list 2 forms, but has 1"),
        ("end 2\n", "", "cut short"),
    ],
)
def test_a_bad_table_is_refused_by_cause(old, new, message):
    path = Path(table("throughput=1 latency=3 ports=p1\n  ANDN64rr ANDN32rr"))
    path.write_text(path.read_text().replace(old, new))
    flags = ["-mcpu=skylake", "--calibration", path]
    assert message in kernwright("predict", "-", *flags, input=ANDN, status=1).stderr


def test_too_many_sets_of_ports():
    sets = ["/".join(f"p{i}" for i in range(8) if n >> i & 1) for n in range(1, 256)]
    path = table(*(f"throughput=1 ports={ports}\n  X{i}" for i, ports in enumerate(sets)))
    flags = ["-mcpu=skylake", "--calibration", path]
    assert "too many" in kernwright("predict", "-", *flags, input=ANDN, status=1).stderr


def test_built_in_tables_are_whole():
    for path in (ROOT / "src/hardware/measured").iterdir():
        assert predict("nop", f"-mcpu={path.stem}")[0]["calibration"] == "built-in"
        assert int(path.read_text().split()[-1]) > 2000


def test_this_machine_is_measured():
    """Every x86 core of the last fifteen years multiplies in three cycles and adds in one."""
    kernwright("calibrate", "--forms", "{IMUL,ADD}64r[rm] POPCNT64r?", "-o", "mine.txt")
    rows = re.findall(r"^throughput=(.*)\n((?:  .*\n)+)", Path("mine.txt").read_text(), re.M)
    rows = {form: row for row, forms in rows for form in forms.split()}
    assert len(rows) == 6
    assert "latency=3" in rows["IMUL64rr"] and "latency=1" in rows["ADD64rm"]
    assert "latency=" in rows["POPCNT64rm"] and all("ports=" in row for row in rows.values())

    stored = kernwright("calibrate", "--install", "mine.txt").stdout.split()[-1]
    assert re.search(r"^microcode (.*)", Path("mine.txt").read_text(), re.M)[1] in stored
    report, cycles = predict("imul %rax, %rax")
    assert (cycles, report["calibration"]) == (3, stored)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--forms", "{ADD"], 2, "do not pair"),
        (["--forms", "NOTHING"], 1, "no form like 'NOTHING'"),
        (["--install", "missing.txt"], 1, "missing.txt"),
        (["--install", "a", "-o", "b"], 2, "stands alone"),
        (["file"], 2, "takes no file"),
    ],
)
def test_bad_usage(words, status, message):
    assert message in kernwright("calibrate", *words, status=status).stderr


def test_python_installs_and_measures(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(Path.cwd()))
    path = kw.calibration.install(table("throughput=1 latency=7 \t\n  IMUL64rr"))
    assert path.is_relative_to(Path.cwd())
    assert kw.predict("imul %rax, %rax", "-mcpu=skylake").cycles == 7
    made = kw.calibrate("IMUL64rr")
    assert (made.forms, made.path) == (1, None)
    assert "IMUL64rr" in made.table
