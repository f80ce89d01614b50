"""Networks as frameworks write them: their layouts, windows, halos and Winograd's algorithm."""

import platform
import re

import kernwright
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

AVX512 = "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v4"
ZEN4 = "llvm -mtriple=x86_64-linux-gnu -mcpu=znver4"
SSE = "llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v2"
EACH = "affine_map<(n, c, y, x) -> (n, c, y, x)>"


def type_of(shape):
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


class Network:
    """Writes a function of one NCHW image, and computes it in f64 beside that."""

    def __init__(self, image, batch=None):
        self.image, self.batch, self.lines, self.values = image, batch or len(image), [], {}
        self.values["%x"] = image.astype(np.float64)
        self.random = np.random.default_rng(1)

    def type(self, x):
        return type_of([self.batch, *self.values[x].shape[1:]])

    def add(self, array, text):
        """`text` may name the result's type as `$T`, and an unwritten tensor of it as `$E`."""
        name = f"%v{len(self.values)}"
        self.values[name] = array
        self.lines.append(
            f"{name}e = tensor.empty({'%n' * (self.batch == '?')}) : {self.type(name)}"
        )
        self.lines.append(
            f"{name} = " + text.replace("$T", self.type(name)).replace("$E", f"{name}e")
        )
        return name

    def constant(self, array):
        name, type_ = f"%c{len(self.lines)}", type_of(array.shape)
        self.lines.append(f'{name} = arith.constant dense<"0x{array.tobytes().hex()}"> : {type_}')
        return name, type_

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32) / np.float32(
            np.prod(shape[1:]) ** 0.5
        )

    def pad(self, x, margin, value="%zero"):
        number = {"%zero": 0, "%least": -np.inf}[value]
        array = np.pad(
            self.values[x], [(0, 0)] * 2 + [(margin, margin)] * 2, constant_values=number
        )
        margins = f"[0, 0, {margin}, {margin}]"
        body = f"^bb0(%i: index, %j: index, %k: index, %l: index): tensor.yield {value} : f32"
        return self.add(
            array, f"tensor.pad {x} low{margins} high{margins} {{ {body} }} : {self.type(x)} to $T"
        )

    def slide(self, name, x, filter_, stride, formula, start="%zero"):
        windows = sliding_window_view(self.values[x], filter_.shape[-2:], (2, 3))
        with np.errstate(invalid="ignore"):
            array = formula(windows[:, :, ::stride, ::stride])
        first = self.add(array, f"linalg.fill ins({start} : f32) outs($E : $T) -> $T")
        taps, type_ = self.constant(filter_)
        head = f"linalg.{name} {{strides = dense<{stride}> : tensor<2xi64>}}"
        return self.add(
            array, f"{head} ins({x}, {taps} : {self.type(x)}, {type_}) outs({first} : $T) -> $T"
        )

    def convolve(self, x, filter_, stride=1):
        return self.slide(
            "conv_2d_nchw_fchw",
            x,
            filter_,
            stride,
            lambda w: np.einsum("ncyxij,fcij->nfyx", w, filter_),
        )

    def depthwise(self, x, size, stride):
        taps = self.normal(self.values[x].shape[1], size, size)
        return self.slide(
            "depthwise_conv_2d_nchw_chw",
            self.pad(x, size // 2),
            taps,
            stride,
            lambda w: np.einsum("ncyxij,cij->ncyx", w, taps),
        )

    def pool(self, x):
        padded = self.pad(x, 1, "%least")
        return self.slide(
            "pooling_nchw_max", padded, self.normal(3, 3), 2, lambda w: w.max((4, 5)), "%least"
        )

    def relu(self, x, other=None):
        """Of the sum, if there are two."""
        other = other or x
        head = f"{{indexing_maps = [{EACH}, {EACH}, {EACH}], iterator_types = {['parallel'] * 4}}}"
        return self.add(
            np.maximum(self.values[x] + self.values[other], 0),
            f"""linalg.generic {head.replace("'", '"')} ins({x}, {other} : $T, $T) outs($E : $T) {{
            ^bb0(%a: f32, %b: f32, %old: f32):
              %s = arith.addf %a, %b : f32
              %r = arith.maximumf %s, %zero : f32
              linalg.yield %r : f32
            }} -> $T""",
        )

    def concatenate(self, x, y):
        array = np.concatenate([self.values[x], self.values[y]], 1)
        return self.add(
            array, f"tensor.concat dim(1) {x}, {y} : ({self.type(x)}, {self.type(y)}) -> $T"
        )

    def source(self, result):
        body = "\n".join(self.lines)
        return f"""func.func @main(%x: {self.type("%x")}) -> {self.type(result)} {{
          %zero = arith.constant 0.0 : f32
          %least = arith.constant 0xFF800000 : f32
          %first = arith.constant 0 : index
          %n = tensor.dim %x, %first : {self.type("%x")}
          {body}
          return {result} : {self.type(result)}
        }}"""


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def plan_of(source):
    return kernwright.emit(source, "plan", target=AVX512).decode()


def check(net, result):
    """Also that threads change no bit."""
    source = net.source(result)
    one, three = (kernwright.compile(source, threads=n).main(net.image) for n in (1, 3))
    np.testing.assert_allclose(one, net.values[result], rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(one, three)
    return plan_of(source)


@pytest.mark.parametrize(("batch", "size", "stride"), [(None, 3, 1), ("?", 3, 2), (None, 5, 2)])
def test_an_inverted_residual_block_is_one_band(batch, size, stride):
    net = Network(normal(2, 8, 47, 45), batch)
    x = net.convolve("%x", net.normal(24, 8, 1, 1))
    y = net.relu(net.convolve(x, net.normal(72, 24, 1, 1)))
    y = net.convolve(net.relu(net.depthwise(y, size, stride)), net.normal(24, 72, 1, 1))
    plan = check(net, net.relu(y, x if stride == 1 else None))
    assert plan.count("has its channels last") == 4
    assert f"with a halo for windows of {size}" in plan
    assert "sharing their windows' loads" in plan
    wide = re.findall(r"buffer .*x72xf32>.*", plan)
    assert len(wide) == 2
    assert all("in scratch" in line for line in wide)


def test_a_pool_and_a_concatenation_copy_nothing():
    net = Network(normal(1, 3, 100, 90))
    x = net.pool(net.relu(net.convolve("%x", net.normal(16, 3, 3, 3))))
    halves = [net.relu(net.convolve(x, net.normal(count, 16, 1, 1))) for count in (32, 20)]
    plan = check(net, net.convolve(net.concatenate(*halves), net.normal(16, 52, 1, 1)))
    assert plan.count("vector loop") == 1
    assert "with a halo" in plan


def test_a_lone_pool_keeps_its_layout():
    net = Network(normal(1, 16, 20, 20))
    assert "channels last" not in check(net, net.pool("%x"))


@pytest.mark.parametrize("widths", [(1, 1), (1, 2, 1), (1,) * 7])
def test_narrow_columns_are_concatenated_in_one_pass(widths):
    types = [f"tensor<?x{width}xi32>" for width in widths]
    names, result = [f"%p{i}" for i in range(len(widths))], f"tensor<?x{sum(widths)}xi32>"
    parameters = ", ".join(map(": ".join, zip(names, types, strict=True)))
    source = f"""func.func @main({parameters}) -> {result} {{
      %r = tensor.concat dim(1) {", ".join(names)} : ({", ".join(types)}) -> {result}
      return %r : {result}
    }}"""
    parts = [
        np.random.default_rng(i).integers(99, size=(37, w), dtype=np.int32)
        for i, w in enumerate(widths)
    ]
    np.testing.assert_array_equal(kernwright.compile(source).main(*parts), np.hstack(parts))
    assert plan_of(source).count("vector loop") == 1


def convolution(image, filter_, margin=1):
    net = Network(image)
    result = net.convolve(net.pad("%x", margin), filter_)
    return net.source(result), net.values[result]


def differs_from_plain_sum(kernel, image):
    """The guard refuses an image so large, which changes nothing but the order of the sums."""
    return kernel(image * np.float32(2.0**70)) * 2.0**-70 != kernel(image)


def check_bound(kernel, image, filter_):
    """The manual's: `n u` times the sum of the terms' magnitudes."""
    exact, magnitudes = (convolution(f(image), f(filter_))[1] for f in (np.asarray, np.abs))
    got, finite = kernel(image), np.isfinite(exact)
    np.testing.assert_array_equal(got[~finite], exact[~finite])
    assert np.all(
        abs(got[finite] - exact[finite]) <= filter_[0].size * 2.0**-24 * magnitudes[finite]
    )


@pytest.mark.parametrize(
    ("channels", "features", "height", "width"),
    [(64, 64, 14, 14), (50, 40, 7, 71), (130, 48, 9, 9), (390, 20, 7, 7)],
)
def test_winograd_runs_on_ordinary_data(channels, features, height, width):
    image, filter_ = normal(2, channels, height, width).clip(0), normal(features, channels, 3, 3)
    source, _ = convolution(image, filter_)
    assert "Winograd" in plan_of(source)
    one, three = (kernwright.compile(source, threads=n).main for n in (1, 3))
    check_bound(one, image, filter_)
    np.testing.assert_array_equal(one(image), three(image))
    assert np.mean(differs_from_plain_sum(one, image)) > 0.5


def hard_images(shape):
    for value in (np.inf, -np.inf, np.nan, 1e5, 1e12, 1e36):
        image = normal(*shape)
        image[0, 3, 4, 5] = image[0, 9, -1, -1] = value
        yield image
    image = normal(*shape)
    image[:, :, 5] *= 1e9
    yield image
    yield image * (np.arange(shape[3]) == 2)
    yield normal(*shape) * np.float32(1e-30)
    yield normal(*shape) * np.float32(1e34)
    yield np.exp(8 * normal(*shape))


def hard_filters(shape):
    yield normal(*shape)
    yield normal(*shape) * (np.arange(9).reshape(3, 3) % 2 == 0)
    yield normal(*shape) * np.float32(10.0 ** -np.arange(9).reshape(3, 3))
    yield normal(*shape) * (np.random.default_rng(2).random(shape) < 0.05)
    infinite = normal(*shape)
    infinite[1, 2, 1, 1] = np.inf
    yield infinite


@pytest.mark.parametrize("filter_", list(hard_filters((32, 64, 3, 3))))
def test_winograd_keeps_the_bound_of_a_plain_sum(filter_):
    shape = (1, 64, 13, 12)
    kernel = kernwright.compile(convolution(normal(*shape), filter_)[0]).main
    for image in hard_images(shape):
        check_bound(kernel, image, filter_)


@pytest.mark.parametrize("least", [1e-3, 2e-2])
def test_winograd_keeps_the_bound_where_all_errors_go_one_way(least):
    taps = np.float32([[least, 0.313, 0.417], [0.713, 1.1371, 0.337], [0.5113, 0.3391, 0.2713]])
    filter_, image = np.tile(taps, (16, 64, 1, 1)), np.zeros((1, 64, 6, 6), np.float32)
    kernel = kernwright.compile(convolution(image, filter_)[0]).main
    for value in (1.2345678, 0.7777777, 1.9183):
        image[:, :, ::2, ::2] = value
        check_bound(kernel, image, filter_)
        check_bound(kernel, image * (np.arange(6) % 4 == 2), filter_)


def lopsided(channels, random):
    """For each result, its large pixels meet only small taps, yet its planes multiply them by large
    ones. The features cross the guard's limit. Equal channels all round the same way."""
    for copies in (1, channels):
        taps = random.uniform(1, 2, (16, channels // copies, 3, 3)).repeat(copies, 1)
        pixels = random.uniform(1, 2, (1, channels // copies, 6, 8)).repeat(copies, 1)
        for exponent in np.arange(2, 15, 1.5):
            small = 2.0 ** -(exponent + np.linspace(0, 0.3, 16))[:, None, None, None]
            image = np.where(np.outer(np.arange(6) % 2, np.arange(8) % 2), pixels, 0)
            yield np.float32(image), np.float32(taps * np.where(np.arange(3) == 1, 1, small))


@pytest.mark.parametrize(("channels", "fused"), [(48, True), (64, False), (256, True), (384, True)])
def test_winograd_keeps_the_bound_up_to_the_limit_of_its_guard(channels, fused):
    cases = list(lopsided(channels, np.random.default_rng(channels)))
    type_ = type_of(cases[0][1].shape)
    source = f"ml_program.global private @w(#ml_program.extern<{type_}>) : {type_}\n" + re.sub(
        r'arith.constant dense<"0x\w+">',
        "ml_program.global_load_const @w",
        convolution(*cases[0])[0],
    )
    options = {} if fused or platform.machine() != "x86_64" else {"target": SSE}
    module, taken = kernwright.compile(source, weights={"w": cases[0][1]}, **options), []
    for image, filter_ in cases:
        module.set_weights({"w": filter_})
        check_bound(module.main, image, filter_)
        taken.append(differs_from_plain_sum(module.main, image).any())
    assert any(taken)
    assert not all(taken)


@pytest.mark.parametrize(
    ("batch", "channels", "stride"), [(None, 32, 1), ("?", 18, 2), (None, 17, 1)]
)
def test_an_image_is_rounded_to_bf16_once(batch, channels, stride):
    net = Network(normal(2, 4, 9, 11), batch)
    x = net.relu(net.convolve("%x", net.normal(channels, 4, 1, 1)))
    source = net.source(net.convolve(net.pad(x, 1), net.normal(40, channels, 3, 3), stride))
    plan = kernwright.emit(source, "plan", target=ZEN4, precision="bf16").decode()
    assert bool(re.search(r"dpbf16ps.*\n.*\n  LHS read in place", plan)) == (channels % 2 == 0)
    verdict = kernwright.verify(source, [net.image], precision="bf16", calls=1)
    assert verdict.agrees, verdict.report


def test_a_padded_array_serves_the_other_readers_of_its_middle():
    net = Network(normal(1, 8, 12, 12))
    x = net.relu(net.convolve("%x", net.normal(32, 8, 1, 1)))
    wide = net.convolve(net.pad(x, 1), net.normal(16, 32, 3, 3), 2)
    plan = check(net, net.relu(wide, net.convolve(x, net.normal(16, 32, 1, 1), 2)))
    assert not re.search(r"buffer .*x12x12x32xf32>", plan)


def test_winograd_is_exact_where_every_order_is():
    shape, filter_ = (1, 64, 8, 8), 1 + abs(normal(32, 64, 3, 3))
    impulse = np.zeros(shape, np.float32)
    impulse[0, 7, 0, 0] = 1
    source, exact = convolution(impulse, filter_)
    np.testing.assert_array_equal(kernwright.compile(source).main(impulse), exact)
    assert kernwright.verify(source, calls=6)
    whole = np.rint(100 * normal(*shape))
    source, exact = convolution(whole, np.rint(100 * filter_))
    np.testing.assert_array_equal(kernwright.compile(source).main(whole), exact)
