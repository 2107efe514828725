"""The cost of the guard on a training step on the CPU, as a ratio to the same step without it."""

from __future__ import annotations

import statistics
import time
from contextlib import nullcontext
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

import inbounds

# Short rounds keep a change in the machine's load from falling on one side only.
ROUNDS = 20
USERS, ITEMS = 1000, 2000

Job = tuple[DataLoader, torch.optim.Optimizer, Callable[..., Tensor]]


def transformer() -> Job:
    words, width = 500, 32
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True), 6)
    model = nn.Sequential(nn.Embedding(words, width), layers, nn.Linear(width, words))
    tokens = torch.randint(words, (32, 32))

    def loss(ids: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model(ids).flatten(0, 1), labels.flatten())

    return DataLoader(TensorDataset(tokens, tokens), 8), torch.optim.AdamW(model.parameters()), loss


class Ratings(Dataset):  # type: ignore[misc]
    """Plain numbers, the cheapest of samples, so that the guard's share is at its largest."""

    def __init__(self, columns: list[Tensor]) -> None:
        self.users, self.items, self.ratings = (column.tolist() for column in columns)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, index: int) -> tuple[int, int, float]:
        return self.users[index], self.items[index], self.ratings[index]


def by_columns(samples: list[Any]) -> list[Tensor]:
    return [torch.tensor(column) for column in zip(*samples)]


def recommender(batch: int, *, tensors: bool = False, collate: Any = None) -> Job:
    """Matrix factorisation with biases: four lookups and next to no arithmetic."""
    tables = nn.ModuleList(nn.Embedding(rows, width) for width in (32, 1) for rows in (USERS, ITEMS))
    rows = 20 * batch
    columns = [torch.randint(USERS, (rows,)), torch.randint(ITEMS, (rows,)), torch.rand(rows)]
    dataset = TensorDataset(*columns) if tensors else Ratings(columns)

    def loss(users: Tensor, items: Tensor, ratings: Tensor) -> Tensor:
        scores = (tables[0](users) * tables[1](items)).sum(1) + (tables[2](users) + tables[3](items))[:, 0]
        return nn.functional.mse_loss(scores, ratings.float())

    loader = DataLoader(dataset, batch, shuffle=True, collate_fn=collate)
    return loader, torch.optim.Adam(tables.parameters()), loss


def least_recommender() -> Job:
    """So little that most of a step is PyTorch's own Python, and the guard's fixed cost shows in full."""
    users, items = nn.Embedding(100, 8), nn.Embedding(100, 8)
    loader = DataLoader(Ratings([*torch.randint(100, (2, 1120)), torch.rand(1120)]), 32, shuffle=True)

    def loss(user: Tensor, item: Tensor, ratings: Tensor) -> Tensor:
        return nn.functional.mse_loss((users(user) * items(item)).sum(1), ratings.float())

    return loader, torch.optim.SGD([users.weight, items.weight], 0.1), loss


JOBS: dict[str, Callable[[], Job]] = {
    "transformer": transformer,
    "recommender, 64 rows of numbers": lambda: recommender(64),
    "recommender, 1,024 rows of numbers": lambda: recommender(1024),
    "recommender, 1,024 rows of numbers, own collate": lambda: recommender(1024, collate=by_columns),
    "recommender, 256 rows of tensors": lambda: recommender(256, tensors=True),
    "recommender, 32 rows, 8 wide, SGD": least_recommender,
}


def seconds_a_step(job: Job, *, guarded: bool) -> float:
    loader, optimizer, loss = job

    def train() -> None:
        for batch in loader:
            optimizer.zero_grad()
            loss(*batch).backward()
            optimizer.step()

    with inbounds.guard() if guarded else nullcontext():
        # The guard's first calls cost more, once in a whole run.
        train()

        start = time.process_time()
        train()
        return (time.process_time() - start) / len(loader)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)

    for name, build in JOBS.items():
        job, rounds = build(), []
        for number in range(ROUNDS + 1):
            order = (True, False) if number % 2 else (False, True)
            rounds.append({guarded: seconds_a_step(job, guarded=guarded) for guarded in order})

        step = statistics.median(taken[False] for taken in rounds[1:])
        ratio = statistics.median(taken[True] / taken[False] for taken in rounds[1:])
        print(f"guard, torch {torch.__version__}, {name}: {ratio:.2f} times a step of {step * 1000:.1f} ms", flush=True)


if __name__ == "__main__":
    main()
