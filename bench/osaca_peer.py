"""Asks OSACA for the cycles of blocks, through its command line's own entry point."""

import contextlib
import io
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from osaca import osaca

NAMES = {"icelake-server": "ICX", "cascadelake": "CSX", "sapphirerapids": "SPR"}
NAMES |= {"emeraldrapids": "SPR", "graniterapids": "SPR"}  # the nearest that it has
NAMES |= {f"znver{number}": f"ZEN{number}" for number in range(1, 5)} | {"znver5": "ZEN4"}
LONGEST = 100  # instructions; it takes minutes over many more


def _analyze(path: Path, name: str) -> float | None:
    """The report's line of totals has each port's cycles, the critical path, and the chain."""
    parser, report = osaca.create_parser(), io.StringIO()
    arguments = parser.parse_args(
        ["--arch", name, "--syntax", "ATT", "--ignore-unknown", "--lcd-timeout=1", str(path)]
    )
    with arguments.file, contextlib.suppress(Exception), contextlib.redirect_stderr(io.StringIO()):
        osaca.check_arguments(arguments, parser)
        osaca.run(arguments, output_file=report)
    totals = re.search(r"^ +((?:[\d.]+ +){2,})$", report.getvalue(), re.MULTILINE)
    if not totals:
        return None
    *ports, _, chain = map(float, totals[1].split())
    return max([*ports, chain])


def cycles(blocks: Sequence[str], cpu: str) -> list[float | None]:
    """None where OSACA has no model of the CPU, or cannot read the block in good time."""
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        for block in blocks:
            (path := Path(folder) / "block.s").write_text(block)
            is_read = cpu in NAMES and block.count("\n") <= LONGEST
            answers.append(_analyze(path, NAMES[cpu]) if is_read else None)
    return answers
