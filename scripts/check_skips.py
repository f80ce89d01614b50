#!/usr/bin/python3
"""Usage: check_skips.py BUILD_FOLDER

Lists what the last run of ctest there skipped, be it in pytest, lit or cmocka. Fails if any of that
is not in tests/expected-skips.txt."""

import collections
import re
import sys
from collections.abc import Iterator
from pathlib import Path

EXPECTED = Path(__file__).resolve().parents[1] / "tests/expected-skips.txt"

# Each finds what the list would name. Only pytest gives reasons, so the others give a test's name.
REPORTS = [
    r"^SKIPPED (?:\[\d+\] )?[^\s:]+(?::\d+)?: (.*)",  # pytest -rs
    r"^XFAIL (.*)",  # pytest -rx
    r"^\[  SKIPPED \] (\w+)$",  # cmocka
]
LIT_LIST = r"^(?:Unsupported|Skipped|Expectedly Failed) Tests \(\d+\):\n((?:  .*\n)+)"


def skips_in(output: str) -> Iterator[str]:
    for pattern in REPORTS:
        yield from re.findall(pattern, output, re.MULTILINE)
    for names in re.findall(LIT_LIST, output, re.MULTILINE):
        yield from re.findall(r" :: (.*)", names)


def main(build: str) -> int:
    log = Path(build, "Testing/Temporary/LastTest.log").read_text(errors="replace")
    _, *parts = re.split(r"^\d+/\d+ Test: (.*)\n", log, flags=re.MULTILINE)
    if not parts:
        sys.exit(f"ctest ran no tests in {build}")
    places = collections.defaultdict(set)
    for test, output in zip(parts[::2], parts[1::2], strict=True):
        for skip in skips_in(output):
            places[skip].add(test)

    expected = {line for line in EXPECTED.read_text().splitlines() if not line.startswith("#")}
    for skip, tests in sorted(places.items()):
        verdict = "Skipped" if skip in expected else "UNEXPECTED SKIP"
        print(f"{verdict} in {', '.join(sorted(tests))}: {skip}")
    if set(places) - expected:
        sys.exit("Make those tests run, or add each to tests/expected-skips.txt with its reason.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
