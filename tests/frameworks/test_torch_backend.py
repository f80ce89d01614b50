"""torch.compile with our backend, against eager mode."""

import copy
import inspect
import os
import subprocess
import sys

import kernwright.torch
import numpy as np
import pytest
import torch
from kernwright.errors import FaultError, UnsupportedError
from torch import nn
from torch.nn import functional as F


@pytest.fixture(autouse=True)
def afresh():
    torch.manual_seed(0)
    torch._dynamo.reset()


def compiled(function, **settings):
    return torch.compile(function, backend="kernwright", **{"fullgraph": True, **settings})


def close(got, want, **settings):
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4, **settings)


def small():
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4))


def weights_of(fast, *inputs):
    """How many tensors the kernel has as weights, and not as arguments."""
    (call,) = kernwright.kernels(fast, *inputs)
    return len(call.standalone().weights) + len(inputs) - len(call.arguments)


def test_the_entry_point_finds_the_backend(tmp_path):
    (info := tmp_path / "kernwright-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: kernwright\nVersion: 0\n")
    (info / "entry_points.txt").write_text(
        "[torch_dynamo_backends]\nkernwright=kernwright.torch:backend\n"
    )
    program = (
        "import torch; print(torch.compile(lambda x: x + 1, backend='kernwright')(torch.ones(1)))"
    )
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env={**os.environ, "PYTHONPATH": path}
    )
    assert printed == b"tensor([2.])\n"


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(
            nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.table = nn.Embedding(10, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)

    def forward(self, image, words):
        tokens = torch.cat([self.image(image).flatten(2).mT, self.table(words)], 1)
        return F.cross_entropy(self.layer(tokens).mean(1), words[:, 0] % 8)


def test_training_follows_eager_mode():
    model = Network()
    twin = copy.deepcopy(model)
    pairs = [(f, torch.optim.SGD(f.parameters(), 0.1)) for f in (compiled(model), twin)]
    for _ in range(3):
        inputs = torch.randn(4, 3, 12, 12), torch.randint(10, (4, 5))
        for function, optimizer in pairs:
            optimizer.zero_grad()
            function(*inputs).backward()
            optimizer.step()
    close(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize("training", [False, True])
def test_one_kernel_serves_dynamic_sizes(training):
    model = Network().eval()
    fast, kernels = compiled(model, dynamic=True), set()
    for batch, side, length in [(2, 12, 5), (5, 17, 9), (3, 20, 2)]:
        inputs = torch.randn(batch, 3, side, side + 4), torch.randint(10, (batch, length))
        with torch.set_grad_enabled(training):
            kernels.add(kernwright.kernels(fast, *inputs)[0].function)
            losses = fast(*inputs), model(*inputs)
        close(*losses)
        if training:
            close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in losses))
    assert len(kernels) == 1


@pytest.mark.parametrize("first", [False, True])
@torch.no_grad()
def test_the_fused_layers_of_inference(first):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=first).eval()
    x, padding = torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[3], [5]])

    def function(x, padding):
        attended = layer.self_attn(x, x, x, key_padding_mask=padding)
        return attended, layer(x), layer(x, src_key_padding_mask=padding)

    close(compiled(function)(x, padding), function(x, padding))


def test_numbers_may_vary():
    def function(x, count, factor):
        return x[:count] * factor + count % 3 + x.shape[0] ** -0.5, count * x.shape[0]

    fast = compiled(function, dynamic=True)
    for arguments in [(torch.randn(9), 4, 0.5), (torch.randn(7), 5, 1.5)]:
        close(fast(*arguments), function(*arguments))


def step(model):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.Adam(model.parameters(), 0.5, fused=True).step()


UPDATES = {
    "in place": lambda model: model[0].weight.mul_(2),
    "through data": lambda model: model[0].weight.data[0].add_(1),
    "new data": lambda model: setattr(model[0].weight, "data", torch.randn(16, 8)),
    "new parameter": lambda model: setattr(model[2], "bias", nn.Parameter(torch.randn(4))),
    "state_dict": lambda model: model.load_state_dict(small().state_dict()),
    "fused optimizer": step,
    "NumPy": lambda model: np.negative(array := model[2].weight.detach().numpy(), out=array),
}


