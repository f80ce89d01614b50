"""JAX's functions on Vulkan. Sorts, scans and scatters run on the host, between its kernels."""

import jax
import jax.numpy as jnp
import kernwright.jax
import numpy as np
import pytest
from jax import lax

pytestmark = [
    pytest.mark.usefixtures("launches"),
    pytest.mark.filterwarnings("ignore:.*runs on the CPU"),
]

X, W = np.random.default_rng(0).standard_normal((2, 24, 24), "f4")


def recurrent(w):
    return lax.scan(lambda h, x: (jnp.tanh(h @ w / 5 + x), None), X[0], X[:4])[0].sum()


def branches(x):
    x = lax.while_loop(lambda y: y.sum() < 999, lambda y: 2 * jnp.abs(y), x)
    return lax.switch(x.argmax() % 2, [jnp.sqrt, jnp.log1p], x)


CASES = {
    "captured weights": lambda x: jax.nn.softmax(x @ W),
    "sorts and scans": lambda x: (jnp.sort(x * 2).cumsum(0) + 1, lax.top_k(-x, 3)),
    "scatters": lambda x: jax.ops.segment_sum(x * x, x.argmax(1), 24) / 2,
    "gradient of a scan": jax.grad(recurrent),
    "branches": branches,
    "transforms": lambda x: jnp.abs(jnp.fft.rfft(x[:, :8])),
    "linear systems": lambda x: jnp.linalg.solve(x + 9 * jnp.eye(24), x[0]),
    "random numbers": lambda x: jax.random.bernoulli(jax.random.key(1), x),
}


@pytest.mark.parametrize("name", CASES)
def test_it_agrees_with_xla(name):
    ours, theirs = kernwright.jax.jit(CASES[name], device="vulkan"), jax.jit(CASES[name])
    for x in (X, W):
        for got, wanted in zip(*(jax.tree.leaves(f(x)) for f in (ours, theirs)), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-4, strict=True)
