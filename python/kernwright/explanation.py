"""Why a kernel is as fast as it is.

>>> explanation = kernwright.explain("matmul.mlir")
>>> print(explanation)
>>> explanation.loops[0].bottleneck
"""

from __future__ import annotations

import html
import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from .errors import ArgumentError
from .frameworks.calls import origin, resolve
from .module import _open, _plain, _read
from .timing import Layer

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .options import Options, Source
    from .target import Target

_Subject = tuple[bytes, bytes, dict[str, Any]]  # a kernel's content, name and options


class Instruction(NamedTuple):
    """One instruction of a loop."""

    text: str
    address: int
    line: int | None
    share: float | None  # of the kernel's time
    spills: bool  # it stores to the stack frame, or loads from it


class Link(NamedTuple):
    """A step of the longest chain of results that an iteration hands to the next."""

    instruction: int  # its index in the loop
    cycles: int
    via: str | None  # a register, or "memory"
    carried: bool  # into the next iteration


class Frame(NamedTuple):
    """A place in the source, in a chain of inlined calls."""

    function: str
    file: str
    line: int


class Loop(NamedTuple):
    """Counts and cycles are those of one iteration. What was not measured is None."""

    file: str
    line: int  # 0 if unknown
    cycles_per_iteration: float | None  # predicted; None if there is an `error`
    bottleneck: str  # in sentences
    limit: str  # in a word or two
    bound: str | None  # "core", "calls", "memory", "overhead" or "branches"
    gain: str
    speedup: float | None
    error: str | None
    function: str
    first_line: int | None
    last_line: int | None
    assembly_line: int | None
    kind: str  # "innermost", "outer" or "straight"
    depth: int
    branches: bool
    callee: str | None
    vector_bits: int  # 0 for scalar code
    element_bits: int
    flops: int
    bytes_loaded: int
    bytes_stored: int
    spills: int
    reloads: int
    stride: int
    share: float | None
    cycles_alone: float | None
    disturbed: bool
    cycles_in_kernel: float | None
    iterations: int | None
    trips: float | None
    limits: dict[str, float]  # the cycles that each would allow alone
    chain: list[Link]
    instructions: list[Instruction]
    # Later fields have defaults, for the pickles that lack them.
    object: str | None = None  # the ELF file
    function_share: float | None = None
    inlining: Sequence[Frame] = ()  # from where it was written, outwards
    copies: int = 1  # in the machine code
    small_loops: int = 0  # inside it, which count in its share
    unused_vector_bits: int = 0  # of a wider version that never ran; or 0
    own_share: float | None = None  # in a program, `share` less that of inner loops
    ranges: Sequence[tuple[int, int]] = ()  # of the addresses that a program's `share` is of


class Roof(NamedTuple):
    """A level of the memory, and the rate at which a core reads it."""

    name: str
    bytes: int | None
    bytes_per_cycle: float | None


class Report(NamedTuple):
    """The loops, for one CPU."""

    cpu: str
    architecture: str
    is_host: bool
    checked: bool  # its model, against measurements
    evidence: str
    entry: str | None  # None if the kernel was not run
    seconds_per_call: float | None
    threads: int | None
    cycles_per_second: float | None
    array_bytes: int | None
    peak_flops: float | None
    roofs: list[Roof]
    loops: list[Loop]  # hottest first
    samples: int | None = None
    busy: bool = False  # other work spoiled the times
    is_program: bool = False
    exit_status: int | None = None  # of a program that was seen to end


def _loop(fields: dict[str, Any]) -> Loop:
    fields["chain"] = [Link(**link) for link in fields["chain"]]
    fields["instructions"] = [Instruction(**item) for item in fields["instructions"]]
    fields["inlining"] = [Frame(**frame) for frame in fields["inlining"]]
    fields["ranges"] = [tuple(pair) for pair in fields["ranges"]]
    return Loop(**fields)


def _report(fields: dict[str, Any]) -> Report:
    fields["roofs"] = [Roof(**roof) for roof in fields["roofs"]]
    fields["loops"] = [_loop(loop) for loop in fields["loops"]]
    return Report(*(fields[name] for name in Report._fields))