@pytest.mark.parametrize("update", UPDATES)
@torch.no_grad()
def test_the_next_call_sees_an_update(update):
    model, x = small(), torch.randn(3, 8)
    fast = compiled(model, dynamic=False)
    assert weights_of(fast, x) == 4
    fast(x[:2])  # a second kernel, which shares the parameters
    for _ in range(2):
        UPDATES[update](model)
        close(fast(x), model(x))
        close(fast(x[:2]), model(x[:2]))


@pytest.mark.parametrize("alias", [torch.Tensor.numpy, np.from_dlpack])
@torch.no_grad()
def test_memory_that_others_can_write_is_an_argument(alias):
    model, x = small(), torch.randn(3, 8)
    fast, array = compiled(model), alias(model[0].weight.detach())
    assert weights_of(fast, x) == 3
    array *= 3
    close(fast(x), model(x))


@torch.no_grad()
def test_a_parameter_that_keeps_changing_becomes_an_argument():
    model, x = small(), torch.randn(3, 8)
    fast = compiled(model)
    for _ in range(8):
        model[2].bias.add_(1)
        close(fast(x), model(x))
    assert weights_of(fast, x) == 3


@torch.no_grad()
def test_a_mapped_checkpoint_gives_weights(tmp_path):
    model, x = small(), torch.randn(3, 8)
    torch.save(small().state_dict(), tmp_path / "state.pt")
    model.load_state_dict(torch.load(tmp_path / "state.pt", mmap=True), assign=True)
    fast = compiled(model)
    assert weights_of(fast, x) == 4
    model[0].weight.data.neg_()
    close(fast(x), model(x))


@torch.inference_mode()
def test_equal_modules_keep_their_own_weights():
    models, x = [small() for _ in range(3)], torch.randn(3, 8)
    for model in models * 2:
        close(compiled(model)(x), model(x))
        assert weights_of(compiled(model), x) == 4


def test_inputs_are_updated_and_outputs_alias_as_in_eager_mode():
    def function(x, y):
        x[1:].mul_(2)
        z = (x + y).t()
        return x[0], z, z[1:], y, y.clone(), y.clone()

    found = []
    for version in (compiled(function), function):
        x = torch.arange(12.0).view(3, 4)
        outputs = version(x, torch.ones(4))
        for i, output in enumerate(outputs):
            output.add_(10**i)
        found.append((x, outputs))
    close(*found, check_stride=True)


def at_a_place(cache, x, at):
    cache[:, at] = x
    return cache.sum(1)


def added_to(cache, x, at):
    before = cache.clone()
    cache.index_add_(1, at, x + cache[:, at])
    return before


def shifted(cache, x, _):
    cache[:, 2:] = cache[:, :-2].clone()
    cache[:, :2] = x
    return cache[0]


def through_a_view(cache, x, at):
    cache.mT[1, :, at] = x[0].T


@pytest.mark.parametrize(
    ("update", "dtype", "order"),
    [
        (at_a_place, torch.bfloat16, (0, 1, 2)),
        (at_a_place, torch.bool, (2, 0, 1)),
        (added_to, torch.uint8, (0, 1, 2)),
        (shifted, torch.float32, (0, 1, 2)),
        (through_a_view, torch.int64, (0, 2, 1)),
    ],
)
def test_a_part_of_an_input_is_updated_in_place(update, dtype, order):
    cache = torch.empty_permuted((3, 40, 5), order, dtype=dtype).random_(0, 2)
    twin, x = cache.clone(), torch.empty(3, 2, 5, dtype=dtype).random_(0, 2)
    fast, at = compiled(update, dynamic=dtype == torch.float32), torch.tensor([7, 39])
    close(fast(cache, x, at), update(twin, x, at))
    assert cache._version > 1
    (call,) = kernwright.kernels(fast, cache, x, at)
    update(twin, x, at)
    call.function(*call.arguments)
    close(cache, twin)
    assert any(isinstance(argument, torch.Tensor) for argument in call.arguments)


