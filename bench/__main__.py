"""Runs the named suites, or all of them, and replaces their rows in docs/performance.{json,md}.

Each suite has a process of its own. One that crashes keeps the rows that it had finished, and the
other suites still run; the exit status is then 1.
"""

import argparse
import ast
import importlib
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from bench import page
from bench.harness import ROOT, Row, attempt
from bench.record import Suite

SUITES = ROOT / "bench/suites"


def machine() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    model = f"family {fields.get('cpu family')}, model {fields.get('model')}"
    return f"{fields.get('model name')} ({model}), {len(os.sched_getaffinity(0))} cores"


def send_rows(name: str, pipe: Connection) -> None:
    def rows() -> Iterator[Row]:
        yield from importlib.import_module(f"bench.suites.{name}").rows()

    for row in attempt(rows()):
        pipe.send(row)


def measure(name: str) -> Iterator[Row]:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=send_rows, args=(name, sender))
    child.start()
    sender.close()
    try:
        while True:
            yield receiver.recv()
    except EOFError:
        child.join()
    if child.exitcode:
        yield Row.failure(f"the suite ended with status {child.exitcode}")


def run_suite(name: str) -> Suite:
    """The first line of the suite's docstring is its title, and the rest is its method."""
    text = ast.get_docstring(ast.parse((SUITES / f"{name}.py").read_text())) or name
    title, _, method = text.partition("\n\n")
    suite = Suite(title.rstrip("."), " ".join(method.split()), machine(), [])
    print(f"\n## {suite.title}", flush=True)
    start = time.monotonic()
    for row in measure(name):
        suite.rows.append(row)
        print(page.table_line(row, f", missed {row.goal:,g}x" if row.missed else ""), flush=True)
    print(f"({time.monotonic() - start:.0f} s)", flush=True)
    return suite


def main() -> int:
    known = sorted(path.stem for path in SUITES.glob("[!_]*.py"))
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    parser.add_argument("--page", type=Path, default=page.PAGE, help="the rows go beside it")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in known]:
        parser.error(f"there is no suite '{unknown[0]}'; there are {', '.join(known)}")

    # These pin NumPy to old kernels on some machines, which would flatter us.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    failed = []
    for name in options.suites or known:
        suite = run_suite(name)
        if any(row.failed for row in suite.rows):
            failed.append(name)
        if not all(row.failed for row in suite.rows):
            page.update(options.page, {name: suite})
    if failed:
        print(f"\nNot everything was measured in: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
