"""Samples are still named under other libraries' loaders, and when each is only a few numbers."""

import json
import sys

import pytest
import torch
from strict import strict_guard  # noqa: F401
from test_guard_block import fault_of, labelled, loss
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset

import inbounds


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stateful_loader(workers):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")
    loader = stateful.StatefulDataLoader(labelled(), 8, num_workers=workers)
    error = fault_of(lambda batch: loss(batch[1]), loader)
    assert (error.step, error.sample) == (4, inbounds.Sample(37, None, "content"))


class Rows(Dataset):
    def __len__(self):
        return 40

    def __getitem__(self, index):
        return {"label": 9 if index == 33 else index % 4, "weight": 0.5}


def test_rows_of_numbers_inside_subsets_under_a_collate_function_that_reverses_them():
    def backwards(rows):
        return torch.tensor([row["label"] for row in reversed(rows)])

    dataset = Subset(Subset(Rows(), torch.arange(10, 40)), range(5, 30))
    assert fault_of(loss, DataLoader(dataset, 8, collate_fn=backwards)).sample == inbounds.Sample(33, None, "value")


def test_a_stream_that_skips_what_it_cannot_load():
    class Skipping(IterableDataset):
        def __init__(self):
            self.rows = Rows()

        def __iter__(self):
            for index in (1, "broken", 33, 2):
                try:
                    yield self.rows[index]
                except TypeError:
                    continue

    assert fault_of(lambda batch: loss(batch["label"]), DataLoader(Skipping(), 3)).sample.index == 33


DISPATCHED = """
import os, torch
from accelerate import Accelerator, DataLoaderConfiguration

rank = int(os.fork() == 0)
os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", MASTER_ADDR="127.0.0.1")
torch.distributed.init_process_group("gloo", init_method="file://" + os.path.abspath("store"), rank=rank, world_size=2)
accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(dispatch_batches=True))

def train(bad, loss):
    labels = torch.arange(29) % 3
    labels[bad] = 7
    for (y,) in accelerator.prepare(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(labels), 4)):
        try:
            loss(torch.ones(len(y), 3), y)
        except IndexError:
            pass

train(9, lambda x, y: torch.nn.functional.cross_entropy(x, y))
train(14, lambda x, y: torch.nn.functional.cross_entropy(x, y))
train(28, lambda x, y: torch.nn.functional.cross_entropy(x, y))
torch.distributed.barrier()
if not rank:
    os.wait()
"""


def test_accelerates_dispatcher_names_the_sample_on_each_rank(project):
    pytest.importorskip("accelerate")
    line = ["run", "--report", "report.json", "--", sys.executable, project.write("train.py", DISPATCHED)]
    process = project.run(*line, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert process.returncode == 0, process.stderr

    warnings = json.loads(project.read("report.json"))["warnings"]
    found = [(warning["rank"], warning["step"], warning["sample"]["index"]) for warning in warnings]
    assert found == [(0, 1, 9), (1, 1, 14), (1, 3, 28)]