def test_the_parts_of_a_split_are_slices():
    def gated(x):
        return torch.mul(*x.split([3, 0, 3], 1)[::2])

    fast, x = compiled(gated), torch.randn(4, 6)
    close(fast(x), gated(x))
    (call,) = kernwright.kernels(fast, x)
    assert '"tensor.extract"' not in call.standalone().text


def test_linear_systems():
    def solve(a, b):
        return *torch.linalg.slogdet(a), torch.linalg.solve(a, b), a.inverse(), a.det()

    a, b = torch.randn(2, 5, 5, dtype=torch.float64), torch.randn(5, dtype=torch.float64)
    fast = compiled(solve)
    close(fast(a, b), solve(a, b))
    with pytest.raises(RuntimeError, match="could not be completed"):
        fast(a * 0, b)


def test_inputs_that_overlap_see_each_others_updates():
    def function(a, b):
        return a.add_(1) * b

    x, y = torch.arange(6.0), torch.arange(6.0)
    close((compiled(function)(x[:4], x[2:]), x), (function(y[:4], y[2:]), y))


LAYOUTS = {
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.mT,
    "with gaps": lambda x: x[:, 1:, ::2],
    "expanded": lambda x: x[:1].expand(3, -1, -1, -1),
    "negated": lambda x: torch.complex(x, x).conj().imag,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_have_eager_modes_strides(layout):
    x = LAYOUTS[layout](torch.randn(2, 3, 4, 5))
    close(compiled(lambda x: x.sin() * 2)(x), x.sin() * 2, check_stride=True)


def test_a_dense_input_is_not_copied():
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    (call,) = kernwright.kernels(compiled(torch.sin), x)
    lent = torch.from_dlpack(call.arguments[0])
    assert lent.is_contiguous() and lent.data_ptr() == x.data_ptr()


def test_a_seed_gives_eager_modes_random_numbers():
    def function(x):
        return F.dropout(x, 0.3) + torch.randn_like(x) + torch.rand(7)

    found = []
    for version in (compiled(function), function):
        torch.manual_seed(1)
        found.append([version(torch.ones(5, 7)) for _ in range(2)])
    close(*found)


def test_a_failed_factorization_is_an_error():
    fast = compiled(lambda x: torch.linalg.cholesky(x))
    close(fast(4 * torch.eye(3)), 2 * torch.eye(3))
    with pytest.raises(RuntimeError, match="could not be completed"):
        fast(-torch.eye(3))


def test_graph_breaks_and_autocast():
    model, x = small(), torch.randn(3, 8)

    def function(x):
        y = model(x)
        return y * 2 if y.sum() > 0 else y - 1

    with torch.autocast("cpu"):
        torch.testing.assert_close(
            compiled(function, fullgraph=False)(x), function(x), rtol=0.02, atol=0.02
        )


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("aten._linalg_svd", lambda x: torch.linalg.svdvals(x)),
        ("aten.nonzero", lambda x: x.nonzero()),
        ("float8", lambda x: x.to(torch.float8_e5m2)),
    ],
)
def test_what_cannot_be_converted_is_named_at_its_line(name, function):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=name) as caught:
        compiled(function)(torch.ones(3, 3))
    error = caught.value.inner_exception
    assert isinstance(error, UnsupportedError)
    assert (error.file, error.line) == (__file__, inspect.getsourcelines(function)[1])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x[i],
        lambda x, i: x[i * 0, i],
        lambda x, i: F.embedding(i, x),
        lambda x, i: x.index_put([i * 0, i], torch.ones(1)),
    ],
)
def test_an_index_out_of_range_fails_at_its_line(function):
    fast = compiled(function)
    for index in (3, -4, 2**32):
        with pytest.raises(FaultError) as caught:
            fast(torch.ones(3, 3), torch.tensor([index]))
        assert (caught.value.file, caught.value.line) == (
            __file__,
            inspect.getsourcelines(function)[1],
        )
