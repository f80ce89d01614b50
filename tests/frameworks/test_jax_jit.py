"""kernwright.jax.jit, against jax.jit."""

import functools
import inspect
import pickle

import jax
import jax.numpy as jnp
import kernwright.jax
import numpy as np
import pytest
from kernwright.errors import ArgumentError, UnsupportedError, UsageError

X = jnp.linspace(-1, 1, 12).reshape(3, 4)


def same(got, want):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert isinstance(ours, jax.Array) == isinstance(theirs, jax.Array)
        assert jax.typeof(ours) == jax.typeof(theirs)
        if jnp.issubdtype(theirs.dtype, jax.dtypes.prng_key):
            ours, theirs = jax.random.key_data(ours), jax.random.key_data(theirs)
        if theirs.dtype != jax.dtypes.float0:
            wide = functools.partial(np.asarray, dtype=np.complex128)
            np.testing.assert_allclose(wide(ours), wide(theirs), 1e-5, 1e-6)


def check(function, *args, **kwargs):
    fast = kernwright.jax.jit(function)
    for _ in range(3):  # later calls take shorter ways
        same(fast(*args, **kwargs), jax.jit(function)(*args, **kwargs))


def loss(parameters, x):
    return jnp.mean(jnp.tanh(x @ parameters["w"] + parameters["b"]) ** 2)


PARAMETERS = {"w": X.T * 0.5, "b": jnp.arange(3.0)}


def test_a_loss_and_its_gradient():
    check(jax.value_and_grad(loss), PARAMETERS, X)


def test_pytrees_keywords_and_unused_arguments():
    check(lambda a, unused, *, b: {"sum": a[0] + b, "same": (a[1], None), "k": 2}, [X, X], X, b=X)
    check(lambda: None)


@pytest.mark.parametrize(
    "value",
    [2, 2.5, True, 1j, np.float64(2), np.arange(4), np.ones((4, 4)).T[::2], jnp.zeros((0, 2))]
    + [jnp.arange(4).astype(name) for name in ("bfloat16", "float16", "uint8", "bool")],
    ids=lambda value: f"{type(value).__name__}-{jax.typeof(value)}",
)
def test_types_are_those_of_jax(value):
    check(lambda x: (x, x * 2), value)


def test_keys_and_gradients_of_integers():
    check(lambda key: (jax.random.split(key), jax.random.normal(key, (5,))), jax.random.key(1))
    check(jax.grad(lambda x, i: x[0, i], argnums=(0, 1), allow_int=True), X, 1)


def test_a_trace_for_each_shape_type_static_value_and_setting():
    traces = []

    @kernwright.jax.jit(static_argnames="n")
    def power(x, n):
        traces.append(n)
        return x**n + jnp.zeros(())

    for _ in range(2):
        same(power(X, 2), X**2)
        same(power(X, 2.0), X**2)
        same(power(X, n=3), X**3)
        same(power(X[0], 2), X[0] ** 2)
        with jax.enable_x64(True):
            assert power(X, 2).dtype == np.float64
    assert len(traces) == 5
    with pytest.raises(ArgumentError, match="static argument 1 has no hash"):
        power(X, [2])
    with pytest.raises(UsageError, match="no parameter 'm'"):
        kernwright.jax.jit(loss, static_argnames="m")


def test_the_shortest_way_serves_only_its_own_signature():
    fast = kernwright.jax.jit(lambda x, y=1: x * y + jnp.zeros(()))
    for _ in range(3):
        same(fast(X), X)
    same(fast(X, X), X * X)
    same(fast(X, y=X), X * X)
    same(fast(X[0]), X[0])
    same(jax.vmap(fast)(X[None]), X[None])
    with jax.enable_x64(True):
        assert fast(X).dtype == np.float64


def test_nothing_is_copied_on_the_way_in_or_out():
    fast, big = kernwright.jax.jit(lambda x: x + 1), jnp.ones(4096)
    (call,) = kernwright.kernels(fast, big)
    assert call.arguments[0].ctypes.data == big.unsafe_buffer_pointer()
    result = call.function(*call.arguments)
    write = kernwright.jax.kernel._writer(big.aval)
    assert write(result).unsafe_buffer_pointer() == result.ctypes.data


def test_captured_arrays_are_weights_as_of_the_trace():
    table = np.arange(1024, dtype=np.float32)
    fast = kernwright.jax.jit(lambda x: x * table)
    (call,) = kernwright.kernels(fast, 2.0)
    assert len(call.standalone().text) < table.nbytes
    table[:] = 0
    same(fast(2.0), 2 * jnp.arange(1024.0))


@pytest.mark.parametrize(
    "transform",
    [
        jax.grad,
        jax.hessian,
        jax.jit,
        lambda f: jax.vmap(jax.grad(f)),
        lambda f: kernwright.jax.jit(jax.grad(f)),
        lambda f: lambda x: jax.lax.map(f, x),
    ],
)
def test_transformations_apply_from_outside(transform):
    def function(x):
        return jnp.sum(jnp.sin(x) * x)

    same(transform(kernwright.jax.jit(function))(X), transform(function)(X))


def test_a_captured_tracer_is_followed():
    def outer(jit, y):
        return jit(lambda x: jnp.sum(x * y * y))(X + 1)

    same(*(jax.grad(functools.partial(outer, jit))(2.0) for jit in (kernwright.jax.jit, jax.jit)))


@kernwright.jax.jit
def doubled(x):
    return 2 * x


def test_methods_and_pickles():
    class Scale:
        @kernwright.jax.jit(static_argnums=0)
        def apply(self, x):
            return 3 * x

    same(Scale().apply(X), 3 * X)
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    same(pickle.loads(pickle.dumps(kernwright.jax.jit(loss)))(PARAMETERS, X), loss(PARAMETERS, X))


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("eig", lambda x: jnp.linalg.eig(x[:, :3])),
        ("debug_print", lambda x: jax.debug.print("{}", x)),
        ("pure_callback", lambda x: jax.pure_callback(np.sin, x, x)),
    ],
)
def test_what_cannot_be_converted_is_named_at_its_line(name, function):
    with pytest.raises(UnsupportedError, match=f"'{name}'") as caught:
        kernwright.jax.jit(function)(X)
    assert (caught.value.file, caught.value.line) == (__file__, inspect.getsourcelines(function)[1])
