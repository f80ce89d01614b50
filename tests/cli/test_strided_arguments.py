"""Arguments whose layout needs a copy, at the sizes that take vectors and threads."""

import ctypes
import mmap

import kernwright as kw
import numpy as np
import pytest

TYPES = {"i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "complex<f64>": "c16"}


def copier(element, threads=2):
    memref = f"memref<?x?x?x{element}>"
    source = f"""func.func @copy(%from: {memref}, %to: {memref}) {{
        memref.copy %from, %to : {memref} to {memref}
        return }}"""
    return kw.compile(source, threads=threads).copy


def layout(shape, random):
    """Gives the size of a buffer, and what makes a view of that shape in one."""
    order = random.permutation(3)
    steps = random.choice([1, 1, 1, 1, -1, 2, -2, 3, 5, 12], 3)
    steps[0] = np.sign(steps[0])
    whole = [
        shape[axis] * abs(step) + random.integers(2)
        for axis, step in zip(order, steps, strict=True)
    ]

    def view(buffer):
        sliced = buffer.reshape(whole)[tuple(slice(None, None, step) for step in steps)]
        return sliced.transpose(np.argsort(order))[: shape[0], : shape[1], : shape[2]]

    return np.prod(whole), view


@pytest.mark.parametrize("element", TYPES)
def test_only_the_elements_are_written(element):
    random, copy = np.random.default_rng(4), copier(element)
    large = [(1, 1, 300_001), (3, 301, 331), (70, 2, 2000)]
    for shape in [*large, *random.choice([1, 2, 3, 4, 15, 16, 17, 33, 67], (150, 3))]:
        (size, source), (room, destination) = layout(shape, random), layout(shape, random)
        if max(size, room) > 4_000_000:
            continue
        given = random.integers(1, 127, size, "i1").astype(TYPES[element]) * -101
        got, wanted = np.zeros((2, room), TYPES[element])
        copy(source(given), destination(got))
        destination(wanted)[...] = source(given)
        assert np.array_equal(got, wanted), (shape, source(given).strides)


@pytest.mark.parametrize("step", [-3, -1, 2, 3])
def test_nothing_beyond_the_ends_is_touched(step):
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), "i4").reshape(3, 1, 1, -1)
    for guard in pages[::2]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), mmap.PAGESIZE, 0) == 0
    copy = copier("i32")
    for start in range(abs(step)):
        view = (
            pages[1][..., ::-1][..., start::step][..., ::-1] if step > 0 else pages[1][..., ::step]
        )
        numbers = np.arange(view.size, dtype="i4").reshape(view.shape)
        copy(numbers, view)
        copy(view, back := np.empty_like(numbers))
        assert np.array_equal(back, numbers)


def test_a_broadcast_is_read():
    row = np.arange(300, dtype="i4")
    for spread in (row[:, None], row, row[::-1]):
        given = np.broadcast_to(spread, (2, 300, 300))
        copier("i32")(given, got := np.empty(given.shape, "i4"))
        assert np.array_equal(got, given)
