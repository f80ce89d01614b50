"""JAX's arrays, through DLPack."""

import jax.numpy as jnp
import numpy as np
import pytest
from kernwright.errors import ArgumentError

A = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_an_array_is_read_as_a_tensor_or_a_memref(module):
    np.testing.assert_array_equal(module.add(jnp.asarray(A), A), 2 * A)
    assert module.last(jnp.arange(3.0)) == 2


def test_bfloat16_is_read(module):
    assert module.same(jnp.arange(3, dtype=jnp.bfloat16)).tolist() == [0, 1, 2]


def test_an_array_is_never_written(module):
    with pytest.raises(ArgumentError, match="read-only"):
        module.fill(1.0, jnp.zeros(3))
    array = jnp.asarray(A)
    module.add(array, array)
    np.testing.assert_array_equal(array, A)
