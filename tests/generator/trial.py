"""Tries a batch of programs in one module, and says what is wrong with each."""

import collections
import re
from typing import NamedTuple

import kernwright
from kernwright.errors import FaultError

from .calls import Answer, place, with_fractions
from .oracle import arguments_of, difference, interpret


class Failure(NamedTuple):
    """`invalid` is a fault of the generator or of the interpreter; the rest are the compiler's."""

    kind: str  # "wrong", "crash", "refused", "unsteady", "leak", "unchecked", "fails" or "invalid"
    text: str

    @property
    def likeness(self):
        """What stays the same while a program shrinks."""
        if self.kind in ("wrong", "unsteady", "leak", "crash"):
            return self.kind
        message = self.text.rpartition("error: ")[2]
        return f"{self.kind}: {re.sub(r'<.*>|[%@][a-z_0-9]+|-?[0-9]+', '', message)[:70]}"


def compile_all(machine, programs, settings, failures):
    """Yields groups of programs, each while its object is the machine's. The others are refused."""
    texts = [program.text() for program in programs]
    entries = [name for program in programs for name in program.entries]
    complaint = machine.compile("".join(texts), entries, settings)
    if not complaint:
        yield programs
    elif len(programs) == 1:
        failures[programs[0]] = Failure("refused", complaint)
    else:
        place = re.match(r"p\.mlir:(\d+):", complaint)
        line, first = int(place[1]) if place else None, 0
        while line and first < len(texts) - 1 and (line := line - texts[first].count("\n")) > 0:
            first += 1
        if place:
            groups = [[programs[first]], programs[:first] + programs[first + 1 :]]
        else:
            groups = [programs[: len(programs) // 2], programs[len(programs) // 2 :]]
        before = len(failures)
        for group in groups:
            yield from compile_all(machine, group, settings, failures)
        if len(failures) == before:
            failures[programs[first]] = Failure("refused", f"only in its batch: {complaint}")


def judge(program, reply, want):
    """`want` is None for a call that need only agree with its own repetitions."""
    if isinstance(reply, str):
        return Failure("crash", reply)
    if want and (text := difference(program, reply.answer, want)):
        kind = "fails" if reply.answer.error else "unchecked" if want.error else "wrong"
        return Failure(kind, text)
    if reply.other and (text := difference(program, reply.other, reply.answer, exactly=True)):
        return Failure("unsteady", f"on one thread, or called again or by several at once: {text}")
    return Failure("leak", f"{reply.leaked} bytes a call") if reply.leaked else None


def expectations(calls):
    """For each program with its arguments, the interpreter's answer or a failure."""
    try:
        return interpret(calls) if calls else []
    except kernwright.Error as error:
        if len(calls) > 1:
            return [want for call in calls for want in expectations([call])]
        is_meant = calls[0][0].may_fail and isinstance(error, FaultError)
        return [Answer(None, str(error)) if is_meant else Failure("invalid", str(error))]


def interpreted(programs):
    """Yields each with its arguments and its expectation. One that may fail goes alone, and those
    whose dialects are lowered before they are interpreted stay apart from the rest."""
    groups = collections.defaultdict(list)
    for program in programs:
        is_lowered = bool(re.search(r"= .?(tosa|quant|shape)\.", program.text()))
        groups[program if program.may_fail else is_lowered].append((program, place(program)))
    for calls in groups.values():
        yield from zip(calls, expectations(calls), strict=True)


def try_batch(machine, programs, settings):
    """Gives the failure of each program that has one."""
    failures, calls = {}, {}
    for (program, placed), want in interpreted(programs):
        if isinstance(want, Failure):
            failures[program] = want
            continue
        calls[program] = [(placed, want)]
        if program.is_large and not program.has_state:
            calls[program].append((with_fractions(placed, program), None))
    for group in compile_all(machine, list(calls), settings, failures) if calls else []:
        work = [(program, placed, want) for program in group for placed, want in calls[program]]
        replies = machine.run([call[:2] for call in work], settings)
        for (program, _, want), reply in zip(work, replies, strict=True):
            if failure := judge(program, reply, want):
                failures.setdefault(program, failure)
    return failures


def try_by_verify(machine, programs, settings):
    """The same through `kernwright.verify`, a program at a time, which also tests that."""
    failures, level = {}, settings.flags[0][2:]
    options = {"level": int(level) if level.isdigit() else level, "threads": settings.threads}
    options["precision"] = "bf16" if "--precision=bf16" in settings.flags else "f32"
    for program in programs:
        if program.may_fail:  # `verify` gives no verdict on a call that the source leaves undefined
            continue
        arguments = arguments_of(program, place(program))
        try:
            verdict = kernwright.verify(program.text(), arguments, entries=program.name, **options)
            if not verdict.agrees:
                failures[program] = Failure("wrong", verdict.report)
        except kernwright.Error as error:
            failures[program] = Failure("refused", str(error))
    return failures
