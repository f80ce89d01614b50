"""The numbers in arguments and constants."""

import functools
import math

import ml_dtypes
import numpy as np

from .elements import DTYPES, is_complex, is_integer, limits, part_of, width, wrap

SMALL = 3  # the usual bound of whole numbers
NOT_FINITE = [math.inf, -math.inf, math.nan]


@functools.cache
def edges(element, on_gpu):
    """Where arithmetic wraps, overflows or changes its way, and what folders look for."""
    if is_integer(element):
        least, greatest = limits(element)
        numbers = [0, 0, 1, 1, -1, 2, 3, -2, 7, 8, 100, -100, 127, 128, 255, 256]
        if not (on_gpu and element == "index"):
            numbers += [least, least, greatest, least + 1, greatest - 1, width(element) - 1]
            numbers += [2**15, 2**16, 2**31, 2**31 - 1, 2**32, 2**32 + 1, 2**32 + 3, -(2**32)]
        return [wrap(number, element) for number in numbers]
    info = ml_dtypes.finfo(DTYPES[element])
    numbers = [0.0, 0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, -0.5, 1.5, 2.5, 0.1, 3.0, 255.0, 6e4]
    numbers += [*NOT_FINITE, 1 + float(info.eps), 1 / float(info.eps)]
    if not on_gpu:  # which may take subnormal numbers for zero
        numbers += [float(info.max), -float(info.max), float(info.smallest_subnormal)]
    return numbers


def draw(random, element, shape, bound=None, on_gpu=False):
    """Any numbers, rich in edges; or whole ones up to `bound`, but at most SMALL."""
    if element == "i1":
        return np.asarray(random.random(shape) < 0.5)
    if is_complex(element):
        parts = draw(random, part_of(element), (*shape, 2), bound, on_gpu)
        return parts.view(DTYPES[element]).reshape(shape)
    if bound is not None:
        most = min(bound, SMALL)
        return np.asarray(random.integers(-most, most + 1, shape)).astype(DTYPES[element])
    if not is_integer(element):
        usual = random.standard_normal(shape) * 4
    elif random.random() < 0.5 or (on_gpu and element == "index"):
        usual = random.integers(-20, 100, shape)
    else:
        usual = random.integers(*limits(element), shape)
    special = np.array(edges(element, on_gpu))
    special = special[random.integers(len(special), size=shape)]
    share = min(0.5, 6 / max(math.prod(shape), 1) + 0.002)
    return np.where(random.random(shape) < share, special, usual).astype(DTYPES[element])
