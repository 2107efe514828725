"""The cost of the guard on one training step of a small transformer, as a ratio to the same step without it."""

from __future__ import annotations

import statistics
import time
from contextlib import nullcontext

import torch
from torch import nn

import inbounds

# Short rounds keep a change in the machine's load from falling on one side only.
ROUNDS, STEPS, BATCH, LENGTH, VOCABULARY, WIDTH = 200, 4, 8, 32, 500, 32


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH), nn.TransformerEncoder(layer, 6), nn.Linear(WIDTH, VOCABULARY)
    )
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(VOCABULARY, (STEPS * BATCH, LENGTH))
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(tokens, tokens), BATCH)

    def seconds(guarded: bool) -> float:
        with inbounds.guard() if guarded else nullcontext():
            start = time.perf_counter()
            for ids, labels in loader:
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(ids).flatten(0, 1), labels.flatten()).backward()
                optimizer.step()
            return time.perf_counter() - start

    def pair(guard_first: bool) -> tuple[float, float]:
        taken = {guarded: seconds(guarded) for guarded in (guard_first, not guard_first)}
        return taken[False], taken[True]

    rounds = [pair(number % 2 == 0) for number in range(ROUNDS + 1)][1:]
    step = statistics.median(plain for plain, _ in rounds) / STEPS
    ratio = statistics.median(guarded / plain for plain, guarded in rounds)
    print(f"guard, torch {torch.__version__}: {ratio:.3f} times a step of {step * 1000:.1f} ms")


if __name__ == "__main__":
    main()
