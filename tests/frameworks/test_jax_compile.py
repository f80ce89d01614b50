"""kernwright.jax.compile, on StableHLO and on what jax.export makes."""

import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import kernwright.jax
import numpy as np
import pytest
from kernwright.errors import ArgumentError, InputError

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
TEXT = """func.func @main(%x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %y = stablehlo.add %x, %x : tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}"""


@jax.jit
def function(unused, x):
    return jnp.tanh(x).sum(axis=0) / x.shape[0]


def close(got, x=X):
    np.testing.assert_allclose(got, function(x, x), 1e-5, 1e-6)


def test_text_a_file_and_the_command_line(tmp_path):
    np.testing.assert_array_equal(kernwright.jax.compile(TEXT).main(X), 2 * X)
    source, converted = tmp_path / "in.mlir", tmp_path / "out.mlir"
    source.write_text(TEXT)
    subprocess.run([sys.executable, "-m", "kernwright.jax", source, "-o", converted], check=True)
    np.testing.assert_array_equal(kernwright.compile(converted).main(X), 2 * X)


def test_what_lower_gives_in_each_form():
    lowered = jax.jit(function, keep_unused=True).lower(X, X)
    for source in (lowered, lowered.as_text(), lowered.compiler_ir()):
        close(kernwright.jax.compile(source).main(X, X))
    assert "linalg" not in lowered.as_text()


@pytest.mark.parametrize("platforms", [None, ["kernwright"], ["cuda", "cpu"]])
def test_an_export_keeps_all_its_arguments(platforms):
    exported = jax.export.export(function, platforms=platforms)(X, X)
    close(kernwright.jax.compile(exported.serialize()).main(X, X))


def test_an_exports_portable_bytecode():
    exported = jax.export.export(jax.jit(lambda x: function(x, x)))(X)
    close(kernwright.jax.compile(exported.mlir_module_serialized).main(X))


def test_an_export_with_symbolic_sizes():
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 4"), np.float32)
    module = kernwright.jax.compile(jax.export.export(function)(rows, rows).serialize())
    close(module.main(X, X))
    close(pickle.loads(pickle.dumps(module)).main(X[:2], X[:2]), X[:2])
    with pytest.raises(ArgumentError, match="shapes"):
        module.main(X, X[:2])


def test_bad_input_is_refused_at_its_place():
    with pytest.raises(InputError, match=r"stablehlo\.ad") as caught:
        kernwright.jax.compile(TEXT.replace("add", "ad"))
    assert caught.value.line == 2
    exported = jax.export.export(function)(X, X)
    for whole in (exported.serialize(), exported.mlir_module_serialized):
        with pytest.raises(InputError):
            kernwright.jax.compile(whole[:-200])
