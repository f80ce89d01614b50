"""docs/performance.json: each suite's method, machine and rows, as last measured."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.harness import Row


@dataclass
class Suite:
    title: str
    method: str
    machine: str
    rows: list[Row]


def read(path: Path) -> dict[str, Suite]:
    suites = json.loads(path.read_text()) if path.exists() else {}
    return {
        name: Suite(**{**suite, "rows": [Row(**row) for row in suite["rows"]]})
        for name, suite in suites.items()
    }


def row_text(row: Row) -> str:
    blank = asdict(Row("", ""))
    fields = {key: value for key, value in asdict(row).items() if value != blank[key]}
    if row.ratio is not None:
        fields["ratio"] = float(f"{row.ratio:.4g}")
    return json.dumps({"case": row.case, "ours": row.ours, **fields})


def write(path: Path, suites: Mapping[str, Suite]) -> None:
    """With a line for each row, for grep and for diffs."""
    parts = []
    for name, suite in sorted(suites.items()):
        head = "".join(
            f'    "{key}": {json.dumps(getattr(suite, key))},\n'
            for key in ("title", "method", "machine")
        )
        rows = ",\n".join(f"      {row_text(row)}" for row in suite.rows)
        parts.append(f'  "{name}": {{\n{head}    "rows": [\n{rows}\n    ]\n  }}')
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n")
