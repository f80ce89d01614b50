"""The arithmetic of slices and reshapes, which tensors and memrefs share."""

import math
from typing import NamedTuple

from ..ir import Dim, commas


class Slice(NamedTuple):
    """Each offset and stride is a Dim too: a number, which the text may hide."""

    offsets: list
    sizes: list
    strides: list
    kept: list  # the axes that a rank-reducing slice leaves

    @property
    def dims(self):
        return [self.sizes[axis] for axis in self.kept]

    def text(self, s):
        lists = (self.offsets, self.sizes, self.strides)
        return " ".join(f"[{commas(operand(s, dim) for dim in dims)}]" for dims in lists)


def operand(s, dim):
    """A number in a list that mixes attributes and values."""
    return s.known(dim.size) if dim.dynamic else dim.size


def leading_slice(dice, dims):
    """`x[:m, :n]`, whose type differs least from that of a whole array."""
    sizes = [Dim(dice.randint(1, dim.size), dice.chance(0.7)) for dim in dims]
    return Slice([Dim(0)] * len(dims), sizes, [Dim(1)] * len(dims), list(range(len(dims))))


def some_slice(dice, dims):
    if all(dim.size for dim in dims) and dice.chance(0.2):
        return leading_slice(dice, dims)
    offsets, sizes, strides = [], [], []
    for dim in dims:
        stride, offset, size = 1, 0, dim
        if dim.size and dice.chance(0.7):
            stride, offset = (
                dice.choice([1, 1, 1, 2, 3]),
                dice.choice([0, dice.randrange(dim.size)]),
            )
            most = (dim.size - 1 - offset) // stride + 1
            size = dice.dim(dice.choice([1, most, most, dice.randint(dice.chance(0.8), most)]))
        offsets.append(Dim(offset, dim == Dim(0) or dice.chance(0.2)))
        sizes.append(size)
        strides.append(Dim(stride, dice.chance(0.05)))
    reduces = dice.choice([0, 0.5, 1])
    kept = [axis for axis, size in enumerate(sizes) if size != Dim(1) or not dice.chance(reduces)]
    return Slice(offsets, sizes, strides, kept)


def factors(dice, size):
    first = dice.choice([n for n in range(1, min(size, 64) + 1) if size % n == 0] or [2])
    return dice.shuffled([first, size // first])


def merged(dims):
    return Dim(math.prod(dim.size for dim in dims), any(dim.dynamic for dim in dims))


def groups(rank, axis):
    """Of a reshape between `rank` axes and one more."""
    return [[i, i + 1] if i == axis else [i + (i > axis)] for i in range(rank)]


def reshaped(s, value, dims, axis):
    """Merges `axis` with the next, or splits it, whichever gives `dims`."""
    type_, rank = value.type.shaped(dims), min(len(dims), value.type.rank)
    text = f"collapse_shape {value} {groups(rank, axis)}"
    if len(dims) > rank:
        sizes = commas(s.size(dim) if dim.dynamic else dim.size for dim in dims)
        text = f"expand_shape {value} {groups(rank, axis)} output_shape [{sizes}]"
    result = s.op(type_, f"{type_.kind}.{text} : {value.type} into {type_}", bound=value.bound)
    result.writable = value.writable
    return result


def some_reshape(s, value):
    dice, dims = s.dice, list(value.dims)
    if len(dims) > 1 and dice.chance(0.5):
        axis = dice.randrange(len(dims) - 1)
        dims[axis : axis + 2] = [merged(dims[axis : axis + 2])]
    else:
        axis = dice.randrange(len(dims))
        first, second = factors(dice, dims[axis].size)
        pair = [Dim(first, dims[axis].dynamic), Dim(second, dims[axis].dynamic and second == 0)]
        dims[axis : axis + 1] = dice.shuffled(pair)
    return reshaped(s, value, dims, axis)
