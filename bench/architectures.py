"""Narrow copies of real architectures, each with the loss of one batch. Needs torchvision and transformers."""

from __future__ import annotations

from typing import Any, Callable

import torch
import torchvision.models as vision
import transformers as hf
from torch import Tensor, nn

Built = tuple[nn.Module, Callable[[], Tensor]]

NARROW: dict[str, Any] = {"vocab_size": 100, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}


def classifier(model: nn.Module, device: Any) -> Built:
    images, labels = torch.randn(2, 3, 64, 64), torch.tensor([1, 2])
    return model.to(device), lambda: nn.functional.cross_entropy(model(images.to(device)), labels.to(device))


def language_model(model: nn.Module, device: Any) -> Built:
    ids = torch.randint(3, 90, (2, 16))
    return model.to(device), lambda: model(input_ids=ids.to(device), labels=ids.to(device)).loss


def resnet(device: Any) -> Built:
    return classifier(vision.resnet18(), device)


def swin(device: Any) -> Built:
    return classifier(vision.SwinTransformer([4, 4], 12, [2, 2, 6, 2], [3, 6, 12, 24], [7, 7]), device)


def llama(device: Any) -> Built:
    return language_model(hf.LlamaForCausalLM(hf.LlamaConfig(**NARROW, num_hidden_layers=2)), device)


def deberta(device: Any) -> Built:
    config = hf.DebertaV2Config(**NARROW, num_hidden_layers=12, relative_attention=True, pos_att_type=["p2c", "c2p"])
    return language_model(hf.DebertaV2ForMaskedLM(config), device)


def qwen3_moe(device: Any) -> Built:
    experts: dict[str, Any] = {"moe_intermediate_size": 16, "num_experts": 8, "num_experts_per_tok": 2}
    config = hf.Qwen3MoeConfig(**NARROW, **experts, num_key_value_heads=2, num_hidden_layers=24)
    return language_model(hf.Qwen3MoeForCausalLM(config), device)


def faster_rcnn(device: Any) -> Built:
    build = vision.detection.fasterrcnn_mobilenet_v3_large_fpn
    model = build(weights=None, weights_backbone=None, num_classes=3, min_size=96, max_size=96).to(device)
    boxes, labels = torch.tensor([[5.0, 5, 50, 60], [20, 30, 80, 90]]), torch.tensor([1, 2])

    def loss() -> Tensor:
        targets = [{"boxes": boxes.to(device), "labels": labels.to(device)} for _ in range(2)]
        return sum(model([torch.rand(3, 96, 96).to(device) for _ in targets], targets).values())

    return model, loss


# With the most waits that the guard may add to a training step of each.
ARCHITECTURES: dict[str, tuple[Callable[[Any], Built], int]] = {
    "ResNet-18": (resnet, 1),
    "Swin": (swin, 2),
    "Llama": (llama, 2),
    "DeBERTa": (deberta, 28),
    "Qwen3-MoE": (qwen3_moe, 50),
    "Faster R-CNN": (faster_rcnn, 50),
}
