"""The training script that `bench/rehearse.py` rehearses: one epoch, with one bad label in its last sample.

With `--real-steps` it trains on the CPU and prints the CPU seconds that a sample takes. With `--loader-only` it builds
no model, and only reads the data.
"""

from __future__ import annotations

import argparse
import time
from itertools import islice
from pathlib import Path
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

CLASSES, WORDS, LENGTH = 1000, 50_257, 256
POOL = 64


class Repeated(Dataset):  # type: ignore[misc]
    """A few inputs, over and over, so that the dataset itself takes no more memory as it grows."""

    def __init__(self, size: int, sample: Callable[[int, bool], Any]) -> None:
        self.size, self.sample = size, sample

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Any:
        return self.sample(index, index == self.size - 1)


def images(jpegs: Path | None) -> Callable[[int, bool], Any]:
    from PIL import Image
    from torchvision import transforms

    pool = torch.randn(POOL, 3, 224, 224)
    files = sorted(jpegs.iterdir()) if jpegs else []
    augment = transforms.Compose(
        [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    )

    def sample(index: int, is_bad: bool) -> tuple[Tensor, int]:
        image = augment(Image.open(files[index % len(files)])) if files else pool[index % POOL]
        return image, CLASSES if is_bad else index % CLASSES

    return sample


def tokens() -> Callable[[int, bool], Any]:
    corpus = torch.randint(WORDS, (1_000_000,))

    def sample(index: int, is_bad: bool) -> tuple[Tensor, Tensor]:
        start = index * LENGTH % (len(corpus) - LENGTH - 1)
        ids, targets = corpus[start : start + LENGTH], corpus[start + 1 : start + LENGTH + 1]
        return ids, torch.full_like(targets, WORDS) if is_bad else targets

    return sample


def build(name: str) -> nn.Module:
    if name == "resnet50":
        from torchvision.models import resnet50

        return resnet50(num_classes=CLASSES)

    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config(n_layer=6, n_head=6, n_embd=384, n_positions=LENGTH))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["resnet50", "gpt2"])
    parser.add_argument("samples", type=int)
    parser.add_argument("--jpegs", type=Path)
    parser.add_argument("--real-steps", type=int)
    parser.add_argument("--loader-only", action="store_true")
    args = parser.parse_args()

    data = Repeated(args.samples, tokens() if args.model == "gpt2" else images(args.jpegs))
    loader = DataLoader(data, batch_size=8 if args.model == "gpt2" else 32, num_workers=2 if args.jpegs else 0)
    if args.loader_only:
        for _ in loader:
            pass
        return

    device = "cpu" if args.real_steps else "cuda"
    model = build(args.model).to(device)
    optimizer = torch.optim.AdamW(model.parameters())

    seconds = []
    for inputs, targets in islice(loader, args.real_steps):
        start = time.process_time()
        outputs = model(inputs.to(device))
        logits = getattr(outputs, "logits", outputs)
        nn.functional.cross_entropy(logits.flatten(0, -2), targets.to(device).flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append((time.process_time() - start) / len(inputs))

    print(min(seconds))


if __name__ == "__main__":
    main()