class Explanation:
    """It prints as `kernwright explain` does, and a notebook shows it as the page."""

    def __init__(self, handle: object) -> None:
        self._handle = handle
        whole = json.loads(self.json())
        self.reports = [_report(fields) for fields in (whole, *whole["other_cpus"])]
        self.loops = self.reports[0].loops
        self.layers = [Layer(**fields) for fields in whole["layers"]]  # of a model that was run
        self.notes: list[str] = whole["notes"]  # what was left out, and why
        self.problems: list[str] = whole["problems"]  # lines and loops that have no answer

    def text(
        self, *, loops: int = 0, assembly: bool = False, columns: int = 100, colour: bool = False
    ) -> str:
        """`loops` is how many to explain in full; by default, the one or two that matter."""
        return _core.render_explanation(self._handle, "text", colour, columns, loops, assembly)

    def json(self) -> str:
        """What `kernwright explain --json` prints."""
        return _core.render_explanation(self._handle, "json")

    def html(self) -> str:
        """A whole page, which needs no other file."""
        return _core.render_explanation(self._handle, "html")

    def __repr__(self) -> str:
        return self.text().rstrip()

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 800px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html())}"></iframe>'


def _spec(cpu: str | Target) -> str:
    return cpu if isinstance(cpu, str) else cpu.text


def _find_entry(content: bytes, name: bytes, options: dict[str, Any]) -> _core.Function:
    """Python's numbers take their widths from the signature, so the kernel is loaded here too."""
    entries = options.get("entries") or [None]
    return _open(content, name, options).find(entries if isinstance(entries, str) else entries[0])


def _subject(
    source: Source | Callable[..., object], arguments: tuple[object, ...], options: Options
) -> tuple[_Subject, tuple[object, ...]]:
    """With the arguments as the kernel itself takes them, if it is behind an adapter."""
    plain = _plain(options)
    if not callable(source):
        return (*_read(source), plain), arguments
    function, arguments = resolve(source, arguments)
    content, name, compiled_with = origin(function)
    return (content, name, compiled_with | {key: plain[key] for key in options}), arguments


def _arguments(
    subject: _Subject, arguments: tuple[object, ...]
) -> tuple[list[str], tuple[_core.Function, tuple[object, ...]] | None]:
    """Those that are strings, or else a call on those that are values."""
    inputs = [argument for argument in arguments if isinstance(argument, str)]
    if len(inputs) == len(arguments):
        return inputs, None
    if inputs:
        raise ArgumentError("give the arguments all as values, or all as strings")
    function = _find_entry(*subject)
    if len(arguments) != len(function.arguments):
        function(*arguments)  # which refuses them in the usual words
    return [], (function, arguments)


def explain(
    source: Source | Callable[..., object],
    *arguments: object,
    cpus: str | Iterable[str | Target] = (),
    run: bool = True,
    seconds: float = 0.5,
    progress: Callable[[int, int], object] | None = None,
    **options: Unpack[Options],
) -> Explanation:
    """Finds the loops in a function, MLIR, LLVM IR, assembly or an ELF file, and their limits.

    A kernel is run in a child process, which changes none of the `arguments`. Those are
    values, or else strings as `--in` takes them; with none, they are random. `entries` picks
    functions. Each of `cpus` gets a report. `progress` hears how many loops are done, of how many.
    """
    subject, values = _subject(source, arguments, options)
    targets = [cpus] if isinstance(cpus, str) else [_spec(cpu) for cpu in cpus]
    inputs, call = _arguments(subject, values)
    return Explanation(_core.explain(*subject, targets, inputs, call, run, seconds, progress))


def explain_program(
    subject: Sequence[str | os.PathLike[str]] | int | str | os.PathLike[str],
    *,
    cpus: str | Iterable[str | Target] = (),
    seconds: float = 0,
) -> Explanation:
    """Explains any program from samples of it.

    `subject` is a command as a list, which is run once; or the ID of a running process; or the path
    of a recording of `perf record`. `seconds` is the most to sample: by default 30 for a command,
    which is then ended, and 3 for a process.
    """
    targets = [cpus] if isinstance(cpus, str) else [_spec(cpu) for cpu in cpus]
    if isinstance(subject, int):
        return Explanation(_core.explain_program([], subject, None, targets, seconds))
    if isinstance(subject, (str, os.PathLike)):
        return Explanation(_core.explain_program([], 0, os.fsencode(subject), targets, seconds))
    command = [os.fspath(word) for word in subject]
    return Explanation(_core.explain_program(command, 0, None, targets, seconds))
