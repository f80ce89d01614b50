"""Everyday PyTorch modules, with their inputs. Those for `training` are timed with gradients."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional as F


class Case(NamedTuple):
    module: Any
    inputs: list[Any]
    training: bool = False


class Block(nn.Module):  # type: ignore[misc]
    """A function of some layers and of the inputs."""

    def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs: Any) -> Any:
        return self.function(*self.layers, *inputs)


def mlp(*widths: int, activation: Any = nn.ReLU) -> Any:
    layers = [
        part for a, b in itertools.pairwise(widths) for part in (nn.Linear(a, b), activation())
    ]
    return nn.Sequential(*layers[:-1])


def convolution(
    inputs: int, outputs: int, size: int, activation: Any = nn.ReLU, **settings: int
) -> Any:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False, **settings)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


def lenet() -> Any:
    first = nn.Conv2d(1, 6, 5), nn.Tanh(), nn.AvgPool2d(2)
    second = nn.Conv2d(6, 16, 5), nn.Tanh(), nn.MaxPool2d(2)
    return nn.Sequential(*first, *second, nn.Flatten(), mlp(400, 120, 84, 10))


def causal_attention(project: Any, out: Any, x: Any) -> Any:
    query, key, value = project(x).unflatten(-1, (3, 4, 64)).permute(2, 0, 3, 1, 4)
    heads = F.scaled_dot_product_attention(query, key, value, is_causal=True)
    return out(heads.transpose(1, 2).flatten(2))


def rotary(x: Any, angles: Any) -> Any:
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


def route(gate: Any, x: Any) -> Any:
    weights, experts = gate(x).softmax(-1).topk(2)
    return weights / weights.sum(-1, keepdim=True), experts


def nucleus(logits: Any) -> Any:
    chances, tokens = logits.softmax(-1).sort(descending=True, stable=True)
    return chances * (0.9 - chances.cumsum(-1)).clamp(min=0), tokens[:, :8]


def pass_messages(linear: Any, x: Any, edges: Any) -> Any:
    return torch.zeros_like(x).index_add(0, edges[1], linear(x)[edges[0]]).relu()


def overlaps(a: Any, b: Any) -> Any:
    sides = torch.minimum(a[:, None, 2:], b[:, 2:]) - torch.maximum(a[:, None, :2], b[:, :2])
    shared = sides.clamp(min=0).prod(-1)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(-1) for boxes in (a, b)]
    return shared / (areas[0][:, None] + areas[1] - shared)


def normal(*shape: int) -> Any:
    return torch.randn(shape)


def below(limit: int, *shape: int) -> Any:
    return torch.randint(limit, shape)


def boxes(count: int) -> Any:
    corners = torch.rand(count, 2)
    return torch.cat([corners, corners + 0.1 + torch.rand(count, 2)], 1)


def encoder(width: int) -> Any:
    return nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True)


CASES: dict[str, Callable[[], Case]] = {
    "MLP, batch of 64": lambda: Case(mlp(784, 256, 128, 10), [normal(64, 784)]),
    "MLP, one row": lambda: Case(mlp(256, 256, 256, 8, activation=nn.Tanh), [normal(1, 256)]),
    "GELU feed-forward": lambda: Case(
        mlp(256, 1024, 256, activation=nn.GELU), [normal(1, 128, 256)]
    ),
    "SwiGLU": lambda: Case(
        Block(
            lambda gate, up, down, x: down(F.silu(gate(x)) * up(x)),
            nn.Linear(256, 704, False),
            nn.Linear(256, 704, False),
            nn.Linear(704, 256, False),
        ),
        [normal(32, 256)],
    ),
    "LayerNorm": lambda: Case(nn.LayerNorm(768), [normal(128, 768)]),
    "RMSNorm": lambda: Case(nn.RMSNorm(1024), [normal(128, 1024)]),
    "GroupNorm and SiLU": lambda: Case(
        nn.Sequential(nn.GroupNorm(8, 64), nn.SiLU()), [normal(1, 64, 32, 32)]
    ),
    "Softmax": lambda: Case(nn.Softmax(-1), [normal(128, 1000)]),
    "Cross entropy": lambda: Case(nn.CrossEntropyLoss(), [normal(128, 1000), below(1000, 128)]),
    "Embedding and mean": lambda: Case(
        Block(lambda table, x: table(x).mean(1), nn.Embedding(10000, 128)), [below(10000, 32, 64)]
    ),
    "Causal attention": lambda: Case(
        Block(causal_attention, nn.Linear(256, 768), nn.Linear(256, 256)), [normal(1, 128, 256)]
    ),
    "Transformer encoder layer": lambda: Case(encoder(256), [normal(2, 64, 256)]),
    "Rotary embedding": lambda: Case(Block(rotary), [normal(8, 128, 64), normal(128, 64)]),
    "LSTM cell": lambda: Case(
        nn.LSTMCell(128, 256), [normal(16, 128), (normal(16, 256), normal(16, 256))]
    ),
    "GRU cell": lambda: Case(nn.GRUCell(128, 256), [normal(16, 128), normal(16, 256)]),
    "LeNet": lambda: Case(lenet(), [normal(16, 1, 32, 32)]),
    "Residual block": lambda: Case(
        Block(
            lambda a, b, x: (b(a(x)) + x).relu(),
            convolution(64, 64, 3),
            convolution(64, 64, 3, nn.Identity),
        ),
        [normal(1, 64, 28, 28)],
    ),
    "Inverted bottleneck": lambda: Case(
        nn.Sequential(
            convolution(32, 192, 1, nn.ReLU6),
            convolution(192, 192, 3, nn.ReLU6, groups=192),
            convolution(192, 32, 1, nn.Identity),
        ),
        [normal(1, 32, 28, 28)],
    ),
    "Squeeze and excite": lambda: Case(
        Block(
            lambda gate, x: x * gate(x.mean((2, 3))).sigmoid()[..., None, None], mlp(128, 16, 128)
        ),
        [normal(4, 128, 14, 14)],
    ),
    "Dilated 1-D convolutions": lambda: Case(
        nn.Sequential(nn.Conv1d(32, 64, 3), nn.ReLU(), nn.Conv1d(64, 64, 3, dilation=2)),
        [normal(4, 32, 256)],
    ),
    "Transposed convolution": lambda: Case(
        nn.Sequential(nn.ConvTranspose2d(64, 32, 4, 2, 1), nn.ReLU()), [normal(1, 64, 16, 16)]
    ),
    "Bilinear upsampling": lambda: Case(
        nn.Upsample(scale_factor=2, mode="bilinear"), [normal(1, 16, 64, 64)]
    ),
    "Top-2 router": lambda: Case(Block(route, nn.Linear(256, 16)), [normal(256, 256)]),
    "Nucleus filter": lambda: Case(Block(nucleus), [normal(4, 4096)]),
    "Graph convolution": lambda: Case(
        Block(pass_messages, nn.Linear(64, 64)), [normal(1000, 64), below(1000, 2, 5000)]
    ),
    "Box overlaps": lambda: Case(Block(overlaps), [boxes(256), boxes(256)]),
    "MLP, with gradients": lambda: Case(mlp(784, 256, 128, 10), [normal(64, 784)], True),
    "LeNet, with gradients": lambda: Case(lenet(), [normal(16, 1, 32, 32)], True),
    "Encoder layer, with gradients": lambda: Case(encoder(128), [normal(2, 64, 128)], True),
}
