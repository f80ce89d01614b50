"""kernwright.torch.compile, on what torch.export makes."""

import copy
import pickle

import kernwright.torch
import pytest
import torch
from kernwright.errors import ArgumentError
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 3)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("scale", torch.rand(3), persistent=False)
        self.shift = torch.rand(3)

    def forward(self, x, *, power):
        self.calls += 1
        y = self.linear(x) * self.scale + self.shift
        return {"y": y**power, "pairs": y.view(-1, 6) + self.calls}


@pytest.fixture(scope="module")
def program():
    sizes = {"x": {0: 2 * Dim("n", max=8)}, "power": None}
    return export(Counter(), (torch.randn(4, 4),), {"power": 2}, dynamic_shapes=sizes)


@torch.no_grad()
def test_it_takes_and_gives_what_the_program_does(program):
    module, twin = kernwright.torch.compile(program), copy.deepcopy(program).module()
    assert isinstance(module, kernwright.Module) and list(module) == ["main"]
    for rows in (4, 10):
        x = torch.randn(rows, 4)
        assert_close(module.main(x, power=2), twin(x, power=2))
    assert_close(module.main(x.numpy(), power=2), twin(x, power=2))


@torch.no_grad()
def test_parameters_are_weights_that_follow_the_model():
    model, x = nn.Linear(64, 64), torch.randn(2, 64)
    module = kernwright.torch.compile(export(model, (x,)))
    (call,) = kernwright.kernels(module.main, x)
    assert call.function.arguments == ["tensor<2x64xf32>"]
    model.weight.data.mul_(2)
    assert_close(module.main(x), model(x))
    assert_close(pickle.loads(pickle.dumps(module)).main(x), model(x))


@pytest.mark.parametrize(
    ("x", "keywords"),
    [
        (torch.ones(3, 4), {"power": 2}),
        (torch.ones(40, 4), {"power": 2}),
        (torch.ones(4, 5), {"power": 2}),
        (torch.ones(4, 4).double(), {"power": 2}),
        (torch.ones(4, 4), {"power": 3}),
        (torch.ones(4, 4), {}),
    ],
)
def test_inputs_that_were_not_exported_are_refused(program, x, keywords):
    with pytest.raises(ArgumentError):
        kernwright.torch.compile(program).main(x, **keywords)


def test_an_input_is_updated_whatever_its_strides():
    class Put(torch.nn.Module):
        def forward(self, x, at):
            return x.index_fill_(0, at, 7).sum()

    at = torch.tensor([2])
    module = kernwright.torch.compile(torch.export.export(Put(), (torch.zeros(4, 3), at)))
    for x in (torch.zeros(4, 3), torch.zeros(3, 8).T[::2]):
        assert module.main(x, at) == x[2].sum() == 21


def test_a_module_is_told_the_way():
    with pytest.raises(ArgumentError, match=r"torch\.export\.export"):
        kernwright.torch.compile(Counter())
