"""PyTorch's modules on Vulkan, against eager mode."""

import copy

import kernwright.torch
import pytest
import torch
from torch import nn

pytestmark = [
    pytest.mark.usefixtures("launches"),
    pytest.mark.filterwarnings("ignore:.*runs on the CPU"),
]


def compiled(function, **settings):
    torch._dynamo.reset()
    return torch.compile(function, backend="kernwright", options={"device": "vulkan"}, **settings)


def exported(model, x):
    return kernwright.torch.compile(torch.export.export(model, (x,)), device="vulkan")


def close(got, want):
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)


def small():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(32, 48), nn.GELU(), nn.Linear(48, 4)), torch.randn(3, 32)


@pytest.mark.parametrize("way", [lambda model, _: compiled(model), exported])
@torch.no_grad()
def test_the_device_sees_each_update_of_a_parameter(way):
    model, x = small()
    fast = way(model, x)
    for _ in range(3):
        close(fast(x), model(x))
        close(fast(x * 2), model(x * 2))
        model[0].weight.data[0].add_(1)


def test_training_with_dynamic_sizes():
    model, _ = small()
    fast = compiled(twin := copy.deepcopy(model), dynamic=True)
    for rows in (3, 70):
        x = torch.randn(rows, 32)
        for each in (fast, model):
            each(x).square().sum().backward()
        close([p.grad for p in twin.parameters()], [p.grad for p in model.parameters()])


def test_an_input_is_updated_between_kernels():
    def step(cache, x, at):
        cache[:, at] = (x * 2).sort(0).values
        return cache.cumsum(1).tanh().topk(2), cache.sum(0) > 0

    fast, cache, twin = compiled(step), torch.zeros(6, 40), torch.zeros(6, 40)
    for at in torch.tensor([[1, 2], [39, 2]]):
        x = torch.randn(6, 2)
        (best, signs), (wanted, wanted_signs) = fast(cache, x, at), step(twin, x, at)
        close((best.values, signs, cache), (wanted.values, wanted_signs, twin))
