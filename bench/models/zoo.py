"""The models: how PyTorch builds each, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Model:
    title: str
    build: Callable[[], Any]  # gives a torch.nn.Module with one result
    inputs: Callable[[np.random.Generator], list[Any]]
    dynamic: Mapping[int, str] = field(default_factory=dict)  # the axes of each input that may vary
    held_out: bool = False  # it is never used for tuning


def from_timm(name: str) -> Any:
    import timm

    return timm.create_model(name, pretrained=True)


def untrained(name: str) -> Any:
    """Its norms get real statistics, or else the activations would fade to nothing."""
    import torch
    import torchvision

    model = torchvision.models.get_model(name)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, 0.5, 0.2)
        elif isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
            torch.nn.init.normal_(layer.bias, 0.0, 0.05)
    with torch.no_grad():
        model.train()(torch.randn(2, 3, 224, 224))
    return model


def from_transformers(name: str, kind: str = "AutoModel", part: str = "", **settings: Any) -> Any:
    import torch
    import transformers

    class FirstResult(torch.nn.Module):  # type: ignore[misc,unused-ignore]
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, data: Any, mask: Any = None) -> Any:
            masks = {} if mask is None else {"attention_mask": mask}
            return self.model(data, **masks, **settings)[0]

    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    return FirstResult(getattr(model, part) if part else model)


def normal(*shape: int) -> Callable[[np.random.Generator], list[Any]]:
    return lambda random: [random.standard_normal(shape, np.float32)]


def tokens(count: int, padding: int | None = None) -> Callable[[np.random.Generator], list[Any]]:
    """With `padding`, a mask too, which hides that many at the end."""
    masks = [] if padding is None else [np.int64(np.arange(count)[None] < count - padding)]
    return lambda random: [random.integers(1000, 20000, (1, count)), *masks]


IMAGE = normal(1, 3, 224, 224)

MODELS = {
    "resnet18": Model("ResNet-18", lambda: from_timm("resnet18.a1_in1k"), IMAGE, {0: "batch"}),
    "mobilenet": Model("MobileNetV2", lambda: untrained("mobilenet_v2"), IMAGE, {0: "batch"}),
    "squeezenet": Model("SqueezeNet 1.1", lambda: untrained("squeezenet1_1"), IMAGE),
    "minilm": Model(
        "MiniLM-L6, 128 tokens",
        lambda: from_transformers("sentence-transformers/all-MiniLM-L6-v2"),
        tokens(128, padding=8),
        {0: "batch", 1: "length"},
    ),
    "distilgpt2": Model(
        "DistilGPT2, 32 tokens",
        lambda: from_transformers("distilbert/distilgpt2", "AutoModelForCausalLM", use_cache=False),
        tokens(32),
        {1: "length"},
    ),
    "whisper": Model(
        "Whisper tiny's encoder",
        lambda: from_transformers("openai/whisper-tiny", part="encoder"),
        normal(1, 80, 3000),
    ),
    "efficientnet": Model(
        "EfficientNet-B0", lambda: untrained("efficientnet_b0"), IMAGE, held_out=True
    ),
    "dinov2": Model(
        "DINOv2 small", lambda: from_transformers("facebook/dinov2-small"), IMAGE, held_out=True
    ),
}
