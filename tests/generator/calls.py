"""A program's arguments as they lie in memory, and the bytes that runner.c reads and writes."""

import math
import random
import struct
from typing import NamedTuple

import numpy as np

from .elements import DTYPES, is_float


class Placed(NamedTuple):
    """An argument within a flat block, which also holds the gaps between its elements."""

    block: np.ndarray
    offset: int  # these two in elements
    shape: tuple
    strides: list
    against_end: bool

    @property
    def view(self):
        size = self.block.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.block.dtype, self.block, self.offset * size, strides)


class Answer(NamedTuple):
    """The results and then each argument's block, or else why the call failed."""

    arrays: list | None
    error: str | None = None


class Reply(NamedTuple):
    answer: Answer
    other: Answer | None  # a repetition's, if that differed
    leaked: int


def strides_for(type_, dice):
    """Row-major, or with the gaps, order and directions that the layout allows."""
    strides, span = [0] * type_.rank, 1
    axes = list(reversed(range(type_.rank)))
    wild = type_.layout and type_.layout.strides[-1] is None and dice.random() < 0.6
    for axis in dice.sample(axes, len(axes)) if wild else axes:
        if type_.layout and (wild or axis != axes[0]):
            span += dice.randrange(3)
        strides[axis] = -span if wild and dice.random() < 0.3 else span
        span *= max(type_.shape[axis], 1)
    return strides


def place(program):
    placed = []
    for value, array in zip(program.entry.parameters, program.arguments, strict=True):
        dice = random.Random(program.seed * 1000 + int(value.name[2:])) if array.ndim else None
        strides = strides_for(value.type, dice) if dice else []
        reaches = [(size - 1) * stride for size, stride in zip(array.shape, strides, strict=True)]
        block = np.ones(sum(map(abs, reaches)) + 1 if array.size else 0, array.dtype)
        offset = -sum(reach for reach in reaches if reach < 0) if array.size else 0
        placed.append(Placed(block, offset, array.shape, strides, not dice or dice.random() < 0.7))
        placed[-1].view[...] = array
    return placed


def with_fractions(placed, program):
    """Sums of these round, and so show any change in the order of their terms."""
    numbers = np.random.default_rng(program.seed)
    return [
        argument._replace(block=(block * numbers.random(block.size)).astype(block.dtype))
        if is_float(value.element)
        else argument
        for argument, value in zip(placed, program.entry.parameters, strict=True)
        for block in [argument.block]
    ]


def words(*numbers):
    return struct.pack(f"{len(numbers)}q", *numbers)


def encode(program, placed):
    parts = [program.name.encode().ljust(64, b"\0"), words(not program.has_state)]
    for block, offset, shape, strides, against_end in placed:
        parts.append(words(block.nbytes, against_end, offset * block.itemsize, len(shape)))
        parts += [words(*shape, *strides), block.tobytes()]
    return b"".join(parts)


def read_word(stream):
    return struct.unpack("q", stream.read(8))[0]


def read_array(stream, dtype, shape):
    return np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def read_answer(stream, program, placed):
    size = read_word(stream)
    if size == 0:
        return None
    if read_word(stream):
        return Answer(None, stream.read(size - 8).decode(errors="replace"))
    results = [
        read_array(stream, DTYPES[result.element], [read_word(stream) for _ in range(rank)])
        for result in program.entry.results
        for rank in [read_word(stream)]
    ]
    return Answer(results + [read_array(stream, p.block.dtype, p.block.shape) for p in placed])


def read_reply(stream, program, placed):
    """None if the runner died before it had written all of it."""
    try:
        answers = [read_answer(stream, program, placed) for _ in range(2)]
        return Reply(*answers, read_word(stream))
    except (struct.error, ValueError):
        return None
