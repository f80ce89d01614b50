"""Many seeds, a batch at a time, on several processes. A batch's number decides its settings."""

import collections
import functools
import json
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .cases import Case, keep
from .grammar import generate
from .machine import Machine, build_runner, settings_for
from .shrink import shrink
from .trial import try_batch, try_by_verify

BATCH = 50  # programs in one module, which spreads the compiler's fixed costs


@dataclass
class Campaign:
    mode: str
    build: Path  # whose compiler and library are tried; the interpreter is always the imported one
    folder: Path  # for failing cases, and the record of finished batches
    shrinks: bool = True
    budget: int | None = None  # the most points in an operation, instead of a random choice
    family: str | None = None  # the one module of the grammar to draw on

    @property
    def record(self):
        return self.folder / f"{self.mode}.jsonl"

    def try_seeds(self, runner, seeds):
        """Gives a line of the record."""
        settings = settings_for(self.mode, random.Random(f"{self.mode} {seeds[0] // BATCH}"))
        on_gpu, attempt = (
            self.mode == "vulkan",
            try_by_verify if self.mode == "verify" else try_batch,
        )
        programs = [
            generate(seed, on_gpu, settings.dialects, self.budget, self.family) for seed in seeds
        ]
        found = []
        with tempfile.TemporaryDirectory() as scratch:
            machine = Machine(self.build, runner, Path(scratch))

            try_all = functools.partial(attempt, machine, settings=settings)
            failures = try_all(programs)
            for program, failure in failures.items():
                company = [p for p in programs if self.shrinks and p not in failures]
                case = Case(program, failure, company, settings)
                path = keep(self.folder, shrunk(case, try_all) if self.shrinks else case)
                found.append([failure.likeness, path.name, failure.text.splitlines()[0]])
        return {"seeds": [seeds.start, seeds.stop], "flags": settings.flags, "failures": found}

    def run(self, seeds, jobs=1):
        """Yields a line of the record for each batch, at once for those that it already has."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.record.touch()
        lines = map(json.loads, self.record.read_text().splitlines())
        finished = {range(*line["seeds"]): line for line in lines}
        starts = range(seeds.start // BATCH * BATCH, seeds.stop, BATCH)
        batches = [range(max(n, seeds.start), min(n + BATCH, seeds.stop)) for n in starts]
        yield from (finished[batch] for batch in batches if batch in finished)
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(jobs) as pool:
            runner = build_runner(self.mode, self.build, Path(scratch))
            left = [batch for batch in batches if batch not in finished]
            for line in pool.map(functools.partial(self.try_seeds, runner), left):
                with self.record.open("a") as record:
                    print(json.dumps(line), file=record)
                yield line


def shrunk(case, try_all):
    """The steps that a module goes through depend on all its functions, so a failure may need some
    of the other programs of its batch."""

    def fails(program, company):
        failure = try_all([program, *company]).get(program)
        return failure if failure and failure.likeness == case.failure.likeness else None

    company = [] if fails(case.program, []) else case.company
    while len(company) > 1:
        halves = company[: len(company) // 2], company[len(company) // 2 :]
        company = next((half for half in halves if fails(case.program, half)), None)
        if company is None:
            return case
    program = shrink(case.program, lambda candidate: fails(candidate, company))
    return Case(program, fails(program, company) or case.failure, company, case.settings)


def summary(lines):
    """The count of programs, and of each kind of failure with its first case."""
    count = sum(stop - start for start, stop in (line["seeds"] for line in lines))
    cases = collections.defaultdict(list)
    for likeness, name, _ in (failure for line in lines for failure in line["failures"]):
        cases[likeness].append(name)
    rows = [f"{len(names):6}  {kind}  ({names[0]})" for kind, names in sorted(cases.items())]
    return "\n".join([*rows, f"{count} programs, {sum(map(len, cases.values()))} failed"])
