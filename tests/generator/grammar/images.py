"""Small convolutional networks as frameworks write them, with the channels before the rows."""

import numpy as np

from ..elements import epsilon, is_float
from ..ir import Dim, Type, commas, tensor, typed, types_of
from ..numbers import NOT_FINITE, SMALL
from .expressions import add, expression, subtract
from .linalg import factor, formula_of, reduction_of
from .nests import Nest, at_most, filled, start, structured
from .rules import rule
from .slices import operand, reshaped, some_slice
from .tensors import padded

CHANNELS = [3, 8, 8, 16, 16, 20, 32, 48, 72]
MOST_TERMS = 25 * 2 * max(CHANNELS)


def some_channels(dice):
    return Dim(dice.choice(CHANNELS), dice.chance(dice.dynamic_share / 8))


def some_image(s, element):
    """Its batch is dynamic more often than its other sizes."""
    dice = s.dice
    most = 9 if dice.budget < 100_000 else 40
    area = [Dim(dice.randint(1, most), dice.chance(dice.dynamic_share / 3)) for _ in range(2)]
    dims = [dice.dim(dice.choice([1, 1, 1, 2, 3])), some_channels(dice), *area]
    return s.argument(tensor(element, dims), SMALL if is_float(element) else None)


def with_margins(s, x, least):
    """At least `least` along each of its last two axes."""
    margins = [[Dim(0), Dim(0)], [Dim(0), Dim(0)]]
    for dim, size in zip(x.dims[2:], least, strict=True):
        low = s.dice.choice([0, size // 2, size // 2])
        margins.append([Dim(low), Dim(max(s.dice.choice([low, low, 0]), size - low - dim.size))])
    dims = [
        dim._replace(size=dim.size + low.size + high.size)
        for dim, (low, high) in zip(x.dims, margins, strict=True)
    ]
    return x if tuple(dims) == x.dims else padded(s, x, margins, dims)


def weights(s, element, dims):
    type_ = tensor(element, dims)
    if type_.is_static and s.dice.chance(0.7):
        return s.table(type_, s.dice.array(type_, SMALL), SMALL)
    return factor(s, "tensor", element, dims)


def slide(s, x, name, lead, channels, sizes=(1, 2, 3, 3, 3, 5)):
    """`lead` is the filter's dimensions before its window."""
    dice = s.dice
    taps = [Dim(dice.choice(sizes))] * 2 if dice.chance(0.8) else [Dim(3), Dim(1)]
    stride, dilation = dice.choice([1, 1, 2]), dice.choice([1, 1, 1, 2])
    spans = [(tap.size - 1) * dilation + 1 for tap in taps]
    x = with_margins(s, at_most(s, x, 1000), spans)
    area = [
        dim._replace(size=(dim.size - span) // stride + 1)
        for dim, span in zip(x.dims[2:], spans, strict=True)
    ]
    if len(channels) > 1:
        groups = channels[0]
        x = reshaped(s, x, [x.dims[0], groups, lead[-1], *x.dims[2:]], 1)
    filter_ = weights(s, x.element, [*lead, *taps])
    output = start(s, "tensor", x.element, [x.dims[0], *channels, *area])
    steps = [f"dense<{step}> : tensor<2xi64>" for step in (stride, dilation)]
    head = f"linalg.{name} {{strides = {steps[0]}, dilations = {steps[1]}}}"
    bound = x.bound and x.bound * SMALL * MOST_TERMS
    return structured(s, head, [x, filter_], [output], bound=bound)[0]


def convolution(s, x, sizes=(1, 3, 3, 5)):
    features = some_channels(s.dice)
    return slide(s, x, "conv_2d_nchw_fchw", [features, x.dims[1]], [features], sizes)


def pointwise(s, x):
    return convolution(s, x, (1,))


def depthwise(s, x):
    return slide(s, x, "depthwise_conv_2d_nchw_chw", [x.dims[1]], [x.dims[1]])


def grouped(s, x):
    channels = x.dims[1]
    if channels.dynamic or channels.size % 2:
        return x
    groups, each = Dim(2), Dim(s.dice.choice([4, 8, 16]))
    lead = [groups, each, Dim(channels.size // 2)]
    y = slide(s, x, "conv_2d_ngchw_gfchw", lead, [groups, each], (1, 3))
    return reshaped(s, y, [y.dims[0], Dim(2 * each.size), *y.dims[3:]], 1)


def pool(s, x):
    name = s.dice.choice(["pooling_nchw_max", "pooling_nchw_max", "pooling_nchw_sum"])
    return slide(s, x, name, [], [x.dims[1]], (2, 3, 3))


def activation(s, x, other=None):
    """Also a norm, with a value for each channel, or a residual connection."""
    nest = Nest(s, "tensor", x.dims)
    terms = [nest.read(x, nest.all)]
    if other:
        terms.append(nest.read(other, nest.all))
    elif s.dice.chance(0.5):
        terms.append(nest.read(weights(s, x.element, x.dims[1:2]), [1]))
    nest.write(s.uninitialised(x.type), nest.all)
    return nest.finish(expression(nest.body, terms))[0]


def residual(s, x):
    earlier = [value for value in s.visible() if value.type == x.type and value is not x]
    return activation(s, x, s.dice.choice(earlier) if earlier else s.fresh(x.type))


def branches(s, x):
    """A padded copy of an image, and another reader of it."""
    x = activation(s, x)
    s.offer(convolution(s, x, (3,)))
    return s.dice.choice([pointwise, pool, activation])(s, x)


def concatenation(s, x):
    axis = s.dice.choice([1, 1, 1, 0, 2, 3])
    pieces = s.dice.shuffled([x, s.dice.choice([activation, residual])(s, x), *s.dice.some([x])])
    dims = list(x.dims)
    dims[axis] = dims[axis]._replace(size=dims[axis].size * len(pieces))
    type_ = x.type.shaped(dims)
    return s.op(
        type_, f"tensor.concat dim({axis}) {commas(pieces)} : ({types_of(pieces)}) -> {type_}"
    )


def crop(s, x):
    part = some_slice(s.dice, x.dims)._replace(kept=[0, 1, 2, 3])
    if not all(dim.size for dim in part.dims):
        return x
    type_, text = x.type.shaped(part.dims), part.text(s)
    y = s.op(type_, f"tensor.extract_slice {x}{text} : {x.type} to {type_}", bound=x.bound)
    if s.dice.chance(0.7):
        return y
    y = activation(s, y)
    return s.op(x.type, f"tensor.insert_slice {y} into {x}{text} : {type_} into {x.type}")


def transposed(s, x, order):
    output = s.uninitialised(x.type.shaped([x.dims[axis] for axis in order]))
    text = f"linalg.transpose ins({typed([x])}) outs({typed([output])}) permutation = {order}"
    return s.op(output.type, text, bound=x.bound)


def detour(s, x):
    """Through another order of the axes, and back."""
    order = s.dice.choice([[0, 2, 3, 1], s.dice.shuffled(range(4))])
    return transposed(s, activation(s, transposed(s, x, order)), np.argsort(order).tolist())


def mirror(s, x):
    """Reads its image by computed indexes, as a resize does."""
    nest = Nest(s, "tensor", x.dims)
    body, indexes = nest.body, [nest.index(loop) for loop in nest.all]
    last = subtract(body, s.dim_of(x, 3), body.index(1))
    element = body.load(x, [*indexes[:3], subtract(body, last, indexes[3])])
    nest.write(s.uninitialised(x.type), nest.all)
    return nest.finish(element, bound=x.bound)[0]


def flattened(s, x):
    axis = s.dice.randrange(3)
    first, second = x.dims[axis : axis + 2]
    both = Dim(first.size * second.size, first.dynamic or second.dynamic)
    return reshaped(s, x, [*x.dims[:axis], both, *x.dims[axis + 2 :]], axis)


LAYERS = {
    convolution: 3,
    pointwise: 4,
    depthwise: 5,
    grouped: 0.7,
    pool: 2,
    residual: 2,
    branches: 1.5,
    concatenation: 1,
    crop: 0.7,
    detour: 0.7,
    mirror: 0.4,
}


@rule(4)
def network(s):
    dice = s.dice
    x = some_image(s, dice.choice(["f32"] * 6 + ["f64", "i32"]))
    layers = dice.choices(list(LAYERS), list(LAYERS.values()), k=dice.randint(1, 4))
    for layer in [dice.choice([convolution, pointwise, depthwise]), *layers]:
        if x.type.count > 100_000:
            break
        x.used = True
        x = layer(s, x)
        if dice.chance(0.6):
            x = activation(s, x)
        if dice.chance(0.3):
            s.offer(x)
    return dice.choice([lambda _, x: x] * 3 + [flattened, formula_of, reduction_of])(s, x)


@rule(outermost=True)
def smooth_convolution(s):
    """One for Winograd's algorithm, or for the plain sum that stands in where that would not do.
    No term is negative, so the manual's bound is a share of the result."""
    dice, draw = s.dice, s.dice.arrays
    channels = Dim(dice.choice([48, 50, 64, 64, 80, 131, 256, 390]))
    features = Dim(dice.choice([16, 32, 40, 64, 80][: 2 if channels.size > 128 else None]))
    most = 8 if channels.size > 128 else 13
    area = [Dim(dice.randint(5, most), dice.chance(dice.dynamic_share / 3)) for _ in range(2)]
    dims = [dice.dim(dice.choice([1, 1, 2])), channels, *area]
    image = (
        draw.random([dim.size for dim in dims]) * (draw.random(channels.size) < 0.7)[:, None, None]
    )
    image[:, :, : dice.choice([0, 0, 3])] *= dice.choice([0, 1e-12, 1e12])
    for _ in range(dice.choice([0, 0, 1, 3])):
        image.flat[dice.randrange(image.size)] = dice.choice([*NOT_FINITE, 1e6, 1e30])
    filter_ = draw.random([features.size, channels.size, 3, 3], np.float32)
    filter_[: dice.choice([0, 0, 0, 1, features.size]), :, dice.randrange(3), dice.randrange(3)] = 0

    x = s.argument(tensor("f32", dims), data=image)
    margins = [[dice.choice([0, 1, 1, 1]) for _ in range(2)] for _ in area]
    area = [
        dim._replace(size=dim.size + sum(pair)) for dim, pair in zip(area, margins, strict=True)
    ]
    type_, body = x.type.shaped([*dims[:2], *area]), s.inner()
    body.emit(f"tensor.yield {typed([s.constant(Type('f32'), 0)])}")
    low, high = (commas(operand(s, Dim(pair[side])) for pair in margins) for side in (0, 1))
    head = f"tensor.pad {x} low[0, 0, {low}] high[0, 0, {high}] {{"
    indexes = commas(s.new(Type("index")).declaration for _ in dims)
    x = s.op(type_, head, f"^bb0({indexes}):", body, f"}} : {x.type} to {type_}")

    result = [dims[0], features, *(dim._replace(size=dim.size - 2) for dim in area)]
    taps = s.table(tensor("f32", map(Dim, filter_.shape)), filter_)
    first = filled(s, "tensor", "f32", result, dice.choice([0, 1]))
    (y,) = structured(s, "linalg.conv_2d_nchw_fchw", [x, taps], [first])
    if dice.chance(0.5):
        nest = Nest(s, "tensor", result)
        element = nest.read(y, nest.all)
        nest.write(s.uninitialised(y.type), nest.all)
        (y,) = nest.finish(add(nest.body, element, element))
    s.observe(y, 9 * channels.size * epsilon("f32"))
