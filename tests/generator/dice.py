"""The random choices of one program, and the theme that makes its statements fit together."""

import math
import random

import numpy as np

from . import numbers
from .elements import COMPLEX, HALVES, INTEGERS
from .ir import Dim

ELEMENTS = ["f32"] * 7 + ["i32"] * 5 + ["f64", "index", "i8"] * 2 + INTEGERS + HALVES * 2
ELEMENTS += ["i1", *COMPLEX]
TINY_SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 8]
SIZES = [1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 24, 31, 32, 53, 64, 67, 101, 128, 257, 401, 1031]

# The most points in one operation. The scheduler leaves tiny ones to LLVM, cuts long sums from
# 2^17 points, and shares a product among threads from about a million.
TINY, MEDIUM, LARGE, HUGE = 64, 4_000, 200_000, 1_500_000


class Dice(random.Random):
    def __init__(self, seed, on_gpu, budget=None):
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)
        self.on_gpu = on_gpu
        self.budget = budget or self.choices([TINY, MEDIUM, LARGE, HUGE], [860, 132, 6, 2])[0]
        self.dynamic_share = self.choices([0, 0.5, 1], [75, 15, 10])[0]
        self.constant_share = self.choice([0.1, 0.25, 0.25, 0.9])  # which folders work on
        self.main_element = self.choice(ELEMENTS)

    def chance(self, probability):
        return self.random() < probability

    def shuffled(self, items):
        return self.sample(list(items), len(items))

    def mostly_in_order(self, items):
        return self.shuffled(items) if self.chance(0.25) else list(items)

    def some(self, items, probability=0.5):
        return [item for item in items if self.chance(probability)]

    def element(self, fits=bool):
        if fits(self.main_element) and self.chance(0.85):
            return self.main_element
        return self.choice([element for element in ELEMENTS if fits(element)])

    def dim(self, size):
        return Dim(size, self.chance(self.dynamic_share))

    def dims(self, count, beside=(), least=0):
        """New dimensions, which with those `beside` them stay within the budget."""
        dims = []
        for left in range(count, 0, -1):
            room = self.budget / math.prod(max(dim.size, 1) for dim in [*beside, *dims])
            sizes = TINY_SIZES if self.budget == TINY else SIZES
            sizes = [size for size in sizes if size <= max(room, 2)]
            if self.budget >= LARGE:  # which is too dear to waste on a small operation
                sizes = sizes[-3:] if left == 1 else sizes[len(sizes) // 3 : -2] or sizes
            size = 0 if self.chance(0.03) else self.choice(sizes)
            dims.append(self.dim(max(size, least)))
        return self.shuffled(dims)

    def number(self, element):
        return self.choice(numbers.edges(element, self.on_gpu))

    def array(self, type_, bound=None):
        return numbers.draw(self.arrays, type_.element, type_.shape, bound, self.on_gpu)
