"""Everyday JAX functions, as a user would write them, each with its arguments."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular

Array = Any
CASES: dict[str, tuple[Callable[..., Any], Callable[[], tuple[Any, ...]]]] = {}
rng = np.random.default_rng(0)


def case(
    name: str, arguments: Callable[[], tuple[Any, ...]], transform: Any = None
) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        CASES[name] = transform(function) if transform else function, arguments
        return function

    return register


def real(*shape: int, scale: float = 1) -> Array:
    return jnp.asarray(scale * rng.standard_normal(shape), jnp.float32)


def imaginary(*shape: int) -> Array:
    return lax.complex(real(*shape), real(*shape))


def below(limit: int, *shape: int) -> Array:
    return jnp.asarray(rng.integers(0, limit, shape), jnp.int32)


def positive_definite(n: int) -> Array:
    a = rng.standard_normal((n, n))
    return jnp.asarray(a @ a.T / n + np.eye(n), jnp.float32)


def layers(*sizes: int) -> list[tuple[Array, Array]]:
    return [(real(m, n, scale=m**-0.5), real(n)) for m, n in itertools.pairwise(sizes)]


def key() -> Array:
    return jax.random.key(7)


# Networks and their gradients


@case("MLP", lambda: (layers(784, 256, 256, 10), real(64, 784)))
def mlp(parameters: Any, x: Array) -> Array:
    for w, b in parameters[:-1]:
        x = jax.nn.gelu(x @ w + b)
    return x @ parameters[-1][0] + parameters[-1][1]


@case("Cross entropy, gradient", lambda: (real(256, 1000), below(1000, 256)), jax.grad)
def _(logits: Array, labels: Array) -> Array:
    return cross_entropy(logits, labels)


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


@case(
    "MLP, loss and gradient",
    lambda: (layers(784, 256, 256, 10), real(64, 784), below(10, 64)),
    jax.value_and_grad,
)
def _(parameters: Any, x: Array, labels: Array) -> Array:
    return cross_entropy(mlp(parameters, x), labels)


@case(
    "Logistic regression, gradient", lambda: (real(100), real(4000, 100), below(2, 4000)), jax.grad
)
def _(w: Array, x: Array, y: Array) -> Array:
    z = x @ w
    return jnp.mean(jnp.logaddexp(0, z) - y * z)


@case("Layer norm", lambda: (real(256, 768), real(768), real(768)))
def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(
        x.var(-1, keepdims=True) + 1e-5
    ) * gain + bias


@case("Layer norm, gradient", lambda: (real(256, 768), real(768), real(768)))
def _(*arguments: Array) -> Any:
    return jax.grad(lambda *a: jnp.tanh(layer_norm(*a)).sum(), (0, 1, 2))(*arguments)


@case("Softmax", lambda: (real(512, 1000),))
def _(x: Array) -> Array:
    return jax.nn.softmax(x)


@case("Causal attention", lambda: (real(4, 128, 8, 64), real(4, 128, 8, 64), real(4, 128, 8, 64)))
def _(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


@case("Convolution and pool", lambda: (real(3, 3, 16, 32, scale=0.1), real(8, 32, 32, 16)))
def convolve_and_pool(w: Array, x: Array) -> Array:
    y = lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return lax.reduce_window(jax.nn.relu(y), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


@case(
    "Convolution and pool, gradient",
    lambda: (real(3, 3, 16, 32, scale=0.1), real(8, 32, 32, 16)),
    jax.grad,
)
def _(w: Array, x: Array) -> Array:
    return jnp.mean(convolve_and_pool(w, x) ** 2)


@case("Adam's step", lambda: (real(200_000), real(200_000), real(200_000), real(200_000) ** 2))
def _(p: Array, g: Array, m: Array, v: Array) -> Any:
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return p - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v


@case("Embedding, gradient", lambda: (real(2000, 128), below(2000, 32, 64)), jax.grad)
def _(table: Array, tokens: Array) -> Array:
    return jnp.tanh(table[tokens]).sum()


# Arrays


@case("Pairwise distances", lambda: (real(512, 3),))
def _(x: Array) -> Array:
    return jnp.linalg.norm(x[:, None] - x[None], axis=-1)


@case("A step of k-means", lambda: (real(4000, 32), real(16, 32)))
def _(x: Array, centers: Array) -> Array:
    nearest = ((x[:, None] - centers) ** 2).sum(-1).argmin(1)
    counts = jnp.bincount(nearest, length=16)
    return jax.ops.segment_sum(x, nearest, 16) / jnp.maximum(counts, 1)[:, None]


@case("Black-Scholes", lambda: (jnp.exp(real(100_000)), jnp.exp(real(100_000))))
def _(price: Array, years: Array) -> Array:
    spread = 0.3 * jnp.sqrt(years)
    d = (jnp.log(price) + 0.065 * years) / spread
    cdf = jax.scipy.stats.norm.cdf
    return price * cdf(d) - jnp.exp(-0.02 * years) * cdf(d - spread)


@case("Complex arithmetic", lambda: (imaginary(100_000), imaginary(100_000)))
def _(z: Array, w: Array) -> Array:
    return jnp.exp(1j * jnp.abs(w)) * z * w.conj() + z


# Loops and scans


@case("RNN by scan", lambda: (real(128, 128, scale=0.08), real(100, 16, 128)))
def rnn(w: Array, xs: Array) -> Array:
    def step(h: Array, x: Array) -> Any:
        h = jnp.tanh(h @ w + x)
        return h, h

    return lax.scan(step, jnp.zeros_like(xs[0]), xs)[1]


@case("RNN by scan, gradient", lambda: (real(128, 128, scale=0.08), real(100, 16, 128)), jax.grad)
def _(w: Array, xs: Array) -> Array:
    return jnp.mean(rnn(w, xs) ** 2)


@case("Moving average by scan", lambda: (real(100_000),))
def _(xs: Array) -> Array:
    return lax.scan(lambda mean, x: (0.9 * mean + 0.1 * x,) * 2, 0.0, xs)[1]


@case("Heat equation by fori_loop", lambda: (real(128, 128),))
def _(grid: Array) -> Array:
    def step(_: Array, u: Array) -> Array:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(0.25 * around)

    return lax.fori_loop(0, 50, step, grid)


@case("Conjugate gradients", lambda: (positive_definite(256), real(256)))
def _(a: Array, b: Array) -> Array:
    return jax.scipy.sparse.linalg.cg(lambda x: a @ x, b, maxiter=20)[0]


@case("Cumulative sum", lambda: (real(256, 1000),))
def _(x: Array) -> Array:
    return jnp.cumsum(x, 1)


@case("Drawdown by cummax", lambda: (real(1000, 256),))
def _(x: Array) -> Array:
    return (lax.cummax(x, 0) - x).max(0)


# Sorts, searches and scatters


@case("Sort", lambda: (real(50_000),))
def _(x: Array) -> Array:
    return jnp.sort(x)


@case("Argsort of rows", lambda: (real(256, 64),))
def _(x: Array) -> Array:
    return jnp.argsort(x, 1)


@case("Top-k", lambda: (real(64, 5000),))
def _(x: Array) -> Any:
    return lax.top_k(x, 10)


@case("Search in a sorted array", lambda: (jnp.sort(real(4096)), real(20_000)))
def _(edges: Array, x: Array) -> Array:
    return jnp.searchsorted(edges, x)


@case("Histogram by scatter", lambda: (below(1000, 200_000),))
def _(bins: Array) -> Array:
    return jnp.zeros(1000).at[bins].add(1)


@case("Message passing", lambda: (real(2000, 64), below(2000, 10_000), below(2000, 10_000)))
def _(nodes: Array, senders: Array, receivers: Array) -> Array:
    return jax.ops.segment_sum(nodes[senders], receivers, 2000)


# Random numbers


@case("Normal numbers", lambda: (key(),))
def _(seed: Array) -> Array:
    return jax.random.normal(seed, (200_000,))


@case("Dropout", lambda: (key(), real(256, 768)))
def _(seed: Array, x: Array) -> Array:
    return jnp.where(jax.random.bernoulli(seed, 0.9, x.shape), x / 0.9, 0)


@case("Categorical samples", lambda: (key(), real(128, 1000)))
def _(seed: Array, logits: Array) -> Array:
    return jax.random.categorical(seed, logits)


# FFTs and linear algebra


@case("FFT of rows", lambda: (imaginary(64, 1024),))
def _(x: Array) -> Array:
    return jnp.fft.fft(x)


@case("Spectrogram", lambda: (real(200, 400), real(400)))
def _(frames: Array, window: Array) -> Array:
    return jnp.log1p(jnp.abs(jnp.fft.rfft(frames * window)) ** 2)


@case("Convolution by FFT", lambda: (real(256, 256), real(256, 256)))
def _(x: Array, y: Array) -> Array:
    return jnp.fft.irfft2(jnp.fft.rfft2(x) * jnp.fft.rfft2(y))


@case("Cholesky", lambda: (positive_definite(256),))
def _(a: Array) -> Array:
    return jnp.linalg.cholesky(a)


@case("Triangular solve", lambda: (jnp.tril(positive_definite(256)), real(256, 64)))
def _(a: Array, b: Array) -> Array:
    return solve_triangular(a, b, lower=True)


@case("Gaussian process", lambda: (real(200, 4), real(200)))
def _(x: Array, y: Array) -> Array:
    covariance = jnp.exp(-((x[:, None] - x) ** 2).sum(-1)) + 0.1 * jnp.eye(200)
    factor = jnp.linalg.cholesky(covariance)
    return y @ cho_solve((factor, True), y) / 2 + jnp.log(jnp.diag(factor)).sum()
