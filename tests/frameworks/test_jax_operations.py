"""What jaxlib's lowering to linalg leaves or gets wrong, against jax.jit."""

import jax
import jax.numpy as jnp
import kernwright.jax
import numpy as np
import pytest
from jax import lax

EDGES = np.array([0, -0.0, -1, 2.5, -2.5, 300, 7e4, 3e9, -3e9, np.inf, -np.inf, np.nan], "f4")
BYTES = np.array([1, 255, 2, 200, 128, 7], "u1")
TIES = np.random.default_rng(0).integers(-2, 3, (40, 6)).astype("f4")


def pooled(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (3, 2), (2, 1), "SAME").sum()


def convolved(x):
    image, kernel = x[None, None], x[None, None, :3]
    return lax.conv(image, kernel, (1,), "SAME", preferred_element_type="int32")


def strided(w):
    return (lax.conv(TIES.reshape(2, 3, 8, 5), w, (2, 2), "SAME") ** 2).sum()


def windows_added(x):
    numbers = lax.ScatterDimensionNumbers((1,), (), (0,))
    return lax.scatter_add(x, jnp.array([[-1], [2], [4]]), jnp.ones((3, 3), x.dtype), numbers)


def loops(x):
    doubled = lax.while_loop(lambda y: y.sum() < 999, lambda y: 2 * jnp.abs(y), x)
    return lax.switch(x.argmax(), [jnp.sin, jnp.cos], doubled)


CASES = {
    "floats to integers": (lambda x: [x.astype(t) for t in ("i1", "u1", "i4", "u4")], EDGES),
    "halves to integers": (lambda x: x.astype("f2").astype("i4"), EDGES),
    "unsigned product": (lambda x: lax.dot(x, x, preferred_element_type="int32"), BYTES),
    "unsigned convolution": (convolved, BYTES),
    "strided convolution": (jax.grad(strided), TIES[:12].reshape(4, 3, 3, 2)),
    "unsigned sort": (lambda x: (jnp.sort(x), lax.cummax(x)), BYTES),
    "orders": (lambda x: (jnp.argsort(x), lax.top_k(x, 3), jnp.unique(x, size=9)), EDGES),
    "top-k": (lambda x: lax.top_k(x.T, 2), TIES),
    "ties in a pool": (jax.grad(pooled), TIES),
    "scans": (jax.grad(lambda x: (lax.cumlogsumexp(x) + jnp.cumprod(x, 1)).sum()), TIES[:4, :5]),
    "windows outside": (windows_added, BYTES),
    "loops": (loops, TIES),
    "complex bitcast": (lambda x: lax.bitcast_convert_type(x, x.dtype), TIES.view("c8")),
    "no elements": (
        lambda x: (jnp.concatenate([x, x]), x.sum(0), jnp.sort(x, 0), x[:, 0]),
        TIES[:0],
    ),
    "pivots": (lambda x: (lax.linalg.lu(x + jnp.sin(x.cumsum(0))), jnp.linalg.det(x[:6])), TIES),
    "short last axis": (lambda x: jnp.einsum("ia,jib->ajb", x[:4], x.reshape(20, 4, 3)), TIES),
    "resize": (lambda x: jax.image.resize(x.reshape(8, 10, 3), (5, 12, 3), "linear"), TIES),
    "gamma": (lambda x: jax.random.gamma(jax.random.key(0), x[:, :2] + 3), TIES),
    "solve": (lambda x: jnp.linalg.solve(x.T @ x, x[0]), TIES),
}


@pytest.mark.parametrize("name", CASES)
def test_it_agrees_with_xla(name):
    function, x = CASES[name]
    results = (jax.tree.leaves(jit(function)(x)) for jit in (kernwright.jax.jit, jax.jit))
    for got, wanted in zip(*results, strict=True):
        tolerance = 1e-5 if wanted.dtype.kind in "fc" else 0
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: jnp.linalg.svd(x), "'svd' cannot"),
        (lambda x: jnp.linalg.lstsq(x, x), "'svd', which lstsq uses, cannot"),
        (lambda x: lax.map(lambda y: jnp.linalg.eigvals(y), x[None, :6]), "'eig'"),
        (lambda x: jnp.linalg.qr(x), "Qr"),
    ],
)
def test_what_only_xla_has_is_refused_by_name_at_the_users_line(function, words):
    with pytest.raises(kernwright.Error, match=words) as refusal:
        kernwright.jax.jit(function)(TIES)
    assert (refusal.value.file, refusal.value.line) == (__file__, function.__code__.co_firstlineno)
