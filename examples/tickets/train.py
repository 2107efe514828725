"""Routes support tickets to four teams. Written for a GPU, and three of its labels would stop it there."""

import csv
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

HERE = Path(__file__).parent
TEAMS = 4
LENGTH = 48


class Tickets(Dataset):
    def __init__(self, path):
        with open(path, newline="") as file:
            self.rows = list(csv.DictReader(file))

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index]
        return torch.tensor(list(row["text"].encode()[:LENGTH].ljust(LENGTH))), int(row["team"])


model = nn.Sequential(nn.Embedding(256, 32), nn.Flatten(), nn.Linear(32 * LENGTH, TEAMS)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
loader = DataLoader(Tickets(HERE / "tickets.csv"), batch_size=8, shuffle=True)

for _ in range(10):
    for text, team in loader:
        loss = nn.functional.cross_entropy(model(text.cuda()), team.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    torch.save(model.state_dict(), HERE / "model.pt")
