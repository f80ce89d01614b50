"""profile, explain, verify, export and save, on the functions of both adapters."""

import inspect
import pathlib
import subprocess
from types import SimpleNamespace

import jax.numpy as jnp
import kernwright.jax
import kernwright.torch
import numpy as np
import pytest
import torch
from kernwright.errors import UsageError

PROGRAM = pathlib.Path(kernwright.__file__).parent / "bin/kernwright"
X, W = np.random.default_rng(0).standard_normal((2, 192, 192), np.float32) / 8
WANT = np.tanh(X @ W).T


def for_jax(x):
    y = x @ W
    return jnp.tanh(y).T


class ForTorch(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w = torch.nn.Parameter(torch.tensor(W), requires_grad=False)

    def forward(self, x):
        y = x @ self.w
        return y.tanh().T


@pytest.fixture(scope="module", params=["jax", "torch.compile", "exported"])
def case(request):
    source, x = ForTorch.forward, torch.tensor(X)
    if request.param == "jax":
        source, x, fast = for_jax, jnp.asarray(X), kernwright.jax.jit(for_jax)
    elif request.param == "exported":
        fast = kernwright.torch.compile(torch.export.export(ForTorch(), (x,))).main
    else:
        fast = torch.compile(ForTorch(), backend="kernwright")
    first = inspect.getsourcelines(source)[1]
    return SimpleNamespace(fast=fast, x=x, lines={(__file__, first + 1), (__file__, first + 2)})


def test_a_profile_has_the_users_lines(case):
    hottest = kernwright.profile(case.fast, case.x, seconds=0.2).lines[0]
    assert (hottest.file, hottest.line) in case.lines
    assert kernwright.bench(case.fast, case.x, samples=2).samples == 2


def test_an_explanation_has_the_users_lines(case):
    explanation = kernwright.explain(case.fast, case.x, seconds=0.05)
    assert (explanation.loops[0].file, explanation.loops[0].line) in case.lines
    assert "y = x @" in str(explanation)


def test_verify_compares_the_kernel_with_the_interpreter(case):
    verdict = kernwright.verify(case.fast, [case.x])
    assert verdict and verdict.numbers == WANT.size


def test_an_export_holds_the_weights(case, tmp_path):
    kernwright.export(case.fast, tmp_path / "libmodel.so", case.x)
    np.testing.assert_allclose(kernwright.load(tmp_path / "libmodel.so").main(X), WANT, atol=1e-5)


def test_what_is_saved_runs_from_the_command_line(case, tmp_path):
    kernwright.torch.save(case.fast, tmp_path / "model.mlir", case.x)
    assert (tmp_path / "model.mlir").stat().st_size < W.nbytes / 8
    np.save(tmp_path / "x.npy", X)
    flags = "--weights model.safetensors --in x.npy --out y.npy"
    subprocess.run([PROGRAM, "run", "model.mlir", *flags.split()], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), WANT, atol=1e-5)


def test_a_function_of_no_kernel_or_of_several_is_refused():
    fast = kernwright.jax.jit(jnp.sin)
    with pytest.raises(UsageError, match="no kernel"):
        kernwright.profile(jnp.sin, X)
    with pytest.raises(UsageError, match="2 kernels"):
        kernwright.profile(lambda x: fast(fast(x)), X)
    assert kernwright.verify(lambda x: fast(fast(x)), [X[0]]).calls == 2
