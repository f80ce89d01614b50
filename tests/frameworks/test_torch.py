"""PyTorch's tensors, through DLPack, and what autograd must hear of a write."""

import pytest
import torch
from kernwright.errors import ArgumentError


def test_a_tensor_is_read_and_written_in_place(module):
    tensor = torch.zeros(6)
    assert module.where(tensor) == tensor.data_ptr()
    module.fill(7.0, tensor[::2])
    assert tensor.tolist() == [7, 0] * 3
    assert module.same(torch.arange(3, dtype=torch.bfloat16)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("lend", [lambda t: t, lambda t: t.numpy(), lambda t: t.numpy()[1:]])
def test_autograd_refuses_a_gradient_that_needs_an_overwritten_value(module, lend):
    weights, saved = torch.ones(3, requires_grad=True), torch.full((3,), 2.0)
    loss = (weights * saved).sum()
    assert module.last(saved) == module.last(saved.numpy()) == 2
    loss.backward(retain_graph=True)
    assert weights.grad.tolist() == [2, 2, 2]
    module.fill(7.0, lend(saved))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_negation_that_is_only_noted_is_refused(module):
    with pytest.raises(ArgumentError, match="resolve_neg"):
        module.where(torch.tensor([1 + 2j]).conj().imag)
